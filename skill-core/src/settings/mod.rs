//! Reading settings as people type them, for the backends and the configuration beside this crate.

mod host;
mod options;
mod suggest;

pub use host::is_loopback;
pub use options::{Options, decode};
pub use suggest::unknown;
