//! Rows that someone else has written, past each limit.

use futures_util::FutureExt;
use skillstack_core::{
    Digest, ErrorKind,
    backend::{Change, SkillRepository},
};

use crate::{database::Database, proxy::Proxy, skills::*};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The numbers from 1 to ten to the power of `digits`, in the column `n`.
pub fn numbers(digits: u32) -> String {
    let ten =
        (1..10).fold("SELECT 0 AS d".to_owned(), |sql, digit| format!("{sql} UNION ALL SELECT {digit}"));
    let (terms, tables): (Vec<_>, Vec<_>) =
        (0..digits).map(|at| (format!("d{at}.d * {}", 10_u32.pow(at)), format!("({ten}) d{at}"))).unzip();
    format!("(SELECT 1 + {} AS n FROM {}) numbers", terms.join(" + "), tables.join(", "))
}

fn filler(database: &Database, size: usize) -> String {
    match database.server {
        None => format!("CAST(printf('%.*c', {size}, 'x') AS BLOB)"),
        Some(_) if database.is_postgres() => format!("repeat('x', {size})::bytea"),
        Some(_) => format!("repeat('x', {size})"),
    }
}

pub async fn a_row_past_a_limit_costs_its_skill_and_stays_on_the_server(database: Database) {
    use ErrorKind::{Damaged, TooLarge};
    let writer = database.repository();
    create_all(&writer, [skill("bad", "1"), skill("fine", "1")]).await;
    let proxy = match database.server {
        Some(_) => Some(Proxy::to(&database).await),
        None => None,
    };
    let reader =
        skillstack_sql::SqlRepository::new(proxy.as_ref().map_or(&database.url, |it| &it.url)).unwrap();

    let key = format!("skill_key = {}", database.bytes("bad"));
    let revision = format!("(SELECT revision FROM skillstack_skills WHERE {key})");
    let skills = |set: String| format!("UPDATE skillstack_skills SET {set} WHERE {key}");
    let front_matter = |text: String| skills(format!("front_matter = {}", database.bytes(text)));
    let revisions =
        |set: String| format!("UPDATE skillstack_revisions SET {set} WHERE revision = {revision}");
    let file = |number: u8, set: String| {
        format!("UPDATE skillstack_files SET {set} WHERE number = {number} AND revision = {revision}")
    };
    let path = |path: &str| file(1, format!("path = {}", database.bytes(path)));
    let huge = filler(&database, 4 * MIB);
    let blob = |content: &[u8]| {
        let sha256 = database.bytes(Digest::of(content).as_bytes());
        format!("UPDATE skillstack_blobs SET content = {huge} WHERE sha256 = {sha256}")
    };
    let more_files = |rows: &str| {
        let sha256 = database.bytes([0; 32]);
        format!(
            "INSERT INTO skillstack_files SELECT {revision}, n, 1, 0, {sha256}, {} FROM {rows}",
            database.bytes("a")
        )
    };
    let large_files = (2..13).map(|number| {
        let (sha256, path) = (database.bytes([0; 32]), database.bytes(format!("f{number}")));
        format!(
            "INSERT INTO skillstack_files VALUES ({revision}, {number}, {}, 0, {sha256}, {path}); ",
            10 * MIB
        )
    });
    let with = |entry: String| front_matter(format!("---\nname: bad\ndescription: Bad.\n{entry}\n---\n"));

    let rows = [
        (front_matter(alias_bomb()), TooLarge, "front_matter_bytes"),
        (with(format!("a: {}", "x".repeat(2 * MIB))), TooLarge, "front_matter_bytes"),
        (with(format!("a: {}{}", "[".repeat(40), "]".repeat(40))), TooLarge, "front_matter_depth"),
        (skills(format!("skill_md_size = {}", MIB + 1)), TooLarge, "skill_md_bytes"),
        (skills(format!("folder_name = {huge}")), Damaged, "too long"),
        (
            format!("{}; {}", blob(skill("bad", "1").skill_md()), file(0, format!("size = {}", 4 * MIB))),
            TooLarge,
            "skill_md_bytes",
        ),
        (blob(skill("bad", "1").skill_md()), Damaged, "SKILL.md"),
        (blob(b"bad 1"), Damaged, "notes.md"),
        (revisions("file_count = 10001".into()), TooLarge, "skill_files"),
        (
            more_files(&format!(
                "(SELECT CASE WHEN n = 1 THEN 2 ELSE n + 10001 END AS n FROM {}) beyond",
                numbers(4)
            )),
            Damaged,
            "list of files",
        ),
        (large_files.chain([revisions("file_count = 12".into())]).collect(), TooLarge, "skill_bytes"),
        (path(&("a/".repeat(17) + "b")), TooLarge, "skill_depth"),
        (file(1, format!("path = {huge}")), Damaged, "no path"),
        (path("/etc/passwd"), Damaged, "no path"),
        (path(".env"), Damaged, "no path"),
        (path("skill.md"), Damaged, "no path"),
    ];
    for (statements, kind, words) in rows {
        database.sql(&statements).await;
        let read = async {
            let listing = list(&reader).await;
            assert_eq!(package(&reader, listing.get("fine").unwrap()).await, Ok(skill("fine", "1")));
            let entry = listing.get("bad").unwrap();
            entry.front_matter().map_err(Clone::clone)?;
            package(&reader, entry).await
        };
        let (read, received) = match &proxy {
            Some(proxy) => proxy.measure(read).map(|(read, traffic)| (read, traffic.received)).await,
            None => (read.await, 0),
        };
        let error = assert_fails(read, kind, words);
        assert!(error.message().len() < KIB && received < 200 * KIB, "{received} bytes for {error}");
        change(&writer, "bad", Change::Replace(skill("bad", "1"))).await.unwrap();
    }
}

pub async fn skills_that_the_scope_does_not_count_are_refused_too(database: Database) {
    let repository = database.repository();
    create_all(&repository, ["a", "b"].map(|name| skill(name, "1"))).await;
    let few = limited(|limits| limits.layer_skills = 2);
    let listing = repository.list(None, &few).await.unwrap();
    create_all(&repository, (0..20).map(|number| skill(&format!("s{number}"), "1"))).await;
    database.sql("UPDATE skillstack_scopes SET skill_count = 2").await;
    for last in [None, listing.as_ref()] {
        assert_fails(repository.list(last, &few).await, ErrorKind::TooLarge, "layer_skills");
    }

    // More removals than a layer may have skills are no reason to refuse it.
    for number in 0..20 {
        change(&repository, &format!("s{number}"), Change::Remove).await.unwrap();
    }
    put(&repository, "b", "2").await;
    let refreshed = repository.list(listing.as_ref(), &few).await.unwrap().unwrap();
    assert_eq!(refreshed.entries(), list(&repository).await.entries());
}
