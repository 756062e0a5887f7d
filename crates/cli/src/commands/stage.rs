//! `fumehood stage`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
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
    },
    /// Drop the changes
    Discard {
        /// The stage's directory
        dir: PathBuf,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.verb {
        Verb::Diff { summary, dir } => match diff(&Stage::open(dir)?, summary) {
            // A pager was closed.
            Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
            written => written?,
        },
        Verb::Apply { skip_conflicts: false, dir } => return apply(dir, Conflicts::Refuse),
        Verb::Apply { skip_conflicts: true, dir } => return apply(dir, Conflicts::Skip),
        Verb::Discard { dir } => Stage::open(dir)?.discard()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn diff(stage: &Stage, summary: bool) -> Result<(), Error> {
    say(format_args!("changes to {:?}", stage.workspace()));
    let mut output = BufWriter::new(io::stdout().lock());
    if !summary {
        return stage.write_diff(output);
    }
    let listed = stage.changes()?.iter().try_for_each(|change| writeln!(output, "{change}"));
    listed.and_then(|()| output.flush()).map_err(Error::Output)
}

fn apply(dir: PathBuf, conflicts: Conflicts) -> Result<ExitCode> {
    let stage = Stage::open(&dir)?;
    let workspace = stage.workspace().to_owned();
    let changes = match stage.apply(conflicts) {
        Err(ref error @ Error::Conflicts(ref conflicts)) => {
            conflicts.iter().for_each(say);
            say(format_args!("{error}; --skip-conflicts applies the rest"));
            return Ok(ExitCode::FAILURE);
        }
        applied => applied?,
    };
    for change in changes.iter().filter(|change| change.status != Status::Ready) {
        say(change);
    }
    let applied = changes.iter().filter(|change| change.is_applicable()).count();
    say(format_args!("applied {applied} of {} changes to {workspace:?}", changes.len()));
    if !changes.iter().all(Change::is_applicable) {
        say(format_args!("the rest stay in {dir:?} until you discard it"));
    }
    Ok(ExitCode::SUCCESS)
}
