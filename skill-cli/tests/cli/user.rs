//! A user with a scratch home folder, and no variables but those that a test sets.

use std::{
    env, fs,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub struct User {
    pub home: PathBuf,
    /// Where commands run: at first `project` in the home folder.
    pub folder: PathBuf,
    pub variables: Vec<(&'static str, String)>,
    _root: TempDir,
}

/// What a command that failed as expected, or succeeded, has printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl User {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let home = root.path().join("home");
        let folder = home.join("project");
        fs::create_dir_all(&folder).unwrap();
        Self { home, folder, variables: Vec::new(), _root: root }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes a skill that is named as its folder.
    pub fn skill(&self, folder: &str, description: &str) {
        let name = folder.rsplit('/').next().unwrap();
        self.write(
            &format!("{folder}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\nDo it.\n"),
        );
    }

    /// Any program, in this user's folder and environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null()).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "SYSTEMROOT"));
        command.envs(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, &self.home)));
        command.envs(self.variables.clone());
        command
    }

    /// `skillstack` with the words of `line`, in which single quotes keep blanks.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_skillstack"));
        for (at, piece) in line.split('\'').enumerate() {
            if at % 2 == 1 {
                command.arg(piece)
            } else {
                command.args(piece.split_whitespace())
            };
        }
        command
    }

    pub fn exits(&self, code: i32, line: &str) -> Printed {
        finish(&mut self.command(line), code)
    }

    pub fn run(&self, line: &str) -> Printed {
        self.exits(0, line)
    }

    /// Asserts that the command fails, and says `cause`.
    pub fn fails(&self, line: &str, cause: &str) {
        let Printed { stderr, .. } = self.exits(1, line);
        assert!(stderr.contains(cause), "skillstack {line}\n{stderr}");
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).stdout).unwrap()
    }

    #[cfg(feature = "git")]
    pub fn git(&self, arguments: &[&str]) {
        let identity =
            ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=false"];
        let output = self.program("git").args(identity).args(arguments).output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Commits `folder`, which stays untouched, to the bare repository `repository`.
    #[cfg(feature = "git")]
    pub fn commit(&self, folder: &std::path::Path, repository: &str) {
        self.git(&["init", "--bare", "--initial-branch=main", repository]);
        let place = ["--git-dir", repository, "--work-tree", folder.to_str().unwrap()];
        self.git(&[&place[..], &["add", "--all", "--force"]].concat());
        self.git(&[&place[..], &["commit", "--allow-empty", "--message=Add skills"]].concat());
    }
}

/// Runs a command, and asserts its exit code.
pub fn finish(command: &mut Command, code: i32) -> Printed {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(status.code(), Some(code), "{:?}\n{stdout}\n{stderr}", Vec::from_iter(command.get_args()));
    Printed { stdout, stderr }
}

/// One text field of each object in a JSON list.
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
