//! The names and URIs under which skills are served.

use std::{borrow::Cow, collections::HashMap, sync::OnceLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use skillstack_core::{Digest, SkillId, SkillInfo, Snapshot};

use super::{Reply, refuse};

const LONGEST_NAME: usize = 64;
const HASH_DIGITS: usize = 8;
const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The id, if clients take it as a name. Else its words in ASCII, and a hash that keeps it apart from
/// others with the same words. It depends on no other skill.
pub(super) fn served(id: &SkillId) -> Cow<'_, str> {
    let id = id.as_str();
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric());
    if id.len() <= LONGEST_NAME && id.split('-').all(is_word) {
        return Cow::Borrowed(id);
    }
    let ascii = deunicode::deunicode_with_tofu(id, " ").to_ascii_lowercase();
    let words = ascii.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut words = words.collect::<Vec<_>>().join("-");
    words.truncate(LONGEST_NAME - HASH_DIGITS - 1);
    let words = if words.is_empty() { "skill" } else { words.trim_end_matches('-') };
    Cow::Owned(format!("{words}-{:.HASH_DIGITS$}", Digest::of(id.as_bytes())))
}

/// The ids of a snapshot that are served under another name, by that name.
#[derive(Default)]
struct Renamed(OnceLock<HashMap<String, SkillId>>);

/// The skill with this name, as written or as served.
pub(super) fn find<'a>(skills: &'a Snapshot, name: &str) -> Option<SkillInfo<'a>> {
    let collect = || {
        let names = skills.iter().map(|skill| (served(skill.id()), skill.id()));
        let renamed = names.filter(|(name, id)| name != id.as_str());
        renamed.map(|(name, id)| (name.into_owned(), id.clone())).collect()
    };
    let renamed = || skills.attachment::<Renamed>().0.get_or_init(collect).get(name);
    skills.get(name).or_else(|| skills.get(renamed()?.as_str()))
}

/// The name that this skill is served under, unless that leads to another skill.
pub(super) fn unique<'a>(skills: &Snapshot, skill: SkillInfo<'a>) -> Option<Cow<'a, str>> {
    Some(served(skill.id())).filter(|name| find(skills, name).is_some_and(|found| found.id() == skill.id()))
}

pub(super) fn uri(name: &str, path: &str) -> String {
    format!("skill://{name}/{}", utf8_percent_encode(path, ESCAPED_IN_PATH))
}

/// The skill that a URI names, and the path within it.
pub(super) fn resolve<'a>(skills: &'a Snapshot, uri: &str) -> Reply<(SkillInfo<'a>, String)> {
    let unknown = || refuse(format!("there is no skill at {uri}"));
    let rest = uri.strip_prefix("skill://").ok_or_else(unknown)?;
    let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
    let decode = |text| percent_decode_str(text).decode_utf8().map_err(|_| unknown());
    let (name, path) = (decode(name)?, decode(path)?);
    let problem = || Some(refuse(skills.which(&name).ok()?.winner().problem()?.to_string()));
    Ok((find(skills, &name).ok_or_else(|| problem().unwrap_or_else(unknown))?, path.into_owned()))
}
