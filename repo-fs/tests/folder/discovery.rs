//! What is found, and what is left out.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::Command,
    sync::Arc,
};

use skillstack_core::{
    ErrorKind, Limits, Package,
    backend::{Context, SkillRepository},
};

use crate::scratch::{Scratch, skill_md};

fn limited(change: impl FnOnce(&mut Limits)) -> Scratch {
    let (mut scratch, mut limits) = (Scratch::new(), Limits::default());
    change(&mut limits);
    scratch.cx = Context::default().with_limits(limits);
    scratch
}

#[tokio::test]
async fn a_missing_folder_is_not_an_empty_one() {
    let it = Scratch::new();
    assert_eq!(it.keys().await, [""; 0]);
    fs::remove_dir(it.path("")).unwrap();
    assert_eq!(it.repository.list(None, &it.cx).await.unwrap_err().kind(), ErrorKind::SourceMissing);
    it.file("../skills", "A file.");
    assert_eq!(it.repository.list(None, &it.cx).await.unwrap_err().kind(), ErrorKind::Config);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_empty_folder_on_another_device_is_unavailable() {
    let (it, volume) = (Scratch::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    fs::write(volume.path().join("SKILL.md"), skill_md("Mounted.")).unwrap();
    it.rename("", "../mount-point").link("../skills", volume.path());
    let last = it.list().await;

    fs::remove_file(it.path("../skills")).unwrap();
    it.rename("../mount-point", "../skills");
    assert_eq!(it.repository.list(Some(&last), &it.cx).await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_folder_that_was_emptied_is_empty() {
    let it = Scratch::new();
    let last = it.skill("pdf", "One.").list().await;
    fs::remove_dir_all(it.path("pdf")).unwrap();
    assert!(it.repository.list(Some(&last), &it.cx).await.unwrap().unwrap().entries().is_empty());
}

#[tokio::test]
async fn unchanged_entries_are_taken_over() {
    let it = Scratch::new();
    let first = it.skill("kept", "One.").skill("edited", "One.").list().await;
    assert!(it.repository.list(Some(&first), &it.cx).await.unwrap().is_none());
    let second = it.skill("edited", "Two.").repository.list(Some(&first), &it.cx).await.unwrap().unwrap();
    assert!(Arc::ptr_eq(first.get("kept").unwrap(), second.get("kept").unwrap()));
}

#[tokio::test]
async fn an_edit_of_the_same_size_at_once_is_seen() {
    let it = Scratch::new();
    let mut last = it.skill("pdf", "v00").list().await;
    for version in 1..40 {
        let description = format!("v{version:02}");
        last = it.skill("pdf", &description).repository.list(Some(&last), &it.cx).await.unwrap().unwrap();
        assert_eq!(last.entries()[0].front_matter().unwrap().description(), description);
    }
    for _ in 0..20 {
        let manifest = it.file("pdf/notes.md", "old").load("pdf").await.unwrap();
        let read =
            it.file("pdf/notes.md", "new").repository.read(&manifest, &manifest.files[0], &it.cx).await;
        assert_eq!(read.unwrap_err().kind(), ErrorKind::Changed);
    }
}

#[tokio::test]
async fn front_matter_may_be_longer_than_the_first_read() {
    let (it, description) = (Scratch::new(), "长".repeat(9000));
    let listing = it.skill("pdf", &description).list().await;
    assert_eq!(listing.entries()[0].front_matter().unwrap().description(), description);
}

#[tokio::test]
async fn a_layer_that_is_not_recursive_keeps_to_the_top_level() {
    let mut it = Scratch::new();
    it.cx = Context::default().with_recursive(false);
    it.skill(".", "Root.").skill("top", "Top.").skill("a/deep", "Deep.").file("a/notes.md", "");
    assert_eq!(it.keys().await, [".", "top"]);
    assert_eq!(it.files(".").await, ["a/notes.md"]);
    assert_eq!(it.list().await.get(".").unwrap().front_matter().unwrap().name(), "skills");
}

#[tokio::test]
async fn each_skill_is_listed_once_and_by_its_plain_route() {
    let it = Scratch::new();
    it.skill("z/pdf", "Inside.").link("a", "z/pdf").link("b", "z").link("z/loop", "..").link("self", "self");
    it.skill("../store/kit/sky", "Outside.").link("kit", "../store/kit").link("sky", "../store/kit/sky");
    it.skill("../beside", "Not in the source.").link("up", "..").link("../store/kit/back", "../../skills");
    assert_eq!(it.keys().await, ["sky", "z/pdf"]);
    assert_eq!(it.load("sky").await.unwrap().folder, it.path("../store/kit/sky").canonicalize().ok());
    assert_eq!(it.list().await.warnings.iter().map(|it| it.path()).collect::<Vec<_>>(), [Some("self")]);
}

#[tokio::test]
async fn a_linked_resource_stays_within_bounds() {
    let it = Scratch::new();
    it.skill("pdf", "One.").file("shared/style.md", "").file(".env", "KEY").file("../secret", "KEY");
    it.file(".git/config", "KEY").file("../home/secret", "KEY").link("shared/hop", "../../secret");
    it.link("pdf/style.md", "../shared/style.md").link("pdf/all", "../shared");
    for (name, target) in [
        ("env", "../.env"),
        ("git", "../.git/config"),
        ("out", "../../secret"),
        ("home", "../../home"),
        ("gone", "x"),
    ] {
        it.link(&format!("pdf/{name}"), target);
    }
    assert_eq!(it.files("pdf").await, ["all/style.md", "style.md"]);
    let warnings = it.load("pdf").await.unwrap().warnings;
    let paths: Vec<_> = warnings.iter().filter_map(|it| it.path()?.strip_prefix("pdf/")).collect();
    assert_eq!(paths, ["all/hop", "env", "git", "gone", "home", "out"]);
}

#[tokio::test]
async fn files_that_stow_linked_one_by_one_are_followed() {
    let it = Scratch::new();
    it.skill("../dotfiles/pdf", "One.").file("../dotfiles/pdf/docs/a.md", "").file("../dotfiles/key", "");
    it.link("pdf/SKILL.md", "../../dotfiles/pdf/SKILL.md").link("pdf/docs", "../../dotfiles/pdf/docs");
    it.link("pdf/key", "../../dotfiles/key");
    assert_eq!(it.files("pdf").await, ["docs/a.md"]);
}

#[tokio::test]
async fn a_skill_md_that_links_to_a_loose_file_opens_no_folder_beside_that() {
    let it = Scratch::new();
    it.file("../home/notes.md", "---\ndescription: Notes.\n---\n").file("../home/more.md", "");
    it.file("../home/keys/id", "KEY").link("pdf/SKILL.md", "../../home/notes.md");
    for (name, target) in [("more.md", "more.md"), ("keys", "keys"), ("id", "keys/id"), ("all", "")] {
        it.link(&format!("pdf/{name}"), format!("../../home/{target}"));
    }
    assert_eq!(it.files("pdf").await, ["more.md"]);
}

#[tokio::test]
async fn pipes_are_reported_and_never_opened() {
    let it = Scratch::new();
    it.skill("pdf", "One.").file("piped/notes.md", "");
    let pipes = ["piped/SKILL.md", "pdf/pipe"].map(|path| it.path(path));
    assert!(Command::new("mkfifo").args(pipes).status().unwrap().success());
    let listing = it.list().await;
    assert!(listing.get("piped").unwrap().front_matter().unwrap_err().message().contains("pipe"));
    let manifest = it.load("pdf").await.unwrap();
    assert_eq!((manifest.files.len(), manifest.warnings.len()), (0, 1));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf8_is_reported() {
    let it = Scratch::new();
    let name: &OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9");
    it.skill("pdf", "One.").skill("other", "Two.");
    fs::rename(it.path("other"), it.path("").join(name)).unwrap();
    fs::write(it.path("pdf").join(name), "").unwrap();
    assert!(it.list().await.warnings[0].message().contains("UTF-8"));
    assert!(it.load("pdf").await.unwrap().warnings[0].message().contains("UTF-8"));
}

#[tokio::test]
async fn skills_behind_a_fault_stay_as_problems() {
    let it = Scratch::new();
    it.skill("../volume/pdf", "One.").link("team", "../volume").skill("closed/sql", "Two.");
    let last = it.list().await;
    it.rename("../volume", "../gone");
    fs::set_permissions(it.path("closed"), fs::Permissions::from_mode(0o000)).unwrap();
    let listing = it.repository.list(Some(&last), &it.cx).await.unwrap().unwrap();
    fs::set_permissions(it.path("closed"), fs::Permissions::from_mode(0o755)).unwrap();

    assert!(listing.get("team/pdf").unwrap().front_matter().is_err());
    let is_root = fs::metadata(it.path("")).unwrap().uid() == 0;
    assert_eq!(listing.get("closed/sql").unwrap().front_matter().is_ok(), is_root);
}

#[tokio::test]
async fn limits_are_refused_by_name() {
    let it = limited(|limits| limits.layer_skills = 1);
    let error = it.skill("a", "A.").skill("b", "B.").repository.list(None, &it.cx).await.unwrap_err();
    assert!(error.message().contains("layer_skills"), "{error}");

    let it = limited(|limits| limits.source_depth = 1);
    let listing = it.skill("a", "A.").skill("b/c", "C.").skill("d/e/f", "F.").list().await;
    assert!(listing.get("a").unwrap().front_matter().is_ok());
    assert!(listing.get("b/c").unwrap().front_matter().unwrap_err().message().contains("source_depth"));
    assert_eq!(listing.warnings[0].path(), Some("d/e"));

    let it = limited(|limits| (limits.skill_files, limits.skill_depth, limits.skill_bytes) = (1, 1, 100));
    it.skill("fits", "A.").file("fits/a/1", "").skill("skill_files", "B.").file("skill_files/1", "");
    it.file("skill_files/2", "").skill("skill_depth", "C.").file("skill_depth/a/b/1", "");
    it.skill("skill_bytes", "D.").file("skill_bytes/1", &"x".repeat(100));
    assert_eq!(it.files("fits").await, ["a/1"]);
    for limit in ["skill_files", "skill_depth", "skill_bytes"] {
        assert!(it.load(limit).await.unwrap_err().message().contains(limit), "{limit}");
    }
}

#[tokio::test]
async fn links_that_multiply_end_at_a_limit() {
    let it = Scratch::new();
    it.skill("pdf", "One.").link("pdf/start", "../0").file("14/.DS_Store", "");
    for level in 0..14 {
        for name in ["a", "b", "c", "d"] {
            it.link(&format!("{level}/{name}"), format!("../{}", level + 1));
        }
    }
    let mut limits = Limits::default();
    limits.skill_files = 100;
    let entry = it.list().await.get("pdf").unwrap().clone();
    let loaded = it.repository.load(&entry, &it.cx.clone().with_limits(limits)).await;
    assert_eq!(loaded.unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_skill_is_read_without_a_runtime() {
    let it = Scratch::new();
    it.skill("games", "One.").skill("games/chess", "Two.").file("games/.env", "KEY");
    let package = Package::read(it.path("games")).unwrap();
    assert_eq!((package.folder_name(), package.files()[0].path.as_str()), ("games", "chess/SKILL.md"));
    assert_eq!(Package::read(it.path("")).unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_skill_md_that_an_editor_has_misnamed_is_reported() {
    let names = ["Skill.md.TXT", "SKILL.md.md", "SKILL.txt", " SKILL.md"];
    for (name, recursive) in names.into_iter().flat_map(|name| [(name, true), (name, false)]) {
        let mut it = Scratch::new();
        it.file(&format!("pdf/{name}"), &skill_md("Saved by Notepad."))
            .skill("csv", "Fine.")
            .file(&format!("csv/{name}"), "");
        it.cx = it.cx.with_recursive(recursive);
        let listing = it.list().await;
        let warnings: Vec<_> = listing.warnings.iter().map(ToString::to_string).collect();
        assert_eq!(
            warnings,
            [format!("pdf/{name}: this is no skill until its name is exactly SKILL.md; rename it")]
        );
        assert_eq!(listing.entries().len(), 1);
    }
}
