//! `fumehood completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, filter};

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails, as it does into `head`.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "fumehood", &mut script);
    filter::write(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
