//! Files that have been through a web page, a word processor or an input method.

use super::*;
use crate::{Package, Severity, validate};

const CLEAN: &str = "---\nname: \"kiln\"\ndescription: Log it.\nmetadata:\n  author: Lin\n  tags:\n    - clay\n\
                     hooks:\n  after: cool\nallowed-tools:\n  - Read\n  - Bash(git:*)\n---\nBody.\n";

fn findings(file: &str) -> Vec<String> {
    validate(&Package::new("kiln", file.to_owned())).iter().map(ToString::to_string).collect()
}

#[test]
fn what_has_one_meaning_reads_as_the_clean_file_and_fails_validation() {
    let clean = load(CLEAN).unwrap();
    let errors = |file: &str| {
        let findings = validate(&Package::new("kiln", file.to_owned()));
        findings.iter().filter(|it| it.severity == Severity::Error && !it.message.contains("move it")).count()
    };
    assert_eq!(errors(CLEAN), 0);
    for (typed, pasted) in [
        ("\"kiln\"", "“kiln\""),
        ("\"kiln\"", "\"kiln”"),
        ("\"kiln\"", "”kiln”"),
        ("\n  ", "\n \u{a0}"),
        ("\n  ", "\n\u{a0} "),
        ("\n  ", "\n\u{3000}\u{3000}"),
        ("  after", " \u{a0}after"),
        ("    - clay", "   \u{a0}- clay"),
        ("- clay", "-\u{a0}clay"),
        ("name: ", "\u{200e}name\u{200e}: "),
        ("Lin", "Lin\u{a0}"),
        ("Lin", "\u{a0}Lin"),
        ("cool", "cool\u{200b}"),
        ("author: ", "author："),
        ("- Read\n  -", "– Read\n  –"),
        ("- Read\n  -", "• Read\n  •"),
        ("allowed-tools", "allowed—tools"),
        ("git:*", "git：*"),
    ] {
        let file = CLEAN.replace(typed, pasted);
        let document = load(&file).unwrap_or_else(|error| panic!("{pasted:?}: {error}"));
        assert_eq!((&document, document.warnings()), (&clean, &[][..]), "{pasted:?}");
        assert_ne!(errors(&file), 0, "{pasted:?}");
    }
}

#[test]
fn a_fence_that_an_editor_changed_is_named() {
    for fence in ["—", "—-", "–––", "－－－", "----", "--"] {
        let closing = CLEAN.replace("\n---\n", &format!("\n{fence}\n"));
        let with_rule = format!("{closing}\n---\nMore.\n");
        for (file, line) in [(CLEAN.replace("---", fence), 1), (closing, 13), (with_rule, 13)] {
            let error = assert_refused(&file, line, "is not the fence `---`");
            assert_eq!(error.message().contains("an editor"), !fence.is_ascii());
            assert!(findings(&file).iter().any(|finding| finding.contains(error.message())));
        }
    }
}

#[test]
fn what_may_be_meant_as_text_is_kept_with_a_warning() {
    for (typed, pasted, line, cause) in [
        ("Lin", "“Lin”", 5, "curly quotes"),
        ("- clay", "- ‘clay’", 7, "curly quotes"),
        ("- clay", "– clay", 7, "not an item"),
    ] {
        let file = CLEAN.replace(typed, pasted);
        let document = load(&file).unwrap();
        let [warning] = document.warnings() else { panic!("{pasted}: {:?}", document.warnings()) };
        assert!(warning.line() == Some(line) && warning.message().contains(cause), "{warning}");
        assert!(findings(&file).iter().any(|finding| finding.contains(cause)));
    }
    for (written, meant) in [("|-\n    \u{3000}– “Lin”", "\u{3000}– “Lin”"), ("'“Lin”\u{a0}'", "“Lin”\u{a0}")]
    {
        let document = load(CLEAN.replace("Lin", written)).unwrap();
        assert_eq!(document.front_matter().metadata().unwrap()["author"], meant);
        assert_eq!(document.warnings(), []);
    }
}

#[test]
fn what_only_looks_right_is_refused_with_its_cause() {
    for (typed, pasted, line, cause) in [
        ("allowed-tools", "ａｌｌｏｗｅｄ－ｔｏｏｌｓ", 10, "`allowed-tools` has full-width"),
        ("allowed-tools", "al\u{ad}lowed-tools", 10, "invisible"),
        ("name", "na\u{200b}me", 2, "invisible"),
        ("---", r"\---", 1, "is not the fence"),
        ("\n", "\u{2028}", 1, r"---\u{2028}name"),
        ("---\nname", "{\\rtf1\n---\nname", 1, "RTF"),
    ] {
        assert_refused(CLEAN.replace(typed, pasted), line, cause);
    }
}
