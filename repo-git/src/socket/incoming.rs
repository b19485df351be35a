//! What the server sends over one connection, on its way to libgit2.

use std::{ops::Range, time::Instant};

use skillstack_core::Result;

use crate::{call::Call, ref_list::RefList};

const BYTES_AT_ONCE: usize = 64 << 10;

pub(super) struct Incoming {
    /// The list of refs that is under way, and when it was asked for.
    refs: Option<(RefList, Instant)>,
    /// Zeros follow what was received. libgit2 also reads an SSH server's stderr into it, and takes that
    /// for a C string.
    received: Vec<u8>,
    unread: Range<usize>,
}

impl Incoming {
    /// For a connection that is about to be made. It starts with the list of refs.
    pub fn new() -> Self {
        let refs = Some((RefList::default(), Instant::now()));
        Self { refs, received: vec![0; BYTES_AT_ONCE + 1], unread: 0..0 }
    }

    pub fn end_list(&mut self) {
        self.refs = None;
    }

    /// `receive` reads from the server.
    pub fn read(
        &mut self,
        buffer: &mut [u8],
        call: &Call,
        mut receive: impl FnMut(&mut [u8]) -> usize,
    ) -> Result<usize> {
        let Self { refs, received, unread } = self;
        let asked_for_refs = refs.as_ref().map(|(_, asked)| *asked);
        let mut take = |buffer: &mut [u8]| {
            if unread.start == unread.end {
                call.patience(asked_for_refs)?;
                received[..unread.end].fill(0);
                *unread = 0..receive(&mut received[..BYTES_AT_ONCE]);
            }
            let count = unread.len().min(buffer.len());
            buffer[..count].copy_from_slice(&received[unread.start..][..count]);
            unread.start += count;
            Ok(count)
        };
        match refs {
            Some((refs, _)) => refs.read(buffer, take),
            None => take(buffer),
        }
    }
}
