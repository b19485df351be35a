//! Finding the files of one skill.

use std::path::{Path, PathBuf};

use super::{
    Kind, ROOT_KEY, Source, Target, Tree,
    source::{Contents, Located, SkillMd, is_fatal, join, marks_skill},
};
use crate::{
    Digest, Error, ErrorKind, FilePath, Limit, Result,
    path::{is_junk, is_skill_md},
};

/// How many folders and warnings a skill may have for each file that it may have.
const NAMES_FOR_EACH_FILE: u64 = 10;

/// One file of a skill, with any link followed.
pub(super) struct Resource<Node> {
    pub(super) path: FilePath,
    pub(super) target: Target<Node>,
    /// Whether it was reached through a link, so that the folder's id does not cover it.
    pub(super) linked: bool,
}

/// The files of a skill besides SKILL.md, as far as they could be found.
pub(super) struct Walk<'a, T: Tree> {
    source: &'a Source<T>,
    key: &'a str,
    skill: &'a Located<T::Node>,
    /// The folders from the skill down to the one being read. A link to above any of them is a cycle.
    open: Vec<PathBuf>,
    names: u64,
    has_links: bool,
    /// Where SKILL.md leads.
    pub(super) skill_md: Result<Target<T::Node>>,
    pub(super) files: Vec<Resource<T::Node>>,
    /// The path of each folder that was entered, and its real one.
    pub(super) folders: Vec<(String, PathBuf)>,
    pub(super) warnings: Vec<Error>,
    /// Why the walk ended early, if it did.
    pub(super) outcome: Result<()>,
}

impl<T: Tree> Source<T> {
    pub(super) fn walk<'a>(&'a self, key: &'a str, skill: &'a Located<T::Node>) -> Result<Walk<'a, T>> {
        let (_, skill_md) = &skill.skill_md;
        let mut walk = Walk {
            source: self,
            key,
            skill,
            open: Vec::new(),
            names: 0,
            has_links: skill_md.kind == Kind::Link,
            skill_md: self.regular_file(skill_md.clone()),
            files: Vec::new(),
            folders: Vec::new(),
            warnings: Vec::new(),
            outcome: Ok(()),
        };
        walk.outcome = walk.folder(ROOT_KEY, &skill.folder, false);
        let errors = [walk.skill_md.as_ref().err(), walk.outcome.as_ref().err()];
        if let Some(error) = errors.into_iter().flatten().find(|error| is_fatal(error)) {
            return Err(error.clone());
        }
        walk.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(walk)
    }

    /// The stamp that covers the whole skill, if the tree's folders have ids.
    pub(super) fn whole_stamp(
        &self,
        key: &str,
        folder: &Target<T::Node>,
        skill_md: &SkillMd<T::Node>,
    ) -> Result<Option<String>> {
        if self.tree.folder_id(&folder.node).is_none() {
            return Ok(None);
        }
        self.walk(key, &Located { folder: folder.clone(), skill_md: skill_md.clone() })?.revision().map(Some)
    }
}

impl<T: Tree> Walk<'_, T> {
    /// Names the state of every file: by the folder's id as far as that reaches, else by their own.
    pub(super) fn revision(&self) -> Result<String> {
        let tree = &self.source.tree;
        let folder_id = match tree.folder_id(&self.skill.folder.node) {
            Some(id) if !self.has_links => return Ok(id),
            id => id,
        };
        let uncovered = self.files.iter().filter(|file| file.linked || folder_id.is_none());
        let uncovered = uncovered.map(|file| (file.path.as_str(), &file.target));
        let mut state = folder_id.clone().unwrap_or_default();
        for (path, file) in self.skill_md.iter().map(|file| ("", file)).chain(uncovered) {
            match tree.stat(&file.node) {
                Ok(stat) => {
                    state.extend(["\0", path, "\0", &stat.id, if stat.executable { "x" } else { "-" }])
                }
                Err(error) if is_fatal(&error) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(format!("{:.32}", Digest::of(state.as_bytes())))
    }

    fn folder(&mut self, path: &str, folder: &Target<T::Node>, linked: bool) -> Result<()> {
        let children = self.source.children(folder)?;
        self.folders.push((path.to_owned(), folder.path.clone()));
        self.open.push(folder.path.clone());
        let walked = children.into_iter().try_for_each(|child| {
            let is_skill_md = path == ROOT_KEY && marks_skill(&child);
            let (name, target) = folder.enter(child);
            let path = join(path, &name);
            if !is_skill_md {
                return self.child(&path, target, linked).or_else(|error| self.leave_out(&path, error));
            }
            if name == self.skill.skill_md.0 {
                return Ok(());
            }
            self.leave_out(&path, Error::new(ErrorKind::Invalid, "the skill has two SKILL.md; remove one"))
        });
        self.open.pop();
        walked
    }

    fn child(&mut self, path: &str, target: Target<T::Node>, linked: bool) -> Result<()> {
        let (source, limits) = (self.source, &self.source.limits);
        self.names += 1;
        limits.check(Limit::SkillFiles, self.names / NAMES_FOR_EACH_FILE)?;
        limits.check(Limit::SkillDepth, self.open.len() as u64 - 1)?;

        let is_link = target.kind == Kind::Link;
        self.has_links |= is_link;
        let target = source.follow(target)?;
        if target.kind == Kind::Folder {
            let is_cycle = is_link && self.open.iter().any(|open| open.starts_with(&target.path));
            // A skill at the source's root leaves out the skills below it.
            let is_root = self.key == ROOT_KEY && !source.is_one_skill;
            if is_cycle || (is_root && matches!(source.contents(&target)?, Contents::Skill(_))) {
                return Ok(());
            }
        }
        if is_link && !self.may_link_to(&target) {
            let message = "the link leads out of the source, or to what is never part of a skill";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let linked = linked || is_link;
        match target.kind {
            Kind::Folder => self.folder(path, &target, linked),
            Kind::Unserved(why) => Err(Error::new(ErrorKind::Invalid, why)),
            Kind::File | Kind::Link => {
                self.files.push(Resource { path: FilePath::new(path)?, target, linked });
                limits.check(Limit::SkillFiles, self.files.len() as u64)
            }
        }
    }

    /// A link must not bring in what the skill's author could not have put there as a plain file.
    fn may_link_to(&self, target: &Target<T::Node>) -> bool {
        let is_within = |folder: &Path| {
            let rest = target.path.strip_prefix(folder);
            rest.is_ok_and(|rest| !rest.iter().any(|name| is_junk(&name.to_string_lossy())))
        };
        // The folder of a file with another name, such as `~/notes.md`, need not be a skill's.
        let is_beside = |skill_md: &Target<T::Node>| {
            let in_skill = skill_md.path.file_name().is_some_and(|name| is_skill_md(&name.to_string_lossy()));
            let is_sibling = target.kind == Kind::File && target.path.parent() == skill_md.path.parent();
            (in_skill || is_sibling) && skill_md.path.parent().is_some_and(is_within)
        };
        [&self.source.top, &self.skill.folder].iter().any(|folder| is_within(&folder.path))
            || self.skill_md.as_ref().is_ok_and(is_beside)
    }

    /// Turns an error that costs one file or folder into a warning.
    pub(super) fn leave_out(&mut self, path: &str, error: Error) -> Result<()> {
        match error.kind() {
            ErrorKind::NotFound => {}
            ErrorKind::Invalid | ErrorKind::Denied => {
                let message = format!("left out: {}", error.message());
                self.warnings.push(Error::new(error.kind(), message).at_path(join(self.key, path)));
            }
            _ => return Err(error),
        }
        Ok(())
    }
}
