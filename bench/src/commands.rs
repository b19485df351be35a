//! The real binary: what `list` costs beside starting at all, and how each command's cost grows with its input.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    Bench, Result,
    input::Input,
    measure::{Race, median},
    report::{Figure, Goal, MEMORY_GROWTH, Row, TENTH, TIME_GROWTH},
};

/// Up to this many skills, a command's time is that of starting the process.
const FEW_SKILLS: usize = 10;
const MOST_ROUNDS: usize = 5;
/// A command is timed again only until it has taken this long.
const TIME_PER_COMMAND: Duration = Duration::from_secs(1);

const FOLDER: &str = "-s in=INPUT";
const OWN: &str = "-s own";
const DATABASE: &str = "-s db=sqlite:skills.db";
const BOTH: &str = "-s in=INPUT -s db=sqlite:skills.db";

#[derive(Clone, Copy, PartialEq)]
enum Runs {
    /// It does the same work each time.
    Often,
    /// It changes what it works on.
    Once,
    /// The same, and it starts with an empty cache.
    Cold,
}

/// What a row is called, its layers, its command, and how it is run. Each builds on those before it.
const SCRIPT: &[(&str, &str, &str, Runs)] = &[
    ("folder", FOLDER, "list", Runs::Often),
    ("folder", FOLDER, "show NAME", Runs::Often),
    ("folder", FOLDER, "which NAME", Runs::Often),
    ("folder", FOLDER, "status", Runs::Often),
    ("folder", FOLDER, "catalog", Runs::Often),
    ("folder", FOLDER, "prompt NAME", Runs::Often),
    ("folder", FOLDER, "search review code", Runs::Often),
    ("folder", FOLDER, "export NAME -o skill.zip", Runs::Often),
    ("folder", FOLDER, "validate INPUT", Runs::Often),
    ("folder", FOLDER, "sync synced", Runs::Once),
    ("folder, unchanged", FOLDER, "sync synced", Runs::Often),
    ("folder", OWN, "import INPUT --to own --max-size 1TB", Runs::Once),
    ("folder, unchanged", "-s in=INPUT -s own", "copy --all --from in --to own", Runs::Often),
    ("folder", OWN, "remove NAME --from own", Runs::Once),
    ("folder", OWN, "history NAME --from own", Runs::Often),
    ("folder", OWN, "restore NAME --from own", Runs::Once),
    ("folder", OWN, "gc --older-than 0s", Runs::Once),
    ("SQLite", "-s db=sqlite:imported.db", "import INPUT --to db --max-size 1TB", Runs::Once),
    ("SQLite", BOTH, "copy --all --from in --to db", Runs::Once),
    ("SQLite, unchanged", BOTH, "copy --all --from in --to db", Runs::Often),
    ("SQLite", DATABASE, "list", Runs::Often),
    ("SQLite", DATABASE, "show NAME", Runs::Often),
    ("SQLite", DATABASE, "which NAME", Runs::Often),
    ("SQLite", DATABASE, "status", Runs::Often),
    ("SQLite", DATABASE, "catalog", Runs::Often),
    ("SQLite", DATABASE, "search review code", Runs::Often),
    ("SQLite", DATABASE, "export NAME -o skill.zip", Runs::Often),
    ("folder over SQLite", BOTH, "diff NAME", Runs::Often),
    ("SQLite", DATABASE, "lock", Runs::Cold),
    ("SQLite, locked", DATABASE, "list --locked", Runs::Often),
    ("SQLite", DATABASE, "fetch", Runs::Cold),
    ("SQLite, offline", DATABASE, "list --offline", Runs::Often),
    ("SQLite", DATABASE, "sync pinned", Runs::Once),
    ("SQLite", DATABASE, "remove NAME --from db", Runs::Once),
    ("SQLite", DATABASE, "history NAME --from db", Runs::Often),
    ("SQLite", DATABASE, "restore NAME --from db", Runs::Once),
    ("SQLite", DATABASE, "gc db --older-than 0s", Runs::Once),
];

pub fn run(bench: &Bench) -> Result {
    let whole = Project::new(bench.input)?;
    if bench.input.skills() <= FEW_SKILLS {
        return Race::new("`skillstack list`", || whole.time(&format!("{FOLDER} list")))
            .beside("`skillstack --version`", Goal::Within(2.0), || whole.time("--version"))
            .run_rounds(bench, bench.rounds * 5);
    }
    let tenth = bench.runtime.block_on(bench.input.tenth())?;
    let mut projects = [whole, Project::new(&tenth)?];
    for &(place, layers, command, runs) in SCRIPT {
        if runs == Runs::Cold {
            projects.iter_mut().for_each(|project| project.cache += 1);
        }
        let (line, [whole, tenth]) = (format!("{layers} {command}"), &projects);
        let (small, large) = (tenth.measure(&line)?, whole.measure(&line)?);
        let mut times = [large.time, small.time];
        if runs == Runs::Often {
            let affordable = TIME_PER_COMMAND.div_duration_f64(large.time) as usize;
            let rounds = affordable.clamp(1, bench.rounds.min(MOST_ROUNDS));
            let pairs = (0..rounds).map(|_| Ok((whole.time(&line)?, tenth.time(&line)?)));
            let (large, small) = pairs.collect::<Result<(Vec<_>, Vec<_>)>>()?;
            times = [median(large), median(small)];
        }
        let name = command.split(' ').next().unwrap_or_default();
        let add = |what: &str, [ours, theirs]: [Figure; 2], goal| {
            let (work, beside) = (format!("`{name}`, {place}{what}"), TENTH.to_owned());
            bench.report.add(Row { work, skills: bench.input.skills(), ours, beside, theirs, goal });
        };
        add("", times.map(Figure::Time), TIME_GROWTH);
        if let Some(peaks) = large.peak_bytes.zip(small.peak_bytes) {
            add(": peak memory", <[u64; 2]>::from(peaks).map(Figure::Memory), MEMORY_GROWTH);
        }
    }
    Ok(())
}

/// A scratch folder in which commands run on one input.
struct Project<'a> {
    binary: PathBuf,
    input: &'a Input,
    folder: TempDir,
    /// One of the input's skills.
    name: String,
    /// The number of the cache folder in use.
    cache: u32,
}

struct Cost {
    time: Duration,
    peak_bytes: Option<u64>,
}

impl<'a> Project<'a> {
    fn new(input: &'a Input) -> Result<Self> {
        let binary = env::current_exe()?.with_file_name(format!("skillstack{}", env::consts::EXE_SUFFIX));
        if !binary.is_file() {
            return Err(format!("there is no {}; build skillstack-cli too", binary.display()).into());
        }
        let listed = Command::new(&binary).args(["list", "--json", "-s"]).arg(input.path()).output()?;
        let listed: Value = serde_json::from_slice(&listed.stdout)?;
        let name = listed["skills"][0]["name"].as_str().ok_or("the input has no skill")?.to_owned();
        Ok(Self { binary, input, folder: TempDir::new()?, name, cache: 0 })
    }

    fn time(&self, line: &str) -> Result<Duration> {
        self.finish(Command::new(&self.binary), line)
    }

    /// Only Linux gives the peak, through GNU time: a child of this process would inherit its own.
    fn measure(&self, line: &str) -> Result<Cost> {
        const GNU_TIME: &str = "/usr/bin/time";
        if !(cfg!(target_os = "linux") && fs::exists(GNU_TIME)?) {
            return Ok(Cost { time: self.time(line)?, peak_bytes: None });
        }
        let mut command = Command::new(GNU_TIME);
        command.args(["--quiet", "--format=%M", "--output=peak"]).arg(&self.binary);
        let time = self.finish(command, line)?;
        let kib: u64 = fs::read_to_string(self.folder.path().join("peak"))?.trim().parse()?;
        Ok(Cost { time, peak_bytes: Some(kib * 1024) })
    }

    fn finish(&self, mut command: Command, line: &str) -> Result<Duration> {
        let input = self.input.path().to_string_lossy();
        let word =
            |word: &str| if word == "NAME" { self.name.clone() } else { word.replace("INPUT", &input) };
        command.args(line.split(' ').map(word)).current_dir(&self.folder).stdout(Stdio::null());
        command.env("SKILLSTACK_CACHE_DIR", self.folder.path().join(format!("cache-{}", self.cache)));
        command.env_remove("SKILLSTACK_CONFIG").env_remove("SKILLSTACK_EMBEDDER");
        let started = Instant::now();
        let output = command.output()?;
        let (time, stderr) = (started.elapsed(), String::from_utf8_lossy(&output.stderr));
        // Real skills seldom meet the specification, and `validate` fails with their count.
        let has_findings = line.contains(" validate ") && stderr.trim_end().ends_with("skills");
        if output.status.success() || has_findings {
            Ok(time)
        } else {
            Err(format!("{line}: {stderr}").into())
        }
    }
}
