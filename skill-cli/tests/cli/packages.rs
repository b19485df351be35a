//! `import`, `export`, `diff`, and a zip as a layer.

use std::fs;

use serde_json::json;
use skillstack_test_support::{sample_skill, write_folders};

use crate::user::{User, column};

fn zip(user: &User, archive: &str, folder: &str) {
    assert!(user.program("zip").args(["-qr", archive, folder]).status().unwrap().success());
}

#[test]
fn an_export_is_the_same_from_every_layer_and_comes_back_whole() {
    let user = User::new();
    write_folders(&user.folder.join("a"), &[sample_skill()]).unwrap();
    let exported = user.json("-s a export sample -o one.zip");
    assert_eq!(exported["digest"], sample_skill().digest().to_string());

    user.run("-s b import one.zip --to b");
    user.run("-s b export sample -o two.zip");
    let piped = user.command("-s one.zip export sample -o -").output().unwrap().stdout;
    let [one, two] = ["one.zip", "two.zip"].map(|name| fs::read(user.folder.join(name)).unwrap());
    assert!(one == two && one == piped);
    assert_eq!(user.json("-s b show sample")["digest"], exported["digest"]);
    user.fails("-s a export sample -o missing/x.zip", "missing/x.zip");
}

#[test]
fn replacing_needs_force_and_can_be_undone() {
    let user = User::new();
    user.skill("skills/pdf", "Mine.");
    user.skill("download/pdf", "Theirs.");
    user.skill("download/xlsx", "New.");
    user.write("download/broken/SKILL.md", "No header.");
    zip(&user, "all.skill", "download");

    user.fails("import all.skill --to skills", "--force");
    assert!(!user.folder.join("skills/xlsx").exists());
    let imported = user.json("import all.skill --to skills --force");
    assert_eq!(column(&imported["skills"], "outcome"), ["replaced", "created"]);
    assert_eq!(column(&imported["problems"], "path"), ["download/broken/SKILL.md"]);
    assert_eq!(column(&user.json("import download --to skills")["skills"], "outcome"), ["unchanged"; 2]);
    user.run("restore pdf --from skills");
    assert_eq!(user.json("show pdf")["description"], "Mine.");
}

#[test]
fn the_root_that_import_suggests_makes_the_further_skills() {
    let user = User::new();
    user.skill("kit-main", "The kit.");
    user.skill("kit-main/tools/saw", "Saws.");
    zip(&user, "kit.zip", "kit-main");
    assert!(user.run("-s a import kit.zip --to a").stderr.contains("`--root kit-main`"));
    let imported = user.json("-s b import kit.zip --to b --root kit-main");
    assert_eq!(column(&imported["skills"], "name"), ["kit-main", "saw"]);
    assert_eq!(column(&user.json("-s c import kit-main --to c --root tools")["skills"], "name"), ["saw"]);
}

#[test]
fn a_refused_import_creates_nothing() {
    let user = User::new();
    user.write("empty/README.md", "");
    user.write("text.zip", "<html>Not found</html>");
    user.skill("big/pdf", "Fits.");
    user.write("big/pdf/data", vec![0; 2000]);
    for (what, cause) in [
        ("empty", "no SKILL.md"),
        ("text.zip", "no zip archive"),
        ("missing.zip", "no such file"),
        ("big --max-size 1kB", "over the limit"),
        ("text.zip --encoding klingon", "no encoding"),
    ] {
        user.fails(&format!("import {what} --to skills"), cause);
    }
    assert!(!user.folder.join("skills").exists());
}

#[test]
fn a_zip_layer_is_never_written() {
    let user = User::new();
    user.skill("a/pdf", "Packed.");
    zip(&user, "a.zip", "a");
    assert_eq!(user.json("-s packed=a.zip show pdf")["description"], "Packed.");
    user.fails("-s packed=a.zip remove pdf --from packed", "read-only");
    user.fails("-s a -s packed=new.zip copy pdf --to packed", "read-only");
    assert_eq!(user.json("-s packed=a.zip -s b new xlsx")["layer"], "b");
    assert!(!user.folder.join("new.zip").exists());
}

#[test]
fn diff_shows_the_winner_against_each_skill_that_it_hides() {
    let user = User::new();
    for (layer, description) in [("a", "Mine."), ("b", "Theirs."), ("c", "Mine.")] {
        user.skill(&format!("{layer}/pdf"), description);
    }
    user.write("b/pdf/notes.md", "\u{1b}[2J\r\n");
    let shown = user.run("-s a -s b -s c diff pdf").stdout;
    for part in ["-description: Theirs.\n+description: Mine.\n", "-\\u{1b}[2J\\r\n", "c (pdf/SKILL.md)"] {
        assert!(shown.contains(part), "{part}\n{shown}");
    }
    let hidden = &user.json("-s a -s b -s c diff pdf")["hidden"];
    assert_eq!(column(&hidden[0]["files"], "path"), ["SKILL.md", "notes.md"]);
    assert_eq!((&hidden[0]["files"][1]["new"], &hidden[1]["files"]), (&json!(null), &json!([])));
    assert!(user.run("-s a diff pdf").stderr.contains("hides nothing"));

    user.write("a/pdf/SKILL.md", "---\nname: pdf\n---\nDo it.\n");
    let broken = user.run("-s a -s b diff pdf");
    assert!(broken.stdout.contains("-description: Theirs.") && broken.stderr.contains("only SKILL.md"));
}

#[cfg(unix)]
#[test]
fn an_export_goes_through_a_link_to_a_new_file() {
    let user = User::new();
    user.skill("a/pdf", "A skill.");
    std::os::unix::fs::symlink("real.zip", user.folder.join("link.zip")).unwrap();
    user.run("-s a export pdf -o link.zip");
    assert!(user.folder.join("link.zip").is_symlink() && user.folder.join("real.zip").is_file());
}

#[test]
fn an_export_replaces_only_a_zip() {
    let user = User::new();
    user.skill("a/pdf", "A skill.");
    user.write("old.zip", "half a download");
    for target in ["old.zip", "bare", "bare"] {
        user.run(&format!("-s a export pdf -o {target}"));
    }
    user.fails("-s a export pdf -o a/pdf/SKILL.md", "no zip");
    assert_eq!(user.json("-s a show pdf")["description"], "A skill.");
}
