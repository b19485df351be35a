//! The lock file, and a configuration that is held to it.

use std::fs;

use skillstack::{Config, ErrorKind, File, Lock, LockSubject, Package};
use skillstack_test_support::GitRemote;
use tempfile::tempdir;

/// Every later version must read this file as it is.
const FORMAT_1: &str = include_str!("format-1/skillstack.lock");

#[test]
fn format_1_is_read_whole_and_written_back_to_the_byte() {
    let scratch = tempdir().unwrap();
    let (lock, path) = (FORMAT_1.parse::<Lock>().unwrap(), scratch.path().join(Lock::FILE_NAME));
    assert!(["db", "empty", "team"].iter().all(|layer| lock.has_layer(layer)));
    lock.write(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), FORMAT_1);

    let windows = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let newer =
        FORMAT_1.replace("format = 1", "format = 2\nmore = 1").replace("source =", "more = 1\nsource =");
    for saved in [windows.into_bytes(), utf_16, newer.into_bytes()] {
        fs::write(&path, saved).unwrap();
        assert_eq!(Lock::read(&path).unwrap(), lock);
    }
}

#[test]
fn a_malformed_lock_is_refused_with_its_line() {
    for (from, to, line, cause) in [
        ("commit = \"5", "commit = \"", 16, "40 or 64 hex digits"),
        ("pdf = \"9", "pdf = \"x", 19, "64 hex digits"),
        ("oldest_reader = 1", "oldest_reader = -1", 3, "u32"),
    ] {
        let error = FORMAT_1.replace(from, to).parse::<Lock>().unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Invalid, Some(line)), "{error}");
        assert!(error.message().contains(cause), "{error}");
    }
    let scratch = tempdir().unwrap();
    let (start, end) = FORMAT_1.split_once("浇花").unwrap();
    fs::write(scratch.path().join("gbk"), [start.as_bytes(), b"\xbd\xbd\xbb\xa8", end.as_bytes()].concat())
        .unwrap();
    assert!(Lock::read(scratch.path().join("gbk")).unwrap_err().message().contains("encoding"));
    assert_eq!("".parse::<Lock>().unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_running_stack_stays_at_the_pinned_commit() {
    let (remote, cache) = (GitRemote::empty(), tempdir().unwrap());
    let pdf = |notes: &'static str| {
        Package::new("pdf", "---\ndescription: Fills forms.\n---\n")
            .with_files([File::new("notes", notes).unwrap()])
    };
    let commit = remote.commit_skills(&[pdf("pinned")]);
    let config = Config::from_sources([remote.url()]);
    let open = |config: Config| config.builder().unwrap().cache_dir(cache.path()).open_once();

    let mut lock = Lock::default();
    let changes = lock.update(&config, &open(config.clone()).await.unwrap()).await.unwrap();
    assert_eq!((&changes[1].subject, changes[1].new.as_ref()), (&LockSubject::Commit, Some(&commit)));
    let stack = open(config.clone().locked(lock.clone())).await.unwrap();
    remote.commit_skills(&[pdf("later")]);
    stack.refresh().await.unwrap();
    assert_eq!(stack.snapshot().check_pinned(), Ok(()));
    assert_eq!(stack.snapshot().load("pdf").await.unwrap().read("notes").await.unwrap(), "pinned");

    // The digests hold even where the commit is right.
    let path = cache.path().join(Lock::FILE_NAME);
    lock.write(&path).unwrap();
    let [old, new] = ["pinned", "later"].map(|notes| pdf(notes).digest().to_string());
    let edited = fs::read_to_string(path).unwrap().replace(&old, &new).parse().unwrap();
    let refusal = open(config.locked(edited)).await.unwrap().snapshot().check_pinned().unwrap_err();
    assert!(refusal.message().starts_with("layer git: `pdf` differs from the lock; review"), "{refusal}");
}
