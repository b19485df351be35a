//! What holds for any bytes in the layout's parsers, for a seeded test and for the fuzzer.

use bytes::Bytes;
use skillstack_core::{ErrorKind, FilePath, Limits, backend::listing_prefix};

use super::{
    head::Head,
    parts::{Blob, PART_BYTES, PartId, Series},
    read::parse_index,
};

/// Takes the bytes as a SKILL.md to store, as a stored head, and as a stored list of files.
pub fn check_promises(bytes: &[u8]) {
    check_storing(&Bytes::copy_from_slice(bytes));
    check_index(bytes);
    if let Ok(content) = str::from_utf8(bytes) {
        check_head(content);
        assert!(PartId::parse(content).is_none_or(|id| id.generation.starts_with(id.key)));
    }
}

/// Any server can hold the head, and it gives back SKILL.md or says where that is.
fn check_storing(skill_md: &Bytes) {
    let limits = Limits::default();
    let blob = Blob::new("a.0", *PART_BYTES.start(), skill_md);
    let content = Head::new(skill_md, 512, &limits, || blob.clone()).render();
    assert!(!content.trim().is_empty() && content.chars().all(|it| ('\u{1}'..='\u{ffff}').contains(&it)));
    let head = Head::parse(&content).expect("a head that was written");
    assert!(!head.line.removed && head.line.files.is_none());
    let start = match &head.line.exact {
        Some(exact) if exact.bytes == blob => listing_prefix(skill_md, &limits).unwrap_or(skill_md),
        _ => skill_md,
    };
    assert_eq!(head.start(), Ok((Bytes::copy_from_slice(start), skill_md.len() as u64)));
}

/// A head is refused as damaged, or says the same once it is written again.
fn check_head(content: &str) {
    let head = match Head::parse(content) {
        Ok(head) => head,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Damaged),
    };
    let mut again = Head::parse(&head.render()).expect("a head that was written");
    again.line.esc = head.line.esc;
    assert_eq!((&again.text, &again.line), (&head.text, &head.line));
    if let Some(blob) = &head.line.files
        && let Ok(pieces) = blob.locate(Series::Index, 0..blob.size.min(1 << 16))
    {
        assert_eq!(pieces.iter().map(|(_, range)| range.len() as u64).sum::<u64>(), blob.size.min(1 << 16));
        assert!(pieces.iter().all(|(id, _)| !id.contains(['/', '&', '?', '#', '*', '%'])));
    }
}

/// A list names each file once, within the skill, and no two files share a byte.
fn check_index(bytes: &[u8]) {
    let (files, ranges) = match parse_index(bytes) {
        Ok(index) => index,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Damaged),
    };
    assert_eq!(files.len(), ranges.len());
    let mut end = 0;
    for file in files {
        assert!(FilePath::new(file.path.as_str()).is_ok() && !file.path.is_skill_md());
        let range = &ranges[&file.path];
        assert_eq!((range.start, range.end - range.start), (end, file.size));
        end = range.end;
    }
}

#[test]
fn they_hold_for_a_list_and_a_head_that_are_cut_or_changed() {
    let files = ["a", "b/c"].map(|path| skillstack_core::File::new(path, path).unwrap());
    let index = super::read::index_of(&files);
    let mut head = Head { text: "Launch 🚀\n".into(), ..Head::default() };
    head.line.files = Some(Blob::new("a.0", 1024, &index));
    let mut random = fastrand::Rng::with_seed(1);
    for sound in [index.to_vec(), head.render().into_bytes()] {
        for at in 0..sound.len() {
            check_promises(&sound[..at]);
            check_promises(&[&sound[..at], &[random.u8(..)], &sound[at + 1..]].concat());
        }
    }
    let huge = String::from_utf8_lossy(&index).replace(":3,", &format!(":{},", u64::MAX));
    assert!(parse_index(&index).is_ok() && parse_index(huge.as_bytes()).is_err());
}
