//! `fumehood restore`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use fumehood::quarantine;

/// Give quarantined files their names back
///
/// On a host with no broker, the start-up files and hooks that a command made are renamed to NAME.fumehood-blocked.
/// Read one before you restore it: your tools will then run it.
#[derive(clap::Args)]
pub struct Args {
    /// The quarantined paths. With none, those beneath the working directory are listed
    paths: Vec<PathBuf>,
}

pub fn run(Args { paths }: Args) -> Result<ExitCode> {
    let mut stdout = io::stdout().lock();
    if paths.is_empty() {
        for path in quarantine::list(Path::new(".")) {
            writeln!(stdout, "{:?}", path.strip_prefix(".").unwrap_or(&path))?;
        }
    }
    for path in paths {
        writeln!(stdout, "restored {:?}", quarantine::restore(&path)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
