//! Skills that are made in code.

use fastrand::Rng;
use skillstack_core::{Bytes, File, Limits, Package};

const ACTIONS: [&str; 12] = [
    "review",
    "draft",
    "summarise",
    "translate",
    "audit",
    "merge",
    "schedule",
    "estimate",
    "archive",
    "compare",
    "chart",
    "validate",
];
const SUBJECTS: [&str; 16] = [
    "invoices",
    "contracts",
    "minutes",
    "backups",
    "rosters",
    "surveys",
    "budgets",
    "changelogs",
    "shipments",
    "recipes",
    "tickets",
    "lessons",
    "leases",
    "forecasts",
    "playlists",
    "itineraries",
];
const CIRCUMSTANCES: [&str; 8] = [
    "before a deadline",
    "at the end of a quarter",
    "for a new colleague",
    "when the figures disagree",
    "from a scanned copy",
    "across several teams",
    "after an outage",
    "in plain language",
];

/// `count` valid skills with distinct names, about 5 KB of instructions each, and files in half of them.
///
/// They are the same on every call, and a shorter list is the start of a longer one.
pub fn generate_skills(count: usize) -> Vec<Package> {
    (0..count).map(generate_skill).collect()
}

fn generate_skill(number: usize) -> Package {
    let rng = &mut Rng::with_seed(number as u64);
    let (action, subject) = (pick(rng, &ACTIONS), pick(rng, &SUBJECTS));
    let name = format!("{action}-{subject}-{number}");
    let description =
        format!("Helps to {action} {subject}. Use when asked to {}, or to {}.", task(rng), task(rng));
    let skill_md =
        format!("---\nname: {name}\ndescription: {description}\n---\n\n# {name}\n\n{}", steps(rng));
    let mut files = Vec::new();
    if number % 2 == 1 {
        files.extend(
            (0..rng.usize(1..=3)).map(|part| file(&format!("references/part-{part}.md"), steps(rng))),
        );
        files.push(file("scripts/run.sh", format!("#!/bin/sh\necho {name}\n")).executable(cfg!(unix)));
    }
    Package::new(name, skill_md).with_files(files)
}

fn steps(rng: &mut Rng) -> String {
    (1..rng.usize(10..80)).map(|step| format!("{step}. First {}, then {}.\n", task(rng), task(rng))).collect()
}

fn task(rng: &mut Rng) -> String {
    format!("{} the {} {}", pick(rng, &ACTIONS), pick(rng, &SUBJECTS), pick(rng, &CIRCUMSTANCES))
}

fn pick(rng: &mut Rng, words: &[&'static str]) -> &'static str {
    words[rng.usize(..words.len())]
}

/// The skill `sample`, with a binary, an empty, an executable and a Chinese-named file, and one of
/// 10 MiB that does not compress.
pub fn sample_skill() -> Package {
    let mut noise = vec![0; Limits::default().file_bytes as usize];
    Rng::with_seed(0).fill(&mut noise);
    let skill_md = "---\nname: sample\ndescription: Has a file of every kind 🧰.\n---\nRun scripts/run.sh.\n";
    Package::new("sample", skill_md).with_files([
        file("assets/bytes.bin", Vec::from_iter(0..=u8::MAX)),
        file("assets/empty.txt", ""),
        file("assets/large.bin", noise),
        file("references/釉料 说明.md", "先素烧，再上釉。\r\n"),
        file("scripts/run.sh", "#!/bin/sh\necho done\n").executable(cfg!(unix)),
    ])
}

fn file(path: &str, bytes: impl Into<Bytes>) -> File {
    File::new(path, bytes).expect("a valid path")
}
