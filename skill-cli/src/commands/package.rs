//! `import` and `export`.

use std::{
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use serde_json::json;
use skillstack::{
    Digest, Error, SaveOptions,
    backend::Context,
    zip::{self, ImportOptions},
};
use skillstack_core::folder::replace_file;

use super::copy::{explain_conflict, print_saved};
use crate::{
    Failure, Outcome,
    args::{self, Options},
    layers::{self, Layers},
    output::{self, progress, text::count},
};

#[derive(clap::Args)]
pub struct Import {
    /// A .zip or .skill file, or a folder
    #[arg(value_name = "ZIP|FOLDER", value_parser = args::path())]
    path: PathBuf,
    /// The layer to write
    #[arg(long, value_name = "LAYER")]
    to: String,
    /// Look for skills in this subfolder alone
    #[arg(long, value_name = "SUBFOLDER")]
    root: Option<String>,
    /// The encoding of the zip's file names, if they are not UTF-8: gbk, shift_jis, cp437, …
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The most that all skills together may hold [default: 512MiB]
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Replace different skills of the same names; `restore` brings them back
    #[arg(short, long)]
    force: bool,
    /// Say why, for a layer that keeps a note, as git does
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

#[derive(clap::Args)]
pub struct Export {
    /// The skill's name
    name: String,
    /// The file to write, or - for stdout
    #[arg(short, long, value_name = "ZIP", value_parser = args::path())]
    output: PathBuf,
    /// Read this layer alone
    #[arg(long, value_name = "LAYER")]
    from: Option<String>,
}

impl Import {
    pub async fn run(self, options: &Options) -> Outcome {
        let layers = Layers::find(options, &[&self.to])?.target(&self.to)?;
        let how = ImportOptions::default().limits(layers.config.limits).root(self.root.unwrap_or_default());
        let how = self.encoding.into_iter().fold(how, ImportOptions::encoding);
        let how = self.max_size.into_iter().fold(how, |how, size| how.most_bytes(size.as_u64()));
        let cx = Context::default();
        let read = cx.blocking(move |_| zip::import_path(&self.path, &how));
        let import = (progress::during("Reading the skills", read).await)
            .map_err(|error| Failure::new(format_args!("{error}; nothing was imported")))?;
        import.problems.iter().for_each(|problem| output::note(format_args!("problem: {problem}")));
        import.notes.iter().for_each(output::warn);

        let layer = layers.open_one(&self.to).await?;
        let how = self.message.iter().fold(SaveOptions::default().force(self.force), SaveOptions::message);
        let label = format!("Storing {}", count(import.packages.len(), "skill"));
        let saved = progress::during(&label, layer.save(import.packages, &how)).await;
        let saved = saved.map_err(|error| explain_conflict(error, self.force))?;
        print_saved(options, &self.to, &saved, import.problems)
    }
}

impl Export {
    pub async fn run(self, options: &Options) -> Outcome {
        let is_stdout = self.output == Path::new("-");
        if is_stdout && (options.json || io::stdout().is_terminal()) {
            return Err(Failure::usage("`-o -` needs a pipe, and cannot go with --json"));
        }
        let skills = layers::open(options, self.from.as_deref()).await?.snapshot();
        layers::lock::check()?;
        let skill = skills.load(&self.name).await?;
        skill.warnings().iter().for_each(output::warn);
        let package = progress::during("Reading the skill", skill.package()).await?;
        let archive = zip::export(&package).map_err(|error| error.in_layer(skill.layer()))?;
        if is_stdout {
            return output::bytes(&archive);
        }
        write(&self.output, &archive).map_err(|cause| Error::io(&self.output, &cause))?;

        let (name, path) = (skill.name(), self.output.display().to_string());
        if options.json {
            let (digest, sha256) = (package.digest(), Digest::of(&archive));
            let layer = skill.layer();
            return output::json(
                &json!({ "name": name, "layer": layer, "path": path, "digest": digest, "sha256": sha256 }),
            );
        }
        output::lines([format!("exported {name} to {path} ({})", ByteSize(archive.len() as u64))])
    }
}

/// By its name or its first bytes. Any other file may be a skill's own, or a layer's database.
fn is_zip(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(2).read_to_end(&mut start)?;
    Ok(start == b"PK" || path.extension().is_some_and(|it| it == "zip" || it == "skill"))
}

/// Writes where a link leads, and into a device or a pipe, as a shell would. A file is replaced whole.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_file() && found.len() > 0 && !is_zip(path)? => {
            Err(io::Error::other("this file is no zip, and is not replaced; give another name"))
        }
        Ok(found) if found.is_file() => replace_file(&path.canonicalize()?, bytes),
        Ok(_) => std::fs::write(path, bytes),
        Err(_) if path.is_symlink() => std::fs::write(path, bytes),
        Err(_) => replace_file(path, bytes),
    }
}
