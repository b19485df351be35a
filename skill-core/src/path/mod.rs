//! Paths within a skill, and the names that are never part of one.

#[cfg(test)]
mod promises;

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, name::fold};

/// The name under which every copy of a skill holds its instructions.
pub const SKILL_MD: &str = "SKILL.md";

/// The path of a file within a skill: relative, with `/` between folders, and unable to leave it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePath(String);

impl FilePath {
    /// Checks a path. Refuses `..`, absolute paths, and names that are never part of a skill.
    pub fn new(path: &str) -> Result<Self> {
        path.to_owned().try_into()
    }

    /// The path of SKILL.md itself.
    pub fn skill_md() -> Self {
        Self(SKILL_MD.to_owned())
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the skill's own SKILL.md, in any letter case.
    pub fn is_skill_md(&self) -> bool {
        is_skill_md(&self.0)
    }

    /// Whether the file is called SKILL.md, in any letter case and at any depth.
    pub fn is_named_skill_md(&self) -> bool {
        self.0.rsplit('/').next().is_some_and(is_skill_md)
    }

    /// Where the file lies below `folder`. On Windows, refuses a path that Windows cannot hold.
    pub fn under(&self, folder: &Path) -> Result<PathBuf> {
        if cfg!(windows) && !self.fits_windows() {
            return Err(invalid(&self.0, "Windows cannot hold this name; rename the file"));
        }
        let mut path = folder.to_owned();
        path.extend(self.0.split('/'));
        Ok(path)
    }

    /// How many folders lie between the skill and the file.
    pub(crate) fn depth(&self) -> u64 {
        self.0.matches('/').count() as u64
    }

    pub(crate) fn fits_windows(&self) -> bool {
        self.0.split('/').all(|name| {
            !name.contains(windows_refuses) && !name.ends_with(['.', ' ']) && !is_windows_device(name)
        })
    }
}

impl TryFrom<String> for FilePath {
    type Error = Error;

    fn try_from(path: String) -> Result<Self> {
        if leaves_its_folder(&path) {
            return Err(invalid(&path, "the path leaves the skill; give one relative to the skill's folder"));
        }
        for name in path.split('/') {
            if name.is_empty() || name == "." || name.contains('\0') || name.len() > 255 {
                return Err(invalid(
                    &path,
                    "each part of a path must be a name of 1 to 255 bytes, without NUL",
                ));
            }
            if is_skipped(name) {
                return Err(invalid(&path, &format!("`{name}` is never part of a skill")));
            }
        }
        Ok(Self(path))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn invalid(path: &str, message: &str) -> Error {
    Error::new(ErrorKind::Invalid, message.replace(char::is_control, "\u{fffd}")).at_path(path)
}

/// Whether a path is absolute or holds `..`, on any system.
pub(crate) fn leaves_its_folder(path: &str) -> bool {
    let has_drive =
        matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    has_drive || path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|name| name == "..")
}

pub(crate) fn is_skill_md(name: &str) -> bool {
    name.eq_ignore_ascii_case(SKILL_MD)
}

/// Whether a file or folder with this name is never part of a skill: version control, dependencies,
/// leftovers of editors and systems, files that hold keys, and skillstack's own state (`.skillstack*`).
pub fn is_junk(name: &str) -> bool {
    const NAMES: [&str; 7] =
        [".git", "node_modules", ".venv", "__pycache__", "__macosx", ".ds_store", "thumbs.db"];
    let bytes = name.as_bytes();
    let starts =
        |text: &str| bytes.get(..text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text.as_bytes()));
    let ends = |text: &str| {
        bytes
            .len()
            .checked_sub(text.len())
            .is_some_and(|at| bytes[at..].eq_ignore_ascii_case(text.as_bytes()))
    };
    let holds_keys =
        (starts(".env") || ends(".env")) && ![".example", ".sample", ".template"].into_iter().any(ends);
    holds_keys
        || NAMES.iter().any(|junk| name.eq_ignore_ascii_case(junk))
        || ["._", ".skillstack", "skillstack-cache-v"].into_iter().any(starts)
        || ends("~")
        || (name.len() > 1 && starts("#") && ends("#"))
}

/// Whether discovery passes over this name. A link may still lead into a volume's state.
pub(crate) fn is_skipped(name: &str) -> bool {
    is_junk(name) || is_volume_state(name)
}

/// Kubernetes holds a volume's files in `..2025_01_31_…` behind `..data`,
/// and links to them under their proper names.
fn is_volume_state(name: &str) -> bool {
    let is_dated = |rest: &str| matches!(rest.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'_', ..]);
    matches!(name, "..data" | "..data_tmp") || name.strip_prefix("..").is_some_and(is_dated)
}

pub(crate) fn windows_refuses(character: char) -> bool {
    character.is_ascii_control() || matches!(character, '<' | '>' | ':' | '"' | '\\' | '|' | '?' | '*')
}

pub(crate) fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    match stem.strip_prefix("com").or(stem.strip_prefix("lpt")) {
        Some(number) => matches!(number, "¹" | "²" | "³") || matches!(number.as_bytes(), [b'1'..=b'9']),
        None => matches!(&*stem, "con" | "prn" | "aux" | "nul"),
    }
}

/// Refuses the first of the [`collisions`].
pub(crate) fn check_distinct<'a>(paths: impl IntoIterator<Item = &'a FilePath>) -> Result<()> {
    collisions(paths).next().map_or(Ok(()), Err)
}

/// The files that cannot share a disk everywhere, with SKILL.md or with an earlier one: paths that
/// differ only in case or Unicode form, and a file where another needs a folder.
pub(crate) fn collisions<'a>(paths: impl IntoIterator<Item = &'a FilePath>) -> impl Iterator<Item = Error> {
    // From a folder's number and a name in it, to that name's number and its path as first spelled.
    // Folders keep their closing slash, so that they differ from a file of the same name.
    let mut known = HashMap::from([((0, fold(SKILL_MD)), (1, SKILL_MD))]);
    paths.into_iter().filter_map(move |path| {
        let (path, mut folder, mut end) = (path.as_str(), 0, 0);
        for name in path.split_inclusive('/') {
            end += name.len();
            let new = known.len() + 1;
            let key = (folder, fold(name.trim_end_matches('/')));
            let (number, other) = *known.entry(key).or_insert((new, &path[..end]));
            if number != new && (other != &path[..end] || end == path.len()) {
                let message = format!("the path collides with `{other}` on some disks; rename one of them");
                return Some(invalid(path, &message));
            }
            folder = number;
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_cannot_leave_the_skill_or_name_junk() {
        for path in [
            "",
            "/a",
            "a/",
            "a//b",
            "./a",
            "../a",
            r"a\..\..\b",
            r"\a",
            "C:/a",
            "a\0",
            ".GIT/config",
            "x/.env",
        ] {
            assert_eq!(FilePath::new(path).unwrap_err().kind(), ErrorKind::Invalid, "{path}");
        }
        for path in ["a..b", "references/釉料 说明.md", ".env.example", ".gitignore", "#"] {
            assert_eq!(FilePath::new(path).unwrap().as_str(), path);
        }
    }

    #[test]
    fn random_paths_and_names_keep_their_promises() {
        let long = "长".repeat(40);
        let pieces = [
            "a", "A", "/", "/", "\\", ".", "..", " ", ":", "C:", "%", "%2F", ":2F", "~", "#", "\0", "\n",
            "*", "é", "e\u{301}", "İ", "Σ", ".git", ".env", "nul", "COM¹", "SKILL.md", &long,
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || -> String { (0..rng.u8(..5)).filter_map(|_| rng.choice(pieces)).collect() };
        for _ in 0..1000 {
            let one = text();
            promises::check(&one, &text());
            promises::check(&one, &one.to_uppercase());
        }
    }

    #[test]
    fn junk_matches_in_any_case() {
        for name in ["Node_Modules", "._a", "THUMBS.DB", "a.md~", "#a#", ".envrc", ".env.local", "Prod.ENV"] {
            assert!(is_junk(name), "{name}");
        }
        for name in ["environment", ".env.Sample", "skillstack", "说明"] {
            assert!(!is_junk(name), "{name}");
        }
    }

    #[test]
    fn paths_that_cannot_share_a_disk_collide() {
        let check = |paths: [&str; 2]| check_distinct(&paths.map(|path| FilePath::new(path).unwrap()));
        for pair in
            [["a", "A"], ["a", "a"], ["A/x", "a/y"], ["a", "a/b"], ["\u{e9}", "e\u{301}"], ["a", "skill.md"]]
        {
            assert!(check(pair).is_err(), "{pair:?}");
        }
        assert_eq!(check(["a/x", "a/SKILL.md"]), Ok(()));
    }
}
