//! Reading settings as people type them, for the backends and the configuration beside this crate.

mod options;
mod suggest;

pub use options::{Options, decode};
pub use suggest::unknown;
