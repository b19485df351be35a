//! Bytes stored as runs of base64 configs, which are written once and never changed.

use std::{
    collections::{BTreeMap, HashMap},
    ops::{Range, RangeInclusive},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skillstack_core::{Digest, Error, ErrorKind, Result, backend::retry};

use super::{NacosRepository, damaged, is_data_id};
use crate::{client::lock, to_their_ends};

/// The largest size keeps a request under the 2 MB that the Java server takes.
pub(super) const PART_BYTES: RangeInclusive<usize> = 1024..=1 << 20;
/// Text up to this long, such as a list of some 15 files, lies in the head and needs no part.
const INLINE_BYTES: usize = 2048;

/// The runs of parts that a generation can have.
#[derive(Debug, Clone, Copy)]
pub(super) enum Series {
    /// The list of files.
    Index,
    /// The files, joined in the order of that list.
    Files,
    /// The exact bytes of SKILL.md.
    SkillMd,
}

/// A new name for all that one write adds: the key, the time in milliseconds, and a random number.
pub(super) fn new_generation(key: &str) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{key}.{:012x}{:016x}", now.as_millis(), fastrand::u64(..))
}

/// What the data id of a part or of a head's copy says.
pub(super) struct PartId<'a> {
    pub(super) key: &'a str,
    pub(super) generation: &'a str,
    pub(super) time: SystemTime,
}

impl<'a> PartId<'a> {
    pub(super) fn parse(id: &'a str) -> Option<Self> {
        let (generation, _) = id.rsplit_once('.')?;
        let (key, digits) = generation.rsplit_once('.')?;
        hex::decode_to_slice(digits, &mut [0; 14]).ok()?;
        let age = Duration::from_millis(u64::from_str_radix(&digits[..12], 16).ok()?);
        Some(Self { key, generation, time: SystemTime::UNIX_EPOCH.checked_add(age)? })
    }
}

/// Where some bytes are stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Blob {
    #[serde(rename = "gen")]
    pub(super) generation: String,
    pub(super) part_bytes: usize,
    pub(super) size: u64,
    pub(super) sha256: Digest,
    /// The bytes themselves, in place of parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<String>,
}

impl Blob {
    pub(super) fn new(generation: &str, part_bytes: usize, bytes: &[u8]) -> Self {
        Self {
            generation: generation.to_owned(),
            part_bytes,
            size: bytes.len() as u64,
            sha256: Digest::of(bytes),
            text: None,
        }
    }

    /// Takes in the bytes that it describes if they are short text, or else gives their parts.
    pub(super) fn hold_or_cut(&mut self, series: Series, bytes: &Bytes) -> Vec<(String, Bytes)> {
        self.text = str::from_utf8(bytes).ok().filter(|text| text.len() <= INLINE_BYTES).map(str::to_owned);
        if self.text.is_some() { Vec::new() } else { self.cut(series, bytes) }
    }

    pub(super) fn part_id(&self, series: Series, number: usize) -> String {
        let letter = match series {
            Series::Index => "m",
            Series::Files => "",
            Series::SkillMd => "s",
        };
        format!("{}.{letter}{number}", self.generation)
    }

    /// The parts that hold a range of a series: each one's data id, and the range within it.
    pub(super) fn locate(&self, series: Series, range: Range<u64>) -> Result<Vec<Piece>> {
        if self.part_bytes < *PART_BYTES.start() || !is_data_id(&self.generation) {
            return Err(damaged("the config's `skill-files` line names impossible parts"));
        }
        let (mut at, size, mut pieces) = (range.start, self.part_bytes as u64, Vec::new());
        while at < range.end {
            let (start, length) = (at % size, (size - at % size).min(range.end - at));
            pieces.push((
                self.part_id(series, (at / size) as usize),
                start as usize..(start + length) as usize,
            ));
            at += length;
        }
        Ok(pieces)
    }

    /// Cuts a series into parts, each with its data id.
    pub(super) fn cut(&self, series: Series, bytes: &Bytes) -> Vec<(String, Bytes)> {
        let parts = bytes.chunks(self.part_bytes).enumerate();
        parts.map(|(number, part)| (self.part_id(series, number), bytes.slice_ref(part))).collect()
    }
}

/// A part's data id, and a range within it.
pub(super) type Piece = (String, Range<usize>);

/// Joins pieces, and checks the result.
pub(super) fn join<'a>(
    pieces: impl IntoIterator<Item = Result<&'a [u8]>>,
    sha256: Option<Digest>,
) -> Result<Bytes> {
    let bytes = pieces.into_iter().collect::<Result<Vec<_>>>()?.concat();
    if sha256.is_some_and(|sha256| sha256 != Digest::of(&bytes)) { Err(mismatch()) } else { Ok(bytes.into()) }
}

fn mismatch() -> Error {
    damaged("a part does not hold what was written to it")
}

/// The pieces that were fetched, and why the others were not.
#[derive(Default)]
pub(super) struct Fetched {
    pieces: HashMap<Piece, Vec<u8>>,
    /// By generation.
    failures: HashMap<String, Error>,
    outage: Option<Error>,
}

impl Fetched {
    pub(super) fn get(&self, piece: &Piece) -> Result<&[u8]> {
        let failure = || self.failure(&piece.0).cloned().unwrap_or_else(mismatch);
        self.pieces.get(piece).map(Vec::as_slice).ok_or_else(failure)
    }

    fn failure(&self, id: &str) -> Option<&Error> {
        self.failures.get(generation_of(id)).or(self.outage.as_ref())
    }
}

fn generation_of(id: &str) -> &str {
    id.rsplit_once('.').map_or(id, |(generation, _)| generation)
}

impl NacosRepository {
    pub(super) async fn put_part(&self, id: &str, part: &[u8]) -> Result<()> {
        self.parts.put(id, &URL_SAFE_NO_PAD.encode(part)).await
    }

    async fn part(&self, id: &str) -> Result<Vec<u8>> {
        let text = self.unchanging(id).await?.ok_or_else(|| damaged(&format!("the part {id} is missing")))?;
        URL_SAFE_NO_PAD.decode(text.trim()).map_err(|_| damaged(&format!("the part {id} is garbled")))
    }

    /// Fetches each part once, and keeps only the pieces of it. Once a part fails, the others of its
    /// generation are not asked for; once the server is silent, none is.
    pub(super) async fn fetch(&self, pieces: Vec<&Piece>) -> Fetched {
        let mut wanted: BTreeMap<&str, Vec<&Piece>> = BTreeMap::new();
        for piece in pieces {
            wanted.entry(&piece.0).or_default().push(piece);
        }
        let fetched = Mutex::new(Fetched::default());
        let shared = &fetched;
        let calls = wanted.into_iter().map(|(id, pieces)| async move {
            if lock(shared).failure(id).is_some() {
                return;
            }
            let part = self.part(id).await;
            let mut fetched = lock(shared);
            match part {
                Ok(part) => fetched.pieces.extend(
                    pieces
                        .into_iter()
                        .filter_map(|piece| Some((piece.clone(), part.get(piece.1.clone())?.to_vec()))),
                ),
                Err(error) if error.kind() == ErrorKind::Unavailable => fetched.outage = Some(error),
                Err(error) => drop(fetched.failures.insert(generation_of(id).to_owned(), error)),
            }
        });
        to_their_ends(calls.collect()).await;
        std::mem::take(&mut *lock(&fetched))
    }

    /// All of a blob, whose size the caller has checked.
    pub(super) async fn blob(&self, blob: &Blob, series: Series) -> Result<Bytes> {
        if let Some(text) = &blob.text {
            let whole = Some(text.as_bytes()).filter(|bytes| bytes.len() as u64 == blob.size);
            return join([whole.ok_or_else(mismatch)], Some(blob.sha256));
        }
        let pieces = blob.locate(series, 0..blob.size)?;
        let (fetched, sha256) = (self.fetch(pieces.iter().collect()).await, blob.sha256);
        blocking::unblock(move || join(pieces.iter().map(|piece| fetched.get(piece)), Some(sha256))).await
    }

    /// A config of the parts' group that is never rewritten, so that a cache can only be late with it.
    pub(super) async fn unchanging(&self, id: &str) -> Result<Option<String>> {
        if let Some(content) = self.parts.cached(id).await? {
            return Ok(Some(content));
        }
        match self.parts.stored(id).await {
            Err(error) if error.kind() == ErrorKind::Denied => {}
            stored => return Ok(stored?.map(|config| config.content)),
        }
        // An account that may only read the cache has to wait for it.
        let is_late = |error: &Error| error.kind() == ErrorKind::NotFound;
        let cached =
            || async { self.parts.cached(id).await?.ok_or_else(|| Error::new(ErrorKind::NotFound, id)) };
        match retry(cached, is_late).await {
            Err(error) if is_late(&error) => Ok(None),
            content => content.map(Some),
        }
    }
}
