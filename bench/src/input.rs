//! The folders of skills that the benchmarks work on.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skillstack_core::{Package, Skill, SkillStack, backend::SkillRepository};
use skillstack_fs::FsRepository;
use skillstack_test_support::{generate_skills, write_folders};
use tempfile::TempDir;

use crate::Result;

#[derive(clap::Args)]
pub struct InputArgs {
    /// Folders with one subfolder for each skill [default: generated skills]
    folders: Vec<PathBuf>,
    /// How many skills to generate for each input
    #[arg(long, value_delimiter = ',', default_value = "10,1000,10000", conflicts_with = "folders")]
    skills: Vec<usize>,
}

/// A flat folder of skills. Benchmarks must not change it.
pub struct Input {
    path: PathBuf,
    skills: usize,
    _scratch: Option<TempDir>,
}

impl InputArgs {
    pub fn prepare(&self) -> Result<Vec<Input>> {
        if self.folders.is_empty() {
            return self.skills.iter().map(|&count| Input::of(&generate_skills(count))).collect();
        }
        let given = |path: &PathBuf| {
            Ok(Input { path: path.canonicalize()?, skills: skill_folders(&[path])?.len(), _scratch: None })
        };
        self.folders.iter().map(given).collect()
    }
}

impl Input {
    /// A temporary folder with these skills.
    pub fn of(packages: &[Package]) -> Result<Self> {
        let folder = TempDir::new()?;
        write_folders(folder.path(), packages)?;
        Ok(Self::in_scratch(folder, packages.len()))
    }

    pub fn in_scratch(folder: TempDir, skills: usize) -> Self {
        Self { path: folder.path().to_owned(), skills, _scratch: Some(folder) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn skills(&self) -> usize {
        self.skills
    }

    /// Every skill, with its files.
    pub async fn packages(&self) -> Result<Vec<Package>> {
        packages_of(FsRepository::new(&self.path)).await
    }

    /// A copy with every tenth skill, to see how a cost grows.
    pub async fn tenth(&self) -> Result<Self> {
        Self::of(&Vec::from_iter(self.packages().await?.into_iter().step_by(10)))
    }
}

pub async fn packages_of(repository: impl SkillRepository) -> Result<Vec<Package>> {
    let stack = SkillStack::builder().layer("input", repository).open_once().await?;
    let loaded = Skill::load_many(stack.snapshot().iter().map(|skill| skill.candidate())).await;
    let loaded = loaded.into_iter().collect::<skillstack_core::Result<Vec<_>>>()?;
    Ok(Skill::packages(&loaded).await.into_iter().collect::<skillstack_core::Result<_>>()?)
}

/// The subfolders of these folders.
pub fn skill_folders(parents: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for parent in parents {
        for entry in fs::read_dir(parent)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(folders)
}
