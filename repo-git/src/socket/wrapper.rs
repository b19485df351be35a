//! A subtransport that wraps one of libgit2's own.
//!
//! git2 has no such thing, so this fills in libgit2's tables of functions itself. libgit2 calls them on the
//! thread that uses the remote, one at a time, and with the pointers that it was given.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr::null_mut,
    rc::Rc,
    slice,
    sync::{Once, OnceLock},
};

use git2::opts;
use libgit2_sys::{
    self as raw, GIT_ERROR, git_smart_subtransport as Subtransport, git_smart_subtransport_stream as Stream,
};
use skillstack_core::Result;

use super::{CONNECTING, Target, incoming::Incoming};
use crate::{call::LONGEST_SILENCE, failure};

pub(super) const SCHEME: &CStr = c"skillstack-socket";
const CONNECT_MILLISECONDS: i32 = 30_000;

// From libgit2's `sys/transport.h`.
unsafe extern "C" {
    fn git_smart_subtransport_git(
        out: *mut *mut Subtransport,
        owner: *mut raw::git_transport,
        param: *mut c_void,
    ) -> c_int;
    fn git_smart_subtransport_ssh(
        out: *mut *mut Subtransport,
        owner: *mut raw::git_transport,
        param: *mut c_void,
    ) -> c_int;
}

/// Makes the scheme known. Call it before any connection, over whatever protocol.
pub(crate) fn register() -> Result<()> {
    static REGISTERED: OnceLock<Result<()>> = OnceLock::new();
    let register = || {
        raw::init();
        // SAFETY: libgit2 adds to a list that it reads when a remote connects. Every connection of this
        // crate waits for this block first, and the block never runs again.
        match unsafe { raw::git_transport_register(SCHEME.as_ptr(), Some(connect), null_mut()) } {
            0 => Ok(()),
            code => Err(failure::in_mirror(git2::Error::last_error(code))),
        }
    };
    REGISTERED.get_or_init(register).clone()
}

/// Without these a silent server keeps a thread for ever. Values that the host has set are kept.
pub(super) fn set_timeouts() {
    static ONCE: Once = Once::new();
    // SAFETY: these read and write two integers in libgit2, which it reads when it opens a socket.
    // Every socket of this crate waits for this block first, and the block never runs again.
    ONCE.call_once(|| unsafe {
        if opts::get_server_connect_timeout_in_milliseconds() == Ok(0) {
            let _ = opts::set_server_connect_timeout_in_milliseconds(CONNECT_MILLISECONDS);
        }
        if opts::get_server_timeout_in_milliseconds() == Ok(0) {
            let _ = opts::set_server_timeout_in_milliseconds(LONGEST_SILENCE.as_millis() as i32);
        }
    });
}

/// A subtransport and its one stream. Each passes its calls on to libgit2's own.
#[repr(C)]
struct Wrapper {
    /// First, so that a pointer to it is one to the whole.
    subtransport: Subtransport,
    stream: Stream,
    inner: *mut Subtransport,
    /// Set from when `action` hands out `stream` until libgit2 frees that.
    inner_stream: *mut Stream,
    target: Rc<Target>,
    incoming: Incoming,
    /// Whether a write has failed. A server that takes no more has often said why, so reading goes on.
    is_deaf: bool,
}

extern "C" fn connect(
    out: *mut *mut raw::git_transport,
    remote: *mut raw::git_remote,
    _: *mut c_void,
) -> c_int {
    let mut definition =
        raw::git_smart_subtransport_definition { callback: Some(create), rpc: 0, param: null_mut() };
    // SAFETY: the definition is read only during this call.
    unsafe { raw::git_transport_smart(out, remote, (&raw mut definition).cast()) }
}

extern "C" fn create(out: *mut *mut Subtransport, owner: *mut raw::git_transport, _: *mut c_void) -> c_int {
    let Some(target) = CONNECTING.take().upgrade() else { return GIT_ERROR };
    let is_ssh = !target.url.as_bytes().starts_with(b"git://");
    let create_inner = if is_ssh { git_smart_subtransport_ssh } else { git_smart_subtransport_git };
    let mut inner = null_mut();
    // SAFETY: `owner` is the smart transport, which these expect, and outlives its subtransport.
    let code = unsafe { create_inner(&mut inner, owner, null_mut()) };
    if code < 0 {
        return code;
    }
    let wrapper = Box::into_raw(Box::new(Wrapper {
        subtransport: Subtransport { action: Some(action), close: Some(close), free: Some(free) },
        stream: Stream {
            subtransport: null_mut(),
            read: Some(read),
            write: Some(write),
            free: Some(hang_up),
        },
        inner,
        inner_stream: null_mut(),
        target,
        incoming: Incoming::new(),
        is_deaf: false,
    }));
    // SAFETY: the wrapper was just allocated, and lives until `free`.
    unsafe {
        (*wrapper).stream.subtransport = wrapper.cast();
        *out = wrapper.cast();
    }
    0
}

extern "C" fn action(
    out: *mut *mut Stream,
    subtransport: *mut Subtransport,
    _url: *const c_char,
    service: raw::git_smart_service_t,
) -> c_int {
    let (wrapper, mut stream) = (subtransport.cast::<Wrapper>(), null_mut());
    // SAFETY: `wrapper` is from `create`. The inner action connects for a list, and else gives the same stream.
    unsafe {
        match service {
            raw::GIT_SERVICE_UPLOADPACK_LS | raw::GIT_SERVICE_RECEIVEPACK_LS => {
                ((*wrapper).incoming, (*wrapper).is_deaf) = (Incoming::new(), false)
            }
            _ => (*wrapper).incoming.end_list(),
        }
        let (inner, target) = ((*wrapper).inner, (*wrapper).target.clone());
        let code = (*inner)
            .action
            .map_or(GIT_ERROR, |action| action(&mut stream, inner, target.url.as_ptr(), service));
        if code < 0 {
            return code;
        }
        (*wrapper).inner_stream = stream;
        *out = &raw mut (*wrapper).stream;
    }
    0
}

extern "C" fn read(stream: *mut Stream, buffer: *mut c_char, size: usize, count: *mut usize) -> c_int {
    // SAFETY: `stream` is from `action`, and libgit2's buffer has `size` bytes, zeroed at first.
    let (Wrapper { inner_stream, target, incoming, .. }, buffer) = unsafe {
        (&mut *(*stream).subtransport.cast::<Wrapper>(), slice::from_raw_parts_mut(buffer.cast::<u8>(), size))
    };
    let (inner, mut code) = (*inner_stream, 0);
    let filled = incoming.read(buffer, &target.call, |buffer| {
        let (start, mut count) = (buffer.as_mut_ptr().cast(), 0);
        // SAFETY: the inner stream lives as long as `stream`.
        code =
            unsafe { (*inner).read }.map_or(GIT_ERROR, |read| read(inner, start, buffer.len(), &mut count));
        if code < 0 { 0 } else { count }
    });
    match filled {
        // libgit2's own error has what the server said on stderr.
        _ if code < 0 => code,
        Ok(filled) => {
            // SAFETY: libgit2 gives a place for the count.
            unsafe { *count = filled };
            0
        }
        Err(error) => {
            target.failure.set(Some(error));
            GIT_ERROR
        }
    }
}

extern "C" fn write(stream: *mut Stream, bytes: *const c_char, size: usize) -> c_int {
    // SAFETY: `stream` is from `action`, and the inner stream lives as long.
    unsafe {
        let Wrapper { inner_stream: inner, is_deaf, .. } = &mut *(*stream).subtransport.cast::<Wrapper>();
        *is_deaf = *is_deaf || (**inner).write.is_none_or(|write| write(*inner, bytes, size) < 0);
    }
    0
}

extern "C" fn hang_up(stream: *mut Stream) {
    // SAFETY: `stream` is from `action`. libgit2 frees it once, and uses it no more.
    unsafe {
        let inner = (*(*stream).subtransport.cast::<Wrapper>()).inner_stream;
        if let Some(free) = (*inner).free {
            free(inner);
        }
    }
}

extern "C" fn close(subtransport: *mut Subtransport) -> c_int {
    // SAFETY: `subtransport` is from `create`.
    unsafe {
        let inner = (*subtransport.cast::<Wrapper>()).inner;
        (*inner).close.map_or(0, |close| close(inner))
    }
}

extern "C" fn free(subtransport: *mut Subtransport) {
    // SAFETY: `subtransport` is from `create`. libgit2 frees it once, after its stream.
    unsafe {
        let inner = Box::from_raw(subtransport.cast::<Wrapper>()).inner;
        if let Some(free) = (*inner).free {
            free(inner);
        }
    }
}
