//! A folder to test in, with a repository over its `skills`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skillstack_core::{
    File, Package, Result,
    backend::{Change, Context, Key, Listing, Manifest, Revision, SkillRepository, SkillWriter, Write},
};
use skillstack_fs::FsRepository;
use tempfile::TempDir;

pub struct Scratch {
    folder: TempDir,
    pub repository: FsRepository,
    pub cx: Context,
}

pub fn skill_md(description: &str) -> String {
    format!("---\ndescription: {description}\n---\n")
}

pub fn put(path: &str, text: &str) -> Change {
    Change::PutFile(File::new(path, text.to_owned()).unwrap())
}

pub fn replace(description: &str) -> Change {
    Change::Replace(Package::new("new", skill_md(description)))
}

/// Paths are relative to `skills`, and may lead out of it with `..`.
impl Scratch {
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Self {
        let folder = TempDir::new_in(parent).unwrap();
        fs::create_dir(folder.path().join("skills")).unwrap();
        Self { repository: FsRepository::new(folder.path().join("skills")), folder, cx: Context::default() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(outside) => self.folder.path().join(outside),
            None => self.repository.path().join(path),
        }
    }

    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn file(&self, path: &str, text: &str) -> &Self {
        fs::write(self.prepare(path), text).unwrap();
        self
    }

    pub fn skill(&self, folder: &str, description: &str) -> &Self {
        self.file(&format!("{folder}/SKILL.md"), &skill_md(description))
    }

    #[cfg(unix)]
    pub fn link(&self, path: &str, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.prepare(path)).unwrap();
        self
    }

    pub fn rename(&self, from: &str, to: &str) -> &Self {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub async fn list(&self) -> Listing {
        self.repository.list(None, &self.cx).await.unwrap().unwrap()
    }

    pub async fn keys(&self) -> Vec<String> {
        self.list().await.entries().iter().map(|entry| entry.key().to_string()).collect()
    }

    pub async fn load(&self, key: &str) -> Result<Manifest> {
        self.repository.load(self.list().await.get(key).unwrap(), &self.cx).await
    }

    pub async fn files(&self, key: &str) -> Vec<String> {
        self.load(key).await.unwrap().files.iter().map(|file| file.path.to_string()).collect()
    }

    /// Changes the skill at whatever revision it is.
    pub async fn change(&self, key: &str, change: Change) -> Result<Option<Revision>> {
        let key = Key::new(key);
        let expect = self.repository.revision(&key, &self.cx).await?.into();
        Ok(self.repository.write(vec![Write::new(key, expect, change)], &self.cx).await?.remove(0))
    }

    pub async fn undo(&self, key: &str) {
        let newest = self.repository.history(&Key::new(key), &self.cx).await.unwrap().remove(0);
        self.change(key, Change::Restore(newest.revision)).await.unwrap();
    }
}
