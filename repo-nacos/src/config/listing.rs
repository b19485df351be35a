//! Listing a group, and after that fetching only what has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::future::try_join3;
use skillstack_core::{
    Digest, Error, ErrorKind, Limits, Result,
    backend::{
        Alphabet, Context, Entry, Handle, Key, LONGEST_FOLDER_NAME, Limit, Listing, Place, Stamp,
        escape_name, unescape_name,
    },
};

use super::{
    HEAD_SUFFIX, NacosRepository, damaged,
    group::{Config, Group, Keep},
    head::{Head, split},
    head_id,
    scan::PAGE_SIZE,
};
use crate::{Dialect, side_by_side};

/// The MD5 of every config in the group, skill or not, by data id.
pub(super) type Known = BTreeMap<String, String>;

/// What a listing keeps of a config.
struct Seen {
    md5: String,
    entry: Option<Arc<Entry>>,
}

fn see(limits: &Limits) -> impl Keep<Seen> + use<> {
    let limits = *limits;
    move |id: &str, config: Config| {
        let entry = key_of(id).and_then(|key| entry(key, &config, &limits));
        Seen { md5: config.md5, entry: entry.map(Arc::new) }
    }
}

/// The group as it is now, and at least those configs that have changed.
struct State {
    known: Known,
    fetched: BTreeMap<String, Seen>,
}

impl From<BTreeMap<String, Seen>> for State {
    fn from(fetched: BTreeMap<String, Seen>) -> Self {
        Self { known: fetched.iter().map(|(id, seen)| (id.clone(), seen.md5.clone())).collect(), fetched }
    }
}

impl NacosRepository {
    pub(super) async fn list_group(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let last = last.and_then(|last| Some((last, last.handle.get::<Arc<Known>>()?)));
        let State { known, fetched } = self.state(last.map(|(_, known)| &**known), cx.limits()).await?;
        if let Some((_, last_known)) = last.filter(|(_, last_known)| ***last_known == known) {
            self.announce_known(last_known);
            return Ok(None);
        }
        cx.limits().check(Limit::LayerSkills, known.keys().filter_map(|id| key_of(id)).count() as u64)?;
        let known = Arc::new(known);
        let (last, now) = (last.map(|(last, _)| last.clone()), known.clone());
        let mut listing = blocking::unblock(move || build(&now, &fetched, last.as_ref())).await;
        listing.warnings = self.warnings(&known);
        self.announce_known(&known);
        listing.handle = Handle::new(known);
        Ok(Some(listing))
    }

    async fn state(&self, last: Option<&Known>, limits: &Limits) -> Result<State> {
        if let Some(names) = &self.names {
            return named(&self.heads, names, limits).await.map(State::from);
        }
        if let Some(last) = last {
            match self.update(last, limits).await {
                Ok(Some(state)) => return Ok(state),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Err(error) => tracing::debug!(%error, "the group is listed whole"),
            }
        }
        self.heads.all(Some(limits), see(limits)).await.map(State::from)
    }

    /// Brings `last` up to date, or gives `None` if the group has to be listed whole.
    async fn update(&self, last: &Known, limits: &Limits) -> Result<Option<State>> {
        let differs = |id: &String, md5: &Option<String>| last.get(id) != md5.as_ref();
        let (suspects, count): (BTreeSet<String>, usize) = match self.heads.dialect().await? {
            Dialect::V1 => {
                let (stale, notices, count) =
                    try_join3(self.stale_ids(last), self.notices(), self.heads.count()).await?;
                // The listener names what was edited or deleted, and the notices what was added. A
                // config that was added in the console shows in the count.
                let noticed = notices.into_iter().filter(|(id, md5)| differs(id, md5)).map(|(id, _)| id);
                (stale.into_iter().chain(noticed).collect(), count)
            }
            Dialect::V3 => {
                let now = self.heads.scan(PAGE_SIZE, Some(limits), |item| item.md5).await?;
                let edited =
                    now.iter().filter(|(id, md5)| md5.is_none() || differs(id, md5)).map(|(id, _)| id);
                (edited.chain(last.keys().filter(|id| !now.contains_key(*id))).cloned().collect(), now.len())
            }
        };
        let ids: Vec<_> = suspects.iter().map(String::as_str).collect();
        let mut state = State::from(self.heads.stored_many(&ids, see(limits)).await?);
        let unchanged = last.iter().filter(|(id, _)| !suspects.contains(*id));
        state.known.extend(unchanged.map(|(id, md5)| (id.clone(), md5.clone())));
        Ok((state.known.len() == count).then_some(state))
    }

    fn warnings(&self, known: &Known) -> Vec<Error> {
        let (group, namespace) = (&self.heads.name, self.heads.client.namespace());
        let mut warnings = Vec::new();
        if known.is_empty() {
            let what = if self.names.is_some() { "has none of the named skills" } else { "is empty" };
            let message = format!(
                "the group `{group}` {what} in the namespace `{namespace}`; Nacos says the same of a mistyped \
                 group or namespace, and a namespace is given by its id, not its name"
            );
            warnings.push(Error::new(ErrorKind::NotFound, message));
        }
        let absent =
            self.names.iter().flatten().map(|name| id_for(name)).filter(|id| !known.contains_key(id));
        warnings
            .extend(absent.map(|id| Error::new(ErrorKind::NotFound, "there is no such config").at_path(id)));
        let mut others = known.keys().filter(|id| key_of(id).is_none());
        if let Some(first) = others.next() {
            let count = others.count() + 1;
            let message =
                format!("left out, as a skill's data id ends in {HEAD_SUFFIX} ({count} such in the group)");
            warnings.push(Error::new(ErrorKind::Invalid, message).at_path(first));
        }
        warnings
    }
}

/// The heads of the skills with these names, by the one route that needs no login by default.
async fn named(heads: &Group, names: &[String], limits: &Limits) -> Result<BTreeMap<String, Seen>> {
    let see = &see(limits);
    let calls = names.iter().map(|name| async move {
        let id = id_for(name);
        let seen = heads.cached(&id).await?.map(|content| see(&id, content.into()));
        Ok(seen.map(|seen| (id, seen)))
    });
    Ok(side_by_side(calls.collect()).await?.into_iter().flatten().collect())
}

fn id_for(name: &str) -> String {
    head_id(&Key::new(escape_name(name, Alphabet::Ascii)))
}

pub(super) fn key_of(id: &str) -> Option<&str> {
    id.strip_suffix(HEAD_SUFFIX).filter(|key| !key.is_empty())
}

fn build(known: &Known, fetched: &BTreeMap<String, Seen>, last: Option<&Listing>) -> Listing {
    let entries = known.iter().filter_map(|(id, md5)| {
        let key = key_of(id)?;
        let unchanged = last.and_then(|last| last.get(key)).filter(|entry| entry.stamp().as_str() == md5);
        unchanged.cloned().or_else(|| fetched.get(id)?.entry.clone())
    });
    let all: String = known.iter().flat_map(|(id, md5)| [id, " ", md5]).collect();
    Listing::new(entries).with_version(format!("{:.12}", Digest::of(all.as_bytes())))
}

/// The entry for a head, unless it only marks a removal.
pub(super) fn entry(key: &str, config: &Config, limits: &Limits) -> Option<Entry> {
    let mut place = Place {
        path: format!("{key}{HEAD_SUFFIX}"),
        folder_name: unescape_name(key, Alphabet::Ascii).into_owned(),
        key: Key::new(key),
        stamp: Stamp::Whole(config.md5.clone()),
    };
    match Head::parse(&config.content).and_then(|head| Ok((head.start()?, head))) {
        Ok((_, head)) if head.line.removed => None,
        Ok(((start, size), head)) => {
            match &head.line.folder {
                Some(folder) if folder.len() > LONGEST_FOLDER_NAME => {
                    let entry = Entry::parse(place, &start, size, limits);
                    return Some(entry.refused(damaged("the name of the skill's folder is too long")));
                }
                Some(folder) => place.folder_name.clone_from(folder),
                None => {}
            }
            let entry = Entry::parse(place, &start, size, limits);
            // The list has brought the text along, so loading it takes no request. A config can be
            // ten times the limit, and is then not held.
            let is_held = config.content.len() as u64 <= limits.skill_md_bytes;
            Some(if is_held { entry.with_handle(Handle::new(head)) } else { entry })
        }
        Err(damage) => {
            let text = split(&config.content).map_or(&*config.content, |(before, ..)| before);
            Some(Entry::parse(place, text.as_bytes(), text.len() as u64, limits).refused(damage))
        }
    }
}
