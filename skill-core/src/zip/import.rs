//! Reading all skills of a zip or a folder into memory, or none of them.

use std::{
    collections::HashMap,
    path::Path,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use bytes::Bytes;

use super::{
    NameEncoding, Zip,
    directory::{MOST_NODES, ROOT},
    listing,
    meter::{self, Metered},
    names::stem,
    read_archive,
};
use crate::{
    Error, ErrorKind, Limit, Limits, Package, Result,
    backend::{Context, Entry, Listing, Manifest},
    folder::Folder,
    path::{check_distinct, is_junk, is_skill_md},
    tree::{Kind, Source, Tree, join},
};

/// How [`import`] and [`import_path`] read.
#[derive(Debug, Clone)]
#[must_use]
pub struct ImportOptions {
    root: String,
    encoding: Option<String>,
    limits: Limits,
    most_bytes: u64,
}

impl Default for ImportOptions {
    fn default() -> Self {
        Self { root: String::new(), encoding: None, limits: Limits::default(), most_bytes: meter::MOST_BYTES }
    }
}

impl ImportOptions {
    /// Looks for skills in this subfolder alone. If a zip has one folder at its top, as those from
    /// GitHub do, the path can also start below that.
    pub fn root(self, subfolder: impl Into<String>) -> Self {
        Self { root: subfolder.into(), ..self }
    }

    /// The encoding of the names that a zip does not mark as UTF-8, such as `gbk` or `cp437`.
    pub fn encoding(self, label: impl Into<String>) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// The limits for each skill.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The limit for all skills together, which are held in memory: 512 MiB.
    pub fn most_bytes(self, most_bytes: u64) -> Self {
        Self { most_bytes, ..self }
    }

    fn clean_root(&self) -> Result<String> {
        let names: Vec<&str> = self.root.split(['/', '\\']).filter(|it| !matches!(*it, "" | ".")).collect();
        if names.contains(&"..") {
            return Err(Error::new(ErrorKind::Config, "the root must be a subfolder, without `..`"));
        }
        Ok(names.join("/"))
    }
}

/// What a zip or a folder holds, ready for [`LayerHandle::save`](crate::LayerHandle::save).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Import {
    /// The skills that load, one for each name, in the order of their paths. There is at least one.
    pub packages: Vec<Package>,
    /// One error for each SKILL.md that does not load. Its skill is left out.
    pub problems: Vec<Error>,
    /// What else a person should know: a file that was left out, a name that occurs twice, or a
    /// skill that holds further SKILL.md files.
    pub notes: Vec<Error>,
}

/// Reads the skills of a zip. A skill at its top that has no name takes it from `name`, that of the
/// zip's file. What lies outside every skill is never inflated.
///
/// The whole zip is refused if no skill in it loads, if a path leaves it, or if a skill has colliding
/// paths, is over a limit or cannot be inflated.
pub fn import(archive: impl Into<Bytes>, name: &str, options: &ImportOptions) -> Result<Import> {
    let encoding = options.encoding.as_deref().map(NameEncoding::named).transpose()?;
    let zip = Zip::with_encoding(archive.into(), encoding.unwrap_or_default())?;
    let root = find_root(&zip, options.clean_root()?);
    let name = root.rsplit('/').next().filter(|it| !it.is_empty()).unwrap_or(stem(name));

    let cx = Context::default().with_limits(options.limits);
    let listing = listing::list(&zip, (&root, name), true, &cx)?;
    let tree = Metered::for_import(zip, options.most_bytes);
    tree.settle(gather(&Source::new(tree.clone(), &root, name, &cx)?, &listing, &root, options))
}

/// [`import`] for the zip or the folder at `path`.
pub fn import_path(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Import> {
    let path = path.as_ref();
    let imported = if path.is_dir() {
        let root = options.clean_root()?;
        let folder = Folder::open(&path.join(&root), &Context::default().with_limits(options.limits))?;
        gather(folder.source(), &folder.list(None)?, &root, options)
    } else {
        import(read_archive(path)?, &path.file_name().unwrap_or_default().to_string_lossy(), options)
    };
    imported.map_err(|error| error.at_path(path.display().to_string()))
}

fn find_root(zip: &Zip, root: String) -> String {
    let exists = |path: &str| zip.resolve(Path::new(path)).is_ok();
    let top: Vec<_> = zip.directory.children(ROOT).filter(|(name, _)| !is_junk(name)).collect();
    match top[..] {
        [(wrapper, node)] if zip.directory.kind(node) == Kind::Folder && !exists(&root) => {
            Some(format!("{wrapper}/{root}")).filter(|below| exists(below)).unwrap_or(root)
        }
        _ => root,
    }
}

fn gather<T: Tree>(
    source: &Source<T>,
    listing: &Listing,
    root: &str,
    options: &ImportOptions,
) -> Result<Import> {
    let mut import = Import { notes: listing.warnings.clone(), ..Import::default() };
    let chosen = choose(listing, &mut import)?;

    // Every size is known to be within the limits before anything is kept in memory.
    let total = Total::default();
    try_map(source, &chosen, |source, entry| total.add(&source.load(entry)?, options))?;

    // A folder may have grown since.
    let total = Total::default();
    let skills = try_map(source, &chosen, |source, entry| {
        let manifest = source.load(entry)?;
        total.add(&manifest, options)?;
        let notes: Vec<Error> =
            manifest.warnings.iter().cloned().chain(further_skills(&manifest, root)).collect();
        Ok((source.package(&manifest)?, notes))
    })?;
    for (package, notes) in skills {
        import.packages.push(package);
        import.notes.extend(notes);
    }
    Ok(import)
}

/// What the skills so far hold together.
#[derive(Default)]
struct Total {
    bytes: AtomicU64,
    files: AtomicU64,
}

impl Total {
    fn add(&self, manifest: &Manifest, options: &ImportOptions) -> Result<()> {
        let add =
            |total: &AtomicU64, more: u64| total.fetch_add(more, Ordering::Relaxed).saturating_add(more);
        if add(&self.bytes, check(manifest, &options.limits)?) > options.most_bytes {
            return Err(meter::too_large(options.most_bytes));
        }
        if add(&self.files, manifest.files.len() as u64) > MOST_NODES as u64 {
            return Err(meter::too_many());
        }
        Ok(())
    }
}

/// The entries that load and are the first of their name, as in a layer.
fn choose<'a>(listing: &'a Listing, import: &mut Import) -> Result<Vec<&'a Entry>> {
    let (mut chosen, mut first_paths) = (Vec::new(), HashMap::new());
    for entry in listing.entries() {
        let path = &entry.place().path;
        match entry.front_matter().map_err(|error| error.clone().at_path(path)) {
            Err(error) if error.kind() == ErrorKind::TooLarge => return Err(error),
            Err(error) => import.problems.push(error),
            Ok(skill) => match *first_paths.entry(entry.id()).or_insert(path) {
                first if first == path => chosen.push(&**entry),
                first => {
                    let message = format!("left out: {first} is also named `{}`", skill.name());
                    import.notes.push(Error::new(ErrorKind::Conflict, message).at_path(path));
                }
            },
        }
    }
    if chosen.is_empty() {
        let none = || Error::new(ErrorKind::Invalid, "there is no SKILL.md in it, and so no skill");
        return Err(import.problems.first().cloned().unwrap_or_else(none));
    }
    Ok(chosen)
}

/// Refuses a skill that no layer would take, and gives the size of any other.
fn check(manifest: &Manifest, limits: &Limits) -> Result<u64> {
    let locate = |error: Error, path: &str| {
        Error::new(error.kind(), error.message()).at_path(join(manifest.key.as_str(), path))
    };
    // Discovery takes one of `SKILL.md` and `skill.md`, and only warns of the other.
    let is_twin =
        |path: &str| is_skill_md(path.strip_prefix(&join(manifest.key.as_str(), "")).unwrap_or(path));
    if let Some(twin) = manifest.warnings.iter().filter_map(Error::path).find(|path| is_twin(path)) {
        let message = "the path collides with the skill's other SKILL.md on some disks; remove one of them";
        return Err(Error::new(ErrorKind::Invalid, message).at_path(twin));
    }
    check_distinct(manifest.files.iter().map(|file| &file.path))
        .map_err(|error| locate(error.clone(), error.path().unwrap_or_default()))?;
    manifest.files.iter().try_fold(manifest.skill_md.len() as u64, |size, file| {
        limits.check(Limit::FileBytes, file.size).map_err(|error| locate(error, file.path.as_str()))?;
        Ok(size.saturating_add(file.size))
    })
}

fn further_skills(manifest: &Manifest, root: &str) -> Option<Error> {
    let (further, them) = match manifest.files.iter().filter(|file| file.path.is_named_skill_md()).count() {
        0 => return None,
        1 => ("1 further SKILL.md".to_owned(), "it a skill"),
        count => (format!("{count} further SKILL.md files"), "them skills"),
    };
    let folder = format!("{root}/{}", manifest.key);
    let message = format!(
        "the skill holds {further} among its files; `--root {}` would make {them}",
        folder.trim_start_matches('/')
    );
    Some(Error::new(ErrorKind::Invalid, message).at_path(manifest.key.as_str()))
}

/// [`Source::map`], but nothing more is begun after an error.
fn try_map<T: Tree, Item: Sync, Output: Send>(
    source: &Source<T>,
    items: &[Item],
    work: impl Fn(&Source<T>, &Item) -> Result<Output> + Sync,
) -> Result<Vec<Output>> {
    let has_failed = AtomicBool::new(false);
    let results = source.map(items, |source, item| {
        let attempt = || work(source, item).inspect_err(|_| has_failed.store(true, Ordering::Relaxed));
        (!has_failed.load(Ordering::Relaxed)).then(attempt)
    });
    results.into_iter().flatten().collect()
}
