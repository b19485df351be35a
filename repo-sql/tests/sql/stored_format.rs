//! Format 1, as the files in `format-1` fix it. They are plain data that no code of ours wrote.

use std::{fs, time::Duration};

use skillstack_core::{
    ErrorKind, File,
    backend::{Change, Key, SkillRepository, SkillWriter},
};
use skillstack_sql::SqlRepository;
use skillstack_test_support::Server;

use crate::{database::Database, skills::*};

const FIRST_POTTERY: &str = "5f9c1910819769d7bfe3cc1b1d1fdb3be2049bcdd79d87c73861d3270e83e50f";
/// Has a binary, an empty, an executable and a Chinese-named file.
const POTTERY: &str = "7ed0a8bcc8b950928233cac4a32ff8c8502798a99bf0e42418f2d499312a097a";
/// Is named by its folder.
const CANAL_LOCK: &str = "af8bbd9cb9e11f74230c5d718c17e0d45e220309a6507f2c6d700cdfc383df7e";
/// Is in UTF-16.
const WIDE: &str = "09d07357a797c7772759d5ab5bd1b56ec02c7cb62f2edf54af77f4335bd6aba4";
/// Was renamed, and then removed.
const GONE: &str = "baa86aaeb8ad79709016c5f10b82d2263dc290d4459f8a9a15b1939f764c585d";

async fn restore_fixture(database: &Database) -> SqlRepository {
    let dump = match database.server {
        Some(Server::Postgres) => include_str!("format-1/postgres.sql"),
        Some(Server::MariaDb) => include_str!("format-1/mariadb.sql"),
        Some(_) => include_str!("format-1/mysql.sql"),
        None => {
            fs::create_dir_all(database.file().parent().unwrap()).unwrap();
            fs::write(database.file(), "").unwrap();
            include_str!("format-1/sqlite.sql")
        }
    };
    database.sql(dump).await;
    database.repository()
}

/// Each skill's name and digest.
async fn contents(repository: &SqlRepository) -> Vec<String> {
    let mut contents = Vec::new();
    for entry in list(repository).await.entries() {
        let digest = package(repository, entry).await.unwrap().digest();
        contents.push(format!("{} {digest}", entry.front_matter().unwrap().name()));
    }
    contents
}

fn expected<const N: usize>(skills: [(&str, &str); N]) -> [String; N] {
    skills.map(|(name, digest)| format!("{name} {digest}"))
}

pub async fn tables_of_format_1_open_whole(database: Database) {
    let repository = restore_fixture(&database).await;
    repository.migrate(&cx()).await.unwrap();
    assert_eq!(repository.collect_garbage(None, &cx()).await.unwrap().items, 0);
    let listing = list(&repository).await;
    let before = expected([("Canal Lock", CANAL_LOCK), ("pottery", POTTERY), ("wide", WIDE)]);
    assert_eq!(contents(&repository).await, before);
    assert_eq!(listing.get("wide").unwrap().place().folder_name, "Wide Folder");
    assert_eq!(repository.key_for("Canal Lock"), *listing.entries()[0].key());

    let [first] = repository.history(&Key::new("pottery"), &cx()).await.unwrap().try_into().unwrap();
    assert_eq!((first.revision.as_str(), first.message.as_deref()), ("1111111111111111", Some("First")));
    assert_eq!(first.time, Some(std::time::UNIX_EPOCH + Duration::from_secs(1_798_761_601)));
    change(&repository, "pottery", Change::Restore(first.revision)).await.unwrap();
    let key = repository.former_key("renamed", &cx()).await.unwrap();
    let [removed] = repository.history(&key, &cx()).await.unwrap().try_into().unwrap();
    change(&repository, key.as_str(), Change::Restore(removed.revision)).await.unwrap();
    let after =
        expected([("Canal Lock", CANAL_LOCK), ("Renamed", GONE), ("pottery", FIRST_POTTERY), ("wide", WIDE)]);
    assert_eq!(contents(&repository).await, after);
    let history = repository.history(&Key::new("pottery"), &cx()).await.unwrap();
    assert_eq!(
        history.iter().map(|it| it.message.as_deref().unwrap()).collect::<Vec<_>>(),
        ["上釉", "First"]
    );

    let (old, added) = (get(&repository, "canal lock").await.unwrap(), File::new("added", "New.").unwrap());
    change(&repository, "Canal Lock", Change::PutFile(added.clone())).await.unwrap();
    assert_eq!(get(&repository, "canal lock").await, Ok(old.with_files([added])));
    let refreshed = refresh(&repository, &listing).await.unwrap();
    assert_eq!(refreshed.entries(), list(&repository).await.entries());
    assert_eq!(contents(&repository.scoped("tenant")).await, expected([("pottery", FIRST_POTTERY)]));
}

pub async fn new_tables_have_the_columns_of_format_1(database: Database) {
    restore_fixture(&database).await.with_prefix("fresh").unwrap().migrate(&cx()).await.unwrap();
    let columns = async |table: String| {
        let sql = match database.server {
            None => format!("SELECT name || type || \"notnull\" || pk FROM pragma_table_info('{table}')"),
            Some(_) => format!(
                "SELECT concat(column_name, data_type, is_nullable, coalesce(character_maximum_length, 0)) \
                 FROM information_schema.columns WHERE table_schema = '{}' AND table_name = '{table}' \
                 ORDER BY ordinal_position",
                database.name
            ),
        };
        database.sql(&sql).await
    };
    for table in ["format", "scopes", "skills", "revisions", "files", "blobs"] {
        let fixed = columns(format!("skillstack_{table}")).await;
        assert!(fixed.len() >= 2);
        assert_eq!(columns(format!("fresh_{table}")).await, fixed);
    }
}

pub async fn a_newer_format_is_refused_only_where_it_says_so(database: Database) {
    let repository = restore_fixture(&database).await;
    put(&repository, "a", "1").await;
    database.sql("UPDATE skillstack_format SET version = 7").await;
    database.sql("ALTER TABLE skillstack_skills ADD COLUMN added INT").await;
    put(&repository, "a", "2").await;

    database.sql("UPDATE skillstack_format SET oldest_writer = 2").await;
    assert_eq!(get(&repository, "a").await.unwrap(), skill("a", "2"));
    assert_fails(try_put(&repository, &skill("a", "3")).await, ErrorKind::Damaged, "format 7");
    assert_fails(repository.migrate(&cx()).await, ErrorKind::Damaged, "format 7");
    assert_fails(repository.collect_garbage(None, &cx()).await, ErrorKind::Damaged, "format 7");

    database.sql("UPDATE skillstack_format SET oldest_reader = 2").await;
    assert_fails(repository.list(None, &cx()).await, ErrorKind::Damaged, "upgrade skillstack");

    // Missing tables would be an empty layer, where the layer allows that.
    database.sql("DROP TABLE skillstack_scopes").await;
    assert_fails(repository.list(None, &cx()).await, ErrorKind::Damaged, "format 7");
    assert_fails(repository.migrate(&cx()).await, ErrorKind::Damaged, "format 7");
}
