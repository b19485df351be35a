use serde_json::json;
use skillstack_agent::{Permissions, has_tools_for};
use skillstack_core::FrontMatter;

use crate::support::{skill, skill_with};

fn allowing(rules: &[&str]) -> FrontMatter {
    let package = skill_with("s", "S.", &format!("allowed-tools: {}\n", json!(rules)), "");
    package.document().unwrap().front_matter().clone()
}

/// `rule` is also the source of the tool's name.
#[track_caller]
fn check(rule: &str, key: &str, permitted: &[&str], refused: &[&str]) {
    let permissions = Permissions::of([&allowing(&[rule])]).working_folder("/work");
    let tool = rule.split('(').next().unwrap();
    for (subjects, expected) in [(permitted, true), (refused, false)] {
        for subject in subjects {
            assert_eq!(
                permissions.permits(tool, &json!({ key: subject })),
                expected,
                "{rule} on {subject:?}"
            );
            assert_eq!(
                permissions.permits(tool, &json!(json!({ key: subject }).to_string())),
                expected,
                "{rule} on the unparsed {subject:?}"
            );
        }
    }
}

#[test]
fn a_prefix_permits_arguments_and_nothing_chained() {
    let permitted = [
        "git status",
        "  git  status\t-s\n",
        "git status -- 'a b' \"c;d|e\" '$(x)' *.rs 说明.md ../x",
        "git status 'a\\|b'",
    ];
    let refused = [
        "",
        "git",
        "git statusx",
        "git status-x",
        "git status'x'",
        "git status\"\"x",
        "'git status'",
        "git 'status -s'",
        "git status\u{a0}x",
        "git push",
        "xgit status",
        "GIT_DIR=x git status",
        "git status; rm x",
        "git status ;rm x",
        "git status && rm x",
        "git status && git status",
        "git status || rm x",
        "git status | sh",
        "git status |& sh",
        "git status & rm x",
        "git status \nrm x",
        "git status \rrm x",
        "git status \\\nx",
        "git status \0",
        "git status $(rm x)",
        "git status `rm x`",
        "git status \"$(rm x)\"",
        "git status \"`rm x`\"",
        "git status ${x:=y}",
        "git status $'\\n'",
        "git status <(rm x)",
        "git status >x",
        "git status 2>&1",
        "git status <x",
        "git status <<<x",
        "git status *(e:'rm x':)",
        "git status {a,b}",
        "git status 'open",
        "git status \\'; rm x; \\'",
        "git status \"\\\"\"; rm x; \"\\\"\"",
        "git status '\\''; rm x; '\\''",
        "git status \"'\"; rm x; \"'\"",
        "git status #'\nrm x\n'",
    ];
    check("Bash(git status:*)", "command", &permitted, &refused);
    check("Bash(git status *)", "command", &permitted, &refused);
}

#[test]
fn other_command_patterns() {
    check("Bash(npm run build)", "command", &["npm run build"], &["npm run build x", "npm run"]);
    check("Bash(ls*)", "command", &["ls", "ls -l", "lsof"], &["ls=1 rm x", "ls;rm x"]);
    check("Bash(git * main)", "command", &["git push origin main"], &["git main", "git push x; echo main"]);
    check("Bash(* --help)", "command", &["rm --help"], &["rm x # --help", "rm 'x --help'"]);
    check("Bash(git:* push)", "command", &[], &["git push", "git x push"]);
    check("Bash(ls | wc -l)", "command", &["ls | wc -l"], &["ls | wc -l; rm x", "ls"]);
    check("Bash(ls [a]?)", "command", &["ls [a]?"], &["ls ab"]);
    check("Bash(*)", "command", &["anything; at all"], &[]);
    check("Bash()", "command", &[], &["ls"]);
    check(
        "PowerShell(git log:*)",
        "command",
        &["git log -3"],
        &["git log \"a”; rm x; “b\"", "git log '& rm x'"],
    );
    let escapes =
        ["python scripts/../x.py", "python scripts/.'.'/x.py", "python scripts/.?/x.py", "python x.py"];
    check("Bash(python scripts/*)", "command", &["python scripts/a.py --all"], &escapes);
}

#[test]
#[cfg(unix)]
fn path_patterns() {
    let permitted = ["docs/a.md", "./docs/x/y.md", "/work/docs/a..b", "docs//.hidden"];
    let refused = [
        "docs/../secret",
        "docs/x/../../secret",
        "docs/..",
        "docs/%2e%2e/secret",
        "docs\\..\\secret",
        "../docs/a.md",
        "docsx/a.md",
        "x/docs/a.md",
        "/docs/a.md",
        "/workx/docs/a.md",
        "~/docs/a.md",
        "docs/a\n",
        "",
    ];
    for rule in ["Edit(docs/**)", "Edit(./docs/**)", "Edit(/docs/**)", "Edit(./docs)"] {
        check(rule, "file_path", &permitted, &refused);
    }
    check("Read(docs/*)", "file_path", &["docs/a"], &["docs/a/b"]);
    check(
        "Read(*.md)",
        "file_path",
        &["a.md", "x/a.md"],
        &["a.rs", "a.md/b", "/etc/a.md", "~/a.md", "~root/a.md"],
    );
    check("Read(//etc/hosts)", "file_path", &["/etc/hosts"], &["etc/hosts", "/etc/hosts2"]);
    check("Read(~/notes/**)", "file_path", &["~/notes/a"], &["notes/a", "~/notes/../.ssh/key"]);
    check("Read(../**)", "file_path", &[], &["../a", "/a"]);
    check("Read()", "file_path", &[], &["a"]);

    let anywhere = Permissions::of([&allowing(&["Read(**)", "Glob(src/**)", "open(docs/**)"])]);
    let unparsed = |text: &str| anywhere.permits("Read", &json!(text));
    let calls = [r#"{"file_path":"a"}"#, r#"{"file_path":"/etc/hosts"}"#, r#"{"file_path":"#, " /etc/hosts"];
    assert_eq!(calls.map(unparsed), [true, false, false, false]);
    let glob = |pattern: &str| anywhere.permits("Glob", &json!({ "path": "src/a", "pattern": pattern }));
    assert_eq!(["**/*.rs", "../../*", "/etc/*", "{a,/etc}/*"].map(glob), [true, false, false, false]);
    assert!(!anywhere.permits("open", &json!({ "path": "docs/../x" })));
    assert!(anywhere.permits("open", &json!({ "path": "docs/a b (1).md" })));
}

#[test]
fn a_relative_working_folder_is_not_the_root() {
    let here = std::env::current_dir().unwrap();
    let everything = Permissions::of([&allowing(&["Read(**)"])]);
    for folder in [".", "./", "etc", ""] {
        let permissions = everything.clone().working_folder(folder);
        let reads = |path: &str| permissions.permits("Read", &json!({ "file_path": path }));
        assert!(reads("a.md") && !reads("/etc/hosts"), "{folder:?}");
    }
    assert!(everything.working_folder(".").permits("Read", &json!({ "file_path": here.join("a.md") })));
}

#[test]
fn text_is_never_both_a_subject_and_arguments() {
    let permissions = Permissions::of([&allowing(&["Bash(ls:*)", "Read(**)"])]);
    // A shell that is given this runs `rm`.
    let script = r#"{"command":"ls","x":"$(rm x)"}"#;
    assert!(!permissions.permits("Bash", &json!({ "command": script })));
    assert!(!permissions.permits("Bash", &json!("ls")));
    for text in [r#""/etc/hosts""#, r#"[{"file_path":"/etc/hosts"}]"#, "file_path=/etc/hosts"] {
        assert!(!permissions.permits("Read", &json!(text)), "{text}");
    }
}

#[test]
fn domains_and_agents() {
    let refused = [
        "https://example.com.other.test/",
        "https://example.com@other.test/",
        "https://other.test@example.com/",
        "https://example.com\\@other.test/",
        "https://other.test/example.com",
        "https://a.example.com/",
        "file://example.com/etc",
        "example.com",
    ];
    check("WebFetch(domain:example.com)", "url", &["https://EXAMPLE.com:8443/a?b=c&d"], &refused);
    check("WebFetch(domain:*.example.com)", "url", &["http://a.example.com"], &["http://aexample.com"]);
    check("Agent(Explore)", "subagent_type", &["Explore"], &["Plan"]);
}

#[test]
fn a_pattern_needs_a_subject_and_must_match_every_one() {
    let permissions = Permissions::of([&allowing(&["Bash(ls:*)"])]);
    assert!(permissions.permits("bash", &json!({ "command": "ls", "description": "List; then stop" })));
    for arguments in [
        json!({}),
        json!(null),
        json!({ "command": ["ls"] }),
        json!({ "command": "ls", "cmd": "rm x" }),
        json!({ "script": "rm x", "path": "ls" }),
        json!(r#"{"command":"ls; rm x"}"#),
    ] {
        assert!(!permissions.permits("Bash", &arguments), "{arguments}");
    }
}

#[test]
fn lists_add_up_and_no_list_lifts_nothing() {
    let free = skill("free", "Free.").document().unwrap().front_matter().clone();
    let mut permissions = Permissions::of([&free]);
    assert!(permissions.permits("Bash", &json!({})) && permissions.rules().is_none());
    permissions.extend([&allowing(&[]), &free]);
    assert!(!permissions.offers("Bash") && permissions.permits("read_skill_file", &json!({})));
    permissions.extend([&allowing(&["Bash(ls)", "mcp__git", "mcp__db__read_*"])]);
    let tools =
        ["Bash", "mcp__git__log", "mcp__db__read_rows", "mcp__github__log", "mcp__db__drop", "BashOutput"];
    assert_eq!(tools.map(|tool| permissions.offers(tool)), [true, true, true, false, false, false]);
}

#[test]
fn a_skill_needs_every_tool_that_it_allows() {
    let skill = allowing(&["Bash(git:*)", "read_skill", "mcp__db__*"]);
    assert!(has_tools_for(&skill, &["bash", "mcp__db__query"]));
    assert!(!has_tools_for(&skill, &["Bash"]));
    assert!(has_tools_for(&allowing(&[]), &[""; 0]));
}

#[test]
fn many_wildcards_and_long_input_end() {
    let rules = [format!("Bash({}b)", "a*".repeat(500)), format!("Read({}b)", "**/a*/".repeat(150))];
    let permissions = Permissions::of([&allowing(&[&rules[0], &rules[1]])]);
    assert!(!permissions.permits("Bash", &json!({ "command": "a".repeat(100_000) })));
    assert!(!permissions.permits("Read", &json!({ "path": "a/".repeat(2000) })));
}

fn random_text(random: &mut fastrand::Rng, parts: &[&str]) -> String {
    (0..random.usize(..8)).map(|_| *random.choice(parts).unwrap()).collect()
}

#[test]
fn no_random_pattern_permits_a_second_command_or_a_way_out() {
    let words = ["git", " ", "a", "*", "**", ":*", "/", ".", "?", "[", "]", "釉", "=", "~", "-"];
    let (mut random, mut permitted) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..1500 {
        let pattern = format!("a{}", random_text(&mut random, &words));
        let rules = [format!("Bash({pattern})"), format!("Read({pattern})")];
        let permissions = Permissions::of([&allowing(&[&rules[0], &rules[1]])]).working_folder("/work");
        let permits = |tool, key: &str, subject: String| permissions.permits(tool, &json!({ key: subject }));
        let mut fill = |filler: &str| {
            pattern.replace(":*", " *").replace('*', &(random_text(&mut random, &words[..3]) + filler))
        };

        permitted += usize::from(permits("Bash", "command", fill("a")));
        for joint in ["; rm", " && rm", "|rm", "\nrm", "$(rm)", "`rm`", " >a", "\"$(rm)\""] {
            assert!(!permits("Bash", "command", fill(joint) + joint), "{pattern} with {joint}");
        }
        for way_out in ["/../", "/%2e%2E/", "\\..\\"] {
            assert!(!permits("Read", "path", fill(way_out) + way_out), "{pattern} with {way_out}");
        }
        assert!(!permits("Write", "path", fill("a")), "{pattern}");
    }
    assert!(permitted > 500, "{permitted}");
}

#[test]
fn an_empty_pattern_permits_no_command() {
    check("Bash()", "command", &[], &["", r#""""#, "''", "ls"]);
}
