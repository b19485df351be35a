//! What a target holds now. Nothing here changes a file, and every call blocks.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::Path,
};

use skillstack_core::folder::Folder;

use super::{
    record::{Record, Written},
    wanted::{Slot, Wanted},
};
use crate::{
    Error, ErrorKind, File, Limits, Package, Result,
    backend::{Context, FileInfo, Key, Revision},
};

/// What lies at a name in the target that is wanted, or that the record lists.
pub(super) struct Occupant {
    pub(super) name: String,
    /// `None` if it is no skill.
    pub(super) revision: Option<Revision>,
    /// The state in which sync wrote it, if it still is in that state.
    pub(super) ours: Option<Written>,
    /// Whether it is the skill that is wanted there.
    pub(super) is_wanted: bool,
    pub(super) is_link: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) occupants: BTreeMap<Slot, Vec<Occupant>>,
    pub(super) notes: Vec<Error>,
}

impl Survey {
    pub(super) fn of(target: &Path, record: &Record, wanted: &Wanted, cx: &Context) -> Result<Self> {
        let folder = match Folder::open(target, &cx.clone().with_recursive(false)) {
            Err(error) if error.kind() == ErrorKind::SourceMissing => return Ok(Self::default()),
            folder => folder?,
        };
        let names = fs::read_dir(target).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
        let names: Vec<_> = names.map_err(|cause| Error::io(target, &cause))?;
        let recorded: HashSet<&str> = record.folders().collect();
        let (mut ours, others): (Vec<&str>, Vec<&str>) = (names.iter().filter_map(|name| name.to_str()))
            .filter(|name| !crate::backend::is_junk(name))
            .partition(|name| recorded.contains(name) || wanted.skills.contains_key(&Slot::new(name)));
        ours.sort_unstable();

        let mut survey = Self::default();
        for occupant in folder.map(&ours, |name| inspect(&folder, name, record, wanted, cx.limits())) {
            if let Some(occupant) = occupant.map_err(|error| within(target, &error))? {
                survey.occupants.entry(Slot::new(&occupant.name)).or_default().push(occupant);
            }
        }
        folder.settle();
        if !others.is_empty() {
            survey.notes =
                namesakes(&folder, &others, wanted)?.iter().map(|note| within(target, note)).collect();
        }
        Ok(survey)
    }
}

/// `None` for an empty folder, which is in nobody's way.
fn inspect(
    folder: &Folder,
    name: &str,
    record: &Record,
    wanted: &Wanted,
    limits: &Limits,
) -> Result<Option<Occupant>> {
    let (key, path) = (Key::new(name), folder.path().join(name));
    let is_link = path.is_symlink();
    let mut occupant =
        Occupant { name: name.to_owned(), revision: None, ours: None, is_wanted: false, is_link };
    let Some((revision, package)) = read_whole(folder, &key, limits) else {
        // A link that leads nowhere is no skill, and no reason to stop.
        occupant.revision =
            folder.revision(&key).or_else(|error| if is_link { Ok(None) } else { Err(error) })?;
        let is_empty = !is_link && fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
        return Ok((!is_empty).then_some(occupant));
    };
    let digest = package.digest();
    let matches = |state: &&Written| state.matches(&package, digest);
    occupant.revision = Some(revision);
    occupant.ours = record.states(name).find(matches).filter(|_| !is_link).cloned();
    occupant.is_wanted = (wanted.skills.get(&Slot::new(name)))
        .is_some_and(|skill| skill.folder == name && matches(&&skill.state));
    Ok(Some(occupant))
}

/// `None` unless all of the skill can be read, as it could when sync wrote it.
fn read_whole(folder: &Folder, key: &Key, limits: &Limits) -> Option<(Revision, Package)> {
    let manifest = folder.manifest(key).ok().filter(|manifest| manifest.warnings.is_empty())?;
    let read = |file: &FileInfo| {
        let bytes = (file.size <= limits.file_bytes).then(|| folder.read(&manifest, file))?.ok()?;
        Some(File { path: file.path.clone(), bytes, executable: file.executable })
    };
    let files = manifest.files.iter().map(read).collect::<Option<Vec<_>>>()?;
    Some((manifest.revision, Package::new(key.as_str(), manifest.skill_md).with_files(files)))
}

/// The skills in other folders that have the name of one of ours, so that an agent will see both.
fn namesakes(folder: &Folder, others: &[&str], wanted: &Wanted) -> Result<Vec<Error>> {
    let (listing, ids): (_, HashSet<_>) =
        (folder.list(None)?, wanted.skills.values().map(|it| it.skill.id()).collect());
    let entries = others.iter().filter_map(|name| listing.get(name));
    let notes = entries.filter_map(|entry| {
        let id = entry.id().filter(|id| ids.contains(id))?;
        let message = format!("this skill, which sync did not write and leaves alone, is also named `{id}`");
        Some(Error::new(ErrorKind::Conflict, message).at_path(entry.key().as_str()))
    });
    Ok(notes.collect())
}

/// The same error, with its path starting from the current folder in place of the target.
pub(super) fn within(target: &Path, error: &Error) -> Error {
    let path = error.path().map_or(target.to_owned(), |path| target.join(path));
    Error::new(error.kind(), error.message()).at_path(path.display().to_string())
}
