//! The entries of a header.

use serde_json::json;

use super::*;
use crate::ContextMode;

#[test]
fn text_is_read_as_its_author_meant_it() {
    for (written, meant) in [
        ("Covers: dates, and more:", "Covers: dates, and more:"),
        ("Mend kites.\n  Keywords: spar,\n\tbridle.", "Mend kites. Keywords: spar, bridle."),
        ("\n  One\n  two\n\n  three", "One two\nthree"),
        (
            "Wrapped without\nany indent, see\nhttps://example.com",
            "Wrapped without any indent, see https://example.com",
        ),
        ("For #orchard and C# users   # a note", "For #orchard and C# users"),
        ("#1 in its class", "#1 in its class"),
        ("One\n# a note\n  # another\n  #two", "One #two"),
        ("`loom` weaves", "`loom` weaves"),
        ("**Always** run", "**Always** run"),
        ("*Always* run", "*Always* run"),
        ("@you & 50% of !this", "@you & 50% of !this"),
        ("&more text", "&more text"),
        ("!important first", "!important first"),
        ("[Beta] {x}", "[Beta] {x}"),
        ("[a, b]", "[a, b]"),
        ("> quoted advice", "> quoted advice"),
        ("- a dash", "- a dash"),
        ("1.10", "1.10"),
        ("null", "null"),
        (r#""Tab\there \u00e9" # note"#, "Tab\there é"),
        ("'It''s # fine'", "It's # fine"),
        ("\"Two\n  lines\"", "Two lines"),
        ("\"Not\nindented: at all\"", "Not indented: at all"),
        ("'  padded  '", "padded"),
        (r#""C:\path\x""#, r"C:\path\x"),
        (r#""Which knot" questions"#, r#""Which knot" questions"#),
        (r#""Which knot" or "what bend""#, r#""Which knot" or "what bend""#),
        (r#""Says "fold it" # often""#, r#"Says "fold it" # often"#),
        (r#""Says "fold it"" # note"#, r#"Says "fold it""#),
        (r#""用户说"折叠"时使用""#, r#"用户说"折叠"时使用"#),
        ("'The bees' keeper's notes'", "The bees' keeper's notes"),
        ("\"Never closed", "\"Never closed"),
        ("“Smart: quotes”", "Smart: quotes"),
        ("“甲”或“乙”", "“甲”或“乙”"),
        ("|\n  Front\n  ---\n  # kept\n  \tname: kept", "Front\n---\n# kept\n\tname: kept"),
        (">- # note\n  One\n  two\n\n  three", "One two\nthree"),
        ("|\n\tTabs\n\tindent", "Tabs\nindent"),
        (">\n    Uneven\n  indent", "Uneven indent"),
        (">\nNo indent", "No indent"),
        ("\u{a0}\u{3000}Odd blanks\u{a0}\u{200b}", "Odd blanks"),
    ] {
        let file = fenced(&format!("description: {written}\nlicense: MIT"));
        assert_eq!(value_of("description", &file), meant, "{written:?}");
        assert_eq!(value_of("license", &file), "MIT", "{written:?}");
    }
}

#[test]
fn the_name_is_as_written_or_the_folders() {
    for (entry, name, by_folder) in [
        ("name: 0750", "0750", false),
        ("name: false", "false", false),
        ("name: Canal Lock v2.1 # note", "Canal Lock v2.1", false),
        ("name: 节气提醒\nname: '节气提醒'", "节气提醒", false),
        ("name:", "folder", true),
        ("name: ' '", "folder", true),
        ("metadata:\n  name: inner", "folder", true),
    ] {
        let document = load(fenced(&format!("{entry}\ndescription: x"))).unwrap();
        assert_eq!(
            (document.front_matter().name(), document.front_matter().is_named_by_folder()),
            (name, by_folder)
        );
    }
    assert!(Document::parse(&fenced("description: x")).unwrap_err().message().contains("no name"));
}

#[test]
fn known_keys_match_however_they_are_typed() {
    for entry in [
        "ALLOWED_TOOLS: Read",
        "allowedTools: Read",
        "Allowed Tools: Read",
        "allowed–tools: Read",
        "allowed-tools : Read",
        "allowed-tools:Read",
        "allowed-tools:\tRead",
        "allowed-tools：Read",
        "allowed-tools\u{a0}:\u{a0}Read",
        "\u{200b}allowed-tools: Read",
        "\"allowed-tools\": Read",
        "“allowed-tools”: “Read”",
        "? allowed-tools\n: Read",
        "base: &base {allowed-tools: Read}\n<<: *base",
        "allowed-tools: [Read]\nallowed_tools: Read",
    ] {
        assert_eq!(value_of("allowed-tools", &with_entries(entry)), "Read", "{entry:?}");
    }
}

#[test]
fn tools_are_a_list_or_a_string() {
    for (written, tools) in [
        ("Read Bash(sort -u:*) Grep", &["Read", "Bash(sort -u:*)", "Grep"][..]),
        ("Read,Write, Bash(a, (b c)),", &["Read", "Write", "Bash(a, (b c))"]),
        ("Read，Write、Grep\u{3000}Edit", &["Read", "Write", "Grep", "Edit"]),
        ("Read\n  Write #later", &["Read", "Write"]),
        ("\"Read\", “Write”", &["Read", "Write"]),
        ("'Read Write'", &["Read", "Write"]),
        ("“Read Write”", &["Read", "Write"]),
        (">\n  Read\n  Write", &["Read", "Write"]),
        ("[Read, Bash(a,b), Bash(git commit: *)] # note", &["Read", "Bash(a,b)", "Bash(git commit: *)"]),
        ("[\n  \"Read\", # note\n  'Web Search'\n]", &["Read", "Web Search"]),
        ("[“Read”, ‘Write’]", &["Read", "Write"]),
        ("\n- Read\n\n# note\n- Bash(git commit: *)", &["Read", "Bash(git commit: *)"]),
        ("\n  - Read\n\t- Write\n\u{a0}-\u{a0}Grep", &["Read", "Write", "Grep"]),
        ("\n  - \"Read\"\n\t- 'Bash(a: b)'\n     - Write", &["Read", "Bash(a: b)", "Write"]),
        ("mcp__kiln__* *", &["mcp__kiln__*", "*"]),
        ("*", &["*"]),
        ("Read\u{a0}Bash(git\u{a0}add)", &["Read", "Bash(git add)"]),
        ("[]", &[]),
        ("\"\"", &[]),
        ("\n  # - Read", &[]),
    ] {
        let document = load(with_entries(&format!("allowed-tools: {written}"))).expect(written);
        assert_eq!(document.front_matter().allowed_tools().expect(written), tools, "{written:?}");
    }
    assert_eq!(load(with_entries("allowed-tools: null")).unwrap().front_matter().allowed_tools(), None);
}

#[test]
fn a_restriction_is_never_guessed_or_lost() {
    for tools in [
        "[Read, Write",
        "[Read] [Write]",
        "[[Read]]",
        "{Read: true}",
        "\n  Read: true",
        "\n  - name: Read",
        "\n  - Read\n  Write",
        "Read Bash(git",
        "Bash (git:*)",
        "Bash（git:*）",
        "\"Read",
        "true",
        "42",
        "*missing",
        "【Read】",
    ] {
        let error = load(with_entries(&format!("allowed-tools: {tools}"))).expect_err(tools);
        assert!(error.message().starts_with("`allowed-tools` cannot be read"), "{tools:?}: {error}");
    }
    for (entries, line, cause) in [
        ("disable-model-invocation: maybe", 4, "neither true nor false"),
        ("disable-model-invocation:", 4, "empty"),
        ("disable-model-invocation: [true]", 4, "cannot be read"),
        ("disable-model-invocation true", 4, "would be lost"),
        ("disable-model-invokation: true", 4, "misspelt"),
        ("\u{1b}[1mallowed-tools:\u{1b}[0m Read", 4, "colour code"),
        ("allowed-tool: Read", 4, "misspelt"),
        ("license: MIT\u{2028}allowed-tools: Read", 4, "line separator"),
        ("license: |\n  MIT\u{85}disable-model-invocation: true", 5, "line separator"),
        ("allowed-tools = Read", 4, "would be lost"),
        ("allowed-tools (optional): Read", 4, "would be lost"),
        ("- allowed-tools: Read", 4, "would be lost"),
        ("  allowed-tools: Read", 4, "would be lost"),
        ("version: 1\n allowed-tools: Read", 5, "would be lost"),
        ("allowed-tools: Read\n  disable-model-invocation: true", 5, "would be lost"),
        ("allowed-tools: Read\nWrite", 5, "not `key: value`"),
        ("allowed-tools: Read\nAllowed_Tools: Write", 5, "another value on line 4"),
        ("x: a: b\n<<: *missing", 5, "not `key: value`"),
    ] {
        assert_refused(with_entries(entries), line, cause);
    }
}

#[test]
fn the_flag_and_the_context_are_read_in_any_case() {
    for (written, meant) in
        [("true", true), ("Yes #x", true), ("'ON'", true), ("“true”", true), ("FALSE", false), ("0", false)]
    {
        let document = load(with_entries(&format!("Disable_Model_Invocation: {written}"))).unwrap();
        assert_eq!(document.front_matter().disable_model_invocation(), meant, "{written}");
    }
    for (written, meant) in [
        ("Fork #x", ContextMode::Fork),
        ("fork_with_context", ContextMode::ForkWithContext),
        ("'FORK-with-context'", ContextMode::ForkWithContext),
        ("forked", ContextMode::Inline),
    ] {
        assert_eq!(
            load(with_entries(&format!("context: {written}"))).unwrap().front_matter().context(),
            meant
        );
    }
}

#[test]
fn other_values_are_yaml() {
    for (entries, key, value) in [
        ("version: 2.0", "version", json!(2.0)),
        ("version: 1.0.0\nversion: 1.1.0", "version", json!("1.1.0")),
        ("version:3", "version", json!(3)),
        ("作者：小林", "作者", json!("小林")),
        ("og:title: Kiln", "og:title", json!("Kiln")),
        ("odd: [.inf, 99999999999999999999, !tag x]", "odd", json!([".inf", "99999999999999999999", "x"])),
        ("metadata:\n\ta:\n\t\t1: b", "metadata", json!({"a": {"1": "b"}})),
        ("metadata:\n\u{3000}a: b\n\u{3000}c: d", "metadata", json!({"a": "b", "c": "d"})),
        (
            "metadata:\n  作者：小林\n  a:\u{a0}'b'\n  c:d",
            "metadata",
            json!({"作者": "小林", "a": "b", "c": "d"}),
        ),
        (
            "metadata:\n  a: b\u{a0}c\n  d: 'Care.\n    Note:\u{a0}e'",
            "metadata",
            json!({"a": "b\u{a0}c", "d": "Care. Note:\u{a0}e"}),
        ),
        (
            "metadata:\n  a: b\u{a0}c\n  d: [e,\n    repo:read]",
            "metadata",
            json!({"a": "b\u{a0}c", "d": ["e", "repo:read"]}),
        ),
        (
            "metadata:\n  a: 小\u{3000}林\n  d:\n    注意：备份",
            "metadata",
            json!({"a": "小\u{3000}林", "d": "注意：备份"}),
        ),
        ("metadata: {\n\"a\": 1\n}", "metadata", json!({"a": 1})),
        ("license: See: a file\nmetadata: {\n\"a\": 1\n}", "metadata", json!({"a": 1})),
        ("a: &tools [Read]\nallowed-tools: *tools", "allowed-tools", json!("Read")),
        ("a: &tools [Read]\nlicense: See: a file\nallowed-tools: *tools", "allowed-tools", json!("Read")),
        ("a: &x 1\nb: *x\nlicense: For #all", "license", json!("For #all")),
        ("license: &l MIT\nmodel: *l", "model", json!("MIT")),
        ("license: &l MIT\nagent: a: b\nmodel: *l", "license", json!("MIT")),
        ("model: ~", "model", json!(null)),
    ] {
        assert_eq!(value_of(key, &with_entries(entries)), value, "{entries:?}");
    }
    assert_eq!(value_of("name", &fenced("{\n\"name\": \"kiln\",\n\"description\": \"x\"\n}")), "kiln");
}

#[test]
fn a_bad_optional_entry_costs_only_itself() {
    for (entry, line) in [
        ("hint: [from] [to]", 4),
        ("hint: \"open", 4),
        ("metadata: text", 4),
        ("metadata:\n  a: b\n  c: d: e", 6),
        ("hint: {a: 1", 4),
    ] {
        let document = load(with_entries(&format!("{entry}\nallowed-tools: Read"))).unwrap();
        assert_eq!(
            Vec::from_iter(document.front_matter().to_map().keys()),
            ["name", "description", "allowed-tools"]
        );
        let [warning] = document.warnings() else { panic!("{entry}: {:?}", document.warnings()) };
        assert!(warning.line() == Some(line) && warning.message().contains("left out"), "{warning}");
    }
}

#[test]
fn a_header_without_one_meaning_is_a_problem() {
    for (header, line, cause) in [
        ("name: a", 1, "no description"),
        ("name: a\ndescription: '' # later", 3, "no description"),
        ("- a\n- b", 2, "not `key: value`"),
        ("description: a\n<<<<<<< HEAD\nx: 1\n=======\nx: 2\n>>>>>>> topic", 3, "merge conflict"),
        ("description: a\nDescription: b", 3, "another value on line 2"),
        ("name: a\n  description: b", 3, "would be lost"),
        ("description: a\n\n# Steps\n\nThe closing fence is missing.", 6, "not `key: value`"),
        ("description: a\nversion: 1\n\nThe closing fence is missing.", 5, "not `key: value`"),
        ("description: a\n----\nBody", 3, "not the fence"),
        ("name: \"a\\nb\"\ndescription: c", 2, "`a\\nb` holds a line break"),
        ("name: a\u{1b}[2J\ndescription: c", 2, "control character"),
        ("name: a\u{202e}b\ndescription: c", 2, "control character"),
        (&format!("name: {}\ndescription: c", "长".repeat(1025)), 2, "longer than 1024"),
    ] {
        assert_refused(fenced(header), line, cause);
    }
}

#[test]
fn a_broken_skill_claims_its_name_if_that_is_readable() {
    for (file, name) in [
        (&b"---\nname: kiln\n---"[..], Some("kiln")),
        (b"---\nname: kiln\n\nname: in the body", Some("kiln")),
        (b"---\nname: kiln\ndescription: \xb0\xb4\n---", Some("kiln")),
        (b"---\nname: kiln\n<<<<<<< HEAD\n---", Some("kiln")),
        (b"---\nname: kiln\n  description: x\n---", Some("kiln")),
        (b"---\n<<<<<<< HEAD\nname: a\n=======\nname: b\n---", None),
        (b"---\nname: a\nname: b\ndescription: x\n---", None),
        (b"---\nname: \xb0\xb4\n---", None),
        (b"---\nlicense: MIT\n---", None),
    ] {
        let unloadable = read_front_matter(file, Some("folder"), &Limits::default()).unwrap_err();
        assert_eq!(unloadable.name.as_deref(), name, "{}", file.escape_ascii());
    }
}
