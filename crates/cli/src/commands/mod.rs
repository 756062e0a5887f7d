//! One module a subcommand.

#[cfg(target_os = "linux")]
mod agent;
#[cfg(target_os = "linux")]
mod allow;
#[cfg(target_os = "linux")]
mod cache;
mod completions;
#[cfg(target_os = "linux")]
mod control;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod explain;
mod frame;
mod man;
#[cfg(target_os = "linux")]
mod mcp;
#[cfg(target_os = "linux")]
mod not_found;
#[cfg(target_os = "linux")]
mod notices;
mod options;
mod osv;
mod policy;
mod policy_files;
mod redact;
#[cfg(target_os = "linux")]
mod rescue;
#[cfg(target_os = "linux")]
mod restore;
#[cfg(target_os = "linux")]
mod run;
mod sanitize;
mod secret_options;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod session;
#[cfg(target_os = "linux")]
mod stage;
#[cfg(target_os = "linux")]
mod undo;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Command {
    #[cfg(target_os = "linux")]
    Run(Box<run::Args>),
    #[cfg(target_os = "linux")]
    Agent(Box<agent::Args>),
    #[cfg(target_os = "linux")]
    Mcp(Box<mcp::Args>),
    #[cfg(target_os = "linux")]
    Serve(Box<serve::Args>),
    #[cfg(target_os = "linux")]
    Doctor(doctor::Args),
    #[cfg(target_os = "linux")]
    Explain(Box<explain::Args>),
    #[cfg(target_os = "linux")]
    Stage(stage::Args),
    #[cfg(target_os = "linux")]
    Restore(restore::Args),
    #[cfg(target_os = "linux")]
    Allow(allow::Args),
    #[cfg(target_os = "linux")]
    Changes(undo::ChangesArgs),
    #[cfg(target_os = "linux")]
    Undo(undo::UndoArgs),
    #[cfg(target_os = "linux")]
    Cache(cache::Args),
    Policy(policy::Args),
    Redact(redact::Args),
    Sanitize(sanitize::Args),
    Frame(frame::Args),
    Osv(osv::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Run(args) => run::run(*args),
            #[cfg(target_os = "linux")]
            Self::Agent(args) => agent::run(*args),
            #[cfg(target_os = "linux")]
            Self::Mcp(args) => mcp::run(*args),
            #[cfg(target_os = "linux")]
            Self::Serve(args) => serve::run(*args),
            #[cfg(target_os = "linux")]
            Self::Doctor(args) => doctor::run(args),
            #[cfg(target_os = "linux")]
            Self::Explain(args) => explain::run(*args),
            #[cfg(target_os = "linux")]
            Self::Stage(args) => stage::run(args),
            #[cfg(target_os = "linux")]
            Self::Restore(args) => restore::run(args),
            #[cfg(target_os = "linux")]
            Self::Allow(args) => allow::run(args),
            #[cfg(target_os = "linux")]
            Self::Changes(args) => undo::changes(args),
            #[cfg(target_os = "linux")]
            Self::Undo(args) => undo::undo(args),
            #[cfg(target_os = "linux")]
            Self::Cache(args) => cache::run(args),
            Self::Policy(args) => policy::run(args),
            Self::Redact(args) => redact::run(args),
            Self::Sanitize(args) => sanitize::run(args),
            Self::Frame(args) => frame::run(args),
            Self::Osv(args) => osv::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
