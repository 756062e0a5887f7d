//! `fumehood stage`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use fumehood::stage::{Change, Conflicts, Error, Stage, Status};

use crate::say;

/// Show, apply or discard the changes that `run --stage` kept
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show the changes
    Diff {
        /// List the paths without their contents
        #[arg(long)]
        summary: bool,
        /// List git's own files and ignored files one by one
        #[arg(long)]
        all: bool,
        /// Write a patch that `git apply` takes
        #[arg(long, conflicts_with_all = ["summary", "all"])]
        patch: bool,
        /// The stage's directory
        dir: PathBuf,
    },
    /// Make the changes in the workspace
    ///
    /// If the host has changed one of the same paths, it changes nothing and exits with 1.
    Apply {
        /// Leave the paths that the host has changed, and apply the rest
        #[arg(long)]
        skip_conflicts: bool,
        /// The stage's directory
        dir: PathBuf,
        /// Apply only the changes at and beneath these, which are relative to the workspace
        paths: Vec<PathBuf>,
    },
    /// Drop the changes
    Discard {
        /// Even if an interrupted apply has left the only copy of a file in the stage
        #[arg(long)]
        force: bool,
        /// The stage's directory
        dir: PathBuf,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.verb {
        Verb::Diff { summary, all, patch, dir } => {
            let stage = Stage::open(dir)?;
            say(format_args!("changes to {:?}", stage.workspace()));
            let output = BufWriter::new(io::stdout().lock());
            let written = match (summary, all) {
                _ if patch => write_patch(&stage, output),
                (false, false) => stage.write_diff(output),
                (false, true) => stage.write_full_diff(output),
                (true, false) => stage.write_summary(output),
                (true, true) => write_paths(&stage, output),
            };
            match written {
                // A pager was closed.
                Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
                written => written?,
            }
        }
        Verb::Apply { skip_conflicts, dir, paths } => {
            let conflicts = if skip_conflicts { Conflicts::Skip } else { Conflicts::Refuse };
            return apply(dir, &paths, conflicts);
        }
        Verb::Discard { force: true, dir } => Stage::open(dir)?.force_discard()?,
        Verb::Discard { force: false, dir } => match Stage::open(dir)?.discard() {
            Err(error @ Error::Interrupted { .. }) => bail!("{error}, or add --force"),
            discarded => discarded?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn write_paths(stage: &Stage, mut output: impl Write) -> Result<(), Error> {
    let listed = stage.changes()?.iter().try_for_each(|change| writeln!(output, "{change}"));
    listed.and_then(|()| output.flush()).map_err(Error::Output)
}

fn write_patch(stage: &Stage, output: impl Write) -> Result<(), Error> {
    let (routine, marked): (Vec<_>, Vec<_>) =
        stage.write_patch(output)?.into_iter().partition(Change::is_applicable);
    for change in marked {
        say(format_args!("not in the patch: {change}"));
    }
    if !routine.is_empty() {
        say(format_args!("not in the patch: git's own and ignored files ({})", routine.len()));
    }
    Ok(())
}

fn apply(dir: PathBuf, paths: &[PathBuf], conflicts: Conflicts) -> Result<ExitCode> {
    let stage = Stage::open(&dir)?;
    let workspace = stage.workspace().to_owned();
    let applied =
        if paths.is_empty() { stage.apply(conflicts) } else { stage.apply_paths(paths, conflicts) };
    let changes = match applied {
        Err(ref error @ Error::Conflicts(ref conflicts)) => {
            conflicts.iter().for_each(say);
            say(format_args!("{error}; --skip-conflicts applies the rest"));
            return Ok(ExitCode::FAILURE);
        }
        applied => applied?,
    };
    for change in
        changes.iter().filter(|change| !matches!(change.status, Status::Ready | Status::NotNamed))
    {
        say(change);
    }
    let applied = changes.iter().filter(|change| change.is_applicable()).count();
    say(format_args!("applied {applied} of {} changes to {workspace:?}", changes.len()));
    if !changes.iter().all(Change::is_applicable) {
        say(format_args!("the rest stay in {dir:?} until you discard it"));
    }
    Ok(ExitCode::SUCCESS)
}
