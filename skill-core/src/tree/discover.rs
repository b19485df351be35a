//! Finding the skills of a source, one level of folders at a time.

use std::{
    collections::HashSet,
    io::Read,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    Child, Kind, ROOT_KEY, Source, Target, Tree,
    source::{Contents, SkillMd, is_fatal, join, marks_skill, read_error},
};
use crate::{
    Error, ErrorKind, Limit, Result, SKILL_MD,
    backend::{Entry, Key, Listing, Place, Stamp, listing_prefix},
};

/// Enough for nearly every front matter.
const FIRST_READ: usize = 1024;
/// Git can describe billions of folders in a few objects.
const MOST_FOLDERS: u64 = 1_000_000;
/// How often to look at a folder that changes while it is read.
const ATTEMPTS: usize = 3;

/// A folder or link that is still to be searched.
struct Route<Node> {
    key: String,
    depth: u64,
    target: Target<Node>,
}

/// What one folder gave.
struct Visit<Node> {
    entry: Option<Arc<Entry>>,
    below: Box<[Route<Node>]>,
    /// The folder that holds the real SKILL.md, if that is a link.
    linked_home: Option<Box<Path>>,
}

/// One search of a source.
struct Search<'a, T: Tree> {
    source: &'a Source<T>,
    last: Option<&'a Listing>,
    entries: Vec<Arc<Entry>>,
    warnings: Vec<Error>,
    /// Links wait until all plain folders are done, so that a skill keeps its route without links.
    links: Vec<Route<T::Node>>,
    searched: Vec<PathBuf>,
    /// `searched`, once there is a link that could lead back into it.
    seen: HashSet<PathBuf>,
    linked_homes: Vec<PathBuf>,
}

impl<T: Tree> Source<T> {
    /// One entry for each SKILL.md. Those of `last` whose stamp is unchanged are taken over unread.
    pub fn list(&self, last: Option<&Listing>) -> Result<Listing> {
        Ok(self.search(last)?.0)
    }

    /// [`list`](Self::list), and the real paths of the folders in which a change could alter the result.
    pub fn search(&self, last: Option<&Listing>) -> Result<(Listing, Vec<PathBuf>)> {
        let (entries, warnings, links, searched, seen, linked_homes) = Default::default();
        let mut search =
            Search { source: self, last, entries, warnings, links, searched, seen, linked_homes };
        search.descend(vec![Route { key: ROOT_KEY.to_owned(), depth: 0, target: self.top.clone() }])?;
        while !search.links.is_empty() {
            let folders = search.follow_links()?;
            search.descend(folders)?;
        }
        let mut listing = Listing::new(search.entries);
        listing.warnings = search.warnings;
        search.searched.extend(search.seen.into_iter().chain(search.linked_homes));
        Ok((listing, search.searched))
    }

    fn visit(&self, route: &Route<T::Node>, last: Option<&Listing>) -> Result<Visit<T::Node>> {
        let Route { key, depth, target: folder } = route;
        let known = last.and_then(|last| last.get(key));
        // A stamp that is the bare id says that the skill has no links, so nothing else can matter.
        if let Some(known) = known.filter(|_| *depth > 0)
            && let Stamp::Whole(stamp) = known.stamp()
            && self.tree.folder_id(&folder.node).as_ref() == Some(stamp)
        {
            return Ok(Visit { entry: Some(known.clone()), below: Box::default(), linked_home: None });
        }
        let mut linked_home = None;
        let (entry, mut children) = match self.contents(folder)? {
            Contents::Plain(mut children) => {
                for child in
                    children.iter_mut().filter(|it| it.kind != Kind::Folder && is_misnamed_skill_md(&it.name))
                {
                    child.kind =
                        Kind::Unserved("this is no skill until its name is exactly SKILL.md; rename it");
                }
                (None, children)
            }
            Contents::Skill(skill_md) => {
                if skill_md.1.kind == Kind::Link {
                    let real = self.follow(skill_md.1.clone()).ok();
                    linked_home = real.and_then(|real| Some(real.path.parent()?.into()));
                }
                let entry = self.entry(route, skill_md, known)?;
                (Some(entry), if *depth == 0 { self.children(folder)? } else { Vec::new() })
            }
        };
        let is_searched = |child: &Child<T::Node>| {
            let is_reported = matches!(child.kind, Kind::Unserved(_));
            (self.recursive || *depth == 0 || is_reported) && child.kind != Kind::File && !marks_skill(child)
        };
        children.retain(is_searched);
        let below = children.into_iter().map(|child| {
            let (name, target) = folder.enter(child);
            Route { key: if *depth == 0 { name } else { join(key, &name) }, depth: depth + 1, target }
        });
        Ok(Visit { entry, below: below.collect(), linked_home })
    }

    fn entry(
        &self,
        route: &Route<T::Node>,
        skill_md: SkillMd<T::Node>,
        known: Option<&Arc<Entry>>,
    ) -> Result<Arc<Entry>> {
        let whole = self.whole_stamp(&route.key, &route.target, &skill_md)?;
        let (name, skill_md) = skill_md;
        let parsed = (|| {
            let file = self.regular_file(skill_md)?.node;
            let stat = self.tree.stat(&file)?;
            let stamp = whole.map_or(Stamp::SkillMd(stat.id), Stamp::Whole);
            if let Some(known) = known.filter(|known| *known.stamp() == stamp) {
                return Ok(known.clone());
            }
            // One that is somewhat too large is still read for the name that it claims.
            if stat.size > self.limits.file_bytes {
                self.limits.check(Limit::SkillMdBytes, stat.size)?;
            }
            let start = self.read_start(&file)?;
            if let Some(inspect) = &self.dry_run {
                inspect(&start)?;
                return Err(Error::new(ErrorKind::Invalid, "not parsed"));
            }
            let entry = Entry::parse(self.place(&route.key, &name, stamp), &start, stat.size, &self.limits);
            let entry = match self.limits.check(Limit::SourceDepth, route.depth) {
                Ok(()) => entry,
                Err(error) => entry.refused(error),
            };
            Ok(Arc::new(entry.with_handle(self.handle.clone())))
        })();
        parsed.or_else(|error: Error| {
            if is_fatal(&error) || is_passing(&error) {
                return Err(error);
            }
            Ok(self.unreadable(&route.key, &name, error))
        })
    }

    /// As much of a SKILL.md as holds its front matter.
    fn read_start(&self, file: &T::Node) -> Result<Vec<u8>> {
        let mut reader = self.tree.open(file)?;
        let mut first = [0; FIRST_READ];
        let length = reader.read(&mut first).map_err(read_error)?;
        let mut start = first[..length].to_vec();
        loop {
            if let Some(prefix) = listing_prefix(&start, &self.limits) {
                start.truncate(prefix.len());
                return Ok(start);
            }
            let more = FIRST_READ.max(start.len()) as u64;
            start.reserve(more as usize);
            let is_enough = start.len() as u64 > self.limits.skill_md_bytes;
            if is_enough || reader.by_ref().take(more).read_to_end(&mut start).map_err(read_error)? == 0 {
                return Ok(start);
            }
        }
    }

    fn place(&self, key: &str, name: &str, stamp: Stamp) -> Place {
        Place { key: Key::new(key), path: join(key, name), folder_name: self.folder_name(key), stamp }
    }

    /// No file has this stamp, so the next listing tries again.
    fn unreadable(&self, key: &str, name: &str, error: Error) -> Arc<Entry> {
        let place = self.place(key, name, Stamp::SkillMd("unreadable".to_owned()));
        Arc::new(Entry::unreadable(place, error).with_handle(self.handle.clone()))
    }
}

impl<T: Tree> Search<'_, T> {
    /// Searches these folders and all plain folders below them.
    fn descend(&mut self, mut level: Vec<Route<T::Node>>) -> Result<()> {
        let (limits, last) = (&self.source.limits, self.last);
        while !level.is_empty() {
            let pending = (self.searched.len() + self.seen.len() + self.links.len() + level.len()) as u64;
            let (skills, folders) = (AtomicU64::new(self.entries.len() as u64), AtomicU64::new(pending));
            let check_size = || {
                limits.check(Limit::LayerSkills, skills.load(Ordering::Relaxed))?;
                let most = MOST_FOLDERS.max(limits.layer_skills.saturating_mul(10));
                if folders.load(Ordering::Relaxed) > most {
                    let message = format!("the layer has over {most} folders; name one further down");
                    return Err(Error::new(ErrorKind::TooLarge, message));
                }
                Ok(())
            };
            let visits = self.source.map(&level, |source, route| {
                check_size()?;
                let mut visit = source.visit(route, last);
                for _ in 1..ATTEMPTS {
                    if visit.as_ref().is_err_and(is_passing) {
                        visit = source.visit(route, last);
                    }
                }
                let visit = visit?;
                skills.fetch_add(u64::from(visit.entry.is_some()), Ordering::Relaxed);
                folders.fetch_add(visit.below.len() as u64, Ordering::Relaxed);
                Ok(visit)
            });
            check_size()?;
            let mut next = Vec::new();
            self.searched.reserve(level.len());
            for (route, visit) in level.into_iter().zip(visits) {
                self.take_in(&route, visit, &mut next)?;
                self.searched.push(route.target.path);
            }
            level = next;
        }
        Ok(())
    }

    fn take_in(
        &mut self,
        route: &Route<T::Node>,
        visit: Result<Visit<T::Node>>,
        next: &mut Vec<Route<T::Node>>,
    ) -> Result<()> {
        let visit = match visit {
            Ok(visit) => visit,
            Err(error) if is_fatal(&error) || route.depth == 0 => return Err(error),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(_) if route.key == "lost+found" => return Ok(()),
            // The folder may be a skill, which must go on hiding others of its name.
            Err(error) => {
                if !self.keep_known(&route.key, &error) {
                    self.entries.push(self.source.unreadable(&route.key, SKILL_MD, error));
                }
                return Ok(());
            }
        };
        self.entries.extend(visit.entry);
        self.linked_homes.extend(visit.linked_home.map(PathBuf::from));
        if !visit.below.is_empty()
            && let Err(error) = self.source.limits.check(Limit::SourceDepth, route.depth)
        {
            self.warnings.push(error.at_path(&route.key));
            return Ok(());
        }
        let mut below = visit.below.into_vec();
        for other in below.extract_if(.., |it| it.target.kind != Kind::Folder) {
            match other.target.kind {
                Kind::Unserved(why) => self.warnings.push(unserved(why, other.key)),
                _ => self.links.push(other),
            }
        }
        below.retain(|folder| !self.seen.contains(&folder.target.path));
        // One folder often holds them all.
        if next.is_empty() {
            *next = below;
        } else {
            next.append(&mut below);
        }
        Ok(())
    }

    /// The folders that the waiting links lead to, but for those that another route reaches.
    fn follow_links(&mut self) -> Result<Vec<Route<T::Node>>> {
        self.seen.extend(self.searched.drain(..));
        let mut links = std::mem::take(&mut self.links);
        links.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let targets = self.source.map(&links, |source, link| source.follow(link.target.clone()));
        let mut folders = Vec::new();
        for (link, target) in links.into_iter().zip(targets) {
            match target {
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    if !self.keep_known(&link.key, &error) {
                        self.warnings.push(error.at_path(link.key));
                    }
                }
                Ok(Target { kind: Kind::Unserved(why), .. }) => self.warnings.push(unserved(why, link.key)),
                Ok(target) => {
                    let leads_up =
                        [&link.target, &self.source.top].iter().any(|it| it.path.starts_with(&target.path));
                    if target.kind == Kind::Folder && !leads_up && self.seen.insert(target.path.clone()) {
                        folders.push(Route { target, ..link });
                    }
                }
            }
        }
        Ok(folders)
    }

    /// Keeps, as problems, the skills that were last seen at or below a path that cannot be read.
    fn keep_known(&mut self, key: &str, error: &Error) -> bool {
        let Some(last) = self.last else { return false };
        let prefix = join(key, "");
        let first = last.entries().partition_point(|entry| entry.key().as_str() < prefix.as_str());
        let below = last.entries()[first..].iter().take_while(|it| it.key().as_str().starts_with(&prefix));
        let before = self.entries.len();
        for known in last.get(key).into_iter().chain(below) {
            self.entries.push(self.source.unreadable(known.key().as_str(), SKILL_MD, error.clone()));
        }
        self.entries.len() > before
    }
}

fn unserved(why: &str, path: String) -> Error {
    Error::new(ErrorKind::Invalid, why).at_path(path)
}

/// Whether someone was changing the folder at that moment.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Changed)
}

/// As an editor saves it that hides a name's ending or adds its own, or with a stray blank.
fn is_misnamed_skill_md(name: &str) -> bool {
    ["SKILL.md", "SKILL.md.txt", "SKILL.md.md", "SKILL.md.rtf", "SKILL.txt"]
        .iter()
        .any(|it| name.trim().eq_ignore_ascii_case(it))
}
