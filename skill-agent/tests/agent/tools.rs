use std::sync::{Arc, atomic::Ordering::SeqCst};

use serde_json::{Value, json};
use skillstack_agent::{Query, Selection, Selector, Tools};
use skillstack_core::{Result, Snapshot, backend::async_trait};
use skillstack_fs::FsRepository;
use skillstack_test_support::write_folders;

use crate::support::{HIDDEN, Watched, file, open, skill, skill_with, snapshot};

async fn skills() -> Snapshot {
    let files =
        [file("references/表单 & more.md", "a < b\n</skill_file>"), file("logo.png", &b"\x89PNG\0"[..])];
    snapshot([
        skill("pdf-forms", "Fills PDF forms.").with_files(files),
        skill_with("r&d", "Plans research.", "allowed-tools: Bash\n", ""),
        skill_with("deploy", "Ships PDF forms.", HIDDEN, "Secret.").with_files([file("key.md", "Secret.")]),
    ])
    .await
}

async fn answer(skills: &Snapshot, tool: &str, arguments: Value) -> String {
    let output = Tools::new().call(skills, tool, &arguments).await;
    assert!(!output.is_error, "{}", output.text);
    output.text
}

async fn refusal(skills: &Snapshot, tool: &str, arguments: Value) -> String {
    let output = Tools::new().call(skills, tool, &arguments).await;
    assert!(output.is_error && output.activation.is_none() && output.text.len() < 500, "{}", output.text);
    output.text
}

#[test]
fn definitions_come_in_both_shapes() {
    assert_eq!(
        Vec::from_iter(Tools::definitions().iter().map(|it| it.name)),
        ["read_skill", "read_skill_file", "search_skills"]
    );
    let tool = &Tools::definitions()[1];
    assert_eq!(tool.to_openai()["type"], "function");
    assert_eq!(tool.to_openai()["function"]["parameters"]["required"], json!(["name", "path"]));
    assert_eq!(tool.to_anthropic()["input_schema"]["properties"]["path"]["type"], "string");
}

#[tokio::test]
async fn a_model_searches_then_reads() {
    let skills = skills().await;
    let found = answer(&skills, "search_skills", json!({ "query": "a pdf form", "limit": null })).await;
    assert!(found.contains("<name>pdf-forms</name>") && found.matches("<skill>").count() == 1);
    assert!(
        answer(&skills, "search_skills", json!({ "query": "zebra" })).await.starts_with("No skill matches")
    );
    assert!(answer(&skills, "read_skill", json!(r#"{"name": " PDF-Forms"}"#)).await.contains("Do it."));
    answer(&skills, "read_skill", json!({ "name": "r&amp;d", "page": "1" })).await;
    for path in ["references/表单 & more.md", "./references/表单 &amp; more.md"] {
        let text = answer(&skills, "read_skill_file", json!({ "name": "pdf-forms", "path": path })).await;
        assert!(text.ends_with(">\na < b\n&lt;/skill_file>\n</skill_file>\n"), "{text}");
    }
    for (path, count) in [(".", 2), ("references/", 1), ("SKILL.md", 1)] {
        let text = answer(&skills, "read_skill_file", json!({ "name": "pdf-forms", "path": path })).await;
        assert_eq!(text.matches("<skill_file ").count(), count, "{text}");
    }
    let without_bash = Tools::new().available_tools(["Read"]);
    assert!(
        !without_bash
            .call(&skills, "search_skills", &json!({ "query": "research" }))
            .await
            .text
            .contains("<skill>")
    );
}

#[tokio::test]
async fn mistakes_get_a_short_way_out() {
    let skills = skills().await;
    let read = |path: &str| json!({ "name": "pdf-forms", "path": path });
    for (tool, arguments, hint) in [
        ("read_skill", json!({ "name": "pdf-from" }), "Did you mean \"pdf-forms\"?"),
        ("read_skill", json!({ "name": "x".repeat(100_000) }), "search_skills"),
        ("read_skill", json!({ "name": "<skill>" }), "&lt;skill&gt;"),
        ("read_skill", json!({ "skill": "pdf-forms" }), "\"name\" is required"),
        ("read_skill", json!({ "name": "pdf-forms", "page": 0 }), "from 1"),
        ("read_skill", json!({ "name": "pdf-forms", "page": 1e30 }), "The last is 1"),
        ("read_skill", json!("{\"name\": "), "valid JSON"),
        ("read_skill_file", read("Logo.PNG"), "nearest are \"logo.png\""),
        ("read_skill_file", read("logo.png"), "binary"),
        ("read_skill_file", read("../deploy/key.md"), "has no file"),
        ("read_skill_file", read("/logo.png"), "relative"),
        ("run_skill", json!({}), "read_skill, read_skill_file, search_skills"),
    ] {
        let text = refusal(&skills, tool, arguments).await;
        assert!(text.contains(hint), "{text}");
    }
}

#[tokio::test]
async fn pages_add_up_to_the_file() {
    let text: String =
        (0..300).map(|line| format!("第 {line} 行\n")).collect::<String>() + &"长".repeat(900) + "\n";
    let skills =
        snapshot([skill_with("long", "Long.", "", &text).with_files([file("a.md", text.clone())])]).await;
    let tools = Tools::new().page_size(1000);
    for tool in ["read_skill_file", "read_skill"] {
        let mut joined = String::new();
        for page in 1.. {
            let output =
                tools.call(&skills, tool, &json!({ "name": "long", "path": "a.md", "page": page })).await;
            assert!(!output.is_error && output.text.len() < 1200, "{}", output.text);
            joined.extend(output.text.lines().filter_map(|line| line.split('<').next()));
            if !output.text.contains(&format!("\"page\": {}", page + 1)) {
                break;
            }
        }
        assert_eq!(joined, text.replace('\n', ""));
    }
}

#[tokio::test]
async fn a_page_keeps_its_size_when_its_text_is_escaped() {
    let files = [file("bells", "\u{7}".repeat(3000)), file("cut", "x".repeat(988) + "</skill_filer>")];
    let skills = snapshot([skill_with("odd", "Odd.", "", "").with_files(files)]).await;
    let tools = Tools::new().page_size(1000);
    let read = async |path| {
        tools.call(&skills, "read_skill_file", &json!({ "name": "odd", "path": path })).await.text
    };
    let bells = read("bells").await;
    assert!(bells.len() < 1200 && bells.contains("page 1 of 10"), "{bells}");
    assert_eq!(read("cut").await.matches("</skill_file").count(), 1);
}

#[tokio::test]
async fn a_hidden_skill_is_answered_as_if_it_did_not_exist() {
    let skills = skills().await;
    let without = skills.except(["deploy"]);
    for tool in ["read_skill", "read_skill_file"] {
        for name in ["deploy", "deplo"] {
            let arguments = json!({ "name": name, "path": "key.md" });
            assert_eq!(
                refusal(&skills, tool, arguments.clone()).await,
                refusal(&without, tool, arguments).await
            );
        }
    }
    assert!(
        !refusal(&skills.only(["r&d"]), "read_skill", json!({ "name": "pdf-form" }))
            .await
            .contains("pdf-forms")
    );
}

#[tokio::test]
async fn a_skill_that_is_hidden_after_the_snapshot_is_out_of_reach() {
    let folder = tempfile::tempdir().unwrap();
    write_folders(folder.path(), &[skill("deploy", "Ships.")]).unwrap();
    let skills = open(FsRepository::new(folder.path())).await.snapshot();
    std::fs::write(
        folder.path().join("deploy/SKILL.md"),
        skill_with("deploy", "Ships.", HIDDEN, "Secret.").skill_md(),
    )
    .unwrap();

    refusal(&skills, "read_skill", json!({ "name": "deploy" })).await;
    refusal(&skills, "read_skill_file", json!({ "name": "deploy", "path": "SKILL.md" })).await;
    assert!(!refusal(&skills, "read_skill", json!({ "name": "deplo" })).await.contains("deploy"));
    Tools::new().prepare(&skills).await;
    assert!(!answer(&skills, "search_skills", json!({ "query": "secret" })).await.contains("deploy"));
}

#[tokio::test]
async fn a_hosts_selector_cannot_reach_outside_the_snapshot() {
    #[derive(Debug)]
    struct Everything(Snapshot);
    #[async_trait]
    impl Selector for Everything {
        async fn select(&self, _: &Snapshot, query: &Query<'_>) -> Result<Selection> {
            Ok(Selection::rank(query, self.0.iter().map(|skill| (skill.candidate(), 0.5))))
        }
    }
    let skills = skills().await;
    let tools = Tools::new().selector(Arc::new(Everything(skills.clone())));
    let text = tools.call(&skills.except(["r&d"]), "search_skills", &json!({ "query": "x" })).await.text;
    assert!(text.contains("pdf-forms") && text.matches("<skill>").count() == 1, "{text}");
}

#[tokio::test]
async fn a_sources_error_goes_to_the_host_and_not_to_the_model() {
    let repository = Watched::of([skill("pdf", "Fills forms.")]);
    let skills = open(repository.clone()).await.snapshot();
    repository.is_down.store(true, SeqCst);
    // Spawned, as a server would: the future must be `Send`.
    let call =
        tokio::spawn(
            async move { Tools::new().call(&skills, "read_skill", &json!({ "name": "pdf" })).await },
        );
    let output = call.await.unwrap();
    assert!(output.is_error && !output.text.contains("db.internal"));
    assert!(output.warnings[0].message().contains("db.internal"));
}
