//! The skill model, the repository traits and the stack of skillstack.

pub mod backend;
#[cfg(feature = "diff")]
pub mod diff;
pub mod folder;
pub mod settings;
#[cfg(feature = "testing")]
pub mod testing;
pub mod tree;
#[cfg(feature = "zip")]
pub mod zip;

mod blocking_stack;
mod content;
mod digest;
mod disk_cache;
mod error;
mod format;
mod limits;
mod memory;
mod name;
mod package;
mod path;
mod skill;
mod snapshot;
mod stack;

pub use blocking_stack::BlockingStack;
pub use bytes::Bytes;
pub use digest::Digest;
pub use error::{Error, ErrorKind, Result};
pub use format::{ContextMode, Document, Finding, FrontMatter, Severity, strict_front_matter, validate};
use limits::Limit;
pub use limits::Limits;
pub use memory::MemoryRepository;
pub use name::SkillId;
pub use package::{File, Package};
pub use path::{FilePath, SKILL_MD};
pub use skill::Skill;
pub use snapshot::{Candidate, Iter, Ranking, SkillInfo, Snapshot};
pub use stack::{
    Event, Events, Layer, LayerHandle, LayerHealth, LayerState, Preloaded, SaveOptions, SaveOutcome, Saved,
    SkillStack, StackBuilder, TenantKey, Tenants, TenantsBuilder,
};
