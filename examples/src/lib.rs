//! What the examples share: built-in skills, exported as any library can, and a folder of skills.

skillstack::embedded::embed_skills!(pub Builtin, "builtin");

/// A folder of skills. Its `release-notes` overrides the built-in one.
pub const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

/// Compiles the Rust in these pages of the manual.
#[cfg(all(doctest, feature = "git", feature = "servers"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/services.md")]
struct Manual;
