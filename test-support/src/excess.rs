//! Skills that are past the default limits.

use std::{fs, path::Path};

const MIB: u64 = 1 << 20;

/// Writes the skill `good` and one past each limit on a skill, and gives the folders of those with the
/// limits' names.
pub fn write_excessive(source: &Path) -> [(String, &'static str); 9] {
    let write = |path: &str, text: &str| {
        let path = source.join(path);
        fs::create_dir_all(path.parent().expect("it lies in the source")).expect("a temporary folder");
        fs::write(path, text).expect("a temporary file");
    };
    let skill = |folder: &str, keys: &str| {
        write(&format!("{folder}/SKILL.md"), &format!("---\ndescription: Is too much.\n{keys}\n---\n"))
    };
    let doubled = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1));
    skill("aliases", &format!("a0: &a0 {}\n{}", "x".repeat(1000), doubled.collect::<String>()));
    skill("nesting", &format!("a: {}{}", "[".repeat(30_000), "]".repeat(30_000)));
    skill("header", &"a: b\n".repeat(20_000));
    let buried = format!("{}buried", "a/".repeat(16));
    ["body", "file", "sum", "many", "deep", &buried].iter().for_each(|folder| skill(folder, ""));
    stretch(&source.join("body/SKILL.md"), MIB + 1);
    stretch(&source.join("file/large"), 10 * MIB + 1);
    (0..11).for_each(|at| stretch(&source.join(format!("sum/{at}")), 10 * MIB));
    (0..=10_000).for_each(|at| stretch(&source.join(format!("many/{at}")), 0));
    write(&format!("deep/{}file", "a/".repeat(17)), "");
    write("good/SKILL.md", "---\nname: good\ndescription: Fits.\n---\nDo it.\n");
    [
        ("aliases", "front_matter_bytes"),
        ("nesting", "front_matter_depth"),
        ("header", "front_matter_bytes"),
        ("body", "skill_md_bytes"),
        ("file", "file_bytes"),
        ("sum", "skill_bytes"),
        ("many", "skill_files"),
        ("deep", "skill_depth"),
        (buried.as_str(), "source_depth"),
    ]
    .map(|(folder, limit)| (folder.to_owned(), limit))
}

/// Makes a file this long with zeros that take no room.
pub fn stretch(path: &Path, size: u64) {
    let file = fs::File::options().create(true).truncate(false).write(true).open(path);
    file.and_then(|file| file.set_len(size)).expect("a temporary file");
}
