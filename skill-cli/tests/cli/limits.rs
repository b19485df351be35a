//! Bad input under a cap on memory and time, and a disk that takes no more.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::symlink,
};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::user::{Printed, User, column, finish};

const MIB: u64 = 1 << 20;
/// Less than any of the bombs would take.
const MEMORY: u64 = 256 * MIB;
const HEAD: &str = "---\ndescription: Is too much.\n";

/// Runs a command under a limit of `prlimit`, and expects this exit code. A write past `--fsize` fails.
fn exits_under(user: &User, limit: &str, code: i32, line: &str) -> Printed {
    let mut command = user.program("sh");
    command.args(["-c", &format!("trap '' XFSZ; exec timeout 120 prlimit {limit} \"$@\""), "sh"]);
    let plain = user.command(line);
    finish(command.arg(plain.get_program()).args(plain.get_args()), code)
}

fn capped(user: &User, code: i32, line: &str) -> String {
    let Printed { stdout, stderr } = exits_under(user, &format!("--data={MEMORY}"), code, line);
    stdout + &stderr
}

#[track_caller]
fn assert_refused(user: &User, line: &str, cause: &str) {
    let printed = capped(user, 1, line);
    assert!(printed.contains(cause), "skillstack {line}\n{printed}");
}

/// Makes a file this long with zeros that take no room.
fn stretch(user: &User, path: &str, size: u64) {
    let path = user.folder.join(path);
    fs::File::options().create(true).append(true).open(path).unwrap().set_len(size).unwrap();
}

/// Writes a skill past each limit on a skill, and gives its folder and the limit's name.
fn write_excessive(user: &User) -> [(String, &'static str); 9] {
    let skill = |folder: &str, keys: &str| {
        user.write(&format!("bad/{folder}/SKILL.md"), format!("{HEAD}{keys}\n---\n"))
    };
    let doubled = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1));
    skill("aliases", &format!("a0: &a0 {}\n{}", "x".repeat(1000), doubled.collect::<String>()));
    skill("nesting", &format!("a: {}{}", "[".repeat(30_000), "]".repeat(30_000)));
    skill("header", &"a: b\n".repeat(20_000));
    let buried = format!("{}buried", "a/".repeat(16));
    ["body", "file", "sum", "many", "deep", &buried].iter().for_each(|folder| skill(folder, ""));
    stretch(user, "bad/body/SKILL.md", MIB + 1);
    stretch(user, "bad/file/large", 10 * MIB + 1);
    (0..11).for_each(|at| stretch(user, &format!("bad/sum/{at}"), 10 * MIB));
    (0..=10_000).for_each(|at| stretch(user, &format!("bad/many/{at}"), 0));
    user.write(&format!("bad/deep/{}file", "a/".repeat(17)), "");
    user.skill("bad/good", "Fits.");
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

#[test]
#[cfg(feature = "git")]
fn each_limit_is_named_and_costs_only_its_skill_in_a_folder_a_zip_and_git() {
    let user = User::new();
    let skills = write_excessive(&user);
    assert!(user.program("zip").args(["-qr1", "bad.zip", "bad"]).status().unwrap().success());
    user.commit(&user.folder.join("bad"), "bad.git");
    for source in ["bad", "bad.zip", "git+bad.git"] {
        let listed = capped(&user, 0, &format!("-s {source} list"));
        assert!(listed.contains("Fits.") && listed.contains("source_depth"), "{source}: {listed}");
        for (name, limit) in skills.iter().filter(|(_, limit)| *limit != "source_depth") {
            assert_refused(&user, &format!("-s {source} export {name} -o out.zip"), limit);
        }
    }
    let (validated, synced) = (capped(&user, 1, "validate bad"), capped(&user, 0, "-s bad sync synced"));
    for (_, limit) in skills {
        assert!(synced.contains(limit), "{limit}\n{synced}");
        // How deep a skill lies is no fault of its own.
        assert!(validated.contains(limit) || limit == "source_depth", "{limit}\n{validated}");
    }
    assert_eq!(column(&user.json("-s synced list")["skills"], "name"), ["good"]);
    assert_refused(&user, "-s out import bad.zip --to out", "over the limit");
    assert!(!user.folder.join("out").exists() && !user.folder.join("out.zip").exists());
}

#[test]
fn a_huge_file_is_not_read() {
    let user = User::new();
    ["skills/body", "skills/file"].iter().for_each(|folder| user.skill(folder, "Is huge."));
    user.write("skills/header/SKILL.md", HEAD);
    let huge = [
        "skills/body/SKILL.md",
        "skills/header/SKILL.md",
        "skills/file/large",
        "a.zip",
        "a.toml",
        "skillstack.lock",
    ];
    huge.iter().for_each(|path| stretch(&user, path, 8 << 30));
    for (line, cause) in [
        ("show body", "skill_md_bytes"),
        ("show header", "over the limit"),
        ("cat file large", "file_bytes"),
        ("validate skills/file", "file_bytes"),
        ("-s out import skills/file --to out", "file_bytes"),
        ("-s a.zip list", "limit of 1 GiB"),
        ("import a.zip --to skills", "limit of 1 GiB"),
        ("--config a.toml list", "limit of 1 MiB"),
        ("--locked list", "limit of 64 MiB"),
    ] {
        assert_refused(&user, line, cause);
    }
}

#[test]
fn a_zip_bomb_is_not_inflated() {
    let user = User::new();
    let mut zip = ZipWriter::new(fs::File::create(user.folder.join("bomb.zip")).unwrap());
    zip.start_file("bomb/SKILL.md", SimpleFileOptions::default()).unwrap();
    writeln!(zip, "{HEAD}---").unwrap();
    zip.start_file("bomb/zeros", SimpleFileOptions::default()).unwrap();
    io::copy(&mut io::repeat(0).take(MEMORY), &mut zip).unwrap();
    zip.finish().unwrap();
    assert_refused(&user, "import bomb.zip --to skills", "file_bytes");
    assert_refused(&user, "-s bomb.zip cat bomb zeros", "file_bytes");

    // The same, but that both of its headers declare a small size.
    let mut bytes = fs::read(user.folder.join("bomb.zip")).unwrap();
    for _ in 0..2 {
        let at = bytes.windows(6).position(|it| it == [0, 0, 0, 0x10, "bomb/zeros".len() as u8, 0]).unwrap();
        bytes[at..at + 4].copy_from_slice(&1000_u32.to_le_bytes());
    }
    user.write("liar.zip", bytes);
    assert_refused(&user, "import liar.zip --to skills", "declare");
    assert_refused(&user, "-s liar.zip cat bomb zeros", "declare");
}

#[test]
fn a_layer_of_too_many_skills_is_refused() {
    let user = User::new();
    let mut zip = ZipWriter::new(io::Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    (0..=100_000).for_each(|at| zip.start_file(format!("{at}/SKILL.md"), stored).unwrap());
    user.write("many.zip", zip.finish().unwrap().into_inner());
    assert_refused(&user, "-s many.zip list", "layer_skills");

    ["skills/a", "skills/b"].iter().for_each(|folder| user.skill(folder, "Is one of two."));
    user.write("skillstack.toml", "[[layer]]\nsource = 'skills'\n[limits]\nlayer_skills = 1");
    assert_refused(&user, "list", "layer_skills");
}

#[test]
fn link_cycles_end() {
    let user = User::new();
    user.skill("skills/good", "Lies among cycles.");
    fs::create_dir(user.folder.join("skills/knot")).unwrap();
    let links = [
        ("a", "b"),
        ("b", "a"),
        ("up", "."),
        ("good/up", ".."),
        ("good/self", "self"),
        ("knot/SKILL.md", "SKILL.md"),
    ];
    links.iter().for_each(|(link, target)| symlink(target, user.folder.join("skills").join(link)).unwrap());
    assert!(user.program("zip").args(["-qry", "links.zip", "skills"]).status().unwrap().success());
    for source in ["skills", "links.zip"] {
        let listed = capped(&user, 0, &format!("-s {source} list"));
        assert!(listed.matches("Lies among").count() == 1 && listed.contains("knot/SKILL.md"), "{listed}");
        assert!(capped(&user, 0, &format!("-s {source} export good -o out.zip")).contains("exported"));
    }
    symlink("skillstack.lock", user.folder.join("skillstack.lock")).unwrap();
    for line in ["-s skills/a list", "--config skills/a list", "--locked list"] {
        assert_refused(&user, line, "link");
    }
}

#[test]
fn no_fifo_is_opened() {
    let user = User::new();
    user.skill("skills/good", "Has a FIFO.");
    ["skills/pipe", "out"].iter().for_each(|folder| fs::create_dir(user.folder.join(folder)).unwrap());
    let fifos = ["skills/good/fifo", "skills/pipe/SKILL.md", "a.zip", "a.toml", "out/.skillstack-sync.toml"];
    let make = |paths: &[&str]| assert!(user.program("mkfifo").args(paths).status().unwrap().success());
    make(&fifos);
    assert!(capped(&user, 0, "export good -o good.zip").contains("exported"));
    assert_refused(&user, "cat good fifo", "no file");
    assert_refused(&user, "show pipe", "never opened");
    for line in ["-s a.zip list", "import a.zip --to skills", "--config a.toml list", "sync out"] {
        assert_refused(&user, line, "regular file");
    }
    make(&["skillstack.lock"]);
    assert_refused(&user, "--locked list", "regular file");
    assert_refused(&user, "lock", "regular file");
    make(&["skillstack.toml"]);
    assert_refused(&user, "list", "regular file");
}

/// A limit on the size of files stands for the full disk, as a small disk takes privileges to mount.
#[test]
#[cfg(feature = "sqlite")]
fn a_full_disk_loses_nothing() {
    let user = User::new();
    let read = |path: &str| fs::read(user.folder.join(path)).unwrap();
    let publish = |notes: &[u8]| {
        user.skill("a/pdf", "Fills in forms.");
        user.write("a/pdf/notes", notes);
        user.run("-s a -s db=sqlite:skills.db copy pdf --to db --force");
    };
    let lines = ["-s a sync out", "-s a export pdf -o pdf.zip", "-s sqlite:skills.db lock"];
    let kept = ["out/pdf/notes", "pdf.zip", "skillstack.lock"];
    publish(b"old");
    lines.iter().for_each(|line| drop(user.run(line)));
    let (before, names) = (kept.map(read), || fs::read_dir(&user.folder).unwrap().count());

    publish(&[b'x'; 100_000]);
    // Held open, the database has the files that SQLite must otherwise make to read it.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let database = format!("sqlite:{}", user.folder.join("skills.db").display());
    let _open = runtime
        .block_on(skillstack::Config::from_sources([database]).builder().unwrap().open_once())
        .unwrap();
    let count = names();
    for (room, lines) in [(0, &lines[..]), (100, &lines[..]), (50_000, &lines[..2])] {
        for line in lines {
            let stderr = exits_under(&user, &format!("--fsize={room}"), 1, line).stderr;
            assert!(stderr.lines().last().unwrap().contains("too large"), "{line}: {stderr}");
            assert!(kept.map(read) == before && names() == count, "{line}");
        }
    }
    exits_under(&user, "--fsize=0", 1, "init");
    assert_eq!(names(), count);
    lines.iter().for_each(|line| drop(user.run(line)));
    assert!(kept.map(read).iter().zip(&before).all(|(new, old)| new != old));
}
