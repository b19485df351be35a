//! Lets only refs through to libgit2, from a server's list of them.
//!
//! A shallow repository adds `shallow` lines, which libgit2 refuses. Any other line it would take for a
//! ref after a push, and crash.

use skillstack_core::{Error, ErrorKind, Result};

use crate::refs::full_id;

#[derive(Default)]
pub(crate) struct RefList {
    has_begun: bool,
    unread: Vec<u8>,
}

impl RefList {
    /// `receive` reads from the server.
    pub fn read(
        &mut self,
        buffer: &mut [u8],
        mut receive: impl FnMut(&mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        while self.unread.is_empty() {
            let line = read_line(&mut receive)?;
            let (text, is_first) = (&line[4..], !std::mem::replace(&mut self.has_begun, true));
            let first_word =
                text.split(|&byte| byte == b' ').next().and_then(|word| str::from_utf8(word).ok());
            match first_word.unwrap_or_default() {
                "shallow" => continue,
                "#" if is_first => {}
                word if line == b"0000" || word == "ERR" || full_id(word).is_some() => {}
                _ => return Err(malformed()),
            }
            self.unread = line;
        }
        let count = self.unread.len().min(buffer.len());
        buffer[..count].copy_from_slice(self.unread.drain(..count).as_slice());
        Ok(count)
    }
}

/// A line starts with its own length, in four hex digits. `0000` ends a section.
fn read_line(receive: &mut impl FnMut(&mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
    let mut fill = |mut rest: &mut [u8]| {
        while !rest.is_empty() {
            let count = Some(receive(rest)?).filter(|&count| count > 0).ok_or_else(malformed)?;
            rest = &mut rest[count..];
        }
        Ok::<_, Error>(())
    };
    let mut line = vec![0; 4];
    fill(&mut line)?;
    let length = str::from_utf8(&line).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
    line.resize(length.ok_or_else(malformed)?.max(4), 0);
    fill(&mut line[4..])?;
    Ok(line)
}

fn malformed() -> Error {
    Error::new(ErrorKind::Unavailable, "the git server's list of branches and tags is malformed or cut short")
}
