//! The cache: what it saves, and what it survives.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use skillstack_core::{
    ErrorKind, LayerState, Limits, SkillStack,
    backend::{Change, Context, Key, SkillRepository},
};
use skillstack_git::GitRepository;
use skillstack_test_support::{GitRemote, GitServer};
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn offline_reads_the_mirror_alone_and_changes_nothing() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(over_http(&server));
    let offline = client.beside(over_http(&server)).offline();
    assert_fails(offline.list().await, ErrorKind::NotFetched, "fetch");
    client.list().await.unwrap();
    server.take_traffic();

    // The superuser can write anywhere, so the times show that nothing was.
    let chmod =
        |mode| std::process::Command::new("chmod").args(["-R", mode]).arg(client.cache.path()).status();
    let times = || {
        let files =
            files_below(client.cache.path()).into_iter().filter(|it| it.iter().any(|name| name == "mirrors"));
        files.map(|file| file.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>()
    };
    let before = times();
    chmod("a-w").unwrap();
    assert_eq!(client.beside(over_http(&server)).offline().notes("pdf").await, "1");
    chmod("u+w").unwrap();
    assert_eq!(times(), before);
    assert_fails(offline.put("pdf", "2").await, ErrorKind::Unavailable, "offline");
    assert_eq!(server.take_traffic(), Default::default());
}

#[tokio::test]
async fn a_saved_listing_is_not_used_under_other_settings() {
    let server = GitServer::start();
    commit_files(&server, &[("tools/pdf/SKILL.md", &skill_md("pdf", "1"))]);
    let client = Client::new(over_http(&server));
    assert_eq!(client.keys().await, ["tools/pdf"]);
    let list = async |cx: Context| client.repository.list(None, &cx).await.unwrap().unwrap();
    assert!(list(client.cx.clone().with_recursive(false)).await.entries().is_empty());
    let mut limits = Limits::default();
    limits.skill_md_bytes = 10;
    assert!(list(client.cx.clone().with_limits(limits)).await.entries()[0].front_matter().is_err());
}

#[tokio::test]
async fn packs_and_open_files_stay_few_and_an_old_snapshot_stays_readable() {
    // A process of its own, to count its open files.
    let Some(_home) = own_home(&[]) else { return };
    let server = server_with(&[skill("pdf", "0")]);
    for repository in [over_http(&server), repository(GitRemote::url(&server))] {
        let (client, mut listings) = (Client::new(repository), Vec::new());
        for version in 1..=40 {
            server.commit_skills(&[skill("pdf", &version.to_string())]);
            listings.push(client.repository.list(listings.last(), &client.cx).await.unwrap().unwrap());
            assert!(client.cached("pack").len() <= 16);
        }
        for (version, listing) in (1..).zip(&listings) {
            assert_eq!(client.notes_of(&listing.entries()[0]).await.unwrap(), version.to_string());
        }
        assert!(fs::read_dir("/dev/fd").unwrap().count() < 40);
    }
}

/// A clone would share the open packs, and so never see what has become of their files.
fn anew(repository: &GitRepository) -> GitRepository {
    repository.clone().subfolder("")
}

#[tokio::test]
async fn any_damage_to_the_mirror_is_repaired() {
    let damages: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| replace(path, Vec::clear),
        |path| replace(path, |bytes| bytes.truncate(bytes.len() / 2)),
        |path| replace(path, |bytes| bytes.iter_mut().rev().skip(25).take(80).for_each(|byte| *byte ^= 1)),
    ];
    let server = server_with(&[skill("pdf", "1")]);
    for repository in [over_http(&server), repository(GitRemote::url(&server))] {
        for (number, damage) in damages.into_iter().enumerate() {
            for part in [".pack", ".idx", "/tips/", "/listings/"] {
                let first = Client::new(anew(&repository));
                first.list().await.unwrap();
                let later = first.beside(anew(&repository));
                let files = files_below(first.cache.path());
                damage(files.iter().find(|path| path.to_str().unwrap().contains(part)).unwrap());
                drop(first);
                let listing = later.list().await.unwrap();
                assert_eq!(listing.entries()[0].front_matter().unwrap().description(), "Version 1.");
                assert_eq!(later.notes_of(&listing.entries()[0]).await, Ok("1".into()), "{part} {number}");
            }
        }
    }
}

#[tokio::test]
async fn a_cache_that_is_deleted_under_a_snapshot_is_filled_again() {
    let server = server_with(&[skill("kept", "1"), skill("pdf", "old")]);
    let client = Client::new(over_http(&server));
    let (old, manifest) = (client.list().await.unwrap(), client.load("pdf").await.unwrap());
    server.commit_skills(&[skill("kept", "1"), skill("pdf", "2")]);
    fs::remove_dir_all(client.cache.path()).unwrap();
    assert_eq!(client.notes_of(old.get("kept").unwrap()).await.unwrap(), "1");
    assert_fails(client.notes_of(old.get("pdf").unwrap()).await, ErrorKind::Changed, "changed");
    assert_fails(client.read(&manifest, "notes.md").await, ErrorKind::Changed, "changed");
    let pack = &client.cached("pack")[0];
    assert_eq!(pack.ancestors().nth(3).unwrap().metadata().unwrap().permissions().mode() & 0o77, 0);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_still_serves_when_the_branch_has_moved() {
    let (server, cache) = (server_with(&[skill("pdf", "1")]), TempDir::new().unwrap());
    let open = || SkillStack::builder().cache_dir(cache.path()).layer("git", over_http(&server)).open_once();
    drop(open().await.unwrap());
    // This stops the superuser too, as permissions would not.
    let lock = files_below(cache.path()).into_iter().find(|path| path.ends_with("lock")).unwrap();
    fs::remove_file(&lock).unwrap();
    fs::create_dir(&lock).unwrap();
    assert_eq!(open().await.unwrap().health()[0].state, LayerState::Fresh);
    server.commit_skills(&[skill("pdf", "2")]);
    let stack = open().await.unwrap();
    assert_eq!(stack.health()[0].state, LayerState::Stale);
    assert_eq!(stack.snapshot().get("pdf").unwrap().description(), "Version 1.");
}

#[tokio::test]
async fn a_mirror_whose_every_file_is_garbage_is_rebuilt_and_its_history_too() {
    let server = server_with(&[skill("pdf", "1")]);
    server.commit_skills(&[skill("pdf", "2")]);
    let damages: [fn(&Path); 2] = [
        |path| replace(path, |bytes| fastrand::fill(&mut bytes[..])),
        |path| _ = path.extension().map(|_| fs::remove_file(path)),
    ];
    for repository in [over_http(&server), repository(GitRemote::url(&server))] {
        for damage in damages {
            let first = Client::new(anew(&repository));
            let history =
                async |it: &Client| it.writer().history(&Key::new("pdf"), &it.cx).await.unwrap().len();
            assert_eq!((first.notes("pdf").await, history(&first).await), ("2".into(), 1));
            let later = first.beside(anew(&repository));
            files_below(first.cache.path()).iter().for_each(|file| damage(file));
            drop(first);
            assert_eq!((later.notes("pdf").await, history(&later).await), ("2".into(), 1));
        }
    }
}

/// Makes each write past this size fail, in this process, as it would on a full disk.
#[allow(unsafe_code)]
fn limit_files_to(bytes: Option<u64>) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let maximum = getrlimit(Resource::Fsize).maximum;
    setrlimit(Resource::Fsize, Rlimit { current: bytes.or(maximum), maximum }).unwrap();
}

#[tokio::test]
async fn a_full_disk_loses_nothing() {
    let big = |version| skill("pdf", version).with_files([noise("big", 100_000)]);
    let Ok(urls) = env::var("URLS") else {
        let server = server_with(&[skill("pdf", "1")]);
        let cache = TempDir::new().unwrap();
        let urls = [server.url_with_password(), GitRemote::url(&server)];
        for url in &urls {
            let cx = Context::default().with_cache_dir(cache.path());
            repository(url).list(None, &cx).await.unwrap();
        }
        server.commit_skills(&[big("2")]);
        assert_passes(child(cache.path()).env("URLS", urls.join(" ")).spawn().unwrap());
        assert_eq!(server.git(&["rev-list", "--count", "HEAD"]), "2");
        return;
    };
    for url in urls.split(' ') {
        let mut client = Client::new(repository(url));
        client.cx = Context::default().with_cache_dir(env::home_dir().unwrap());
        let open = async || {
            let builder = SkillStack::builder().cache_dir(env::home_dir().unwrap());
            let stack = builder.layer("git", repository(url)).open_once().await.unwrap();
            let notes = stack.snapshot().load("pdf").await.unwrap().read("notes.md").await.unwrap();
            (stack.health()[0].state, notes)
        };
        let sizes = [0, 10, 30, 60, 100, 1000, 50_000];
        for size in sizes {
            limit_files_to(Some(size));
            assert_eq!(open().await, (LayerState::Stale, "1".into()), "{size}");
        }
        limit_files_to(None);
        assert_eq!(open().await, (LayerState::Fresh, "2".into()));
        for size in sizes {
            limit_files_to(Some(size));
            assert_fails(client.change("pdf", Change::Replace(big("3"))).await, ErrorKind::Io, "");
            assert_eq!(open().await, (LayerState::Fresh, "2".into()), "{size}");
        }
        limit_files_to(None);
    }
}

/// In a child process, a client of the server and the cache that its parent has named.
fn client_of_parent() -> Option<Client> {
    let mut client = Client::new(repository(env::var("URL").ok()?));
    client.cx = Context::default().with_cache_dir(env::home_dir()?);
    Some(client)
}

#[tokio::test]
async fn processes_share_one_cache() {
    if let Some(client) = client_of_parent() {
        let name = format!("skill-{}", std::process::id());
        for version in ["1", "2", "3", "4", "5", "6"] {
            assert_eq!(client.notes("pdf").await, "1");
            client.put(&name, version).await.unwrap();
            assert_eq!(client.notes(&name).await, version);
        }
        return;
    }
    let (server, cache) = (server_with(&[skill("pdf", "1")]), TempDir::new().unwrap());
    let children =
        [(); 4].map(|()| child(cache.path()).env("URL", server.url_with_password()).spawn().unwrap());
    children.into_iter().for_each(assert_passes);
    assert_eq!(server.git(&["rev-list", "--count", "HEAD"]), "25");
    server.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn a_killed_writer_leaves_the_old_skill_or_the_new_and_a_working_cache() {
    let whole = |version: &str| skill("pdf", version).with_files([file("copy.md", version)]);
    if let Some(client) = client_of_parent() {
        loop {
            let change = Change::Replace(whole(&fastrand::u32(..).to_string()));
            let _ = client.change("pdf", change).await;
        }
    }
    let server = server_with(&[whole("1")]);
    let client = Client::new(over_http(&server));
    for _ in 0..20 {
        server.take_traffic();
        let mut writer = child(client.cache.path()).env("URL", server.url_with_password()).spawn().unwrap();
        while server.take_traffic().served.is_empty() && writer.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(..400)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        let manifest = client.load("pdf").await.unwrap();
        assert_eq!(
            client.read(&manifest, "notes.md").await.unwrap(),
            client.read(&manifest, "copy.md").await.unwrap()
        );
    }
    client.put("other", "1").await.unwrap();
}
