//! Configs and zips that someone else has made, past each limit.

use axum::response::IntoResponse;
use serde_json::{Value, json};
use skillstack_core::{
    Bytes, Digest, ErrorKind, Layer, Limits, Package, Result, SkillStack,
    backend::{Context, SkillRepository},
};
use skillstack_nacos::NacosRegistry;

use crate::{
    fake::{Fake, Fault, GROUP, Version, answer, zip},
    support::*,
};

const MIB: usize = 1 << 20;

fn with_front_matter(more: &str) -> String {
    format!("---\nname: bad\ndescription: Bad.\n{more}\n---\n")
}

/// Texts of SKILL.md, each with the limit that it is past.
fn oversized_texts() -> [(String, &'static str); 4] {
    let level = |n: usize| format!("\na{n}: &a{n} [{}]", vec![format!("*a{}", n - 1); 10].join(", "));
    [
        (
            with_front_matter(&format!("a0: &a0 x{}", (1..10).map(level).collect::<String>())),
            "front_matter_bytes",
        ),
        (with_front_matter(&format!("a: {}", "x".repeat(100_000))), "front_matter_bytes"),
        (with_front_matter(&format!("a: {}{}", "[".repeat(40), "]".repeat(40))), "front_matter_depth"),
        (with_front_matter("") + &"x".repeat(2 * MIB), "skill_md_bytes"),
    ]
}

fn with_line(mut fields: Value) -> String {
    fields["oldest"] = 1.into();
    format!("{}\n<!-- skill-files:1 {fields} -->", with_front_matter(""))
}

fn blob(size: usize) -> Value {
    json!({"gen": "bad.0", "partBytes": 1024, "size": size, "sha256": Digest::of(b"")})
}

/// A head that lists files whose parts do not exist.
fn with_files(files: impl IntoIterator<Item = (String, usize)>) -> String {
    let file = |(path, size)| json!({"path": path, "size": size, "sha256": Digest::of(b"")});
    let text = json!({"files": Vec::from_iter(files.into_iter().map(file))}).to_string();
    let mut index = blob(text.len());
    (index["sha256"], index["text"]) = (json!(Digest::of(text.as_bytes())), text.into());
    with_line(json!({"files": index}))
}

/// Lists, loads and reads the skill `bad`, and sees that `good` does not suffer.
async fn read_bad(repository: &impl SkillRepository) -> Result<Package> {
    let listing = list(repository).await.unwrap();
    assert_eq!(package_in(repository, &listing, "good").await, Ok(skill("good", "1")));
    listing.get("bad").unwrap().front_matter().map_err(Clone::clone)?;
    package_in(repository, &listing, "bad").await
}

#[tokio::test]
async fn a_config_past_a_limit_costs_its_skill_and_few_requests() {
    use ErrorKind::{Damaged, TooLarge};
    let files = |count: usize, size| with_files((0..count).map(|number| (format!("f{number}"), size)));
    let path = |path: &str| with_files([(path.to_owned(), 0)]);
    let exact = json!({"bytes": blob(usize::MAX), "start": "", "excerpt": false,
        "text": Digest::of(with_front_matter("").as_bytes())});
    let mut heads = vec![
        (with_line(json!({"exact": exact})), TooLarge, "skill_md_bytes"),
        (with_line(json!({"files": blob(50 * MIB)})), TooLarge, "skill_files"),
        (with_line(json!({"files": blob(40 * MIB)})), Damaged, "is missing"),
        (with_line(json!({"folder": "x".repeat(5000)})), Damaged, "too long"),
        (files(10_001, 0), TooLarge, "skill_files"),
        (files(11, 10 * MIB), TooLarge, "skill_bytes"),
        (files(1, 10 * MIB + 1), TooLarge, "file_bytes"),
        (files(3, 10 * MIB), Damaged, "is missing"),
        (path(&("a/".repeat(17) + "b")), TooLarge, "skill_depth"),
        (path("../../etc/passwd"), Damaged, "list of files"),
        (path(".env"), Damaged, "list of files"),
        (path("skill.md"), Damaged, "list of files"),
    ];
    heads.extend(oversized_texts().map(|(text, limit)| (text, TooLarge, limit)));
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        let repository = fake.repository();
        put(&repository, &skill("good", "1")).await;
        for (head, kind, phrase) in &heads {
            fake.state().paste(GROUP, "bad.md", head);
            fake.take_calls();
            assert_fails(read_bad(&repository).await, *kind, phrase);
            assert!(fake.take_calls().len() < 50, "{phrase}");
        }
    }
}

#[tokio::test]
async fn a_list_that_is_too_long_is_refused_at_its_first_page() {
    let page = json!({"totalCount": 200_000, "pageItems": [{"dataId": "a.md", "name": "a"}]});
    for (version, reply) in [(Version::V2_5, page.clone()), (Version::V3_3, json!({"code": 0, "data": page}))]
    {
        let fake = Fake::start(version).await;
        fake.intercept(move |call, _| {
            answer(200, &reply.to_string()).filter(|_| !call.get("pageNo").is_empty())
        });
        assert_fails(list(&fake.repository()).await, ErrorKind::TooLarge, "layer_skills");
        if version == Version::V3_3 {
            assert_fails(list(&NacosRegistry::new(fake.client())).await, ErrorKind::TooLarge, "layer_skills");
        }
        assert!(fake.take_calls().len() < 10);
    }
}

/// Sets the size that a zip's directory gives for its last file.
fn declaring(size: u32, mut archive: Vec<u8>) -> Vec<u8> {
    let record = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[record + 24..][..4].copy_from_slice(&size.to_le_bytes());
    archive
}

#[tokio::test]
async fn an_export_that_is_a_zip_bomb_is_done_without() {
    let fake = Fake::start(Version::V3_1).await;
    put(&fake.repository(), &skill("good", "1")).await;
    let bomb = declaring(400 << 20, zip([(format!("{GROUP}/bomb.md"), &vec![0; MIB][..])]));
    fake.intercept(move |call, _| {
        call.route.ends_with("/export").then(|| Fault::Answer(bomb.clone().into_response()))
    });
    assert_eq!(summary(&list(&fake.repository()).await.unwrap()), ["good=1"]);
}

#[tokio::test]
async fn a_zip_past_a_limit_costs_its_skill_in_the_registry() {
    use ErrorKind::{Invalid, TooLarge};
    let (skill_md, zeros) = (with_front_matter(""), vec![0; MIB]);
    let with = |paths: Vec<String>, bytes: &[u8]| {
        let files = paths.into_iter().map(|path| (format!("bad/{path}"), bytes));
        zip([("bad/SKILL.md".to_owned(), skill_md.as_bytes())].into_iter().chain(files))
    };
    let one = || with(vec!["zeros".into()], &zeros);
    let mut zips = vec![
        (declaring(10, one()), Invalid, "corrupt"),
        (declaring(4_000_000_000, with(Vec::new(), b"")), TooLarge, "skill_md_bytes"),
        (with(vec!["a/".repeat(17) + "b"], b""), TooLarge, "skill_depth"),
    ];
    zips.extend(
        oversized_texts()
            .map(|(text, limit)| (zip([("bad/SKILL.md".to_owned(), text.as_bytes())]), TooLarge, limit)),
    );
    let fake = Fake::start(Version::V3_3).await;
    fake.state().publish(&skill("good", "1"), "v1");
    fake.state().publish(&skill("bad", "1"), "v1");
    let serve = |archive: Bytes| {
        fake.intercept(move |call, _| {
            (call.get("name") == "bad").then(|| Fault::Answer(archive.clone().into_response()))
        });
    };
    let registry = NacosRegistry::new(fake.client());
    for (archive, kind, phrase) in zips {
        serve(archive.into());
        assert_fails(read_bad(&registry).await, kind, phrase);
    }
    // A file's own size is for the stack to check.
    serve(declaring(4_000_000_000, one()).into());
    let layer = Layer::new("registry", NacosRegistry::new(fake.client())).offline_copy(false);
    let stack = SkillStack::builder().add_layer(layer).open_once().await.unwrap();
    assert_fails(stack.snapshot().load("bad").await.unwrap().read("zeros").await, TooLarge, "file_bytes");

    let mut limits = Limits::default();
    (limits.skill_files, limits.skill_bytes) = (20, 2 * MIB as u64);
    let cx = Context::default().with_limits(limits);
    let names = |count: usize| Vec::from_iter((0..count).map(|number| number.to_string()));
    let long_reply = [b"PK".to_vec(), vec![0; 11 * MIB]].concat();
    for (archive, limit) in [
        (with(names(21), b""), "skill_files"),
        (with(names(3), &zeros), "skill_bytes"),
        (long_reply, "skill_bytes"),
    ] {
        serve(archive.into());
        let listing = registry.list(None, &cx).await.unwrap().unwrap();
        assert_fails(listing.get("bad").unwrap().front_matter().map_err(Clone::clone), TooLarge, limit);
    }
}
