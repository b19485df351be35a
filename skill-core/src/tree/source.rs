//! A folder of a tree that is searched for skills, and the steps that listing and loading share.

use std::{io, path::Path, sync::Arc};

use super::{Child, Kind, Target, Tree};
use crate::{
    Error, ErrorKind, Limits, Result, SKILL_MD,
    backend::{Alphabet, Context, Handle, Key, unescape_name},
    path::{is_skill_md, is_skipped},
};

/// The key of a skill at the source's root. Every other key is a folder's path, with `/` between names.
pub const ROOT_KEY: &str = ".";

/// The skills in one folder of a [`Tree`].
pub struct Source<T: Tree> {
    pub(super) tree: T,
    pub(super) top: Target<T::Node>,
    pub(super) limits: Limits,
    pub(super) recursive: bool,
    pub(super) handle: Handle,
    /// Whether the top folder is one skill, so that a SKILL.md below it is one of its files.
    pub(crate) is_one_skill: bool,
    /// Makes listing a dry run, which hands each front matter to this in place of parsing it.
    pub(crate) dry_run: Option<Arc<Inspect>>,
    name: String,
}

type Inspect = dyn Fn(&[u8]) -> Result<()> + Send + Sync;

/// A SKILL.md under the name that it has. It may be a link.
pub(super) type SkillMd<Node> = (String, Target<Node>);

/// What a folder turns out to be.
pub(super) enum Contents<Node> {
    Skill(SkillMd<Node>),
    Plain(Vec<Child<Node>>),
}

impl<T: Tree> Source<T> {
    /// The skills in `subfolder`, which is empty for the whole tree. Links to skills may lead
    /// elsewhere in the tree. `name` stands in for the folder's name of a skill at the source's root.
    ///
    /// Fails as `SourceMissing` if there is no such subfolder.
    pub fn new(tree: T, subfolder: &str, name: &str, cx: &Context) -> Result<Self> {
        let top = match tree.resolve(Path::new(subfolder.trim_matches('/'))) {
            Ok(top) => match top.kind {
                Kind::Folder => Ok(top),
                Kind::Unserved(why) => Err(Error::new(ErrorKind::Config, why)),
                Kind::File | Kind::Link => Err(Error::new(ErrorKind::Config, "this is not a folder")),
            },
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::new(ErrorKind::SourceMissing, "there is no such folder"))
            }
            Err(error) => Err(error),
        };
        let top = top.map_err(|error| error.at_path(subfolder))?;
        let (limits, recursive) = (*cx.limits(), cx.is_recursive());
        Ok(Self {
            tree,
            top,
            limits,
            recursive,
            handle: Handle::default(),
            is_one_skill: false,
            dry_run: None,
            name: name.to_owned(),
        })
    }

    /// Attaches `handle` to each entry that [`list`](Self::list) makes: the commit to load it from, say.
    #[must_use]
    pub fn with_handle(self, handle: Handle) -> Self {
        Self { handle, ..self }
    }

    /// The tree.
    pub fn tree(&self) -> &T {
        &self.tree
    }

    pub(super) fn fork(&self) -> Option<Self> {
        let (tree, top, handle) = (self.tree.fork()?, self.top.clone(), self.handle.clone());
        Some(Self { tree, top, handle, dry_run: self.dry_run.clone(), name: self.name.clone(), ..*self })
    }

    pub(super) fn folder_name(&self, key: &str) -> String {
        let name = if key == ROOT_KEY { &self.name } else { key.rsplit_once('/').map_or(key, |it| it.1) };
        unescape_name(name, Alphabet::Folder).into_owned()
    }

    /// A folder's children in order, without those that are never part of a skill.
    pub(super) fn children(&self, folder: &Target<T::Node>) -> Result<Vec<Child<T::Node>>> {
        let mut children = self.tree.children(&folder.node)?;
        children.retain(|child| !is_skipped(&child.name));
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(children)
    }

    /// Most folders that are searched hold a SKILL.md, and are not read any further.
    pub(super) fn contents(&self, folder: &Target<T::Node>) -> Result<Contents<T::Node>> {
        if let Some(child) = self.tree.child(&folder.node, SKILL_MD)?.filter(marks_skill) {
            return Ok(Contents::Skill(folder.enter(child)));
        }
        let mut children = self.children(folder)?;
        Ok(match children.iter().position(marks_skill) {
            Some(at) => Contents::Skill(folder.enter(children.swap_remove(at))),
            None => Contents::Plain(children),
        })
    }

    /// The target itself or, for a link, where it leads.
    pub(super) fn follow(&self, target: Target<T::Node>) -> Result<Target<T::Node>> {
        if target.kind != Kind::Link {
            return Ok(target);
        }
        self.tree.resolve(&target.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Error::new(ErrorKind::Invalid, "the link leads to nothing; mend it or remove it")
            }
            _ => error,
        })
    }

    /// The regular file that a SKILL.md is, or links to.
    pub(super) fn regular_file(&self, target: Target<T::Node>) -> Result<Target<T::Node>> {
        let target = self.follow(target)?;
        match target.kind {
            Kind::File => Ok(target),
            Kind::Unserved(why) => Err(Error::new(ErrorKind::Invalid, why)),
            Kind::Folder | Kind::Link => Err(Error::new(ErrorKind::Invalid, "the link must lead to a file")),
        }
    }

    /// The folder and the SKILL.md of the skill at `key`, if there is one.
    pub(super) fn find(&self, key: &Key) -> Result<Option<Located<T::Node>>> {
        let found = (|| {
            let mut folder = self.top.clone();
            for name in key.as_str().split('/').filter(|_| key.as_str() != ROOT_KEY) {
                let Some(child) = self.tree.child(&folder.node, name)? else { return Ok(None) };
                folder = self.follow(folder.enter(child).1)?;
                if folder.kind != Kind::Folder {
                    return Ok(None);
                }
            }
            Ok::<_, Error>(match self.contents(&folder)? {
                Contents::Skill(skill_md) => Some(Located { folder, skill_md }),
                Contents::Plain(_) => None,
            })
        })();
        match found {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map_err(|error| error.at_path(key.as_str())),
        }
    }
}

/// A skill's real folder, and its SKILL.md.
pub(super) struct Located<Node> {
    pub(super) folder: Target<Node>,
    pub(super) skill_md: SkillMd<Node>,
}

pub(super) fn marks_skill<Node>(child: &Child<Node>) -> bool {
    is_skill_md(&child.name) && child.kind != Kind::Folder
}

/// The path of `name` in the folder whose key is `folder`.
pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder == ROOT_KEY { name.to_owned() } else { [folder, "/", name].concat() }
}

/// Whether the whole source is at fault, not one of its files.
pub(super) fn is_fatal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unavailable)
}

/// A tree's reader may wrap one of our errors, to give its kind.
pub(super) fn read_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::new(ErrorKind::Io, error.to_string()))
}
