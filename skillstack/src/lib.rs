//! One stack of agent skills, drawn from folders, git, SQL, Nacos and the binary itself.
//!
//! Layers rank in the order in which they are declared, and the first skill with an id wins.
//!
//! ```no_run
//! # #[cfg(all(feature = "fs", feature = "git"))]
//! # async fn example() -> skillstack::Result<()> {
//! use skillstack::{FsRepository, GitRepository, SkillStack};
//!
//! let stack = SkillStack::builder()
//!     .layer("workspace", FsRepository::new("skills"))
//!     .layer("team", GitRepository::new("https://example.com/team/skills.git"))
//!     .open()
//!     .await?;
//!
//! let skills = stack.snapshot(); // no I/O, no lock
//! let skill = skills.load("meeting-minutes").await?;
//! let template = skill.read("template.md").await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`Config`] declares the same from a `skillstack.toml` or from source strings.
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `fs` | Skills in a folder, and `sync` | yes |
//! | `embedded` | Skills compiled into the binary | yes |
//! | `agent` | What a model sees | yes |
//! | `openai`, `local-embedder` | Embedders, for selecting skills by meaning | |
//! | `git` | Skills in a git repository | |
//! | `postgres`, `mysql`, `sqlite` | Skills in a database | |
//! | `nacos` | Skills in Nacos | |
//! | `zip` | Import, export, and a zip as a layer | |
//! | `diff` | Comparing two skills | |
//! | `testing` | The test suite for a backend of your own | |
//! | `vendored-openssl` | OpenSSL built from source, for `git` | |

#[cfg(feature = "fs")]
pub mod sync;

mod config;
mod lock;
mod source;
mod stored;
mod toml_file;

pub use config::{Config, LayerConfig};
pub use lock::{Lock, LockChange, LockSubject};
#[cfg(feature = "agent")]
pub use skillstack_agent as agent;
#[cfg(feature = "diff")]
pub use skillstack_core::diff;
#[cfg(feature = "testing")]
pub use skillstack_core::testing;
#[cfg(feature = "zip")]
pub use skillstack_core::zip;
// By name, so that what the core shares only with the crates beside it stays out of the API.
pub use skillstack_core::{
    BlockingStack, Bytes, Candidate, ContextMode, Digest, Document, Error, ErrorKind, Event, Events, File,
    FilePath, Finding, FrontMatter, Layer, LayerHandle, LayerHealth, LayerState, Limits, MemoryRepository,
    Package, Preloaded, Ranking, Result, SKILL_MD, SaveOptions, SaveOutcome, Saved, Severity, Skill, SkillId,
    SkillInfo, SkillStack, Snapshot, StackBuilder, TenantKey, Tenants, TenantsBuilder, backend, tree,
    validate,
};
#[cfg(feature = "embedded")]
pub use skillstack_embedded::{self as embedded, EmbeddedRepository};
#[cfg(feature = "fs")]
pub use skillstack_fs::{self as fs, FsRepository};
#[cfg(feature = "git")]
pub use skillstack_git::{self as git, GitRepository};
#[cfg(feature = "nacos")]
pub use skillstack_nacos::{self as nacos, NacosRegistry, NacosRepository};
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
pub use skillstack_sql::{self as sql, AgentScopeRepository, SqlRepository};

/// The error for a wrong setting.
fn wrong(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}
