use skillstack_test_support::sample_skill;

use super::*;
use crate::{Digest, File, Limits, Package};

fn imported(files: &[(&str, &[u8])], options: &ImportOptions) -> Result<Import> {
    import(archive(files), "downloads/Forms.ZIP", options)
}

fn names(import: &Import) -> Vec<String> {
    import.packages.iter().map(|it| it.document().unwrap().front_matter().name().to_owned()).collect()
}

fn refusal(files: &[(&str, &[u8])]) -> String {
    imported(files, &ImportOptions::default()).unwrap_err().to_string()
}

#[test]
fn a_zip_can_be_flat_nested_or_hold_many_skills() {
    let names = |files: &[(&str, &[u8])]| names(&imported(files, &ImportOptions::default()).unwrap());
    assert_eq!(names(&[("SKILL.md", SKILL), ("notes.md", b"")]), ["Forms"]);
    assert_eq!(names(&[("pdf/skill.md", SKILL)]), ["pdf"]);
    assert_eq!(
        names(&[("main/README.md", b""), ("main/x/b/SKILL.md", SKILL), ("main/a/SKILL.md", SKILL)]),
        ["a", "b"]
    );
    let stems = ["a.skill", "a.skill.zip", r"C:\in\v1.2", ".zip"].map(names::stem);
    assert_eq!(stems, ["a", "a", "v1.2", ".zip"]);
}

#[test]
fn further_skill_files_are_noted_with_the_root_that_makes_them_skills() {
    let files = [("main/SKILL.md", SKILL), ("main/more/a/SKILL.md", SKILL), ("main/more/b/SKILL.md", SKILL)];
    let whole = imported(&files, &ImportOptions::default()).unwrap();
    assert_eq!((names(&whole), whole.packages[0].files().len()), (vec!["main".to_owned()], 2));
    assert!(whole.notes[0].message().contains("2 further SKILL.md files among its files; `--root main`"));

    let rooted = |root: &str| imported(&files, &ImportOptions::default().root(root));
    assert_eq!(names(&rooted("main").unwrap()), ["main", "a", "b"]);
    for root in ["main/more", "./more/", r"main\more"] {
        assert_eq!(names(&rooted(root).unwrap()), ["a", "b"], "{root}");
    }
    assert_eq!(rooted("less").unwrap_err().to_string(), "less: there is no such folder");
    assert_eq!(rooted("../main").unwrap_err().kind(), ErrorKind::Config);
}

#[test]
fn a_skill_that_does_not_load_or_repeats_a_name_costs_only_itself() {
    let files = [("a/pdf/SKILL.md", SKILL), ("b/PDF/SKILL.md", SKILL), ("bad/SKILL.md", b"No header.")];
    let import = imported(&files, &ImportOptions::default()).unwrap();
    assert_eq!(names(&import), ["pdf"]);
    assert_eq!(import.problems.iter().map(Error::path).collect::<Vec<_>>(), [Some("bad/SKILL.md")]);
    assert!(import.notes[0].to_string().starts_with("b/PDF/SKILL.md: left out: a/pdf/SKILL.md"));
    assert!(refusal(&files[2..]).starts_with("bad/SKILL.md:1: "));
}

#[test]
fn one_unfit_skill_refuses_the_whole_zip() {
    let beside =
        |files: &[(&str, &[u8])]| refusal(&[&[("a/SKILL.md", SKILL), ("b/SKILL.md", SKILL)], files].concat());
    assert!(refusal(&[("README.md", b""), ("__MACOSX/a/SKILL.md", SKILL)]).contains("no SKILL.md"));
    assert!(beside(&[("../x", b"")]).contains("leaves the zip"));
    assert!(beside(&[("b/Notes", b""), ("b/notes", b"")]).starts_with("b/notes: the path collides"));
    assert!(beside(&[("b/skill.md", SKILL)]).starts_with("b/skill.md: the path collides"));
    assert!(
        beside(&[("b/big", &vec![0; (10 << 20) + 1])])
            .starts_with("b/big: the file is over the limit of 10 MiB")
    );
    assert!(beside(&[("c/SKILL.md", &[SKILL, &vec![b'a'; 1 << 20]].concat())]).contains("skill_md_bytes"));
    assert!(beside(&[(&format!("b/{}x", "d/".repeat(17)), b"")]).contains("skill_depth"));

    for (from, path) in [(&b"original"[..], "b/notes"), (b"Fills", "a/SKILL.md")] {
        let other = b"---\ndescription: Other.\n---\n";
        let files = [("a/SKILL.md", SKILL), ("b/SKILL.md", other), ("b/notes", b"original")];
        let corrupt = patched(archive_with(CompressionMethod::Stored, &files), from, b"#");
        let error = import(corrupt, "x", &ImportOptions::default()).unwrap_err();
        assert_eq!((error.path(), error.message().contains("corrupt")), (Some(path), true));
    }
}

#[test]
fn what_lies_outside_every_skill_is_never_inflated() {
    let files = [("a/SKILL.md", SKILL), ("video", b"original"), ("a/node_modules/x", b"original")];
    let corrupt = patched(archive_with(CompressionMethod::Stored, &files), b"original", b"tampered");
    assert_eq!(names(&import(corrupt, "x", &ImportOptions::default()).unwrap()), ["a"]);
}

#[test]
fn skills_that_share_one_entry_through_links_are_counted_together() {
    let zeros = vec![0; Limits::default().file_bytes as usize];
    let paths: Vec<String> =
        (0..1000).flat_map(|n| [format!("s{n}/SKILL.md"), format!("s{n}/data -> ../zeros")]).collect();
    let files: Vec<_> =
        paths.iter().map(|path| (path.as_str(), SKILL)).chain([("zeros", &zeros[..])]).collect();
    // The shared file is corrupt, which would be the error had it been inflated.
    let crc = {
        let mut crc = flate2::Crc::new();
        crc.update(&zeros);
        crc.sum()
    };
    let bomb = patched(archive(&files), &crc.to_le_bytes(), b"none");
    let error = import(bomb, "x", &ImportOptions::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!(error.message().contains("together are over the limit of 512 MiB"), "{error}");
}

#[test]
fn links_are_followed_only_as_far_as_the_size_of_the_zip_accounts_for() {
    let import = |archive| import(archive, "x", &ImportOptions::default());
    assert_eq!(import(sharing(100, 100, "")).unwrap().packages[99].files().len(), 100);
    for bomb in [sharing(300, 500, ""), sharing(100, 1, &"./".repeat(2000))] {
        let error = import(bomb).unwrap_err();
        assert!(
            error.kind() == ErrorKind::TooLarge && error.message().contains("steps to follow"),
            "{error}"
        );
    }
}

#[test]
fn the_front_matter_that_listing_inflates_is_bounded_by_the_size_of_the_zip() {
    let unclosed = format!("---\n#{}\n", "a".repeat(60_000));
    let with_links = |count| {
        let paths: Vec<String> = (0..count).map(|n| format!("s{n}/SKILL.md -> ../text")).collect();
        let links = paths.iter().map(|path| (path.as_str(), &b""[..]));
        let files: Vec<_> = links.chain([("text", unclosed.as_bytes()), ("good/SKILL.md", SKILL)]).collect();
        imported(&files, &ImportOptions::default())
    };
    assert_eq!(with_links(10).unwrap().problems.len(), 10);
    let error = with_links(1000).unwrap_err();
    assert_eq!((error.kind(), error.message().contains("zip bomb")), (ErrorKind::TooLarge, true));
}

#[test]
fn front_matter_that_is_costly_to_parse_is_weighed_first() {
    let copies = |count, yaml: &str| {
        let text = format!("---\ndescription: R&D, *bold* and *more*.\n{yaml}\n---\n");
        let paths: Vec<String> = (0..count).map(|n| format!("s{n}/SKILL.md")).collect();
        let files: Vec<_> = paths.iter().map(|path| (path.as_str(), text.as_bytes())).collect();
        imported(&files, &ImportOptions::default())
    };
    let tens = |item: &str| [item; 10].join(",");
    let aliases = format!("a: &a [{}]\nb: &b [{}]\nc: [{}]", tens("1"), tens("*a"), tens("*b"));
    for yaml in [aliases.clone(), format!("a: [{}]", "a,".repeat(30_000))] {
        let error = copies(100, &yaml).unwrap_err();
        assert!(error.message().starts_with("the front matter of its skills inflates past"), "{error}");
    }
    assert_eq!(copies(10, &aliases).unwrap().packages.len(), 10);
    assert_eq!(copies(500, "a: &a [1]\nb: *a").unwrap().packages.len(), 500);
}

#[test]
fn an_export_comes_back_whole_under_any_name() {
    // The support crate has its own build of this one, so its package is copied field by field.
    let sample = sample_skill();
    let files = sample
        .files()
        .iter()
        .map(|it| File::new(it.path.as_str(), it.bytes.clone()).unwrap().executable(it.executable));
    let files: Vec<File> = files.chain([File::new("inner/SKILL.md", SKILL).unwrap()]).collect();
    for name in ["浇花", "a/b: c", "node_modules", "..", "100%41"] {
        let package = Package::new(name, SKILL).with_files(files.clone());
        let back = import(export(&package).unwrap(), "other.zip", &ImportOptions::default()).unwrap();
        assert!(back.packages == [package], "{name}");
    }
}

#[test]
fn an_export_depends_on_nothing_but_the_skill() {
    let skill_md = "---\nname: pdf\ndescription: Fills forms.\n---\n";
    let files = [File::new("run.sh", "echo").unwrap().executable(true), File::new("说明.md", "").unwrap()];
    // A change of this value changes every checksum that users have published.
    let expected = "93a805300ff0360331cb44ef4d6ad68bf71556f952e1081d9509678a11df2653";
    for folder in ["pdf", "elsewhere"] {
        let zip = export(&Package::new(folder, skill_md).with_files(files.clone())).unwrap();
        assert_eq!(Digest::of(&zip).to_string(), expected);
    }
}

#[test]
fn an_export_that_would_not_come_back_is_refused() {
    for paths in [[r"a\b", "c"], ["a", "A"]] {
        let package = Package::new("pdf", SKILL).with_files(paths.map(|path| File::new(path, "").unwrap()));
        assert_eq!(export(&package).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
