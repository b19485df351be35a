//! A skillstack layer over a git repository. Start at [`GitRepository`].

mod address;
mod branch;
mod call;
mod command;
mod commit;
mod credential;
mod download;
mod draft;
mod edits;
mod failure;
mod fetch;
mod history;
mod http;
mod login;
mod memory;
mod mirror;
mod objects;
mod packs;
mod push;
mod reader;
mod ref_list;
mod refs;
mod remote;
mod repository;
mod scratch;
mod settings;
mod socket;
mod state;
mod tally;
mod tree;
mod writer;

pub use credential::Credential;
pub use repository::GitRepository;
