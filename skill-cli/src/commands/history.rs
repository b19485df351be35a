//! `remove`, `history` and `restore`.

use serde_json::json;
use skillstack::LayerHandle;
use skillstack_server::json::{self, Version};

use crate::{
    Outcome,
    args::Options,
    layers::Layers,
    output::{self, Table, progress},
};

/// How much of a revision is shown in a table. `restore` takes any start that is unique.
const SHORT_REVISION: usize = 12;

#[derive(clap::Args)]
struct SkillInLayer {
    /// The skill's name, or its path within the layer
    name: String,
    /// The layer that holds it, or held it
    #[arg(long, value_name = "LAYER")]
    from: String,
}

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    skill: SkillInLayer,
}

#[derive(clap::Args)]
pub struct History {
    #[command(flatten)]
    skill: SkillInLayer,
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    skill: SkillInLayer,
    /// A revision from `history`, or its start [default: the newest]
    #[arg(long, value_name = "R")]
    revision: Option<String>,
}

impl SkillInLayer {
    async fn open_target(&self, options: &Options) -> Outcome<LayerHandle> {
        Layers::find(options, &[&self.from])?.target(&self.from)?.open_one(&self.from).await
    }
}

impl Remove {
    pub async fn run(self, options: &Options) -> Outcome {
        let SkillInLayer { name, from } = &self.skill;
        let layer = self.skill.open_target(options).await?;
        let holder = || Some(layer.snapshot().which(name).ok()?.winner().path().to_owned());
        let removed = holder();
        progress::during("Removing", layer.remove(name)).await?;
        if options.json {
            return output::json(&json!({ "name": name, "layer": from, "outcome": "removed" }));
        }
        let undo = match removed.zip(holder()).filter(|(removed, next)| removed != next) {
            Some((removed, next)) => {
                format!("{next} has the name too, so it is `skillstack restore {removed}` that")
            }
            None => "`skillstack restore`".to_owned(),
        };
        output::lines([format!("removed {name} from layer {from}; {undo} brings it back")])
    }
}

impl History {
    pub async fn run(self, options: &Options) -> Outcome {
        let SkillInLayer { name, from } = &self.skill;
        let layer = Layers::find(options, &[from])?.open_one(from).await?;
        let history =
            json::History::from(progress::during("Reading the history", layer.history(name)).await?);
        if options.json {
            return output::json(&history);
        }
        let versions = history.versions;
        if versions.is_empty() {
            output::note(format_args!("{name} has no earlier revision in layer {from}"));
        }
        let mut table = Table::new(["REVISION", "TIME", "AUTHOR", "MESSAGE"]);
        for version in &versions {
            let [time, author, message] =
                [version.time.clone(), version.author.clone(), version.message.clone()]
                    .map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
            table.row([shorten(version.revision.as_str()), &time, &author, &message]);
        }
        table.print()
    }
}

impl Restore {
    pub async fn run(self, options: &Options) -> Outcome {
        let SkillInLayer { name, from } = &self.skill;
        let layer = self.skill.open_target(options).await?;
        let version = progress::during("Restoring", layer.restore(name, self.revision.as_deref())).await?;
        if options.json {
            return output::json(
                &json!({ "name": name, "layer": from, "outcome": "restored", "version": Version::from(version) }),
            );
        }
        output::lines([format!(
            "restored {name} in layer {from} to revision {}",
            shorten(version.revision.as_str())
        )])
    }
}

/// Cuts a hash. Other revisions, such as times, may differ only at their end.
fn shorten(revision: &str) -> &str {
    let is_hash = revision.len() >= 32 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &revision[..SHORT_REVISION] } else { revision }
}
