//! Measures how well each selector finds the right skills: Recall@5 and MRR, beside plain BM25.
//!
//! The feature `local-embedder` adds the hybrid selector.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use skillstack_agent::{Bm25, Query, Selection, Selector};
use skillstack_core::{MemoryRepository, Package, SkillStack, Snapshot, backend::async_trait};
use skillstack_test_support::generate_skills;

use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of sets, each a folder with skills.jsonl (name, description, body) and queries.jsonl
    /// (query, relevant) [default: generated skills, which only show that it runs]
    #[arg(env = "SKILLSTACK_SELECT")]
    sets: Option<PathBuf>,
    /// Leave out the hybrid selector, whose model is too slow in a debug build
    #[arg(long)]
    no_model: bool,
}

struct Set {
    name: String,
    skills: Snapshot,
    queries: Vec<Labelled>,
}

#[derive(Deserialize)]
struct Labelled {
    query: String,
    relevant: HashSet<String>,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    description: String,
    body: String,
}

#[tokio::main]
pub async fn run(args: &Args) -> Result {
    let sets = match &args.sets {
        Some(folder) => read_sets(folder).await?,
        None => vec![generated_set().await?],
    };
    let names: Vec<_> = sets.iter().map(|set| set.name.as_str()).collect();
    println!("| Recall@5 / MRR | {} | Mean | Time |", names.join(" | "));
    println!("|---|{}---|---|", "---|".repeat(sets.len()));
    report("Plain BM25, one field", &PlainBm25, &sets).await?;
    report("BM25F", &Bm25, &sets).await?;
    #[cfg(feature = "local-embedder")]
    if !args.no_model {
        let hybrid = skillstack_agent::Hybrid::new(skillstack_agent::LocalEmbedder::default());
        report("Hybrid", &hybrid.timeout(std::time::Duration::MAX), &sets).await?;
    }
    Ok(())
}

async fn report(label: &str, selector: &dyn Selector, sets: &[Set]) -> Result<()> {
    let (start, mut cells) = (Instant::now(), Vec::new());
    for set in sets {
        cells.push(measure(selector, set).await?);
    }
    cells.push(mean(&cells));
    let cell = |(recall, rank): &(f64, f64)| format!("{:.1} / {:.1}", 100.0 * recall, 100.0 * rank);
    println!(
        "| {label} | {} | {:.1?} |",
        Vec::from_iter(cells.iter().map(cell)).join(" | "),
        start.elapsed()
    );
    Ok(())
}

/// The mean share of relevant skills in the top five, and the mean reciprocal rank of the first.
async fn measure(selector: &dyn Selector, set: &Set) -> Result<(f64, f64)> {
    selector.prepare(&set.skills).await;
    let mut results = Vec::new();
    for Labelled { query, relevant } in &set.queries {
        let selection = selector.select(&set.skills, &Query::new(query).top_k(usize::MAX)).await?;
        // A fallback must not be measured under the selector's name.
        if let Some(warning) = selection.warnings.first() {
            return Err(warning.to_string().into());
        }
        let found = selection.names().take(5).filter(|name| relevant.contains(*name)).count();
        let first = selection.names().position(|name| relevant.contains(name));
        results.push((found as f64 / relevant.len() as f64, first.map_or(0.0, |at| 1.0 / (at + 1) as f64)));
    }
    Ok(mean(&results))
}

fn mean(pairs: &[(f64, f64)]) -> (f64, f64) {
    let count = pairs.len() as f64;
    pairs.iter().fold((0.0, 0.0), |sum, pair| (sum.0 + pair.0 / count, sum.1 + pair.1 / count))
}

async fn read_sets(folder: &Path) -> Result<Vec<Set>> {
    let mut sets = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| format!("{}: {cause}", folder.display()))? {
        let entry = entry?;
        if entry.path().is_dir() {
            let rows: Vec<Row> = read_lines(&entry.path().join("skills.jsonl"))?;
            let package = |(number, row): (usize, &Row)| {
                let (name, description) = (json!(row.name), json!(row.description));
                let skill_md = format!("---\nname: {name}\ndescription: {description}\n---\n{}", row.body);
                Package::new(number.to_string(), skill_md)
            };
            let skills = open(rows.iter().enumerate().map(package)).await?;
            let queries = read_lines(&entry.path().join("queries.jsonl"))?;
            sets.push(Set { name: entry.file_name().display().to_string(), skills, queries });
        }
    }
    sets.sort_by(|a, b| a.name.cmp(&b.name));
    if sets.is_empty() { Err(format!("{} holds no set", folder.display()).into()) } else { Ok(sets) }
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = fs::read_to_string(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let rows: serde_json::Result<_> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    Ok(rows.map_err(|cause| format!("{}: {cause}", path.display()))?)
}

/// Each query is the words of a skill's name, and all skills with those words are relevant.
async fn generated_set() -> Result<Set> {
    let skills = open(generate_skills(200)).await?;
    let mut by_query: HashMap<String, HashSet<String>> = HashMap::new();
    for skill in &skills {
        let words = skill.name().trim_end_matches(|it: char| it.is_ascii_digit()).replace('-', " ");
        by_query.entry(words).or_default().insert(skill.name().to_owned());
    }
    let queries = by_query.into_iter().map(|(query, relevant)| Labelled { query, relevant }).collect();
    Ok(Set { name: "generated".to_owned(), skills, queries })
}

async fn open(packages: impl IntoIterator<Item = Package>) -> Result<Snapshot> {
    let repository = MemoryRepository::new();
    packages.into_iter().for_each(|package| repository.insert(package));
    let skills = SkillStack::builder().layer("set", repository).open_once().await?.snapshot();
    let problem = skills.problems().next();
    problem.map_or(Ok(skills), |problem| Err(problem.to_string().into()))
}

/// Okapi BM25 over name and description as one field: lower-case words, k1 = 1.5, b = 0.75.
#[derive(Debug)]
struct PlainBm25;

#[async_trait]
impl Selector for PlainBm25 {
    async fn select(&self, skills: &Snapshot, query: &Query<'_>) -> skillstack_core::Result<Selection> {
        let texts = skills.attachment::<std::sync::OnceLock<Vec<Vec<String>>>>().get_or_init(|| {
            skills.iter().map(|skill| words(&format!("{} {}", skill.name(), skill.description()))).collect()
        });
        let count = texts.len() as f32;
        let mean_length = texts.iter().map(Vec::len).sum::<usize>() as f32 / count;
        let mut sums = vec![0.0; texts.len()];
        for word in words(query.text()) {
            let holders = texts.iter().filter(|text| text.contains(&word)).count() as f32;
            let rarity = ((count + 1.0) / (holders + 0.5)).ln();
            for (text, sum) in texts.iter().zip(&mut sums) {
                let frequency = text.iter().filter(|it| **it == word).count() as f32;
                *sum +=
                    rarity * frequency / (frequency + 1.5 * (0.25 + 0.75 * text.len() as f32 / mean_length));
            }
        }
        let scores = sums.into_iter().map(|sum| sum / (sum + 1.0));
        Ok(Selection::rank(query, skills.iter().map(|skill| skill.candidate()).zip(scores)))
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}
