//! Freeing the parts that no head names, and old history.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, SystemTime},
};

use skillstack_core::{Result, backend::Freed};

use super::{
    NacosRepository,
    group::Config,
    head::{Head, check_writable, parse_line},
    history::{COPY_SUFFIX, HeadCopy, LATEST_SUFFIX, Link},
    listing::key_of,
    parts::PartId,
    scan::{Item, NUMBERS_PER_EXPORT, PAGE_SIZE},
};
use crate::{Dialect, side_by_side};

/// Younger parts may belong to a write that has not published its head yet.
const GRACE: Duration = Duration::from_secs(3600);
/// On v1 a list brings every part's content along.
const V1_PAGE_SIZE: usize = 32;

/// The generations that a head names, unless it is damaged or of a format that this code must leave alone.
type Generations = Option<Vec<String>>;

fn generations(head: &str) -> Generations {
    let head = check_writable(head).and_then(|()| Head::parse(head)).ok()?;
    Some(head.generations().map(str::to_owned).collect())
}

/// What a clean-up keeps of a config in the parts' group.
struct Stored {
    size: u64,
    kind: Kind,
}

enum Kind {
    /// A part, or something that is not ours.
    Other,
    Copy(Generations),
    /// A copy or a pointer of a newer format.
    Newer,
    Pointer {
        md5: String,
        newest: Option<String>,
    },
}

impl Stored {
    fn new(id: &str, Config { content, md5 }: Config) -> Self {
        let (first_line, head) = content.split_once('\n').unwrap_or((&content, ""));
        let kind = if !is_link(id) {
            Kind::Other
        } else if check_writable(first_line).and_then(|()| check_writable(head)).is_err() {
            Kind::Newer
        } else if id.ends_with(COPY_SUFFIX) {
            Kind::Copy(HeadCopy::parse(&content).ok().and_then(|copy| generations(&copy.head.content)))
        } else {
            Kind::Pointer { md5, newest: parse_line::<Link>(&content).ok().and_then(|link| link.prev) }
        };
        Self { size: content.len() as u64, kind }
    }
}

fn is_link(id: &str) -> bool {
    id.ends_with(COPY_SUFFIX) || id.ends_with(LATEST_SUFFIX)
}

/// What heads refer to.
#[derive(Default)]
struct Named {
    generations: HashSet<String>,
    /// The keys of heads that cannot be read, and so could name any of their parts.
    unreadable: HashSet<String>,
}

impl Named {
    fn add(&mut self, key: &str, generations: &Generations) {
        match generations {
            Some(generations) => self.generations.extend(generations.iter().cloned()),
            None => drop(self.unreadable.insert(key.to_owned())),
        }
    }

    fn holds(&self, id: &PartId<'_>) -> bool {
        self.generations.contains(id.generation) || self.unreadable.contains(id.key)
    }
}

impl NacosRepository {
    pub(super) async fn clean_up(&self, older_than: Option<Duration>) -> Result<Freed> {
        let started = SystemTime::now();
        let is_older = |id: &PartId<'_>, age| started.duration_since(id.time).is_ok_and(|it| it >= age);
        let is_expired = |id: &PartId<'_>| older_than.is_some_and(|age| is_older(id, age));

        // The heads are read before the parts and after them, so that none that is replaced or
        // added meanwhile is missed.
        let (mut live, mut expired) = (Named::default(), Named::default());
        self.add_heads(&mut live).await?;
        let stored = self.scan_parts().await?;
        self.add_heads(&mut live).await?;

        let (mut history, mut pointers, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (id, Stored { size, kind }) in &stored {
            match (PartId::parse(id), kind) {
                (Some(copy), Kind::Copy(generations)) if is_expired(&copy) => {
                    expired.add(copy.key, generations);
                    history.push(id);
                }
                (Some(copy), Kind::Copy(generations)) => live.add(copy.key, generations),
                (Some(copy), Kind::Newer) => live.add(copy.key, &None),
                (_, Kind::Pointer { md5, newest: Some(newest) })
                    if PartId::parse(newest).is_some_and(|copy| is_expired(&copy)) =>
                {
                    pointers.push(self.delete_if_unchanged(id, md5, *size));
                }
                (Some(part), Kind::Other) => parts.push((id, part)),
                _ => {}
            }
        }
        let is_finished =
            |part: &PartId<'_>| is_older(part, GRACE) || expired.generations.contains(part.generation);
        let unused: Vec<_> = parts
            .iter()
            .filter(|(_, part)| !live.holds(part) && is_finished(part))
            .map(|(id, _)| *id)
            .collect();

        let mut freed = Freed::default();
        for one in side_by_side(pointers).await? {
            freed += one;
        }
        // History goes first, so that a clean-up that is cut off leaves no version without its parts.
        for ids in [history, unused] {
            side_by_side(ids.iter().map(|id| self.parts.delete(id)).collect()).await?;
            freed += Freed { items: ids.len() as u64, bytes: ids.iter().map(|id| stored[*id].size).sum() };
        }
        Ok(freed)
    }

    /// Every config of the parts' group. The list of v3 has no content, so copies and pointers are
    /// exported, and a part's size stays unknown.
    async fn scan_parts(&self) -> Result<BTreeMap<String, Stored>> {
        let content_or_number = |item: Item| match (is_link(&item.data_id), item.number(), item.content) {
            (true, _, Some(content)) => Ok(Stored::new(&item.data_id, content.into())),
            (true, number, None) => Err(number),
            (false, _, content) => {
                Ok(Stored { size: content.map_or(0, |it| it.len() as u64), kind: Kind::Other })
            }
        };
        let page_size = if self.parts.dialect().await? == Dialect::V1 { V1_PAGE_SIZE } else { PAGE_SIZE };
        let mut listed = self.parts.scan(page_size, None, content_or_number).await?;
        let numbers: Vec<u64> = listed.values().filter_map(|it| *it.as_ref().err()?).collect();
        for numbers in numbers.chunks(NUMBERS_PER_EXPORT) {
            let exported = self.parts.export(numbers, None, Stored::new).await?;
            listed.extend(exported.into_iter().map(|(id, stored)| (id, Ok(stored))));
        }
        let unread: Vec<_> = listed.iter().filter(|(_, it)| it.is_err()).map(|(id, _)| &**id).collect();
        let mut stored = self.parts.stored_each(&unread, Stored::new).await?;
        stored.extend(listed.into_iter().filter_map(|(id, it)| Some((id, it.ok()?))));
        Ok(stored)
    }

    /// A write since the scan may have pointed this config at new history.
    async fn delete_if_unchanged(&self, id: &str, md5: &str, bytes: u64) -> Result<Freed> {
        if self.parts.stored(id).await?.is_none_or(|now| now.md5 != md5) {
            return Ok(Freed::default());
        }
        self.parts.delete(id).await?;
        Ok(Freed { items: 1, bytes })
    }

    async fn add_heads(&self, named: &mut Named) -> Result<()> {
        let heads = self.heads.all(None, |_: &str, config: Config| generations(&config.content)).await?;
        for (id, generations) in heads {
            named.add(key_of(&id).unwrap_or(&id), &generations);
        }
        Ok(())
    }
}
