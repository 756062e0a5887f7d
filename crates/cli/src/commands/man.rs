//! `fumehood man`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::Cli;

/// Write the manual pages: fumehood.1, and one for each subcommand
#[derive(clap::Args)]
pub struct Args {
    /// The directory, such as ~/.local/share/man/man1; it is made if absent
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(Args { directory }: Args) -> anyhow::Result<ExitCode> {
    fs::create_dir_all(&directory)
        .and_then(|()| {
            clap_mangen::generate_to(Cli::command().mut_subcommands(with_version), &directory)
        })
        .with_context(|| {
            format!("cannot write the manual pages to {}", crate::filter::shown(&directory))
        })?;
    Ok(ExitCode::SUCCESS)
}

/// For the page's footer. Subcommands have no `--version`.
fn with_version(command: clap::Command) -> clap::Command {
    let command = command.version(env!("CARGO_PKG_VERSION")).disable_version_flag(true);
    command.mut_subcommands(with_version)
}
