//! `fumehood policy`.

use std::io::{self, Write};
use std::process::ExitCode;

use fumehood::Policy;

use super::options::Options;

/// Print the policy, or the schema of its file
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the policy that `run` would use with these options, as a policy file
    Show(Box<Options>),
    /// Print the JSON Schema of the policy file
    Schema,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.verb {
        Verb::Show(options) => write!(io::stdout(), "{}", options.policy()?.to_toml()?)?,
        Verb::Schema => writeln!(io::stdout(), "{:#}", Policy::json_schema())?,
    }
    Ok(ExitCode::SUCCESS)
}
