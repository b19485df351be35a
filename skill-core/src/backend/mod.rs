//! What a backend implements, and the values that pass between it and the stack.
//!
//! A backend only lists and moves bytes. Parsing, limits, caching, refresh and precedence are the
//! stack's. A read-only backend has four methods: see [`SkillRepository`].

mod context;
mod listing;
mod manifest;
mod origin;
mod repository;
mod retry;
mod stored;
mod write;

pub use async_trait::async_trait;
pub use context::{Context, Progress};
pub use listing::{Entry, Handle, Key, Listing, Place, Stamp};
pub use manifest::{FileInfo, Manifest, Revision};
pub use origin::{Locality, Origin};
pub use repository::{Changes, SkillRepository, spread};
pub use retry::retry;
pub use stored::newer_format;
pub use write::{Change, Expect, Freed, SkillWriter, Version, Write};

pub use crate::{
    disk_cache::{Lease, remove_cached, replace_cached},
    format::listing_prefix,
    limits::Limit,
    name::{Alphabet, escape_name, unescape_name},
    package::LONGEST_FOLDER_NAME,
    path::is_junk,
};
