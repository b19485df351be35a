//! The man page: one page for all commands, made from the definitions that `--help` prints.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::{
    Man,
    roff::{Roff, bold, roman},
};

use crate::args::{Cli, EXAMPLES};

const DESCRIPTION: &str = "A skill is a folder with a SKILL.md. skillstack draws skills from layers, highest \
    first, and the first skill with a name wins. The layers come from -s, else from skillstack.toml, else from \
    the usual folders of skills. Results go to stdout, and problems and progress to stderr.";

const SOURCES: &[(&str, &str)] = &[
    ("PATH", "A folder or a zip."),
    ("git+URL#ref=REF&path=SUBFOLDER", "A git repository. Both options may be left out."),
    ("postgres://..., mysql://..., sqlite:FILE", "A database. #scope=NAME chooses one set of its skills."),
    (
        "nacos://HOST:PORT/GROUP, nacos-registry://HOST:PORT",
        "Nacos: its config center or its skill registry.",
    ),
    ("builtin:", "The skills in this program."),
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("SKILLSTACK_CONFIG", "The default of --config."),
    ("SKILLSTACK_CACHE_DIR", "The folder for caches and offline copies."),
    ("SKILLSTACK_TOKEN, SKILLSTACK_READ_TOKEN", "The bearer tokens of serve. The second cannot write."),
    ("SKILLSTACK_EMBEDDER, SKILLSTACK_EMBEDDING_MODEL", "The defaults of --embedder and --embedding-model."),
    ("SKILLSTACK_EMBEDDING_KEY", "The key for the embedder's API."),
];

const FILES: &[(&str, &str)] = &[
    ("skillstack.toml", "The layers. It is looked for here, then upward, then in ~/.config/skillstack."),
    ("skillstack.lock", "What lock has pinned. It lies beside skillstack.toml."),
];

const EXIT_STATUS: &[(&str, &str)] = &[
    ("0", "Success. A skill that does not load is reported, and is not fatal."),
    ("1", "The command failed."),
    ("2", "Wrong usage."),
];

pub fn page() -> io::Result<String> {
    let whole = Cli::command().subcommand_value_name("COMMAND");
    let man = Man::new(whole.clone().long_about(DESCRIPTION));
    // Every piece starts with the same definitions, which are needed once.
    let mut page = Roff::new().render();
    let title = format!("skillstack {}", env!("CARGO_PKG_VERSION"));
    page += &format!(".TH SKILLSTACK 1 \"\" \"{title}\"\n");
    page += &section("NAME", &body(|to| man.render_name_section(to))?);
    page += &section("SYNOPSIS", &usage(&whole, "skillstack"));
    page += &section("DESCRIPTION", &body(|to| man.render_description_section(to))?);
    page += &section("OPTIONS", &body(|to| man.render_options_section(to))?);
    page += &section("COMMANDS", &whole.get_subcommands().map(command).collect::<io::Result<String>>()?);
    for (heading, terms) in
        [("SOURCES", SOURCES), ("ENVIRONMENT", ENVIRONMENT), ("FILES", FILES), ("EXIT STATUS", EXIT_STATUS)]
    {
        page += &section(heading, &terms.iter().map(definition).collect::<String>());
    }
    let examples: String = EXAMPLES.lines().skip(1).map(|line| paragraph(line.trim())).collect();
    Ok(page + &section("EXAMPLES", examples.trim_start_matches(".PP\n")))
}

/// A command as it is before clap hands down the global options.
fn command(command: &Command) -> io::Result<String> {
    let command = command.clone().disable_help_flag(true);
    let mut text = Roff::new().control("SS", [command.get_name()]).to_roff();
    text += &usage(&command, &format!("skillstack {}", command.get_name()));
    let prose = command.get_about().into_iter().chain(command.get_after_help());
    text.extend(prose.map(|it| paragraph(&it.to_string())));
    Ok(text + &body(|to| Man::new(command).render_options_section(to))?)
}

fn usage(command: &Command, name: &str) -> String {
    let usage = command.clone().bin_name(name).render_usage().to_string();
    let arguments = usage.split_once(name).unwrap_or_default().1;
    Roff::new().text([bold(name), roman(arguments)]).to_roff()
}

/// What clap_mangen renders for a section, without its headings.
fn body(render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<String> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    let (text, is_heading) = (String::from_utf8_lossy(&bytes), |line: &&str| line.starts_with(".SH "));
    Ok(text.split_inclusive('\n').skip_while(|it| !is_heading(it)).filter(|it| !is_heading(it)).collect())
}

fn section(heading: &str, body: &str) -> String {
    Roff::new().control("SH", [heading]).to_roff() + body
}

fn paragraph(text: &str) -> String {
    Roff::new().control("PP", []).text([roman(text)]).to_roff()
}

fn definition((term, meaning): &(&str, &str)) -> String {
    Roff::new().control("TP", []).text([bold(*term)]).text([roman(*meaning)]).to_roff()
}
