//! `fumehood policy`.

use std::process::ExitCode;

use fumehood::Policy;

use super::options::Options;
use crate::filter;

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
    filter::write(&match args.verb {
        Verb::Show(options) => options.everyday_policy()?.to_toml()?,
        Verb::Schema => format!("{:#}\n", Policy::json_schema()),
    })?;
    Ok(ExitCode::SUCCESS)
}
