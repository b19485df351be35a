//! Any bytes as a SKILL.md.

#![no_main]

#[path = "../../skill-core/src/format/tests/promises.rs"]
mod promises;

use skillstack_core::*;

libfuzzer_sys::fuzz_target!(|file: &[u8]| promises::check(file));
