//! `fumehood cache`.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use fumehood::{CacheStore, Policy};

use crate::filter;

/// Show or clear the package and build caches that are kept for each project
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the size of each project's caches
    List,
    /// Remove this project's caches
    Clear {
        /// Remove every project's
        #[arg(long)]
        all: bool,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let store = CacheStore::current();
    let kept = store.list().with_context(|| format!("cannot list {:?}", store.root()))?;
    match args.verb {
        Verb::List => {
            let (mut table, mut total) = (String::new(), 0);
            for caches in kept {
                let bytes = caches.bytes();
                total += bytes;
                writeln!(table, "{:>10}  {:?}", ByteSize(bytes).to_string(), caches.project)?;
            }
            writeln!(table, "{:>10}  in {:?}", ByteSize(total).to_string(), store.root())?;
            filter::write(&table)?;
        }
        Verb::Clear { all } => {
            let project = if all { None } else { Policy::default().find_workspace()? };
            for caches in kept {
                if project.as_ref().is_none_or(|project| *project == caches.project) {
                    let failure = format!("cannot clear the caches of {:?}", caches.project);
                    caches.remove().context(failure)?;
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
