//! Skills in Postgres, MySQL, MariaDB or SQLite.
//!
//! [`SqlRepository`] reads and writes skillstack's own tables, and [`AgentScopeRepository`] reads
//! those of AgentScope Java. The features `postgres`, `mysql` (also for MariaDB) and `sqlite` each
//! add one driver; with none of them the crate is empty.
//!
//! ```
//! # #[cfg(feature = "postgres")] {
//! use skillstack_sql::SqlRepository;
//!
//! let shared = SqlRepository::new("postgres://app@db.example.com/app")?.with_schema("agents")?;
//! let tenant = shared.scoped("tenant 42"); // the same pool and tables, other skills
//! # }
//! # Ok::<(), skillstack_core::Error>(())
//! ```
#![cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]

mod agentscope;
mod database;
mod repository;
mod store;

pub use agentscope::AgentScopeRepository;
pub use database::SqlPool;
pub use repository::SqlRepository;
/// The version of sqlx whose pools [`SqlRepository::from_pool`] takes.
pub use sqlx;
