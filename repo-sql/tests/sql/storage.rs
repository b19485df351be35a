//! The tables, and what they keep.

use std::{
    fs,
    io::Read,
    process::Stdio,
    time::{Duration, SystemTime},
};

use futures_util::future::join_all;
use skillstack_core::{
    ErrorKind, File, Limits,
    backend::{Change, Expect, SkillRepository, SkillWriter, Write},
};
use skillstack_sql::SqlRepository;
use skillstack_test_support::{eventually, sample_skill};

use crate::{database::Database, skills::*};

pub async fn reading_creates_nothing_and_names_migrate(database: Database) {
    let repository = database.repository();
    let key = repository.key_for("a");
    assert_eq!(repository.revision(&key, &cx()).await, Ok(None));
    assert_eq!(repository.history(&key, &cx()).await, Ok(Vec::new()));
    assert_eq!(forget_history(&repository).await.items, 0);
    assert_fails(repository.list(None, &cx()).await, ErrorKind::SourceMissing, "`skillstack migrate`");
    if database.server.is_some() {
        let tables = format!("information_schema.tables WHERE table_schema = '{}'", database.name);
        assert_eq!(database.count(&tables).await, 0);
    } else {
        assert!(!database.file().parent().unwrap().exists());
    }

    repository.migrate(&cx()).await.unwrap();
    assert!(list(&repository).await.entries().is_empty());
    let other = repository.with_prefix("other").unwrap();
    assert_fails(other.list(None, &cx()).await, ErrorKind::SourceMissing, "`skillstack migrate`");
}

pub async fn eight_processes_migrate_and_write_at_once(database: Database) {
    if database.is_child() {
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        let (repository, id) = (database.repository(), std::process::id());
        if id % 2 == 0 {
            repository.migrate(&cx()).await.unwrap();
        }
        return create_all(&repository, [skill(&format!("from-{id}"), "1")]).await;
    }
    let start = |_| database.child().stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut children: Vec<_> = (0..8).map(start).collect();
    // Closing their input is the starting signal.
    tokio::time::sleep(Duration::from_secs(1)).await;
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    let statuses: Vec<_> = children.iter_mut().map(|child| child.wait().unwrap()).collect();
    assert!(statuses.iter().all(|status| status.success()), "{statuses:?}");
    assert_eq!(list(&database.repository()).await.entries().len(), 8);
}

pub async fn a_file_of_ten_mebibytes_is_stored_once(database: Database) {
    let (repository, sample) = (database.repository(), sample_skill());
    let large = sample.files().iter().find(|file| file.bytes.len() == 10 << 20).unwrap();
    let mut other = large.bytes.to_vec();
    other[0] ^= 1;
    let files = [File::new("same", large.bytes.clone()).unwrap(), File::new("other", other).unwrap()];
    let twin = skill("twin", "1").with_files(files);
    create_all(&repository, [sample.clone(), twin.clone()]).await;
    try_put(&repository.scoped("tenant"), &sample).await.unwrap();

    assert_eq!(get(&repository, "sample").await.unwrap().digest(), sample.digest());
    assert_eq!(get(&repository, "twin").await.unwrap().digest(), twin.digest());
    assert_eq!(database.count("skillstack_blobs WHERE length(content) > 1000000").await, 2);

    change(&repository, "twin", Change::Remove).await.unwrap();
    change(&repository, "sample", Change::Remove).await.unwrap();
    assert_eq!(forget_history(&repository).await.bytes >> 20, 10);
    assert_eq!(get(&repository.scoped("tenant"), "sample").await.unwrap().digest(), sample.digest());
}

pub async fn a_file_past_the_servers_packet_is_refused_by_name(database: Database) {
    let mut limits = Limits::default();
    limits.file_bytes = 20 << 20;
    let repository = database.repository();
    let package = skill("a", "1").with_files([File::new("large", vec![0; 17 << 20]).unwrap()]);
    let write = Write::new(repository.key_for("a"), Expect::Absent, Change::Replace(package));
    let written = repository.write(vec![write], &cx().with_limits(limits)).await;
    assert_fails(written, ErrorKind::TooLarge, "max_allowed_packet");
}

pub async fn ids_compare_as_the_core_compares_them(database: Database) {
    let repository = database.repository();
    // MySQL's usual collations take each pair for one name.
    let names = ["resume", "résumé", "strasse", "straße", "🍎", "🍐", "a", "ａ", "は", "ば"];
    create_all(&repository, names.map(|name| skill(name, "1"))).await;
    for name in names {
        assert_eq!(get(&repository, name).await.unwrap(), skill(name, "1"));
    }
    put(&repository, "RE\u{301}SUME\u{301}", "2").await;
    assert_eq!(list(&repository).await.entries().len(), names.len());
    assert_eq!(get(&repository, "résumé").await.unwrap(), skill("RE\u{301}SUME\u{301}", "2"));
}

pub async fn scopes_and_prefixes_keep_skills_apart(database: Database) {
    let base = database.repository();
    let long = "x".repeat(5000);
    let scopes = ["", " ", "a", "A", "a ", "a\0", "\u{e9}", "e\u{301}", "%", "' OR ''='", "🍎", "🍐", &long];
    let mut repositories: Vec<_> = scopes.iter().map(|scope| base.scoped(scope)).collect();
    repositories.push(base.scoped(&format!("{long}y")));
    repositories.push(base.scoped("a").with_prefix("Team-2_").unwrap());
    for (number, repository) in repositories.iter().enumerate() {
        create_all(repository, [skill("own", &number.to_string())]).await;
    }
    for (number, repository) in repositories.iter().enumerate() {
        assert_eq!(keys(&list(repository).await), ["own"]);
        assert_eq!(get(repository, "own").await.unwrap(), skill("own", &number.to_string()));
    }

    let (mine, theirs) = (base.scoped("a"), base.scoped("A"));
    let entry = list(&theirs).await.entries()[0].clone();
    let revision = theirs.load(&entry, &cx()).await.unwrap().revision;
    assert_fails(mine.load(&entry, &cx()).await, ErrorKind::Changed, "");
    assert_fails(change(&mine, "own", Change::Restore(revision)).await, ErrorKind::NotFound, "");
    put(&theirs, "own", "next").await;
    forget_history(&mine).await;
    assert_eq!(theirs.history(entry.key(), &cx()).await.unwrap().len(), 1);
}

pub async fn a_hosts_pool_of_one_connection_is_enough(database: Database) {
    let base = SqlRepository::from_pool(database.pool(1));
    let tenant = async |number: usize| {
        let repository = base.scoped(&number.to_string());
        let _changes = repository.changes(&cx()).await.unwrap();
        put(&repository, "own", &number.to_string()).await;
        assert_eq!(get(&repository, "own").await.unwrap(), skill("own", &number.to_string()));
    };
    join_all((0..20).map(tenant)).await;
}

pub async fn limits_cost_only_the_skill_that_is_past_them(database: Database) {
    let repository = database.repository();
    let many = skill("many", "1").with_files(["a", "b"].map(|path| File::new(path, "").unwrap()));
    let long = skill("long", &"1".repeat(500));
    create_all(&repository, [many, long, skill("fine", "1")]).await;
    let tight = limited(|limits| (limits.skill_files, limits.skill_md_bytes) = (2, 200));
    let listing = repository.list(None, &tight).await.unwrap().unwrap();
    let entries: Vec<_> = listing.entries().iter().map(|entry| &**entry).collect();
    let [fine, long, many] = repository.load_many(&entries, &tight).await.try_into().unwrap();
    fine.unwrap();
    assert_fails(long, ErrorKind::TooLarge, "skill_md_bytes");
    assert_fails(many, ErrorKind::TooLarge, "skill_files");

    let few = limited(|limits| limits.layer_skills = 2);
    assert_fails(repository.list(None, &few).await, ErrorKind::TooLarge, "layer_skills");
    let write = Write::new(repository.key_for("more"), Expect::Absent, Change::Replace(skill("more", "1")));
    assert_fails(repository.write(vec![write], &few).await, ErrorKind::TooLarge, "layer_skills");
}

pub async fn history_keeps_messages_and_times(database: Database) {
    let (repository, before) = (database.repository(), SystemTime::now() - Duration::from_secs(1));
    let key = repository.key_for("a");
    let write = Write::new(key.clone(), Expect::Absent, Change::Replace(skill("a", "1")));
    repository.write(vec![write.with_message("Why?\0 🍎")], &cx()).await.unwrap();
    put(&repository, "a", "2").await;
    let [version] = repository.history(&key, &cx()).await.unwrap().try_into().unwrap();
    assert_eq!(version.message.as_deref(), Some("Why?\0 🍎"));
    assert!((before..SystemTime::now()).contains(&version.time.unwrap()));
}

pub async fn a_removed_skill_is_found_by_the_name_that_it_last_had(database: Database) {
    let repository = database.repository();
    assert_eq!(repository.former_key("new", &cx()).await.unwrap().as_str(), "new");
    put(&repository, "old", "1").await;
    change(&repository, "old", Change::Replace(skill("New", "2"))).await.unwrap();
    put(&repository, "other", "1").await;
    for key in ["old", "other"] {
        change(&repository, key, Change::Remove).await.unwrap();
    }
    assert_eq!(repository.former_key("new", &cx()).await.unwrap().as_str(), "old");
    assert_eq!(repository.scoped("tenant").former_key("new", &cx()).await.unwrap().as_str(), "new");
}

pub async fn a_replaced_sqlite_file_is_noticed(database: Database) {
    let (repository, other) = (database.repository(), database.file().with_file_name("100%25 new?.db"));
    put(&repository, "old", "1").await;
    put(&SqlRepository::sqlite(&other), "new", "1").await;
    let listing = list(&repository).await;
    fs::rename(other, database.file()).unwrap();
    eventually("the new file is read", async || {
        refresh(&repository, &listing).await.is_some_and(|listing| keys(&listing) == ["new"])
    })
    .await;
}

pub async fn a_file_that_is_no_database_is_left_alone(database: Database) {
    let (file, text) = (database.file(), "Someone's notes.\n".repeat(100));
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, &text).unwrap();
    let repository = database.repository();
    assert_fails(repository.list(None, &cx()).await, ErrorKind::Damaged, "not a database");
    assert_fails(repository.migrate(&cx()).await, ErrorKind::Damaged, "not a database");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
    assert_fails(
        SqlRepository::sqlite(file.parent().unwrap()).list(None, &cx()).await,
        ErrorKind::Config,
        "",
    );
}
