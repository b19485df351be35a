//! The branches and tags that a server names, and which of them a setting means.

use std::{
    collections::BTreeMap,
    ffi::{CStr, c_char},
    ptr,
};

use git2::{Binding, ErrorCode, ObjectFormat, ObjectType, Oid, Remote, Repository};
use skillstack_core::{Error, ErrorKind, Result};

pub(crate) const BRANCHES: &str = "refs/heads/";
pub(crate) const TAGS: &str = "refs/tags/";
/// An empty repository on a server does not say what its default branch is called.
const FIRST_BRANCH: &str = "refs/heads/main";

/// A commit, and the full name by which it was found: a ref's, or its own id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Tip {
    pub name: String,
    pub commit: Oid,
}

/// What the `reference` setting means on the server.
pub(crate) enum Target {
    Ref(Tip),
    /// A commit's id, or the start of one.
    Commit(String),
    /// The branch that the first write to this empty repository would create.
    Unborn(String),
}

pub(crate) struct Refs {
    /// An annotated tag stands for what it points to.
    commits: BTreeMap<String, Oid>,
    default_branch: Option<String>,
    pub format: ObjectFormat,
}

impl Refs {
    /// The refs that a connected server has named. One whose name is not UTF-8 costs only itself.
    pub fn of_remote(remote: &Remote<'_>) -> Result<Self, git2::Error> {
        let (commits, format) = (BTreeMap::new(), remote.object_format()?);
        let mut refs = Self { commits, default_branch: None, format };
        for (head, is_text) in remote.list()?.iter().zip(which_are_text(remote)) {
            if !is_text.name || head.oid().is_zero() {
                continue;
            }
            if head.name() == "HEAD" && is_text.target {
                refs.default_branch = head.symref_target().map(String::from);
            }
            // A tag's peeled entry follows the tag's own, and so replaces it.
            refs.commits.insert(head.name().trim_end_matches("^{}").to_owned(), head.oid());
        }
        Ok(refs)
    }

    /// The refs of a repository on this machine. One whose object is missing costs only itself.
    pub fn of_local(repository: &Repository) -> Result<Self, git2::Error> {
        let head = repository.find_reference("HEAD")?;
        let default_branch = head.symbolic_target().ok().flatten().map(String::from);
        let mut commits = BTreeMap::new();
        match head.resolve() {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            head => commits.extend(head?.target().map(|commit| ("HEAD".to_owned(), commit))),
        }
        for reference in repository.references()?.flatten() {
            // Peeling reads the object, which a branch has no need of.
            let peeled = reference.is_tag().then(|| reference.peel(ObjectType::Any).ok()).flatten();
            let commit = peeled.map(|object| object.id()).or_else(|| reference.resolve().ok()?.target());
            commits.extend(reference.name().ok().map(String::from).zip(commit));
        }
        Ok(Self { commits, default_branch, format: repository.object_format() })
    }

    pub fn get(&self, name: &str) -> Option<Tip> {
        self.commits.get(name).map(|&commit| Tip { name: name.to_owned(), commit })
    }

    pub fn commits(&self) -> impl Iterator<Item = Oid> {
        self.commits.values().copied()
    }

    /// As in `git clone --branch`, a branch goes before a tag of the same name.
    pub fn resolve(&self, reference: Option<&str>) -> Result<Target> {
        let branches: Vec<_> = self.commits.keys().filter_map(|name| name.strip_prefix(BRANCHES)).collect();
        let found = match reference {
            Some(id) if full_id(id).is_some() => None,
            Some(name) => [BRANCHES, TAGS, ""].iter().find_map(|prefix| self.get(&format!("{prefix}{name}"))),
            // HEAD is missing where it names a branch that nobody has pushed.
            None => (self.default_branch.as_deref().and_then(|name| self.get(name)))
                .or_else(|| self.get("HEAD"))
                .or_else(|| self.get(FIRST_BRANCH))
                .or_else(|| {
                    self.get(&format!("{BRANCHES}{}", branches.first().filter(|_| branches.len() == 1)?))
                }),
        };
        let problem = match (found, reference) {
            (Some(tip), _) => return Ok(Target::Ref(tip)),
            (None, Some(id)) if could_be_id(id) => return Ok(Target::Commit(id.to_ascii_lowercase())),
            (None, None) if branches.is_empty() => {
                let named = self.default_branch.as_deref().filter(|name| name.starts_with(BRANCHES));
                return Ok(Target::Unborn(named.unwrap_or(FIRST_BRANCH).to_owned()));
            }
            (None, Some(name)) if branches.is_empty() && !name.starts_with(TAGS) => {
                return Ok(Target::Unborn(format!("{BRANCHES}{}", name.trim_start_matches(BRANCHES))));
            }
            (None, Some(name)) => format!("the repository has no branch or tag `{name}`"),
            (None, None) => "the repository has no default branch, so name one with `ref`".to_owned(),
        };
        let some = crate::failure::plain(&branches[..branches.len().min(10)].join(", "));
        Err(Error::new(ErrorKind::Config, format!("{problem}; its branches include: {some}")))
    }
}

struct IsText {
    name: bool,
    target: bool,
}

/// For each of `remote.list()`. git2 panics on a name that is not UTF-8, and has no way to ask first.
#[allow(unsafe_code)]
fn which_are_text(remote: &Remote<'_>) -> Vec<IsText> {
    let (mut heads, mut count) = (ptr::null_mut(), 0);
    // SAFETY: on success libgit2 gives `count` pointers to heads, whose names are C strings or null.
    // They last until the remote connects again or is freed, and it is borrowed meanwhile.
    unsafe {
        if libgit2_sys::git_remote_ls(&raw mut heads, &raw mut count, remote.raw()) < 0 {
            return Vec::new();
        }
        let is_text = |text: *mut c_char| !text.is_null() && CStr::from_ptr(text).to_str().is_ok();
        let heads = (0..count).map(|at| &**heads.add(at));
        heads.map(|head| IsText { name: is_text(head.name), target: is_text(head.symref_target) }).collect()
    }
}

/// Whether this may be a commit's id, or enough of its start.
pub(crate) fn could_be_id(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn full_id(text: &str) -> Option<Oid> {
    let format = match text.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(text, format).ok()
}
