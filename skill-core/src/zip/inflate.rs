//! One file's bytes, inflated as far as they are read and never past their declared size.

use std::io::{self, Read};

use flate2::{CrcReader, bufread::DeflateDecoder};
use zip::CompressionMethod;

use super::{corrupt, directory::Stored, invalid};
use crate::Result;

/// The zip crate's own reader borrows its archive mutably, so it could not be handed out. It also passes
/// a file that is shorter than it says.
pub(super) fn open(file: &Stored) -> Result<impl Read> {
    if file.is_encrypted {
        return Err(invalid("the file is encrypted; make the zip without a password"));
    }
    let content: Box<dyn Read> = match file.method {
        CompressionMethod::Stored => Box::new(&*file.data),
        CompressionMethod::Deflated => Box::new(DeflateDecoder::new(&*file.data)),
        _ => return Err(invalid("the file's compression is not supported; make the zip with deflate")),
    };
    // The spare byte shows a file that is longer than it says.
    Ok(Checked { content: CrcReader::new(content.take(file.size.saturating_add(1))), file, count: 0 })
}

struct Checked<'a, R> {
    content: CrcReader<R>,
    file: &'a Stored,
    count: u64,
}

impl<R: Read> Read for Checked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer).map_err(|cause| io::Error::other(corrupt(cause)))?;
        self.count += count as u64;
        let has_ended = count == 0 && !buffer.is_empty();
        if self.count > self.file.size || (has_ended && self.count < self.file.size) {
            return Err(io::Error::other(corrupt("its size is not the declared one")));
        }
        if self.count == self.file.size && self.content.crc().sum() != self.file.crc32 {
            return Err(io::Error::other(corrupt("its checksum does not match")));
        }
        Ok(count)
    }
}
