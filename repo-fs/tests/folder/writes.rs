//! What writes do to a folder that people also use.

use std::{fs, os::unix::fs::PermissionsExt};

use skillstack_core::{
    ErrorKind, FilePath, Package,
    backend::{Change, Expect, Key, SkillWriter, Write},
};

use crate::scratch::{Scratch, put, replace, skill_md};

fn mode(it: &Scratch, path: &str) -> u32 {
    fs::metadata(it.path(path)).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn an_edit_and_its_undoing_go_through_the_link_and_touch_nothing_else() {
    let it = Scratch::new();
    it.file("../dotfiles/skill.md", &skill_md("One.")).link("pdf/skill.md", "../../dotfiles/skill.md");
    it.file("shared/style.md", "old").link("pdf/style.md", "../shared/style.md").file("pdf/.env", "KEY");
    fs::set_permissions(it.path("shared/style.md"), fs::Permissions::from_mode(0o600)).unwrap();

    it.change("pdf", put("SKILL.md", &skill_md("Two."))).await.unwrap();
    it.change("pdf", put("style.md", "new")).await.unwrap();
    assert_eq!(
        (it.text("../dotfiles/skill.md"), it.text("shared/style.md")),
        (skill_md("Two."), "new".into())
    );
    it.undo("pdf").await;
    assert_eq!((it.text("shared/style.md"), mode(&it, "shared/style.md")), ("old".into(), 0o600));
    assert!(it.path("pdf/style.md").is_symlink() && it.path("pdf/.env").exists());

    it.change("pdf", Change::DeleteFile(FilePath::new("style.md").unwrap())).await.unwrap();
    assert!(it.path("shared/style.md").exists() && !it.path("pdf/style.md").is_symlink());
}

#[tokio::test]
async fn undoing_an_edit_beside_a_file_over_the_limit_is_an_edit_too() {
    let it = Scratch::new();
    it.skill("pdf", "One.").file("pdf/.env", "KEY").file("pdf/large", &"a".repeat(11 << 20));
    it.change("pdf", put("notes.md", "new")).await.unwrap();
    it.undo("pdf").await;
    assert!(it.path("pdf/.env").exists() && !it.path("pdf/notes.md").exists());
}

#[tokio::test]
async fn one_batch_cannot_create_two_spellings_of_a_name() {
    let it = Scratch::new();
    let batch = ["pdf", "PDF"].map(|key| Write::new(Key::new(key), Expect::Absent, replace("New.")));
    assert_eq!(it.repository.write(batch.into(), &it.cx).await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn no_write_goes_through_a_link_that_reading_would_not_follow() {
    let it = Scratch::new();
    it.skill("pdf", "One.").file("../home/profile", "mine");
    it.link("pdf/profile", "../../home/profile").link("pdf/home", "../../home");
    for path in ["profile", "home/profile", "home/new"] {
        assert_eq!(it.change("pdf", put(path, "theirs")).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    for key in ["../home", "/tmp", ".skillstack", ".git/hooks", ""] {
        assert_eq!(it.change(key, replace("Two.")).await.unwrap_err().kind(), ErrorKind::Invalid, "{key}");
    }
    it.rename(".skillstack", "../state").link(".skillstack", "../home");
    assert_eq!(it.change("pdf", Change::Remove).await.unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(
        (it.text("../home/profile"), fs::read_dir(it.path("../home")).unwrap().count()),
        ("mine".into(), 1)
    );
}

#[tokio::test]
async fn the_trash_keeps_everything_privately_and_out_of_git() {
    let it = Scratch::new();
    it.skill("pdf", "One.")
        .file("pdf/.env", "KEY")
        .file("pdf/node_modules/a.js", "")
        .link("pdf/l", "SKILL.md");
    for change in [replace("Two."), Change::Remove] {
        it.change("pdf", change).await.unwrap();
        assert!(!it.path("pdf/.env").exists());
        it.undo("pdf").await;
        assert_eq!(it.text("pdf/.env"), "KEY");
        assert!(it.path("pdf/node_modules/a.js").exists() && it.path("pdf/l").is_symlink());
    }
    assert_eq!(mode(&it, ".skillstack/trash"), 0o700);

    let git = |arguments: &[&str]| {
        skillstack_test_support::git_command().args(arguments).current_dir(it.path("")).output().unwrap()
    };
    git(&["init"]);
    assert_eq!(git(&["status", "--short"]).stdout, b"?? pdf/\n");
}

#[tokio::test]
async fn a_linked_skill_loses_its_link_and_not_its_target() {
    let it = Scratch::new();
    it.skill("../store/pdf", "One.").link("pdf", "../store/pdf");
    for change in [replace("Two."), Change::Remove] {
        it.change("pdf", change).await.unwrap();
        assert!(!it.path("pdf").is_symlink());
        assert_eq!(it.text("../store/pdf/SKILL.md"), skill_md("One."));
        it.undo("pdf").await;
        assert!(it.path("pdf").is_symlink());
    }
}

#[tokio::test]
async fn a_folder_that_holds_other_things_is_never_replaced_or_removed() {
    let it = Scratch::new();
    it.skill(".", "Root.").skill("tools/pdf", "Pdf.").file("docs/notes.md", "");
    it.skill("kit", "Kit.").skill("kit/review", "Review.").link("review", "kit/review");
    let before = it.keys().await;
    for (key, change) in [
        ("tools", replace("New.")),
        ("docs", replace("New.")),
        ("tools/pdf/inner", replace("New.")),
        (".", replace("New.")),
        (".", Change::Remove),
        ("kit", replace("New.")),
        ("kit", Change::Remove),
    ] {
        assert_eq!(it.change(key, change).await.unwrap_err().kind(), ErrorKind::Conflict, "{key}");
    }
    assert!(it.change(".", put("tools/pdf/SKILL.md", "")).await.is_err());
    assert_eq!(it.keys().await, before);

    it.change(".", put("docs/notes.md", "Edited.")).await.unwrap();
    it.undo(".").await;
    assert_eq!(it.text("docs/notes.md"), "");
}

#[tokio::test]
async fn a_new_skill_is_not_put_beside_a_folder_of_its_name_in_another_case() {
    let it = Scratch::new();
    it.file("docs/guide.md", "");
    assert_eq!(it.change("Docs", replace("New.")).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(it.keys().await.is_empty());
}

#[tokio::test]
async fn a_removed_skill_is_found_by_its_name() {
    let it = Scratch::new();
    it.file("tools/reader/SKILL.md", "---\nname: PDF\ndescription: Reads.\n---\n");
    it.change("tools/reader", Change::Remove).await.unwrap();
    fs::remove_dir(it.path("tools")).unwrap();
    assert_eq!(it.repository.former_key("pdf", &it.cx).await, Ok(Key::new("tools/reader")));
    it.undo("tools/reader").await;
    assert_eq!(it.keys().await, ["tools/reader"]);
}

#[tokio::test]
async fn a_skill_that_cannot_be_loaded_can_be_mended_or_removed() {
    let it = Scratch::new();
    it.link("dangling/SKILL.md", "gone")
        .skill("deep", "Deep.")
        .file(&format!("deep/{}f", "d/".repeat(20)), "");
    it.change("dangling", put("SKILL.md", &skill_md("Mended."))).await.unwrap();
    assert!(it.load("dangling").await.is_ok() && it.load("deep").await.is_err());
    it.change("deep", Change::Remove).await.unwrap();
    assert_eq!(it.keys().await, ["dangling"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn skills_on_another_file_system_than_the_trash_are_written_too() {
    let (it, volume) = (Scratch::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    it.link("team", volume.path()).change("team/pdf", replace("One.")).await.unwrap();
    it.file("team/pdf/.env", "KEY");
    for change in [put("SKILL.md", &skill_md("Two.")), replace("Two."), Change::Remove] {
        it.change("team/pdf", change).await.unwrap();
        assert_ne!(fs::read_to_string(it.path("team/pdf/SKILL.md")).ok(), Some(skill_md("One.")));
        it.undo("team/pdf").await;
        assert_eq!(
            (it.text("team/pdf/SKILL.md"), it.text("team/pdf/.env")),
            (skill_md("One."), "KEY".into())
        );
    }
    assert_eq!(fs::read_dir(volume.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_large_batch_is_written_whole() {
    let it = Scratch::new();
    let create = |number| {
        let package = Package::new("new", skill_md("One."));
        Write::new(Key::new(format!("skill-{number}")), Expect::Absent, Change::Replace(package))
    };
    assert_eq!(
        it.repository.write(vec![create(1), create(1)], &it.cx).await.unwrap_err().kind(),
        ErrorKind::Invalid
    );
    let revisions = it.repository.write((0..300).map(create).collect(), &it.cx).await.unwrap();
    assert_eq!(it.keys().await.len(), 300);
    assert_eq!(Some(it.load("skill-299").await.unwrap().revision), revisions[299]);
    assert_eq!(fs::read_dir(it.path(".skillstack/work")).unwrap().count(), 0);
}
