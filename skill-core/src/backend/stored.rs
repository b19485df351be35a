//! What the stored formats have in common.

use crate::{Error, ErrorKind};

/// The error for data in a `format` that code of format `own` must not `act` on, such as "read" or "write".
pub fn newer_format(format: u64, own: u32, act: &str) -> Error {
    let message = format!(
        "the stored data is in format {format}, which this skillstack (format {own}) cannot {act}; upgrade skillstack"
    );
    Error::new(ErrorKind::Damaged, message)
}
