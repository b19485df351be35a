//! A bare git repository, made and inspected with the `git` program.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use skillstack_core::{Package, testing::write_folders};
use tempfile::TempDir;

/// A `git` command that reads neither the user's nor the system's configuration.
pub fn git_command() -> Command {
    let path = std::env::var_os("PATH");
    // Given a bare name and another environment, `spawn` forks, which takes a large process 30 ms.
    let mut programs = path.iter().flat_map(std::env::split_paths).map(|folder| folder.join("git"));
    let mut git = Command::new(programs.find(|program| program.is_file()).unwrap_or_else(|| "git".into()));
    git.env_clear().envs(path.as_ref().map(|path| ("PATH", path)));
    git.envs([
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ]);
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    git
}

/// Runs a command, and gives what it printed, trimmed. Panics if it fails.
#[track_caller]
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("the program is installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// A temporary bare repository named `skills.git`, whose default branch is `main`.
#[derive(Debug)]
pub struct GitRemote {
    folder: TempDir,
}

impl GitRemote {
    /// An empty repository.
    pub fn empty() -> Self {
        Self::with_options(&[])
    }

    /// An empty repository, made with these further options of `git init`.
    pub fn with_options(options: &[&str]) -> Self {
        let remote = Self { folder: TempDir::new().expect("a temporary folder") };
        let init = ["init", "--quiet", "--bare", "--template=", "--initial-branch=main"];
        output_of(git_command().args(init).args(options).arg(remote.path()));
        // Nothing may go on in the background when the folder is removed.
        remote.git(&["config", "receive.autogc", "false"]);
        remote
    }

    /// Its folder.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("skills.git")
    }

    /// Its `file://` URL.
    pub fn url(&self) -> String {
        url::Url::from_file_path(self.path()).expect("an absolute path").into()
    }

    /// Runs `git` in the repository, and gives what it printed. Panics if it fails.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        output_of(git_command().arg("--git-dir").arg(self.path()).args(arguments))
    }

    /// Adds a commit to the default branch that holds exactly what `folder` does, and gives its id.
    /// Ignore files and line-end settings in the folder have no effect, and the folder is not changed.
    pub fn commit_folder(&self, folder: &Path) -> String {
        let info = self.path().join("info");
        std::fs::create_dir_all(&info).expect("a folder in the repository");
        std::fs::write(info.join("attributes"), "* -text -filter -ident -working-tree-encoding\n")
            .expect("a file in the repository");
        let _ = std::fs::remove_file(self.path().join("index"));
        let git = |arguments: &[&str]| {
            let mut git = git_command();
            git.current_dir(folder).arg("--git-dir").arg(self.path());
            output_of(git.args(["--work-tree=.", "-c", "maintenance.auto=false"]).args(arguments))
        };
        git(&["add", "--all", "--force"]);
        git(&["commit", "--quiet", "--allow-empty", "--message=Update the skills"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Like [`commit_folder`](Self::commit_folder), for a folder of these skills.
    pub fn commit_skills(&self, skills: &[Package]) -> String {
        let folder = TempDir::new().expect("a temporary folder");
        write_folders(folder.path(), skills).expect("the skills are written");
        self.commit_folder(folder.path())
    }

    /// Installs a hook, such as `pre-receive`, that runs these shell commands.
    #[cfg(unix)]
    pub fn set_hook(&self, name: &str, commands: &str) {
        use std::os::unix::fs::PermissionsExt;

        let hook = self.path().join("hooks").join(name);
        std::fs::create_dir_all(self.path().join("hooks")).expect("a folder in the repository");
        std::fs::write(&hook, format!("#!/bin/sh\n{commands}\n")).expect("a file in the repository");
        std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).expect("an executable file");
    }
}
