//! Finding the skills in an archive, at a cost that its size accounts for.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use super::{
    Zip,
    meter::{MOST_BYTES, Metered},
};
use crate::{
    Error, ErrorKind, Result,
    backend::{Context, Listing},
    format::most_expanded_size,
    tree::Source,
};

/// Listing may inflate this much,
const LISTING_BASE: u64 = 8 << 20;
/// and this many times the size of the archive.
const LISTING_RATIO: u64 = 32;
/// The same for front matter, which costs far more to parse and to keep than its bytes.
const FRONT_MATTER_BASE: u64 = 1 << 20;
const FRONT_MATTER_RATIO: u64 = 4;
const MOST_FRONT_MATTER: u64 = 128 << 20;

/// Finds the skills in `root`, unless that takes more work than the size of the archive accounts for.
pub(super) fn list(zip: &Zip, (root, name): (&str, &str), is_strict: bool, cx: &Context) -> Result<Listing> {
    let most_bytes = MOST_BYTES.min(LISTING_BASE + LISTING_RATIO * zip.size);
    let excess = like_a_bomb("what it takes to find its skills", most_bytes);
    let metered = || Metered::new(zip.clone(), most_bytes, excess.clone(), is_strict);
    let run = |tree: Metered, dry_run| {
        tree.settle(Source::new(tree.clone(), root, name, cx).and_then(|mut source| {
            source.dry_run = dry_run;
            source.list(None)
        }))
    };
    // All front matter is weighed before any is parsed, so that a refusal is quick.
    let tree = metered();
    let (meter, total, most_each) = (tree.clone(), AtomicU64::new(0), cx.limits().front_matter_bytes);
    let most = MOST_FRONT_MATTER.min(FRONT_MATTER_BASE + FRONT_MATTER_RATIO * zip.size);
    let weigh = move |front_matter: &[u8]| {
        let weight = most_expanded_size(front_matter).min(most_each).min(most + 1);
        let is_within = total.fetch_add(weight, Ordering::Relaxed) + weight <= most;
        if is_within { Ok(()) } else { Err(meter.stop(like_a_bomb("the front matter of its skills", most))) }
    };
    run(tree, Some(Arc::new(weigh)))?;
    run(metered(), None)
}

fn like_a_bomb(what: &str, most_bytes: u64) -> Error {
    let most = most_bytes >> 20;
    let message =
        format!("{what} inflates past the limit of {most} MiB for a zip of this size, as in a zip bomb");
    Error::new(ErrorKind::TooLarge, message)
}
