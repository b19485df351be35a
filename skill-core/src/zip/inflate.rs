//! One file's bytes, inflated as far as they are read and never past their declared size.

use std::{
    cell::Cell,
    io::{self, Read},
};

use flate2::{CrcReader, Decompress, FlushDecompress};
use zip::CompressionMethod;

use super::{corrupt, directory::Stored, invalid};
use crate::Result;

/// Room for the longest head of a block. Beyond that, a byte may take two bytes of the archive.
const FREE_INPUT: u64 = 1024;

thread_local! {
    /// A new decoder for each file fragments the heap by some 40 KiB for each skill.
    static SPARE: Cell<Option<Decompress>> = const { Cell::new(None) };
}

/// The zip crate's own reader borrows its archive mutably, so it could not be handed out. It also passes
/// a file that is shorter than it says.
pub(super) fn open(file: &Stored) -> Result<impl Read> {
    if file.is_encrypted {
        return Err(invalid("the file is encrypted; make the zip without a password"));
    }
    let content: Box<dyn Read> = match file.method {
        CompressionMethod::Stored => Box::new(&*file.data),
        CompressionMethod::Deflated => Box::new(Inflater::new(&file.data)),
        _ => return Err(invalid("the file's compression is not supported; make the zip with deflate")),
    };
    // The spare byte shows a file that is longer than it says.
    Ok(Checked { content: CrcReader::new(content.take(file.size.saturating_add(1))), file, count: 0 })
}

/// Reads no more input than its output accounts for, since empty blocks take time and give nothing.
struct Inflater<'a> {
    input: &'a [u8],
    /// `None` once it is dropped.
    decoder: Option<Decompress>,
}

impl<'a> Inflater<'a> {
    fn new(input: &'a [u8]) -> Self {
        let mut decoder = SPARE.take().unwrap_or_else(|| Decompress::new(false));
        decoder.reset(false);
        Self { input, decoder: Some(decoder) }
    }
}

impl Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(decoder) = self.decoder.as_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        let (taken, given) = (decoder.total_in() as usize, decoder.total_out());
        let end = (self.input.len() as u64).min(FREE_INPUT + 2 * given) as usize;
        let status = decoder.decompress(&self.input[taken..end], buffer, FlushDecompress::None)?;
        match decoder.total_out() - given {
            0 if end < self.input.len() && status != flate2::Status::StreamEnd => {
                Err(io::Error::other("it is padded, as in a zip bomb"))
            }
            count => Ok(count as usize),
        }
    }
}

impl Drop for Inflater<'_> {
    fn drop(&mut self) {
        SPARE.set(self.decoder.take());
    }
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
