//! Bad input under a cap on memory and time, and a disk that takes no more.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::symlink,
    process::Command,
};

use reqwest::Method;
use serde_json::json;
use skillstack_test_support::{stretch, write_excessive};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    serve::Server,
    user::{Printed, User, column, finish},
};

const MIB: u64 = 1 << 20;
/// Less than any of the bombs would take.
const MEMORY: u64 = 256 * MIB;
const HEAD: &str = "---\ndescription: Is too much.\n";

/// A command under a limit of `prlimit`. A write past `--fsize` fails.
fn under(user: &User, limit: &str, line: &str) -> Command {
    let mut command = user.program("sh");
    command.args(["-c", &format!("trap '' XFSZ; exec prlimit --cpu=120 {limit} \"$@\""), "sh"]);
    let plain = user.command(line);
    command.arg(plain.get_program()).args(plain.get_args());
    command
}

/// Runs such a command for two minutes at most, and expects this exit code.
fn exits_under(user: &User, limit: &str, code: i32, line: &str) -> Printed {
    let limited = under(user, limit, line);
    finish(user.program("timeout").arg("120").arg(limited.get_program()).args(limited.get_args()), code)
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

#[test]
#[cfg(feature = "git")]
fn each_limit_is_named_and_costs_only_its_skill_in_a_folder_a_zip_and_git() {
    let user = User::new();
    let skills = write_excessive(&user.folder.join("bad"));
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

/// A writer with higher limits has stored them. Under none would it take the bombs.
#[test]
#[ignore = "needs Postgres, MySQL and Nacos; run scripts/test"]
#[cfg(all(feature = "mysql", feature = "nacos", feature = "postgres", feature = "sqlite"))]
fn each_limit_is_named_and_costs_only_its_skill_in_databases_and_nacos() {
    use skillstack_test_support::{Server, unique_name};

    let (user, name) = (User::new(), unique_name("limits"));
    let stored = ["header", "body", "file", "sum", "many", "deep"];
    let skills = write_excessive(&user.folder.join("bad"));
    let raised = "front_matter_bytes = '1 MiB'\nskill_md_bytes = '2 MiB'\nfile_bytes = '11 MiB'\n\
                  skill_bytes = '111 MiB'\nskill_files = 20000\nskill_depth = 20";
    let databases =
        [Server::Postgres, Server::MySql].map(|it| format!("{}#prefix=limits&scope={name}", it.url()));
    for source in
        databases.into_iter().chain(["sqlite:a.db".into(), format!("{}/{name}", Server::Nacos.url())])
    {
        let layers = format!("[[layer]]\nsource = 'bad'\n[[layer]]\nname = 'to'\nsource = '{source}'");
        user.write("raised.toml", format!("{layers}\ntimeout = '5m'\n[limits]\n{raised}"));
        user.run(&format!("--config raised.toml copy good {} --from bad --to to", stored.join(" ")));
        assert!(capped(&user, 0, &format!("-s '{source}' export good -o out.zip")).contains("exported"));
        for (name, limit) in skills.iter().filter(|(name, _)| stored.contains(&name.as_str())) {
            assert_refused(&user, &format!("-s '{source}' export {name} -o out.zip"), limit);
        }
    }
}

#[tokio::test]
async fn each_limit_is_named_and_costs_only_its_skill_over_the_api_and_mcp() {
    let user = User::new();
    let skills = write_excessive(&user.folder.join("bad"));
    let server = Server::of(under(&user, &format!("--data={MEMORY}"), "-s bad serve --listen 0"));
    let read = async |uri: String| {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": { "uri": uri } });
        let request =
            server.request(Method::POST, "mcp").header("accept", "application/json, text/event-stream");
        request.json(&call).send().await.unwrap().text().await.unwrap()
    };
    for (name, limit) in skills.iter().filter(|(_, limit)| *limit != "source_depth") {
        let file = if name == "file" { "large" } else { "SKILL.md" };
        for answer in [
            server.text(&format!("api/skills/{name}/export")).await,
            read(format!("skill://{name}/{file}")).await,
        ] {
            assert!(answer.contains(limit), "{name}: {answer:.300}");
        }
    }
    assert!(server.text("api/layers").await.contains("source_depth"));
    assert!(read("skill://good/SKILL.md".into()).await.contains("Fits."));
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
    huge.iter().for_each(|path| stretch(&user.folder.join(path), 8 << 30));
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
