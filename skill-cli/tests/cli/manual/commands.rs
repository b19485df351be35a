//! Runs the commands of each page, in their order, against the real binary.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::{
    assert_none,
    page::{Page, pages, root},
    scene::{SERVER, Scene},
};
use crate::user::Running;

/// The starts of the commands that no test can run, each with the reason.
const NOT_RUN: &[(&str, &str)] = &[
    ("cargo install ", "it makes a release build; CI installs a debug build"),
    ("cargo run --release -p skillstack-bench ", "it makes a release build; CI runs a debug build"),
    ("cargo run -p skillstack-examples ", "cargo is busy with this test; those of `examples` run each one"),
    ("cargo test ", "it would run this test"),
    ("scripts/test", "it would run this test"),
    ("eval \"$(scripts/servers start)\"", "scripts/test does, before this test"),
    ("scripts/servers stop", "scripts/test does, after this test"),
    ("eval \"$(scripts/clients)\"", "scripts/test does, before this test"),
    ("cd skill-server/console", "it leads to the npm commands"),
    ("npm ", "CI installs the console's packages, and runs its benchmark and its check, which builds it"),
    ("skillstack search 整理会议 --embedder local", "it downloads 480 MB; skill-agent's tests run the model"),
];

/// A command, and the output that the page shows for it.
struct Step {
    command: String,
    shown: String,
}

fn steps(page: &Page) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for block in page.blocks_in(&["sh", "console"]) {
        let prompt = if block.language() == "console" { "$ " } else { "" };
        for line in block.text.replace("\\\n", "").lines() {
            match line.strip_prefix(prompt) {
                Some(command) if command.is_empty() || command.starts_with('#') => {}
                Some(command) => steps.push(Step { command: command.to_owned(), shown: String::new() }),
                None => steps.last_mut().unwrap().shown += &format!("{line}\n"),
            }
        }
    }
    steps
}

fn is_run(step: &Step) -> bool {
    !NOT_RUN.iter().any(|(start, _)| step.command.starts_with(start))
}

/// One reader's shell.
struct Session {
    scene: Scene,
    /// What each command starts with: settings, and the variables that earlier ones have set.
    prelude: String,
    server: Option<Running>,
}

impl Session {
    fn new(page: &Page) -> Self {
        let prelude = "set -euo pipefail\ncurl() { command curl --fail-with-body -sS \"$@\"; }\n".to_owned();
        Self { scene: Scene::for_page(&page.path), prelude, server: None }
    }

    fn run(&mut self, Step { command, shown }: &Step) -> Result<(), String> {
        // An MCP client's own command is not installed, but the one that it is given can be run.
        let command = command.split_once(" mcp add skills -- ").map_or(command.as_str(), |(_, given)| given);
        let command = command.split(" # ").next().unwrap().trim_end();
        if command.contains(SERVER) && self.server.is_none() {
            self.serve("skillstack serve")?;
        }
        let command = self.scene.localize(command)?;
        let printed = if command.starts_with("skillstack serve") {
            self.serve(&command)?
        } else {
            self.finish(&command, !shown.is_empty())?
        };
        if command.split(' ').next().unwrap().contains('=') {
            self.prelude += &format!("{command}\n");
        }
        let lines = |text: &str| Vec::from_iter(text.lines().map(|line| line.trim_end().to_owned()));
        if !shown.is_empty() && lines(&printed) != lines(&self.scene.replace(shown)) {
            return Err(format!("the page shows\n{shown}but it prints\n{printed}"));
        }
        Ok(())
    }

    /// Gives what the command printed. A table looks otherwise on a terminal than in a pipe.
    fn finish(&self, command: &str, on_terminal: bool) -> Result<String, String> {
        let mut shell = self.scene.user.program("bash");
        shell.arg("-c").env("STEP", format!("{}{command}", self.prelude));
        shell.arg(if on_terminal { r#"script -qec 'bash -c "$STEP"' /dev/null"# } else { r#"eval "$STEP""# });
        let output = shell.output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let is_clean = output.status.success() && !printed.contains("warning:");
        if is_clean { Ok(printed) } else { Err(format!("{}\n{printed}", output.status)) }
    }

    /// Starts the server on a free port, and gives what it printed up to its link.
    fn serve(&mut self, command: &str) -> Result<String, String> {
        let mut shell = self.scene.user.program("bash");
        shell.arg("-c").arg(format!("exec {command} --listen 0 2>&1")).stdout(Stdio::piped());
        let server = self.server.insert(Running(shell.spawn().unwrap()));
        let mut printed = String::new();
        for line in BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
            printed += &format!("{line}\n");
            if let Some((address, token)) =
                line.strip_prefix("http://").and_then(|it| it.split_once("/#token="))
            {
                self.scene.add_server(address, token);
                return Ok(printed);
            }
        }
        Err(printed)
    }
}

#[test]
#[ignore = "needs Postgres, Nacos and curl; run scripts/test"]
fn every_command_succeeds_and_prints_what_is_shown() {
    assert_none(pages().iter().filter_map(|page| {
        let mut session = None;
        let mut run = |step: Step| {
            let result = session.get_or_insert_with(|| Session::new(page)).run(&step);
            result.map_err(|fault| format!("{}: {}\n{fault}", page.path, step.command))
        };
        steps(page).into_iter().filter(is_run).try_for_each(&mut run).err()
    }));
}

#[test]
fn what_is_not_run_is_still_in_the_manual_and_names_real_scripts() {
    let steps = Vec::from_iter(pages().iter().flat_map(steps));
    let unused =
        NOT_RUN.iter().filter(|(start, _)| !steps.iter().any(|step| step.command.starts_with(start)));
    assert_none(unused.map(|(start, _)| format!("no page has `{start}`; take it off the list")));

    let words = steps.iter().flat_map(|step| step.command.split([' ', '(', ')']));
    let missing = words.filter(|word| word.starts_with("scripts/") && !root().join(word).exists());
    assert_none(missing.map(|script| format!("there is no {script}")));
}
