//! `list`.

use skillstack_server::json::SkillList;

use crate::{
    Outcome,
    args::Options,
    layers,
    output::{self, Table},
};

#[derive(clap::Args)]
pub struct List {
    /// Read this layer alone
    #[arg(long, value_name = "LAYER")]
    from: Option<String>,
}

impl List {
    pub async fn run(self, options: &Options) -> Outcome {
        let stack = layers::open(options, self.from.as_deref()).await?;
        let skills = stack.snapshot();
        if options.json {
            output::json(&SkillList::new(&skills, &stack.health()))?;
        } else if skills.is_empty() {
            output::note("there are no skills; `skillstack status` shows the layers");
        } else {
            let mut table = Table::new(["NAME", "LAYER", "DESCRIPTION"]);
            skills.iter().for_each(|skill| table.row([skill.name(), skill.layer(), skill.description()]));
            table.print()?;
        }
        layers::report_problems(&skills);
        Ok(())
    }
}
