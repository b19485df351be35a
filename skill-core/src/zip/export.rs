//! Writing a skill as a zip.

use std::io::{Cursor, Write};

use bytes::Bytes;
use zip::{CompressionMethod, DateTime, System, ZipWriter, result::ZipResult, write::SimpleFileOptions};

use super::{directory::LONGEST_PATH, invalid};
use crate::{
    Error, ErrorKind, Package, Result, SKILL_MD,
    backend::{Alphabet, escape_name},
    path::check_distinct,
};

/// A zip that holds the skill in one folder of its name. The same skill gives the same bytes on every
/// system and from every layer.
///
/// Fails if a path would not come back from the zip as it went in.
pub fn export(package: &Package) -> Result<Bytes> {
    check_distinct(package.files().iter().map(|file| &file.path))?;
    let document = package.document();
    let name = document.as_ref().map_or(package.folder_name(), |it| it.front_matter().name());
    let folder = escape_name(name, Alphabet::Folder);
    for path in package.files().iter().map(|file| file.path.as_str()) {
        if path.contains('\\') {
            return Err(invalid("in a zip, a backslash separates folders; rename the file").at_path(path));
        }
        if folder.len() + 1 + path.len() > LONGEST_PATH {
            let message = format!("in a zip, a path may have {LONGEST_PATH} bytes; shorten it");
            return Err(invalid(message).at_path(path));
        }
    }
    write(package, &folder)
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot make the zip: {cause}")))
}

fn write(package: &Package, folder: &str) -> ZipResult<Bytes> {
    // Nothing is compressed, because no deflate library promises the same output in its next version.
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::DEFAULT)
        .system(System::Unix);

    let mut writer = ZipWriter::new(Cursor::new(Vec::new())).set_auto_large_file();
    let files = package.files().iter().map(|file| (file.path.as_str(), &file.bytes, file.executable));
    for (path, bytes, executable) in [(SKILL_MD, package.skill_md(), false)].into_iter().chain(files) {
        let mode = if executable { 0o755 } else { 0o644 };
        writer.start_file(format!("{folder}/{path}"), options.unix_permissions(mode))?;
        writer.write_all(bytes)?;
    }
    Ok(writer.finish()?.into_inner().into())
}
