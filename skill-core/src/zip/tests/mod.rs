mod importing;
mod layer;
mod tools;

use std::io::{Cursor, Write};

use zip::{CompressionMethod, System, ZipWriter, write::SimpleFileOptions};

use super::*;

const SKILL: &[u8] = b"---\ndescription: Fills forms.\n---\nRun it.\n";

fn archive_with(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        let mode = if name.ends_with(".sh") { 0o755 } else { 0o644 };
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .system(System::Unix)
            .unix_permissions(mode);
        match name.split_once(" -> ") {
            Some((link, target)) => writer.add_symlink(link, target, options).unwrap(),
            None => {
                writer.start_file(*name, options).unwrap();
                writer.write_all(bytes).unwrap();
            }
        }
    }
    writer.finish().unwrap().into_inner()
}

fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    archive_with(CompressionMethod::Deflated, files)
}

/// Makes the archives that no writer would.
fn patched(mut archive: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let places: Vec<_> = memchr::memmem::find_iter(&archive, from).collect();
    assert!(!places.is_empty());
    for at in places {
        archive[at..at + to.len()].copy_from_slice(to);
    }
    archive
}

/// Skills that each link to one shared folder, by way of `detour`.
fn sharing(skills: usize, files: usize, detour: &str) -> Vec<u8> {
    let links = (0..skills).flat_map(|n| [format!("s{n}/SKILL.md"), format!("s{n}/to -> {detour}../shared")]);
    let paths: Vec<_> = links.chain((0..files).map(|n| format!("shared/{n}"))).collect();
    archive_with(CompressionMethod::Stored, &Vec::from_iter(paths.iter().map(|path| (path.as_str(), SKILL))))
}

fn source(archive: Vec<u8>) -> Source<Zip> {
    Source::new(Zip::new(archive).unwrap(), "", "archive", &Context::default()).unwrap()
}

#[test]
fn discovery_finds_skills_with_either_separator_and_without_junk() {
    let source = source(archive(&[
        ("./pack/pdf/SKILL.md", SKILL),
        (r"pack\pdf\scripts\run.sh", b"echo"),
        ("pack/pdf/empty/", b""),
        ("pack/pdf/说明.md", b""),
        ("pack/pdf/again.sh -> scripts/run.sh", b""),
        ("pack/pdf/outside -> ../../../elsewhere", b""),
        ("pack/pdf/.env", b"KEY=1"),
        ("__MACOSX/pack/pdf/SKILL.md", b"junk"),
    ]));
    let listing = source.list(None).unwrap();
    assert_eq!(listing.entries().len(), 1);
    let manifest = source.load(&listing.entries()[0]).unwrap();
    let package = source.package(&manifest).unwrap();
    let files: Vec<_> =
        package.files().iter().map(|it| (it.path.as_str(), &*it.bytes, it.executable)).collect();
    assert_eq!(
        files,
        [("again.sh", &b"echo"[..], true), ("scripts/run.sh", b"echo", true), ("说明.md", b"", false)]
    );
    assert_eq!((package.folder_name(), manifest.warnings.len()), ("pdf", 1));
}

#[test]
fn names_that_leave_the_archive_or_repeat_are_refused() {
    let refusal = |archive| Zip::new(archive).unwrap_err().to_string();
    for name in ["../a", "a/../../b", r"a\..\b", "/a", r"\a", r"C:\a", "c:/a"] {
        assert!(refusal(archive(&[(name, b"")])).contains("leaves the zip"), "{name}");
    }
    for [one, two] in [["a/b", r"a\b"], ["a", "./a"], ["a", "a/b"], ["a/b", "a"], ["a", "a/"]] {
        assert!(refusal(archive(&[(one, b""), (two, b"")])).contains("twice"), "{one} {two}");
    }
    let twins = patched(archive(&[("first", b""), ("other", b"")]), b"other", b"first");
    assert!(refusal(twins).contains("twice"));
    let gbk = patched(archive(&[("name.md", b"")]), b"name", b"\xcb\xb5\xc3\xf7");
    assert!(refusal(gbk).contains("UTF-8"));
}

#[test]
fn a_file_is_never_inflated_past_its_limit_or_its_declared_size() {
    let size = 0x0012_3456_u32;
    let honest = archive(&[("zeros", &vec![0; size as usize])]);
    let zip = Zip::new(honest.clone()).unwrap();
    assert_eq!(zip.read("zeros", size.into()).unwrap().len(), size as usize);
    assert_eq!(zip.read("zeros", 1000).unwrap_err().kind(), ErrorKind::TooLarge);
    for declared in [10_u32, size + 1] {
        let zip = Zip::new(patched(honest.clone(), &size.to_le_bytes(), &declared.to_le_bytes())).unwrap();
        assert!(zip.read("zeros", u64::MAX).unwrap_err().message().contains("size"));
    }
}

#[test]
fn a_corrupt_file_fails_only_its_own_read() {
    let files = [("a/SKILL.md", SKILL), ("a/notes.md", b"original")];
    let source = source(patched(archive_with(CompressionMethod::Stored, &files), b"original", b"tampered"));
    let manifest = source.load(&source.list(None).unwrap().entries()[0]).unwrap();
    assert_eq!(manifest.skill_md, SKILL);
    assert!(source.read(&manifest, &manifest.files[0]).unwrap_err().message().contains("checksum"));
}

#[test]
fn entries_that_share_their_data_are_refused() {
    let mut bytes = archive(&[("one", b"same"), ("two", b"same")]);
    // Points the second directory record at the first entry.
    let record = memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap();
    bytes[record + 42..record + 46].fill(0);
    assert!(Zip::new(bytes).unwrap_err().message().contains("share their data"));
}

#[test]
fn implied_folders_count_towards_the_limit() {
    let names: Vec<_> = (0..200).map(|number| format!("{number}/{}x", "a/".repeat(500))).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    let error = Zip::new(archive(&files)).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().len() < 200, "{error}");
}

#[test]
fn a_path_over_the_limit_is_refused_without_being_quoted_whole() {
    assert!(Zip::new(archive(&[(&"a".repeat(1024), b"")])).is_ok());
    let error = Zip::new(archive(&[(&"a/".repeat(30_000), b"")])).unwrap_err();
    assert!(error.message().contains("1024 bytes") && error.to_string().len() < 300, "{error}");
    let deep = crate::File::new(&vec!["a".repeat(255); 4].join("/"), "").unwrap();
    let error = export(&crate::Package::new("pdf", SKILL).with_files([deep])).unwrap_err();
    assert!(error.message().contains("1024 bytes"));
}

#[test]
fn an_end_record_that_leaves_out_entries_is_refused() {
    let mut bytes = archive(&[("a/SKILL.md", SKILL), ("a/one", b""), ("a/two", b"")]);
    let end = memchr::memmem::rfind(&bytes, b"PK\x05\x06").unwrap();
    bytes[end + 8..end + 12].copy_from_slice(&[2, 0, 2, 0]);
    assert!(Zip::new(bytes).unwrap_err().message().contains("more entries than it counts"));
}

#[test]
fn data_that_inflates_to_nothing_is_not_read_on() {
    let padded = |empty_blocks: usize| {
        let stream = [&[0, 0, 0, 255, 255].repeat(empty_blocks)[..], &[1, 1, 0, 254, 255, b'x']].concat();
        let mut bytes = archive_with(CompressionMethod::Stored, &[("file", &stream)]);
        let (record, mut crc) = (memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap(), flate2::Crc::new());
        crc.update(b"x");
        bytes[record + 10] = 8;
        bytes[record + 16..record + 20].copy_from_slice(&crc.sum().to_le_bytes());
        bytes[record + 24..record + 28].copy_from_slice(&1_u32.to_le_bytes());
        Zip::new(bytes).unwrap().read("file", 10)
    };
    assert_eq!(padded(100).unwrap(), "x");
    assert!(padded(1000).unwrap_err().message().contains("padded"));
}

#[test]
fn another_kind_of_file_is_called_no_zip() {
    for bytes in [&b""[..], b"<!doctype html>", b"\x1f\x8b\x08"] {
        assert!(Zip::new(bytes).unwrap_err().message().starts_with("this is no zip archive"));
    }
}

#[test]
fn a_zip_that_is_cut_short_is_not_taken_for_one_inside_it() {
    let inner = archive(&[("inner/SKILL.md", SKILL)]);
    let files = [("a/SKILL.md", SKILL), ("a/template.docx", &inner), ("a/z", b"last")];
    let whole = archive_with(CompressionMethod::Stored, &files);
    for cut in 0..whole.len() {
        assert_eq!(Zip::new(whole[..cut].to_vec()).unwrap_err().kind(), ErrorKind::Damaged, "{cut}");
    }
    let self_extracting = [b"#!/bin/sh\n", &whole[..]].concat();
    assert_eq!(Zip::new(self_extracting).unwrap().files().count(), 3);
}

#[test]
fn a_folder_is_known_by_its_mode_too() {
    let mut bytes = archive(&[("a", b""), ("a/SKILL.md", SKILL)]);
    let record = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap();
    bytes[record + 5] = System::Unix as u8;
    bytes[record + 40..record + 42].copy_from_slice(&0o040_755_u16.to_le_bytes());
    assert_eq!(Vec::from_iter(Zip::new(bytes.clone()).unwrap().files()), ["a/SKILL.md"]);
    // NTFS, with the attribute of DOS.
    bytes[record + 5] = 10;
    bytes[record + 38..record + 42].copy_from_slice(&[0x10, 0, 0, 0]);
    assert_eq!(Vec::from_iter(Zip::new(bytes).unwrap().files()), ["a/SKILL.md"]);
}

#[test]
fn damage_anywhere_gives_an_error_or_the_right_bytes() {
    let whole = archive(&[("a/SKILL.md", SKILL), ("a/b", b"b")]);
    for at in 0..whole.len() {
        assert!(Zip::new(whole[..at].to_vec()).is_err());
        let mut flipped = whole.clone();
        flipped[at] ^= 0x55;
        if let Ok(bytes) = Zip::new(flipped).and_then(|zip| zip.read("a/SKILL.md", 1000)) {
            assert_eq!(bytes, SKILL);
        }
    }
}
