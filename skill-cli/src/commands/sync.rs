//! `sync`.

use std::path::PathBuf;

use serde_json::{Value, json};
use skillstack::sync::{self, Action, Obstacle, Plan, Step};
use skillstack_server::json::Problem;

use crate::{
    Failure, Outcome,
    args::{self, Options},
    layers::{self, Layers, defaults},
    output::{self, Table, progress, text::count},
};

#[derive(clap::Args)]
pub struct Sync {
    /// The folders to write, such as .claude/skills
    #[arg(value_name = "FOLDER", required = true, value_parser = args::path())]
    targets: Vec<PathBuf>,
    /// Write nothing, and exit with 1 if anything would change
    #[arg(long)]
    check: bool,
    /// Also replace skills that were edited or that sync did not write; each goes to the folder's trash
    #[arg(short, long)]
    force: bool,
}

impl Sync {
    pub async fn run(self, options: &Options) -> Outcome {
        let plan = self.plan(options).await?;
        plan.problems().iter().for_each(|problem| output::note(format_args!("problem: {problem}")));
        plan.notes().for_each(output::warn);
        let conflicts = plan.conflicts().inspect(|it| output::note(format_args!("conflict: {it}"))).count();
        if self.check {
            self.print(&plan, options)?;
            return if plan.is_current() {
                Ok(())
            } else {
                Err(Failure::new("`sync` would change something"))
            };
        }
        if conflicts > 0 {
            let is_forceable = |step: &Step| step.obstacle.is_some_and(|it| it != Obstacle::NoSkill);
            let hint = if !self.force && plan.steps().any(is_forceable) {
                "; --force moves such skills to the folder's trash"
            } else {
                ""
            };
            return Err(Failure::new(format_args!(
                "{}, so nothing was written{hint}",
                count(conflicts, "conflict")
            )));
        }
        progress::during("Writing the skills", plan.apply()).await?;
        if plan.steps().any(|step| step.obstacle.is_some()) {
            output::note(
                "`skillstack -s old=FOLDER restore NAME --from old` brings back what --force replaced",
            );
        }
        self.print(&plan, options)
    }

    async fn plan(&self, options: &Options) -> Outcome<Plan> {
        if self.targets.iter().any(|target| is_source(&target.to_string_lossy())) {
            return Err(Failure::usage(
                "sync writes to folders; to publish to any other source, use `copy --all --to`",
            ));
        }
        let mut layers = Layers::find(options, &[])?;
        if layers.is_default {
            defaults::narrow_for_sync(&mut layers.config.layers, &self.targets)?;
        }
        // Folders that are given with `-s` are not the stack that a lock beside them was made for.
        let is_unpinned =
            !options.sources().is_empty() && layers.names_where(|it| it.origin().is_remote())?.is_empty();
        if !options.locked && !is_unpinned && layers.config.lock_file().symlink_metadata().is_ok() {
            layers = layers.locked()?;
        }
        let how = sync::Options::default().force(self.force).limits(layers.config.limits);
        let mut folders = layers.config.layers.iter().filter_map(|layer| layer.folder());
        let has_no_source = layers.is_default && !folders.any(|folder| folder.is_dir());
        let stack = layers.open().await?;
        layers::require_fresh(&stack)?;
        let plan = progress::during("Comparing the skills", Plan::new(&stack, &self.targets, &how)).await?;
        // Most often, the command was run in the wrong folder.
        if has_no_source && !self.force && plan.steps().any(|step| step.action == Action::Remove) {
            return Err(Failure::new(
                "there is no `skills` folder or skillstack.toml here, so sync would remove all that it wrote; \
                 run it in the project's folder, or give --force",
            ));
        }
        Ok(plan)
    }

    fn print(&self, plan: &Plan, options: &Options) -> Outcome {
        if options.json {
            let skills: Vec<Value> = plan.steps().map(to_json).collect();
            let problems: Vec<Problem> = plan.problems().iter().cloned().map(Problem::from).collect();
            return output::json(
                &json!({ "changed": !plan.is_current(), "skills": skills, "problems": problems }),
            );
        }
        let changes: Vec<&Step> = plan.steps().filter(|step| step.action != Action::Keep).collect();
        if changes.is_empty() {
            let skills = count(plan.steps().count(), "skill");
            let record = if plan.is_current() { "" } else { "; only the record of what sync wrote is not" };
            output::note(format_args!("{skills} up to date{record}"));
            return Ok(());
        }
        let mut table = Table::new(["ACTION", "SKILL"]);
        for step in changes {
            table.row([verb(step.action), &step.target.join(&step.folder).display().to_string()]);
        }
        table.print()
    }
}

fn is_source(target: &str) -> bool {
    let starts = ["git+", "git@", "sqlite:", "builtin:"];
    target.contains("://") || starts.iter().any(|start| target.starts_with(start))
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Update => "update",
        Action::Remove => "remove",
        Action::Keep => "keep",
    }
}

fn to_json(step: &Step) -> Value {
    let obstacle = step.obstacle.map(|obstacle| match obstacle {
        Obstacle::Edited => "edited",
        Obstacle::Foreign => "foreign",
        Obstacle::NoSkill => "no_skill",
    });
    let target = step.target.display().to_string();
    json!({ "target": target, "folder": step.folder, "action": verb(step.action), "obstacle": obstacle })
}
