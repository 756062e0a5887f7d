//! The command line: parses, calls one verb, prints.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde_json::json;

use crate::claim::{release, take};
use crate::error::{Error, Result};
use crate::report::{self, Report};
use crate::session::{self, Identity};
use crate::store::{BusyTimeout, Store};
use crate::{doctor, hook, inbox, install, mcp, send, status, update, wake, work};

/// Agents exchange messages and claims, and no message can pose as authority
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 1 failure, 2 usage or no identity, 4 bad data, 5 conflict."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// Your session, from `attach`
    #[arg(long, global = true, help_heading = "Common options", value_name = "ID")]
    session: Option<String>,
    /// Your session's generation, from `attach`
    #[arg(long, global = true, help_heading = "Common options")]
    generation: Option<String>,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// Open a session of a participant; any older session of it goes stale
    Attach {
        /// The name that others send to
        #[arg(long, value_name = "NAME")]
        participant: String,
        /// The directory that claims stay within; by default the checkout around the current directory
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
    Message(send::Send),
    Inbox(inbox::Inbox),
    Reply(send::Reply),
    Ack(inbox::Ack),
    Claim(take::Take),
    /// Release one of your claims, or all of them if none is named
    Release {
        #[command(flatten)]
        release: release::Release,
        #[command(flatten)]
        force: release::Force,
    },
    Work(work::Work),
    Finish(work::Finish),
    Status(status::Status),
    Wake(wake::Wake),
    /// End your session and release your claims
    Detach,
    Mcp(mcp::Mcp),
    Hook(hook::Hook),
    /// Add the hooks and allow rules to the settings of Claude Code, and of Codex if you have it
    Install(install::Install),
    /// Take out what `install` added and you have not changed since
    Uninstall(install::Target),
    Update(update::Update),
    /// Check the store and what is installed
    Doctor,
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            report::print_error(&Error::Usage(error.to_string()).printable());
            // To a client, a hook's exit code 2 means "block this".
            let is_hook = std::env::args_os().nth(1).is_some_and(|verb| verb == "hook");
            return ExitCode::from(if is_hook { 0 } else { 2 });
        }
    };
    let json = cli.json;
    if let Verb::Hook(hook) = cli.verb {
        return hook::run(hook, identity(cli.session, cli.generation));
    }
    let Err(error) = run(cli) else { return ExitCode::SUCCESS };
    report::print_error(&format!("coordinator: {}", error.printable()));
    if json {
        let object = json!({ "error": error.printable(), "code": error.exit_code() });
        let _ = report::print(&object.to_string());
    }
    error.exit_code().into()
}

fn identity(session: Option<String>, generation: Option<String>) -> Option<Identity> {
    Some(Identity { session: session?, generation: generation? })
}

fn run(cli: Cli) -> Result<()> {
    let given = identity(cli.session, cli.generation);
    let print = |report: Report| {
        Ok(report::print(&if cli.json { report.json.to_string() } else { report.text })?)
    };
    let open = || Store::open(BusyTimeout::Verb);
    // A missing identity is reported before the store is touched.
    let signed_in = || Ok::<_, Error>((given.as_ref().ok_or_else(Error::no_identity)?, open()?));
    macro_rules! signed {
        ($verb:path, $($argument:expr),+) => {
            signed_in().and_then(|(identity, mut store)| $verb(&mut store, identity, $($argument),+))
        };
    }
    print(match cli.verb {
        Verb::Attach { participant, workspace } => {
            let identity = session::attach(&mut open()?, &participant, workspace.as_deref())?;
            let json = json!({ "session": identity.session, "generation": identity.generation });
            Report::new(identity.flags(), json)
        }
        Verb::Message(message) => signed!(send::send, message)?,
        Verb::Inbox(inbox) => return signed!(inbox::read, inbox, print),
        Verb::Reply(reply) => signed!(send::reply, reply)?,
        Verb::Ack(ack) => signed!(inbox::acknowledge, ack)?,
        Verb::Claim(claim) => signed!(take::take, claim)?,
        Verb::Release { release, force } => signed!(release::run, release, force)?,
        Verb::Work(work) => signed!(work::start, work)?,
        Verb::Finish(finish) => signed!(work::finish, finish)?,
        Verb::Status(status) => status::show(&mut open()?, given.as_ref(), status)?,
        Verb::Wake(wake) => signed!(wake::consent, wake)?,
        Verb::Detach => {
            let (identity, mut store) = signed_in()?;
            identity.act(&mut store, session::close)?
        }
        Verb::Mcp(mcp) => return mcp::serve(open()?, given, mcp),
        Verb::Hook(_) => unreachable!("a hook has exit codes of its own"),
        Verb::Install(options) => install::install(&mut open()?, &options)?,
        Verb::Uninstall(target) => install::uninstall(&mut open()?, &target)?,
        Verb::Update(update) => update::run(update)?,
        Verb::Doctor => doctor::examine()?,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_verbs_options_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
