//! Any bytes as a SKILL.md to store, as a stored head, and as a stored list of files.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| skillstack::nacos::check_promises(bytes));
