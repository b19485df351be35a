//! The input's skills in other layouts.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skillstack_core::{Bytes, File, Package};
use skillstack_test_support::write_folders;
use tempfile::TempDir;

use crate::{
    Result,
    input::{Input, skill_folders},
};

const SKILLS_OF_A_PLUGIN: usize = 5;
const PLUGINS_OF_A_MARKET: usize = 20;
const MOST_HEAVY_SKILLS: usize = 100;

/// `MARKET/plugins/PLUGIN/skills/SKILL`, with the other folders that a plugin has beside `skills`.
pub fn in_plugins(packages: &[Package]) -> Result<Input> {
    let root = TempDir::new()?;
    for (number, skills) in packages.chunks(SKILLS_OF_A_PLUGIN).enumerate() {
        let market = number / PLUGINS_OF_A_MARKET;
        let plugin = root.path().join(format!("market-{market}/plugins/plugin-{number}"));
        write_folders(&plugin.join("skills"), skills)?;
        for (folder, file) in
            [(".claude-plugin", "plugin.json"), ("agents", "agent.md"), ("commands", "run.md")]
        {
            fs::create_dir(plugin.join(folder))?;
            fs::write(plugin.join(folder).join(file), "{}")?;
        }
    }
    Ok(Input::in_scratch(root, packages.len()))
}

/// Each `skills` folder of [`in_plugins`], by one who knows the layout.
pub fn plugin_parents(root: &Path) -> Result<Vec<PathBuf>> {
    let markets = Vec::from_iter(skill_folders(&[root])?.iter().map(|market| market.join("plugins")));
    Ok(skill_folders(&markets)?.iter().map(|plugin| plugin.join("skills")).collect())
}

/// A hundredth of the skills, each with 200 small files, two of 2 MiB, and a SKILL.md 200 KiB longer.
pub fn with_many_files(packages: &[Package]) -> Result<Input> {
    let (small, large) = (Bytes::from(vec![b'a'; 2 << 10]), Bytes::from(vec![0xff; 2 << 20]));
    let mut files = Vec::new();
    for number in 0..200 {
        files.push(File::new(&format!("references/part-{}/{number}.md", number / 20), small.clone())?);
    }
    files.extend([File::new("assets/a.bin", large.clone())?, File::new("assets/b.bin", large)?]);
    let more = "One more step.\n".repeat((200 << 10) / 15);
    let enlarge = |package: &Package| {
        let skill_md = [package.skill_md(), more.as_bytes()].concat();
        Package::new(package.folder_name(), skill_md).with_files(files.clone())
    };
    Input::of(&Vec::from_iter(packages.iter().step_by(100).take(MOST_HEAVY_SKILLS).map(enlarge)))
}
