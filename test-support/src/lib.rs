//! Real servers and sample skills for the tests of skillstack.

mod cases;
mod corpus;
mod excess;
mod git;
mod git_http;
mod git_ssh;
mod memory;
mod private_server;
mod servers;
mod skills;
mod small_disk;
mod waiting;

pub use cases::{Case, cases};
pub use corpus::{Collection, corpus};
pub use excess::{stretch, write_excessive};
pub use git::{GitRemote, git_command};
pub use git_http::{GitServer, GitTraffic};
pub use git_ssh::{GitSshServer, generate_ssh_key};
pub use memory::peak_memory_kib;
pub use private_server::{PrivateServer, SilentSocket};
pub use servers::{Server, unique_name};
pub use skills::{generate_skills, sample_skill};
pub use skillstack_core::testing::write_folders;
pub use small_disk::SmallDisk;
pub use waiting::eventually;
