//! Bounds the memory that a server can make libgit2 take.
//!
//! libgit2 keeps a list of refs, a report or a delta's result whole, however large, and calls nothing
//! of ours meanwhile but its allocator. So it gets one that can refuse. That is the C library's, as
//! before, and refuses nothing on a thread that holds no [`Bound`].
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    ffi::{c_char, c_int, c_void},
    marker::PhantomData,
    ptr,
    sync::Once,
};

use skillstack_core::{Error, ErrorKind, Limits};

/// Room for half a million refs, and for any file that GitHub takes.
const LEAST_BOUND: usize = 128 << 20;
/// Room for the longest line of git's protocol, with what libgit2 adds to it.
const LONGEST_LINE: usize = 66 << 10;

#[derive(Clone, Copy)]
enum Rule {
    Unbounded,
    Reply { left: usize },
    Report { left: usize },
    Pack { most: usize, largest: usize },
    ReplyRefused,
    ObjectRefused,
}

thread_local! {
    static RULE: Cell<Rule> = const { Cell::new(Rule::Unbounded) };
}

/// Holds for this thread until it is dropped. There is one at a time.
pub(crate) struct Bound {
    most: usize,
    _thread: PhantomData<*const ()>,
}

impl Bound {
    /// Starts as after [`expect_reply`](Self::expect_reply).
    pub fn new(limits: &Limits) -> Self {
        install_allocator();
        // libgit2 ends an object with a zero byte.
        let largest_file = usize::try_from(limits.file_bytes.saturating_add(1)).unwrap_or(usize::MAX);
        let bound = Self { most: largest_file.max(LEAST_BOUND), _thread: PhantomData };
        bound.expect_reply();
        bound
    }

    /// From now on, all that is allocated counts together.
    pub fn expect_reply(&self) {
        self.switch_to(Rule::Reply { left: self.most });
    }

    /// From now on, all that could be a line of a reply counts together. Nothing says when a push has been
    /// sent and its report begins, so the larger buffers for the pack must still be allowed.
    pub fn expect_report(&self) {
        self.switch_to(Rule::Report { left: self.most });
    }

    /// From now on, each allocation counts alone. Gives the largest since the last call.
    pub fn expect_objects(&self) -> usize {
        match self.switch_to(Rule::Pack { most: self.most, largest: 0 }) {
            Rule::Pack { largest, .. } => largest,
            _ => 0,
        }
    }

    /// For work whose size is not the server's choice.
    pub fn lift(&self) {
        self.switch_to(Rule::Unbounded);
    }

    /// Why libgit2 has failed, if it was refused memory.
    pub fn overrun(&self) -> Option<Error> {
        let what = match RULE.get() {
            Rule::ReplyRefused => "the git server's list of branches and tags, or another of its replies,",
            Rule::ObjectRefused => "an object that the git server sent as a delta",
            _ => return None,
        };
        let most = self.most >> 20;
        let message =
            format!("{what} is over the memory limit of {most} MiB (file_bytes, if that is higher)");
        Some(Error::new(ErrorKind::TooLarge, message))
    }

    /// Whether it was an object of a pack that was too large.
    pub fn has_refused_object(&self) -> bool {
        matches!(RULE.get(), Rule::ObjectRefused)
    }

    /// A refusal stays, in case libgit2 has carried on after it.
    fn switch_to(&self, rule: Rule) -> Rule {
        match RULE.get() {
            refused @ (Rule::ReplyRefused | Rule::ObjectRefused) => refused,
            _ => RULE.replace(rule),
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        RULE.set(Rule::Unbounded);
    }
}

fn allows(size: usize) -> bool {
    let rule = match RULE.get() {
        Rule::Unbounded => return true,
        Rule::Reply { left } if size <= left => Rule::Reply { left: left - size },
        Rule::Report { .. } if size > LONGEST_LINE => return true,
        Rule::Report { left } if size <= left => Rule::Report { left: left - size },
        Rule::Pack { most, largest } if size <= most => Rule::Pack { most, largest: largest.max(size) },
        Rule::Reply { .. } | Rule::Report { .. } | Rule::ReplyRefused => Rule::ReplyRefused,
        Rule::Pack { .. } | Rule::ObjectRefused => Rule::ObjectRefused,
    };
    RULE.set(rule);
    !matches!(rule, Rule::ReplyRefused | Rule::ObjectRefused)
}

/// `git_allocator` of `git2/sys/alloc.h`.
#[repr(C)]
struct Allocator {
    allocate: unsafe extern "C" fn(usize, *const c_char, c_int) -> *mut c_void,
    reallocate: unsafe extern "C" fn(*mut c_void, usize, *const c_char, c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
}

unsafe extern "C" fn allocate(size: usize, _file: *const c_char, _line: c_int) -> *mut c_void {
    // SAFETY: any size may be asked for.
    if allows(size) { unsafe { libc::malloc(size) } } else { ptr::null_mut() }
}

unsafe extern "C" fn reallocate(old: *mut c_void, size: usize, _: *const c_char, _: c_int) -> *mut c_void {
    // SAFETY: libgit2 passes null or what `malloc` gave it, and keeps that if it gets null.
    if allows(size) { unsafe { libc::realloc(old, size) } } else { ptr::null_mut() }
}

fn install_allocator() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        libgit2_sys::init();
        let mut allocator = Allocator { allocate, reallocate, free: libc::free };
        // SAFETY: libgit2 copies the three pointers. Its own allocator is `malloc`, `realloc` and `free`
        // too, so a thread that is inside libgit2 may use either, on memory from either.
        unsafe {
            libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_SET_ALLOCATOR as c_int, &raw mut allocator);
        }
    });
}

#[cfg(test)]
mod tests {
    use std::thread;

    use git2::{ObjectType, Odb};

    use super::*;

    #[test]
    fn a_bound_holds_for_its_own_thread_until_it_is_dropped() {
        let copy = |size: usize| {
            let odb = Odb::new()?;
            odb.add_new_mempack_backend(1)?;
            odb.write(ObjectType::Blob, &vec![0; size]).map(drop)
        };
        let mut bound = Bound::new(&Limits::default());
        bound.most = 1 << 20;
        bound.expect_objects();
        assert!(copy(600_000).is_ok() && copy(600_000).is_ok() && bound.overrun().is_none());
        assert!(bound.expect_objects() >= 600_000);
        bound.expect_reply();
        assert!(copy(600_000).is_ok() && copy(600_000).is_err() && bound.overrun().is_some());
        assert!(thread::spawn(move || copy(2 << 20)).join().is_ok_and(|copied| copied.is_ok()));
        drop(bound);
        assert!(copy(2 << 20).is_ok());
    }
}
