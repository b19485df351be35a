//! What git can hold and a folder cannot.

use skillstack_core::{ErrorKind, File, Package, SkillStack};
use skillstack_test_support::{GitRemote, GitServer};
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn lfs_pointers_are_reported_and_not_served() {
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n", "a".repeat(64));
    let server = server_with(&[
        skill("pdf", "1").with_files([file("model.bin", &pointer)]),
        Package::new("stored-in-lfs", pointer),
    ]);
    let client = Client::new(over_http(&server));
    let manifest = client.load("pdf").await.unwrap();
    assert!(manifest.file("model.bin").is_none());
    assert_fails::<()>(
        Err(manifest.warnings[0].clone()),
        ErrorKind::Invalid,
        "model.bin: left out: this is a Git LFS",
    );
    let listing = client.list().await.unwrap();
    assert_fails(
        listing.get("stored-in-lfs").unwrap().front_matter().map_err(Clone::clone),
        ErrorKind::Invalid,
        "LFS",
    );
}

#[tokio::test]
async fn submodules_are_reported_and_survive_a_write() {
    let server = server_with(&[skill("pdf", "1")]);
    for path in ["vendor", "pdf/library"] {
        server.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},{path}", "1".repeat(40))]);
    }
    let commit =
        server.git(&["commit-tree", "-m", "Add submodules", "-p", "HEAD", &server.git(&["write-tree"])]);
    server.git(&["update-ref", "HEAD", &commit]);
    for (repository, name) in [(over_http(&server), "one"), (repository(GitRemote::url(&server)), "two")] {
        let client = Client::new(repository);
        client.put(name, "1").await.unwrap();
        let listing = client.list().await.unwrap();
        assert_fails::<()>(
            Err(listing.warnings[0].clone()),
            ErrorKind::Invalid,
            "vendor: this is a submodule",
        );
        assert_eq!(client.load("pdf").await.unwrap().warnings[0].path(), Some("pdf/library"));
        let inside = client.beside(client.repository.clone().subfolder("vendor"));
        assert_fails(inside.list().await, ErrorKind::Config, "submodule");
    }
}

#[tokio::test]
async fn a_link_never_leaves_the_repository() {
    let (server, outside) = (GitServer::start(), tempfile::NamedTempFile::new().unwrap());
    let absolute = format!("-> {}", outside.path().display());
    let text = skill_md("pdf", "1");
    commit_files(&server, &[("pdf/SKILL.md", &text), ("pdf/a", &absolute), ("pdf/b", "-> ../../lock")]);
    let manifest = Client::new(over_http(&server)).load("pdf").await.unwrap();
    assert_eq!((manifest.files.len(), manifest.warnings.len()), (0, 2));
}

#[tokio::test]
async fn a_nameless_skill_at_the_root_is_named_after_the_repository() {
    let server = GitServer::start();
    commit_files(&server, &[("SKILL.md", "---\ndescription: Has no name.\n---\n")]);
    let listing = Client::new(over_http(&server)).list().await.unwrap();
    assert_eq!(listing.entries()[0].front_matter().unwrap().name(), "skills");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn huge_blobs_are_refused_without_being_held_in_memory() {
    const HUGE: usize = 200 << 20;
    let Ok(urls) = std::env::var("URLS") else {
        let zeros = File::new("huge.bin", vec![0; HUGE]).unwrap();
        let server =
            server_with(&[Package::new("giant", zeros.bytes.clone()), skill("pdf", "1").with_files([zeros])]);
        own_home(&[("URLS", &format!("{} {}", server.url_with_password(), GitRemote::url(&server)))]);
        return;
    };
    for url in urls.split(' ') {
        let cache = TempDir::new().unwrap();
        let stack = SkillStack::builder().cache_dir(cache.path()).layer("git", repository(url));
        let skills = stack.open_once().await.unwrap().snapshot();
        assert_fails::<()>(Err(skills.problems().next().unwrap()), ErrorKind::TooLarge, "skill_md_bytes");
        let pdf = skills.load("pdf").await.unwrap();
        assert_fails(pdf.read("huge.bin").await, ErrorKind::TooLarge, "file_bytes");
        assert_eq!(pdf.read("notes.md").await.unwrap(), "1");
    }
    assert!(skillstack_test_support::peak_memory_kib().unwrap() < (HUGE as u64 >> 10) / 2);
}
