//! Format 1, as `format-1.json` fixes it. That is plain data which no code of ours wrote, and never changes.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use skillstack_core::{
    ErrorKind, File,
    backend::{Change, Context, Key, SkillWriter},
};
use skillstack_nacos::NacosRepository;

use crate::{
    fake::{Fake, GROUP, PARTS, Version},
    real::{console, new_source},
    support::*,
};

const FIRST_POTTERY: &str = "5f9c1910819769d7bfe3cc1b1d1fdb3be2049bcdd79d87c73861d3270e83e50f";
/// Has an emoji, and a binary, an empty, an executable and a Chinese-named file.
const POTTERY: &str = "7ed0a8bcc8b950928233cac4a32ff8c8502798a99bf0e42418f2d499312a097a";
/// Is named by its folder. Its file lies in two parts, and its list of files in a third.
const CANAL_LOCK: &str = "af8bbd9cb9e11f74230c5d718c17e0d45e220309a6507f2c6d700cdfc383df7e";
/// Is in UTF-16.
const WIDE: &str = "09d07357a797c7772759d5ab5bd1b56ec02c7cb62f2edf54af77f4335bd6aba4";
/// Was renamed, and then removed.
const GONE: &str = "baa86aaeb8ad79709016c5f10b82d2263dc290d4459f8a9a15b1939f764c585d";
/// Was pasted into the console. So was `halfway`, whose removal was cut off.
const PLAIN: &str = "a33169f5219b607ae487489283b143aad4b1eddb7bdb177047df29df7cddbde6";

/// Gives `paste` what follows the group's name, the data id and the content of each config.
async fn restore_fixture(paste: impl AsyncFn(&str, &str, &str)) {
    for config in serde_json::from_str::<Vec<Value>>(include_str!("format-1.json")).unwrap() {
        let [group, id, content] =
            ["group", "dataId", "content"].map(|field| config[field].as_str().unwrap());
        paste(group.strip_prefix("GROUP").unwrap(), id, content).await;
    }
}

async fn holding_fixture(version: Version) -> Fake {
    let fake = Fake::start(version).await;
    restore_fixture(async |suffix, id, content| fake.state().paste(&format!("{GROUP}{suffix}"), id, content))
        .await;
    fake
}

async fn assert_holds(repository: &NacosRepository, expected: &[(&str, &str)]) {
    let (listing, mut found) = (list(repository).await.unwrap(), Vec::new());
    for entry in listing.entries() {
        let digest = package_in(repository, &listing, entry.key().as_str()).await.unwrap().digest();
        found.push(format!("{} {digest}", entry.front_matter().unwrap().name()));
    }
    assert_eq!(found, Vec::from_iter(expected.iter().map(|(name, digest)| format!("{name} {digest}"))));
}

async fn assert_opens_whole(repository: NacosRepository) {
    let (repository, cx) = (&repository, &Context::default());
    assert_eq!(repository.collect_garbage(None, cx).await.unwrap().items, 0);
    let (canal_lock, plain, wide) = (("Canal Lock", CANAL_LOCK), ("plain", PLAIN), ("wide", WIDE));
    assert_holds(repository, &[canal_lock, plain, ("pottery", POTTERY), wide]).await;
    assert_eq!(package(repository, "wide").await.unwrap().folder_name(), "Wide Folder");

    let [first, pasted] = repository.history(&Key::new("pottery"), cx).await.unwrap().try_into().unwrap();
    assert_eq!(first.revision.as_str(), "d62448fe31125fa65cd2b9af57cfacac");
    assert_eq!(pasted.time, Some(UNIX_EPOCH + Duration::from_secs(1_798_761_601)));
    change(repository, "pottery", Change::Restore(first.revision)).await.unwrap();
    assert_eq!(history(repository, "pottery").await.len(), 3);
    for name in ["renamed", "halfway"] {
        let key = repository.former_key(name, cx).await.unwrap();
        let [removed] = history(repository, key.as_str()).await.try_into().unwrap();
        change(repository, key.as_str(), Change::Restore(removed)).await.unwrap();
    }
    let restored =
        [canal_lock, ("Renamed", GONE), ("halfway", PLAIN), plain, ("pottery", FIRST_POTTERY), wide];
    assert_holds(repository, &restored).await;

    let (old, added) =
        (package(repository, "Canal:20Lock").await.unwrap(), File::new("added", "New.").unwrap());
    change(repository, "Canal Lock", Change::PutFile(added.clone())).await.unwrap();
    assert_eq!(package(repository, "Canal:20Lock").await, Ok(old.with_files([added])));
}

#[tokio::test]
async fn a_group_of_format_1_opens_whole() {
    for version in DIALECTS {
        let fake = holding_fixture(version).await;
        assert_opens_whole(fake.repository()).await;
    }
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn a_group_of_format_1_opens_whole_on_r_nacos() {
    let source = new_source();
    restore_fixture(console(&source).await).await;
    assert_opens_whole(NacosRepository::from_url(&source).unwrap()).await;
}

#[tokio::test]
async fn a_newer_format_is_refused_only_where_it_says_so() {
    for (versions, can_read, can_write) in [
        (r#""oldest":1,"novelty":[]"#, true, true),
        (r#""oldest":1,"oldestWriter":2"#, true, false),
        (r#""oldest":2"#, false, false),
    ] {
        let fake = holding_fixture(Version::V2_5).await;
        let repository = fake.repository();
        let head = fake.state().content(GROUP, "pottery.md");
        fake.state().paste(
            GROUP,
            "pottery.md",
            &head.replace(r#":1 {"oldest":1"#, &format!(":7 {{{versions}")),
        );
        // Only the newer code may know of a field that names this part.
        let unknown = format!("pottery.{:028}.0", 1);
        fake.state().paste(PARTS, &unknown, "AAAA");
        repository.collect_garbage(None, &Context::default()).await.unwrap();
        assert_eq!(fake.state().ids(PARTS).contains(&unknown), !can_write);

        let listing = list(&repository).await.unwrap();
        assert_eq!(listing.get("pottery").unwrap().id().unwrap().as_str(), "pottery");
        match package_in(&repository, &listing, "pottery").await {
            Ok(package) if can_read => assert_eq!(package.digest().to_string(), POTTERY),
            refused => drop(assert_fails(
                refused.inspect_err(|_| assert!(!can_read)),
                ErrorKind::Damaged,
                "format 7",
            )),
        }
        for attempt in [Change::Replace(skill("pottery", "3")), Change::Remove] {
            match change(&repository, "pottery", attempt).await {
                written if can_write => drop(written.unwrap()),
                refused => drop(assert_fails(refused, ErrorKind::Damaged, "format 7")),
            }
        }
    }
}
