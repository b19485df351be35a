//! Seeded random tests, and the corpus.

use std::{fs, path::Path};

use fastrand::Rng;
use serde_json::{Map, json};

use super::*;
use crate::format::trim;

const PIECES: &[&str] = &[
    "kiln", "a b", " ", " ", "  ", "\n", "\n  ", "\n\n", "\t", ":", ": ", "：", "#", " #", " # ", "-", "- ",
    "---", "...", "'", "\"", "“", "”", "\\", "[", "]", "{", "}", "(", ")", ",", "&a ", "*a", "!", "|", ">",
    "?", "? ", "%", "@", "`", "~", "null", "true", "no", "1", "1.10", "0750", "1e3", "é", "窑", "🎏",
];
const ODD_PIECES: &[&str] =
    &["\u{a0}", "\r", "\0", "\u{1b}", "\u{85}", "\u{2028}", "\u{feff}", "\u{200b}", "\u{ffff}", "\u{3000}"];

/// More rounds make a longer search: `SKILLSTACK_ROUNDS=1000000`.
fn rounds() -> impl Iterator<Item = Rng> {
    let count = std::env::var("SKILLSTACK_ROUNDS").map_or(1000, |count| count.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

fn pick<'a>(rng: &mut Rng, from: &[&'a str]) -> &'a str {
    from[rng.usize(..from.len())]
}

fn text(rng: &mut Rng, odd: bool) -> String {
    let piece = |rng: &mut Rng| {
        let from = if odd && rng.u8(..8) == 0 { ODD_PIECES } else { PIECES };
        pick(rng, from)
    };
    (0..rng.usize(1..6)).map(|_| piece(rng)).collect()
}

fn value(rng: &mut Rng, depth: u8, odd: bool) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => json!([null, true, -3, u64::MAX, 2.5, 1e21, 1e-7])[rng.usize(..7)].take(),
        1..6 => text(rng, odd).into(),
        6 => (0..rng.u8(..3)).map(|_| value(rng, depth - 1, odd)).collect(),
        _ => Value::Object((0..rng.u8(..3)).map(|_| (text(rng, odd), value(rng, depth - 1, odd))).collect()),
    }
}

/// An entry in one of the styles that YAML has, or noise that may happen to be YAML.
fn entry(rng: &mut Rng, key: &str, value: &Value) -> String {
    match rng.u8(..5) {
        0 => serde_yaml::to_string(&json!({ key: value })).unwrap(),
        1 => format!("{key}: {value}\n"),
        2 => format!("\"{key}\": {value:#} # note\n"),
        3 => format!("{key}: {}\n  {}\n", pick(rng, &["|", ">", ">-", "|+", ""]), text(rng, false)),
        _ => format!("{key}: {}\n", text(rng, false)),
    }
}

fn header(rng: &mut Rng) -> String {
    let mut entries = vec!["name: kiln\n".to_owned()];
    let description = format!("x{}", text(rng, false)).into();
    entries.push(entry(rng, "description", &description));
    for key in ["one", "two"] {
        let value = value(rng, 2, false);
        entries.push(entry(rng, key, &value));
    }
    rng.shuffle(&mut entries);
    entries.concat()
}

#[test]
fn valid_yaml_reads_as_the_library_reads_it_but_for_prose() {
    let mut compared = 0;
    for mut rng in rounds() {
        let file = format!("---\n{}---\n", header(&mut rng));
        let Some(Value::Object(mut theirs)) = by_library(&file) else { continue };
        // Tags have no form in JSON, and a further fence ends the header.
        if file.contains('!') || file.matches("\n---").count() > 1 {
            continue;
        }
        let written = file.split_once("description").unwrap().1.trim_start_matches('"')[1..]
            .trim_start_matches([' ', '\t', '\n']);
        let description = theirs.remove("description").unwrap_or_default();
        let description = trim(description.as_str().unwrap_or_default());
        let is_prose = !written.starts_with(['"', '\'', '|', '>'])
            && (written.contains(['#', '“']) || !written.starts_with('x'));
        if description.is_empty() {
            continue;
        }
        let mut ours = match load(&file) {
            Ok(document) => document.front_matter().to_map(),
            Err(error) if is_prose && error.message().contains("no description") => continue,
            Err(error) => panic!("{file:?}: {error}"),
        };
        let ours_described = ours.remove("description").unwrap();
        assert!(is_prose || ours_described == description, "{file:?}: {ours_described}");
        assert_eq!(ours, theirs, "{file:?}");
        compared += 1;
    }
    assert!(compared > 250, "{compared}");
}

#[test]
fn what_is_built_is_written_and_read_back_unchanged() {
    for mut rng in rounds() {
        let mut map = Map::new();
        for key in ["description", "license", "agent"] {
            map.insert(
                key.into(),
                format!("{}x{}", text(&mut rng, true), text(&mut rng, true))
                    .trim_matches(crate::format::is_blank)
                    .into(),
            );
        }
        map.insert("name".into(), pick(&mut rng, &["kiln", "no", "1.10", "~", "a: b", "“窑”", "#"]).into());
        map.insert("metadata".into(), json!({ text(&mut rng, true): value(&mut rng, 2, true) }));
        map.insert(
            text(&mut rng, true).repeat(if rng.u8(..50) == 0 { 600 } else { 1 }),
            value(&mut rng, 3, true),
        );
        let document = Document::from_map(map.clone(), &text(&mut rng, true))
            .unwrap_or_else(|error| panic!("{map:?}: {error}"));
        assert_eq!(document.front_matter().to_map(), map);
        assert_survives(&document);
    }
}

#[test]
fn a_mutated_file_loads_consistently_or_is_refused() {
    let restrictions = "allowed-tools:\n  - Read\n  - Bash(a b)\ndisable-model-invocation: true";
    for mut rng in rounds() {
        let entries =
            if rng.bool() { header(&mut rng) } else { "name: kiln\ndescription: Log it.\n".to_owned() };
        let file = fenced(&(entries + restrictions));
        let mut file = if rng.u8(..8) == 0 { utf16(&file, u16::to_le_bytes) } else { file.into_bytes() };
        for _ in 0..rng.u8(..4) {
            let at = rng.usize(..=file.len());
            let removed = at..file.len().min(at + rng.usize(..3));
            let added = if rng.u8(..8) == 0 { vec![rng.u8(..)] } else { text(&mut rng, true).into_bytes() };
            file.splice(removed, added);
        }
        promises::check(&file);
    }
}

/// Compares every SKILL.md below a folder with the library's reading, and counts them.
fn compare_all(folder: &Path) -> usize {
    let compare = |path: &Path| {
        let file = fs::read_to_string(path).unwrap();
        let document = load(&file).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_survives(&document);
        if let Some(Value::Object(theirs)) = by_library(&file) {
            assert_eq!(
                Document::from_map(theirs, document.instructions()),
                Ok(document),
                "{}",
                path.display()
            );
        }
        1
    };
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|path| match path {
            _ if path.is_dir() => compare_all(&path),
            _ if path.ends_with(crate::SKILL_MD) => compare(&path),
            _ => 0,
        })
        .sum()
}

#[test]
fn real_skills_read_as_the_library_reads_them() {
    for collection in skillstack_test_support::corpus() {
        assert!(compare_all(&collection.path) >= collection.skills, "{}", collection.name);
    }
}
