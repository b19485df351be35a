//! AgentScope Java's tables. These tests create and fill them as it does; it is not run.

use base64::{Engine, engine::general_purpose::STANDARD};
use skillstack_core::{ErrorKind, Package, SkillStack, backend::SkillRepository, testing::Fixture};
use skillstack_sql::AgentScopeRepository;
use skillstack_test_support::Server;

use crate::{database::Database, limits::numbers, proxy::Proxy, skills::*};

const ADD_METADATA: &str = "ALTER TABLE agentscope_skills ADD COLUMN metadata_json TEXT";

/// Creates the tables in the shape that has no `metadata_json`.
async fn create_old_tables(database: &Database) -> AgentScopeRepository {
    let (id, long, options) = match database.is_postgres() {
        true => ("BIGSERIAL", "TEXT", ""),
        false => ("BIGINT AUTO_INCREMENT", "LONGTEXT", "CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci"),
    };
    let times =
        "created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP";
    let tables = format!(
        "CREATE TABLE agentscope_skills (id {id} PRIMARY KEY, name VARCHAR(255) NOT NULL UNIQUE, \
           description TEXT NOT NULL, skill_content {long} NOT NULL, source VARCHAR(255) NOT NULL, {times}) {options}; \
         CREATE TABLE agentscope_skill_resources (id BIGINT NOT NULL, resource_path VARCHAR(500) NOT NULL, \
           resource_content {long} NOT NULL, {times}, PRIMARY KEY (id, resource_path), \
           FOREIGN KEY (id) REFERENCES agentscope_skills (id) ON DELETE CASCADE) {options}"
    );
    database.sql(&tables).await;
    AgentScopeRepository::new(&database.url).unwrap().with_schema(&database.name).unwrap()
}

fn text(database: &Database, text: &str) -> String {
    let bytes = database.bytes(text);
    if database.is_postgres() {
        format!("convert_from({bytes}, 'UTF8')")
    } else {
        format!("CONVERT({bytes} USING utf8mb4)")
    }
}

async fn insert(database: &Database, name: &str, description: &str, body: &str, resources: &[(&str, &str)]) {
    let [name, description, body] = [name, description, body].map(|it| text(database, it));
    let mut sql = format!(
        "INSERT INTO agentscope_skills (name, description, skill_content, source) VALUES ({name}, {description}, {body}, 'team');"
    );
    for (path, content) in resources {
        let [path, content] = [path, content].map(|it| text(database, it));
        sql += &format!(
            "INSERT INTO agentscope_skill_resources (id, resource_path, resource_content) \
             SELECT max(id), {path}, {content} FROM agentscope_skills;"
        );
    }
    database.sql(&sql).await;
}

/// Creates the tables, and gives the packages that they could hold.
async fn fill(database: &Database, packages: Vec<Package>) -> (AgentScopeRepository, Vec<Package>) {
    let (repository, mut kept) = (create_old_tables(database).await, Vec::new());
    database.sql(ADD_METADATA).await;
    // Postgres's text cannot hold NUL.
    let is_storable = |text: &str| !(database.is_postgres() && text.contains('\0'));
    for package in packages {
        let Some(document) = package.document().ok().filter(|it| is_storable(it.instructions())) else {
            continue;
        };
        let stored = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) if is_storable(text) => text.to_owned(),
            _ => format!("base64:{}", STANDARD.encode(bytes)),
        };
        let contents: Vec<_> = package.files().iter().map(|file| stored(&file.bytes)).collect();
        let paths = package.files().iter().map(|file| file.path.as_str());
        let resources: Vec<_> = paths.zip(contents.iter().map(String::as_str)).collect();
        let front_matter = document.front_matter();
        insert(
            database,
            front_matter.name(),
            front_matter.description(),
            document.instructions(),
            &resources,
        )
        .await;
        kept.push(package);
    }
    (repository, kept)
}

pub async fn holding(server: Server, packages: Vec<Package>) -> Fixture {
    let database = Database::new(Some(server)).await;
    let (repository, _) = fill(&database, packages).await;
    Fixture::new(repository).without_exact_skill_md().without_execute_bit().with_guard(database)
}

pub async fn every_sample_that_the_tables_can_hold_is_read(database: Database) {
    let (repository, packages) = fill(&database, skillstack_core::testing::samples()).await;
    assert!(packages.len() >= 7);
    for package in packages {
        let document = package.document().unwrap();
        let found = get(&repository, document.front_matter().name()).await.unwrap();
        assert_eq!(found.document().unwrap().instructions().trim(), document.instructions().trim());
        let files: Vec<_> = package.files().iter().map(|file| file.clone().executable(false)).collect();
        assert_eq!(found.files(), files);
    }
}

pub async fn both_shapes_are_read_and_an_upgrade_is_noticed(database: Database) {
    let repository = create_old_tables(&database).await;
    assert!(repository.writer().is_none());
    let resources = [("references/a.md", "text"), ("i.png", "base64:iVBORwD/")];
    insert(&database, "demo", "two\nlines\n", "# Demo\n", &resources).await;
    let old = list(&repository).await;
    let demo = get(&repository, "demo").await.unwrap();
    assert_eq!(demo.document().unwrap().front_matter().description(), "two\nlines");
    assert_eq!(demo.document().unwrap().instructions().trim(), "# Demo");
    assert_eq!(
        demo.files().iter().map(|file| &file.bytes[..]).collect::<Vec<_>>(),
        [&b"\x89PNG\0\xff"[..], b"text"]
    );

    database.sql(ADD_METADATA).await;
    assert!(refresh(&repository, &old).await.is_none());
    let metadata =
        r#"{"Name":"x","description":"y","allowed-tools":["read_file"],"metadata":{"author":"me"}}"#;
    database.sql(&format!("UPDATE agentscope_skills SET metadata_json = '{metadata}'")).await;
    let new = refresh(&repository, &old).await.unwrap();
    let front_matter = new.entries()[0].front_matter().unwrap();
    assert_eq!((front_matter.name(), front_matter.description()), ("demo", "two\nlines"));
    assert_eq!(front_matter.allowed_tools().unwrap(), ["read_file"]);
    assert_eq!(front_matter.metadata().unwrap()["author"], "me");

    for ignored in [" ", "{broken", "null", "[1]"] {
        database.sql(&format!("UPDATE agentscope_skills SET metadata_json = '{ignored}'")).await;
        assert_eq!(get(&repository, "demo").await.as_ref(), Ok(&demo));
    }
}

pub async fn a_manual_update_is_noticed(database: Database) {
    let repository = create_old_tables(&database).await;
    insert(&database, "demo", "about", "body", &[("a.md", "text")]).await;
    let mut listing = list(&repository).await;
    let manifest = repository.load(&listing.entries()[0], &cx()).await.unwrap();
    // Each keeps the length, and MySQL's collation takes the new value for the old.
    for update in [
        "agentscope_skill_resources SET resource_content = 'TEXT'",
        "agentscope_skill_resources SET resource_path = 'A.md'",
        "agentscope_skills SET description = 'ABOUT'",
        "agentscope_skills SET skill_content = 'BODY'",
        "agentscope_skills SET name = 'DEMO'",
    ] {
        assert!(refresh(&repository, &listing).await.is_none());
        database.sql(&format!("UPDATE {update}")).await;
        assert_fails(repository.load(&listing.entries()[0], &cx()).await, ErrorKind::Changed, "");
        assert_fails(repository.read(&manifest, &manifest.files[0], &cx()).await, ErrorKind::Changed, "");
        listing = refresh(&repository, &listing).await.expect(update);
        package(&repository, &listing.entries()[0]).await.unwrap();
    }
    database.sql("DELETE FROM agentscope_skills").await;
    assert!(refresh(&repository, &listing).await.unwrap().entries().is_empty());
}

pub async fn a_bad_row_costs_only_its_skill(database: Database) {
    let repository = create_old_tables(&database).await;
    insert(&database, "climbs", "about", "body", &[("../../etc/passwd", "x")]).await;
    insert(&database, "rooted", "about", "body", &[("/etc/passwd", "x")]).await;
    insert(&database, "blank", " ", "body", &[]).await;
    insert(&database, "huge", "about", &"x".repeat((1 << 20) + 1), &[]).await;
    insert(&database, "garbled", "about", "body", &[("a.bin", "base64:not Base64")]).await;
    insert(&database, "fine", "about", "body", &[("a.md", "x")]).await;
    let listing = list(&repository).await;
    for (name, kind, words) in [
        ("climbs", ErrorKind::Invalid, "../../etc/passwd"),
        ("rooted", ErrorKind::Invalid, "/etc/passwd"),
        ("blank", ErrorKind::Invalid, "description"),
        ("huge", ErrorKind::TooLarge, "skill_md_bytes"),
    ] {
        assert_fails(listing.get(name).unwrap().front_matter().map_err(Clone::clone), kind, words);
        assert_fails(get(&repository, name).await, kind, words);
    }
    assert_fails(get(&repository, "garbled").await, ErrorKind::Damaged, "garbled/a.bin");
    assert_eq!(get(&repository, "fine").await.unwrap().files().len(), 1);
}

async fn behind_proxy(database: &Database) -> (Proxy, AgentScopeRepository) {
    let proxy = Proxy::to(database).await;
    let repository = AgentScopeRepository::new(&proxy.url).unwrap().with_schema(&database.name).unwrap();
    (proxy, repository)
}

pub async fn rows_past_a_limit_are_refused_by_name_and_stay_on_the_server(database: Database) {
    create_old_tables(&database).await;
    database.sql(ADD_METADATA).await;
    insert(&database, "bomb", "about", &alias_bomb(), &[]).await;
    insert(&database, "deep", "about", "body", &[(&("a/".repeat(17) + "b"), "x")]).await;
    for name in ["crowded", "fine", "huge", "large", "nested", "very nested", "wordy"] {
        insert(&database, name, "about", "body", &[("a.md", "x")]).await;
    }
    let nested =
        |depth: usize| format!(r#"metadata_json = '{{"a":{}{}}}'"#, "[".repeat(depth), "]".repeat(depth));
    for (name, set) in [
        ("huge", "skill_content = repeat('x', 4000000)".to_owned()),
        ("nested", nested(40)),
        ("very nested", nested(500)),
        (
            "wordy",
            r#"description = repeat('x', 60000), metadata_json = concat('{"a":"', repeat('x', 9000), '"}')"#
                .to_owned(),
        ),
    ] {
        database.sql(&format!("UPDATE agentscope_skills SET {set} WHERE name = '{name}'")).await;
    }
    let crowd = format!(
        "INSERT INTO agentscope_skill_resources (id, resource_path, resource_content) \
         SELECT id, concat('f', n), 'x' FROM agentscope_skills, {} WHERE name = 'crowded'",
        numbers(4)
    );
    database.sql(&crowd).await;
    let enlarge = "UPDATE agentscope_skill_resources SET resource_content = repeat('x', 11000000) \
                   WHERE id = (SELECT id FROM agentscope_skills WHERE name = 'large')";
    database.sql(enlarge).await;

    let (proxy, repository) = behind_proxy(&database).await;
    let reading = async {
        let listing = list(&repository).await;
        for (name, limit) in [
            ("bomb", "front_matter_bytes"),
            ("crowded", "skill_files"),
            ("deep", "skill_depth"),
            ("huge", "skill_md_bytes"),
            ("nested", "front_matter_depth"),
            ("very nested", "front_matter_depth"),
            ("wordy", "front_matter_bytes"),
        ] {
            assert_fails(package(&repository, listing.get(name).unwrap()).await, ErrorKind::TooLarge, limit);
        }
        package(&repository, listing.get("fine").unwrap()).await.unwrap();
        let stack = SkillStack::builder().layer("db", repository.clone()).open_once().await.unwrap();
        let large = stack.snapshot().load("large").await.unwrap();
        assert_fails(large.read("a.md").await, ErrorKind::TooLarge, "file_bytes");
        let light = limited(|limits| (limits.file_bytes, limits.skill_bytes) = (20 << 20, 10 << 20));
        assert_fails(
            repository.load(listing.get("large").unwrap(), &light).await,
            ErrorKind::TooLarge,
            "skill_bytes",
        );
        let few = limited(|limits| limits.layer_skills = 8);
        assert_fails(repository.list(None, &few).await, ErrorKind::TooLarge, "layer_skills");
    };
    let ((), traffic) = proxy.measure(reading).await;
    assert!(traffic.received < 300_000, "{traffic:?}");
}

pub async fn many_skills_take_a_few_round_trips(database: Database) {
    create_old_tables(&database).await;
    let fill = format!(
        "INSERT INTO agentscope_skills (name, description, skill_content, source) \
         SELECT concat('s', n), 'about', 'body', 'team' FROM {}; \
         INSERT INTO agentscope_skill_resources (id, resource_path, resource_content) \
         SELECT id, 'a.md', name FROM agentscope_skills",
        numbers(2)
    );
    database.sql(&fill).await;
    let (proxy, repository) = behind_proxy(&database).await;
    let reading = async {
        let listing = list(&repository).await;
        let entries: Vec<_> = listing.entries().iter().map(|entry| &**entry).collect();
        let manifests: Vec<_> = repository.load_many(&entries, &cx()).await.into_iter().flatten().collect();
        let files: Vec<_> = manifests.iter().map(|manifest| (manifest, &manifest.files[0])).collect();
        repository.read_many(&files, &cx()).await.into_iter().flatten().count()
    };
    // That includes logging in, perhaps more than once.
    let (read, traffic) = proxy.measure(reading).await;
    assert!(read == 100 && traffic.round_trips <= 60, "{traffic:?}");
}

pub async fn rows_that_people_inserted_are_read(database: Database) {
    let repository = create_old_tables(&database).await;
    let whole = "---\r\nname: other\r\ndescription: Other.\r\nallowed-tools: Read\r\n---\r\nDo it.\r\n";
    let resources =
        [("./a.md", "BASE64:text"), ("b.bin", "base64:AAEC\r\nAw==\n"), (".env", "KEY=1"), ("SKILL.md", "x")];
    insert(&database, "whole", "About: it's #1", whole, &resources).await;
    insert(&database, "ruled", "about", "---\nA rule came first.\n---\nAnd then this.", &[]).await;

    assert_eq!(
        list(&repository).await.get("whole").unwrap().front_matter().unwrap().allowed_tools().unwrap(),
        ["Read"]
    );
    let package = get(&repository, "whole").await.unwrap();
    let document = package.document().unwrap();
    assert_eq!(
        (document.front_matter().name(), document.front_matter().description()),
        ("whole", "About: it's #1")
    );
    assert_eq!(document.instructions().trim(), "Do it.");
    let files: Vec<_> = package.files().iter().map(|file| (file.path.as_str(), &file.bytes[..])).collect();
    assert_eq!(files, [("a.md", &b"BASE64:text"[..]), ("b.bin", &[0, 1, 2, 3])]);
    let ruled = get(&repository, "ruled").await.unwrap().document().unwrap();
    assert_eq!(ruled.instructions().trim(), "---\nA rule came first.\n---\nAnd then this.");
}

pub async fn the_tables_can_have_other_names(database: Database) {
    let repository = create_old_tables(&database).await;
    insert(&database, "demo", "about", "body", &[("a.md", "text")]).await;
    database.sql("ALTER TABLE agentscope_skills RENAME TO mine; ALTER TABLE agentscope_skill_resources RENAME TO my_files").await;
    assert_fails(repository.list(None, &cx()).await, ErrorKind::SourceMissing, "agentscope_skills");
    let renamed = repository.with_skills_table("mine").unwrap().with_resources_table("my_files").unwrap();
    assert_eq!(get(&renamed, "demo").await.unwrap().files()[0].bytes, "text");
}
