//! What the tests share.

use std::{
    env, fs,
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Once},
    thread,
};

use git2::ConfigLevel;
use skillstack_core::{
    Error, ErrorKind, File, Package, Result,
    backend::{
        Change, Context, Entry, Key, Listing, Manifest, Revision, SkillRepository, SkillWriter, Write,
    },
};
use skillstack_git::GitRepository;
use skillstack_test_support::{GitRemote, GitServer};
use tempfile::TempDir;

const CHILD: &str = "SKILLSTACK_TEST_CHILD";

/// A repository that sees nothing of the user's git configuration, SSH files or proxy.
#[allow(unsafe_code)]
pub fn repository(url: impl AsRef<str>) -> GitRepository {
    static ONCE: Once = Once::new();
    // SAFETY: the standard library locks the environment for itself. The C code that also reads it, and
    // libgit2's search path, is reached only through repositories, which are made after this block.
    ONCE.call_once(|| unsafe {
        // A child process has an environment of its own, which is under test.
        if !is_child() {
            env::set_var("HOME", "/nonexistent");
            env::set_var("GIT_CONFIG_NOSYSTEM", "1");
            for name in ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK", "http_proxy", "HTTP_PROXY"]
            {
                env::remove_var(name);
            }
        }
        git2::opts::set_search_path(ConfigLevel::System, "").unwrap();
    });
    GitRepository::new(url).timeout(std::time::Duration::from_secs(120))
}

pub fn over_http(server: &GitServer) -> GitRepository {
    repository(server.url()).token(GitServer::PASSWORD)
}

/// Hands each connection to a new loopback port to `answer`, and gives the port.
pub fn listen(answer: impl Fn(TcpStream) + Send + Sync + 'static) -> u16 {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || answer(connection));
        }
    });
    port
}

/// Passes bytes both ways, and hangs up once the server has sent `most`.
pub fn relay(mut client: &TcpStream, mut server: &TcpStream, most: u64) {
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut server.take(most), &mut client);
            let _ = client.shutdown(Shutdown::Both);
        });
        let _ = io::copy(&mut client, &mut server);
        let _ = server.shutdown(Shutdown::Both);
    });
}

pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// Runs the calling test again, in a process that has `home` and no other part of the environment.
pub fn child(home: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("HOME", home).env(CHILD, "1");
    // A child that is killed leaves its temporary folders behind.
    command.env("TMPDIR", home);
    command.env("GIT_CONFIG_NOSYSTEM", "1").stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

#[track_caller]
pub fn assert_passes(child: std::process::Child) {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}

/// For a test that needs the environment or a home folder. Gives an empty home to a child process that
/// runs the test; in the parent, waits for it to pass and gives `None`.
pub fn own_home(variables: &[(&str, &str)]) -> Option<PathBuf> {
    if is_child() {
        return env::home_dir();
    }
    let home = TempDir::new().unwrap();
    let in_home = |value: &str| value.replace('~', home.path().to_str().unwrap());
    let variables = variables.iter().map(|(name, value)| (name, in_home(value)));
    assert_passes(child(home.path()).envs(variables).spawn().unwrap());
    None
}

pub fn skill_md(name: &str, version: &str) -> String {
    format!("---\nname: {name}\ndescription: Version {version}.\n---\nRead notes.md.\n")
}

/// A skill whose `notes.md` holds its version.
pub fn skill(name: &str, version: &str) -> Package {
    Package::new(name, skill_md(name, version)).with_files([file("notes.md", version)])
}

pub fn file(path: &str, text: &str) -> File {
    File::new(path, text.to_owned()).unwrap()
}

/// A file that does not compress.
pub fn noise(path: &str, size: usize) -> File {
    let mut bytes = vec![0; size];
    fastrand::fill(&mut bytes);
    File::new(path, bytes).unwrap()
}

pub fn server_with(skills: &[Package]) -> GitServer {
    let server = GitServer::start();
    server.commit_skills(skills);
    server
}

/// Commits exactly these files. A text that starts with `-> ` makes a link.
pub fn commit_files(remote: &GitRemote, files: &[(&str, &str)]) -> String {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text.strip_prefix("-> ") {
            Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => fs::write(path, text).unwrap(),
        }
    }
    remote.commit_folder(folder.path())
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// Puts another file in its place, since a process that has a pack mapped must not see it shrink.
pub fn replace(path: &Path, change: impl Fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    assert!(!format!("{error:?}").contains(GitServer::PASSWORD), "{error:?}");
    error
}

/// A repository with an empty cache.
pub struct Client {
    pub repository: GitRepository,
    pub cx: Context,
    pub cache: Arc<TempDir>,
}

impl Client {
    pub fn new(repository: GitRepository) -> Self {
        let cache = TempDir::new().unwrap();
        Self { repository, cx: Context::default().with_cache_dir(cache.path()), cache: cache.into() }
    }

    /// Another repository on the same cache, as in a later process.
    pub fn beside(&self, repository: GitRepository) -> Self {
        Self {
            repository,
            cx: Context::default().with_cache_dir(self.cache.path()),
            cache: self.cache.clone(),
        }
    }

    pub fn offline(self) -> Self {
        Self { cx: self.cx.with_offline(true), ..self }
    }

    pub async fn list(&self) -> Result<Listing> {
        self.repository.list(None, &self.cx).await.map(Option::unwrap)
    }

    pub async fn keys(&self) -> Vec<String> {
        self.list().await.unwrap().entries().iter().map(|entry| entry.key().to_string()).collect()
    }

    pub async fn load(&self, key: &str) -> Result<Manifest> {
        self.repository.load(self.list().await?.get(key).unwrap(), &self.cx).await
    }

    pub async fn read(&self, manifest: &Manifest, path: &str) -> Result<String> {
        let bytes = self.repository.read(manifest, manifest.file(path).unwrap(), &self.cx).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub async fn notes_of(&self, entry: &Entry) -> Result<String> {
        self.read(&self.repository.load(entry, &self.cx).await?, "notes.md").await
    }

    pub async fn notes(&self, key: &str) -> String {
        self.notes_of(self.list().await.unwrap().get(key).unwrap()).await.unwrap()
    }

    pub fn writer(&self) -> &dyn SkillWriter {
        self.repository.writer().unwrap()
    }

    pub async fn write(
        &self,
        key: &str,
        expect: Option<Revision>,
        change: Change,
    ) -> Result<Option<Revision>> {
        let write = Write::new(Key::new(key), expect.into(), change);
        Ok(self.writer().write(vec![write], &self.cx).await?.remove(0))
    }

    /// Writes over whatever is there.
    pub async fn change(&self, key: &str, change: Change) -> Result<Option<Revision>> {
        self.write(key, self.writer().revision(&Key::new(key), &self.cx).await?, change).await
    }

    pub async fn put(&self, name: &str, version: &str) -> Result<Option<Revision>> {
        self.change(name, Change::Replace(skill(name, version))).await
    }

    pub async fn undo(&self, key: &str) {
        let version = self.writer().history(&Key::new(key), &self.cx).await.unwrap().remove(0);
        self.change(key, Change::Restore(version.revision)).await.unwrap();
    }

    pub fn cached(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = files_below(self.cache.path());
        files.retain(|path| path.extension().is_some_and(|it| it == extension));
        files
    }
}
