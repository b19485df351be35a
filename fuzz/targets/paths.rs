//! Two texts, with a line break between them, as paths within a skill and as names of skills.

#![no_main]

#[path = "../../skill-core/src/path/promises.rs"]
mod promises;

use skillstack_core::*;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (one, other) = text.split_once('\n').unwrap_or((text, ""));
    promises::check(one, other);
});
