//! How other libraries open folders of skills and render a catalog.

use std::{any::Any, path::PathBuf};

use crate::Result;
#[cfg(feature = "peers")]
use crate::input::skill_folders;

/// Takes the folders that hold the skills' folders. What it gives is dropped off the clock.
type Open = fn(&[PathBuf]) -> Result<Box<dyn Any>>;

/// The peer whose memory ours is compared with.
pub const SKILLS_IN_MEMORY: &str = "`agent-skills`";

pub const PEERS: &[(&str, Open)] = &[
    #[cfg(feature = "peers")]
    (SKILLS_IN_MEMORY, agent_skills),
    #[cfg(feature = "peers")]
    ("`skills-ref-rs`", skills_ref),
    #[cfg(feature = "search-peers")]
    ("`zeph-skills`", zeph),
];

/// The crate has no catalog, so this writes the plainest one, without escaping.
#[cfg(feature = "peers")]
pub fn agent_skills(parents: &[PathBuf]) -> Result<Box<dyn Any>> {
    use agent_skills::SkillDirectory;

    let loaded =
        sorted(parents)?.iter().map(SkillDirectory::load).collect::<std::result::Result<Vec<_>, _>>()?;
    let mut catalog = String::from("<available_skills>\n");
    for skill in loaded.iter().map(SkillDirectory::skill) {
        catalog.extend(["<skill><name>", skill.name().as_str(), "</name><description>"]);
        catalog.extend([skill.description().as_str(), "</description></skill>\n"]);
    }
    Ok(Box::new((loaded, catalog + "</available_skills>")))
}

#[cfg(feature = "peers")]
fn skills_ref(parents: &[PathBuf]) -> Result<Box<dyn Any>> {
    let folders = sorted(parents)?;
    Ok(Box::new(skills_ref::to_prompt(&Vec::from_iter(folders.iter().map(PathBuf::as_path)))?))
}

/// Its catalog takes whole skills. They are given empty bodies, so that it reads no more than it must.
#[cfg(feature = "search-peers")]
fn zeph(parents: &[PathBuf]) -> Result<Box<dyn Any>> {
    use zeph_skills::{loader::Skill, prompt::format_skills_catalog, registry::SkillRegistry};

    let registry = SkillRegistry::load(parents);
    let skills: Vec<Skill> = (registry.all_meta().into_iter())
        .map(|meta| Skill { meta: meta.clone(), body: String::new(), resources: Default::default() })
        .collect();
    let catalog = format_skills_catalog(&skills, &std::collections::HashMap::new());
    Ok(Box::new((registry, skills, catalog)))
}

#[cfg(feature = "peers")]
fn sorted(parents: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut folders = skill_folders(parents)?;
    folders.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(folders)
}
