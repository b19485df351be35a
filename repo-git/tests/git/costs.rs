//! What each operation asks of the server and reads from the mirror.

use skillstack_core::backend::{Change, Expect, Key, SkillRepository, Write};

use crate::support::*;

const FETCH: [&str; 3] = ["info/refs", "git-upload-pack", "git-upload-pack"];

#[tokio::test]
async fn only_what_is_needed_is_downloaded() {
    let server = server_with(&[skill("old", "1").with_files([noise("old.bin", 1 << 20)])]);
    let kept = skill("kept", "1").with_files([noise("kept.bin", 100_000)]);
    server.commit_skills(&[kept.clone(), skill("pdf", "1")]);
    let client = Client::new(over_http(&server));
    let sent = || server.take_traffic().bytes_sent;
    let listing = client.list().await.unwrap();
    assert!((100_000..120_000).contains(&sent()), "one commit, without its history");

    assert!(client.repository.list(Some(&listing), &client.cx).await.unwrap().is_none());
    assert_eq!(server.take_traffic().served, ["info/refs"]);
    assert_eq!(client.beside(over_http(&server)).notes("pdf").await, "1");
    assert_eq!(server.take_traffic().served, ["info/refs"]);

    server.commit_skills(&[kept, skill("pdf", "2")]);
    assert_eq!(client.notes("pdf").await, "2");
    client.put("pdf", "3").await.unwrap();
    assert!(sent() < 20_000, "a change, and a write that needs no history");

    let history = async || client.writer().history(&Key::new("pdf"), &client.cx).await.unwrap().len();
    assert_eq!(history().await, 2);
    assert!(sent() > 1 << 20);
    client.put("pdf", "4").await.unwrap();
    assert_eq!(history().await, 3);
    assert!(sent() < 20_000, "history is downloaded once");
}

#[tokio::test]
async fn the_requests_do_not_grow_with_the_skills() {
    for count in [1, 100] {
        let names: Vec<_> = (0..count).map(|number| format!("s{number}")).collect();
        let server = server_with(&names.iter().map(|name| skill(name, name)).collect::<Vec<_>>());
        let client = Client::new(over_http(&server));
        let listing = client.list().await.unwrap();
        assert_eq!(server.take_traffic().served, FETCH, "the first open connects once");

        let entries: Vec<_> = listing.entries().iter().map(|entry| &**entry).collect();
        let manifests = client.repository.load_many(&entries, &client.cx).await;
        let manifests: Vec<_> = manifests.into_iter().map(Result::unwrap).collect();
        let files: Vec<_> = manifests.iter().map(|manifest| (manifest, &manifest.files[0])).collect();
        for (entry, notes) in entries.iter().zip(client.repository.read_many(&files, &client.cx).await) {
            assert_eq!(notes.unwrap(), entry.key().as_str());
        }
        assert_eq!(server.take_traffic().served, [""; 0]);

        let add = |name| {
            Write::new(Key::new(format!("new-{name}")), Expect::Absent, Change::Replace(skill(name, "1")))
        };
        client
            .writer()
            .write(names.iter().map(|name| add(name.as_str())).collect(), &client.cx)
            .await
            .unwrap();
        assert_eq!(server.take_traffic().served, ["info/refs", "info/refs", "git-receive-pack"]);
    }
}

#[tokio::test]
async fn an_open_from_the_cache_reads_no_object() {
    let server = server_with(&[skill("pdf", "1")]);
    let first = Client::new(over_http(&server));
    first.list().await.unwrap();
    let later = first.beside(over_http(&server));
    // All but the header and the checksum, so that reading any object would start a download.
    replace(&first.cached("pack")[0], |pack| pack.iter_mut().skip(12).rev().skip(20).for_each(|it| *it = 0));
    drop(first);
    server.take_traffic();
    assert_eq!(later.keys().await, ["pdf"]);
    assert_eq!(server.take_traffic().served, ["info/refs"]);
}

#[tokio::test]
async fn a_change_to_thousands_of_files_is_downloaded_whole() {
    let version = |version: &str| {
        let text = |number: u64| {
            let mut random = fastrand::Rng::with_seed(number);
            std::iter::repeat_with(|| random.alphanumeric()).take(300).collect::<String>() + version
        };
        // Git pairs a file with its last version by the end of its name, so the ends differ widely.
        let files = (0..2500).map(text).map(|text| file(&text[..20], &text));
        [skill("pdf", version).with_files(files)]
    };
    let server = server_with(&version("1"));
    let client = Client::new(over_http(&server));
    client.list().await.unwrap();
    server.commit_skills(&version("2"));
    server.take_traffic();
    assert_eq!(client.notes("pdf").await, "2");
    assert_eq!(server.take_traffic().served, [&["info/refs"][..], &FETCH, &FETCH].concat());
}
