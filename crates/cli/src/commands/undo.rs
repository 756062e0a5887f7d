//! `fumehood changes` and `fumehood undo`.

use std::io::{self, Write};
use std::path::{self, Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fumehood::redact::Redactor;
use fumehood::undo::{Change, Obstacle, START, Store};
use fumehood::{Hood, Policy};

use super::control::{self, Request};
use crate::say;

/// How long a run whose commands have been killed gets to end.
const PATIENCE: Duration = Duration::from_secs(15);

/// Show what a run changed, if it had --undo or was `agent --tools all`
#[derive(clap::Args)]
pub struct ChangesArgs {
    #[command(flatten)]
    project: Project,
    /// The run's id [default: this project's latest]
    run: Option<String>,
    /// Show the lines that changed
    #[arg(long)]
    diff: bool,
    /// List this project's runs, oldest first
    #[arg(long, conflicts_with_all = ["run", "diff"])]
    list: bool,
}

/// Put back what a run changed, and leave what you have changed since
///
/// It first stops the run's commands, and keeps whatever it overwrites. It exits with 1 if a path that
/// you have changed since stays as it is.
#[derive(clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    project: Project,
    /// The run's id [default: this project's latest], and the only paths to put back
    #[arg(value_name = "[RUN] [PATH]")]
    words: Vec<PathBuf>,
    /// Go back to this checkpoint, such as the one that an earlier undo named
    #[arg(long, value_name = "CHECKPOINT", default_value = START)]
    to: String,
}

#[derive(clap::Args)]
struct Project {
    /// The run's workspace [default: this git repository, or else this directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

pub fn changes(args: ChangesArgs) -> Result<ExitCode> {
    let (store, workspace) = (Store::current(), args.project.find()?);
    let runs = store.runs(&workspace);
    if args.list {
        runs.iter().try_for_each(|id| writeln!(io::stdout(), "{id}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let run = store.open(&workspace, &args.run.map_or_else(|| latest(&runs, &workspace), Ok)?)?;
    if args.diff {
        let redactor = Redactor::new();
        let redact = |text: &[u8]| redactor.redact_bytes(text).into_owned();
        run.write_diff(START, redact, io::stdout().lock())?;
    } else {
        print(&run.changes(START)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn undo(mut args: UndoArgs) -> Result<ExitCode> {
    let (store, workspace) = (Store::current(), args.project.find()?);
    let id = match args.words.first().and_then(|word| word.to_str()).filter(|word| is_id(word)) {
        Some(_) => args.words.remove(0).to_string_lossy().into_owned(),
        None => latest(&store.runs(&workspace), &workspace)?,
    };
    let only = args.words.iter().map(|path| real_path(path)).collect::<io::Result<Vec<_>>>()?;

    let mut run = store.open(&workspace, &id)?;
    // A mistake in the arguments must not stop the run.
    let changed = run.changes(&args.to)?;
    let is_changed =
        |top: &&PathBuf| changed.iter().any(|it| workspace.join(&it.path).starts_with(top));
    if let Some(path) =
        only.iter().find(|path| !is_changed(path) && path.symlink_metadata().is_err())
    {
        bail!("there is no {path:?}, and the run {id} did not remove it");
    }
    if run.is_in_use() {
        // It may end before it has replied.
        if control::runs(&workspace).contains(&id) {
            control::send(&workspace, &id, &Request::Stop)?;
            say(format!("stopped the run {id}"));
        }
        let started = Instant::now();
        while run.is_in_use() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(50));
            run = store.open(&workspace, &id)?;
        }
    }

    let rollback = run.roll_back(&args.to, &only)?;
    print(&[&rollback.undone[..], &rollback.left].concat())?;
    match &rollback.saved_as {
        Some(name) => say(format!("undone; `fumehood undo {id} --to {name}` brings it back")),
        None => say(format!("there is nothing to undo in the run {id}")),
    }
    let is_users = |change: &Change| change.obstacle == Some(Obstacle::ChangedSince);
    Ok(if rollback.left.iter().any(is_users) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Tells the user at the end of a run that its changes can be undone.
pub(super) async fn mention(hood: &Hood) {
    let changes = hood.changes(START).await.unwrap_or_default();
    let count = changes.iter().filter(|it| !it.is_directory && git_dir(it).is_none()).count();
    if count > 0 {
        let files = if count == 1 { "file" } else { "files" };
        say(format!("{count} {files} changed; see `fumehood changes` and `fumehood undo`"));
    }
}

impl Project {
    fn find(&self) -> Result<PathBuf> {
        let policy = self.workspace.clone().map_or_else(Policy::default, Policy::workspace);
        policy.find_workspace()?.context("there is no project here")
    }
}

fn latest(runs: &[String], workspace: &Path) -> Result<String> {
    let none = || format!("no run in {workspace:?} has been recorded; add --undo to the next");
    runs.last().cloned().with_context(none)
}

/// Like `20260131-093000-5c1e90ab`.
fn is_id(word: &str) -> bool {
    word.split('-').map(str::len).eq([8, 6, 8])
        && word.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// The last name is not followed, and need not exist.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    let own_name = usize::from(path.components().next_back() != Some(Component::ParentDir));
    let real = |above: &Path| {
        Some(above.canonicalize().ok()?.iter().chain(path.strip_prefix(above).ok()?).collect())
    };
    Ok(path.ancestors().skip(own_name).find_map(real).unwrap_or_else(|| path.clone()))
}

/// One commit is dozens of files, so git's own are only counted, unless the user has changed one.
fn print(changes: &[Change]) -> io::Result<()> {
    let is_counted =
        |it: &&Change| git_dir(it).is_some() && it.obstacle != Some(Obstacle::ChangedSince);
    let (counted, listed): (Vec<_>, Vec<_>) = changes.iter().partition(is_counted);
    let mut out = io::stdout().lock();
    listed.iter().try_for_each(|change| writeln!(out, "{change}"))?;
    let staying = counted.iter().filter(|change| change.obstacle.is_some()).count();
    match (counted.len(), staying) {
        (0, _) => Ok(()),
        (all, 0) => writeln!(out, "changed  {all} of git's own paths"),
        (all, _) => writeln!(
            out,
            "changed  {all} of git's own paths ({staying} stay: your later work in git may need them)"
        ),
    }
}

fn git_dir(change: &Change) -> Option<&Path> {
    change.path.ancestors().skip(1).find(|above| above.ends_with(".git"))
}
