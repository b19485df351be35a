//! `new`.

use std::path::PathBuf;

use serde_json::json;
use skillstack::{Document, Package, SaveOptions};

use crate::{
    Failure, Outcome,
    args::Options,
    layers::{Layers, name_of},
    output::{self, progress},
};

const DESCRIPTION: &str = "Say what this skill does, and when to use it.";
const STEPS: &str = "Say in a sentence what the result should be.

## Steps

1. Write the steps that the model would not think of by itself.
2. Put long material in files beside this one, and say when to read each.";

#[derive(clap::Args)]
pub struct New {
    /// The skill's name: lower-case letters, digits and hyphens work everywhere
    name: String,
    /// What the skill does, and when to use it
    #[arg(short, long, value_name = "TEXT")]
    description: Option<String>,
    /// The layer to create it in [default: the highest folder or writable layer]
    #[arg(long, value_name = "LAYER")]
    to: Option<String>,
}

impl New {
    pub async fn run(self, options: &Options) -> Outcome {
        let name = self.name.trim();
        if name.contains(['/', '\\']) {
            return Err(Failure::usage("give the skill's name, not a path; --to chooses the layer"));
        }
        let description = self.description.as_deref().unwrap_or(DESCRIPTION);
        let package = Package::from(&Document::new(name, description, &format!("# {name}\n\n{STEPS}"))?);

        let layers = Layers::find(options, self.to.as_deref().as_slice())?;
        let declared = layers.config.layers.iter().find(|layer| match &self.to {
            Some(to) => name_of(layer) == to,
            None => layer.writable.unwrap_or_else(|| layer.folder().is_some() && !layer.is_zip()),
        });
        let declared = declared.ok_or_else(|| {
            Failure::new("no layer is writable, or a folder without `writable = false`; name one with --to")
        })?;
        let (to, folder) = (name_of(declared).to_owned(), declared.folder());
        let layer = layers.target(&to)?.open_one(&to).await?;
        if let Ok(existing) = layer.snapshot().which(name) {
            let path = existing.winner().path();
            return Err(Failure::new(format_args!(
                "layer {to}: a skill named `{name}` exists already, at {path}"
            )));
        }

        let findings = skillstack::validate(&package);
        let saved = progress::during("Writing", layer.save(vec![package], &SaveOptions::default())).await?;
        findings.iter().for_each(|finding| output::warn(&finding.message));
        let listed = layer.snapshot().get(name).map(|skill| skill.candidate().path().to_owned());
        let path = listed.or_else(|| saved.first().map(|saved| saved.key.to_string())).unwrap_or_default();
        if options.json {
            return output::json(&json!({ "name": name, "layer": to, "path": path }));
        }
        let file = folder.map_or_else(|| PathBuf::from(&path), |folder| folder.join(&path));
        output::lines([format!("created {} in layer {to}", file.display())])
    }
}
