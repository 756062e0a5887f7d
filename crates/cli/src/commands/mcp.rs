//! `fumehood mcp`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use fumehood::sanitize::terminal;
use fumehood::tools::Tools;
use fumehood::tools::mcp::{Accepted, Server, Wrapper};
use fumehood::{Outcome, Preset, UserDirectories};
use tokio::io::{stdin, stdout};

use super::notices::When;
use super::options::Options;
use super::{control, session};
use crate::say;

const ADVICE: &str =
    "If you need it, ask your user to run `fumehood allow --read PATH` or `fumehood allow HOST`.";

/// Serve shell, file and web tools over MCP, or confine another MCP server
///
/// Both speak MCP on standard input and output. A confined server starts from the `system` preset, and not from
/// your everyday policy. Its results are redacted and framed, and a tool that changes after its first listing is
/// refused until you accept it.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Show and accept the server's tools that were refused as new or changed, and do not start it
    #[arg(long, requires = "server")]
    accept: bool,
    /// The server to confine, and its arguments
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outcome = match (args.server.is_empty(), args.accept) {
        (true, _) => session::block_on(serve_tools(&args.options))?,
        (false, true) => accept(&args.server)?,
        (false, false) => session::block_on(confine(args))?,
    };
    Ok(outcome.shell_status().into())
}

async fn serve_tools(options: &Options) -> Result<Outcome> {
    let policy = options.everyday_policy()?.keep_caches_by_default().explain_denials().redact();
    session::with_hood(&policy, When::AtOnce, session::Home::Rescued, async |hood, signals| {
        let control = control::listen(hood, &policy, options.everyday_grants());
        let mut tools = Tools::new(hood.clone())?;
        if control::takes_grants() {
            tools = tools.advise(ADVICE);
        }
        let serving = async {
            tokio::select! {
                served = Server::new(tools).serve_stream(stdin(), stdout()) => served,
                () = control::stopped(control.as_ref()) => Ok(()),
            }
        };
        match signals.race(serving).await {
            Ok(served) => Ok(served.map(|()| Outcome::Exited(0))?),
            Err(signalled) => Ok(signalled),
        }
    })
    .await
}

async fn confine(Args { options, server, .. }: Args) -> Result<Outcome> {
    let (records, identity) = (records(), identity(&server));
    let accepted = Accepted::open(&records, &identity)?;
    let policy = options.named_policy(Preset::System)?.hide(records);
    let words: Vec<_> = identity.iter().map(|word| word.to_string_lossy()).collect();
    let line = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    // The client keeps this log, and people put tokens in a server's arguments.
    let line = fumehood::redact::Redactor::new().redact(&line).into_owned();
    let wrapper = Wrapper::new(server, accepted)
        .on_log(|text| drop(io::stderr().write_all(text.as_bytes())))
        .on_refusal(move |tool| {
            say(format_args!(
                "refused the tool {tool:?}, which is new or has changed; \
                 `fumehood mcp --accept -- {line}` shows and accepts it"
            ));
        });
    session::with_hood(&policy, When::AtOnce, session::Home::Rescued, async |hood, signals| {
        match signals.race(wrapper.serve_stream(hood, stdin(), stdout())).await {
            Ok(outcome) => Ok(outcome?),
            Err(signalled) => Ok(signalled),
        }
    })
    .await
}

fn accept(server: &[OsString]) -> Result<Outcome> {
    let changes = Accepted::open(&records(), &identity(server))?.accept_changes()?;
    if changes.is_empty() {
        say("no tool of that server has been refused; give its command as the client does");
    }
    for change in changes {
        let old = change.old.map_or("nothing".into(), |old| format!("{old:#}"));
        let text = format!("Accepted {:?}. It was {old}\nIt is now {:#}", change.name, change.new);
        writeln!(io::stdout(), "{}", terminal(&text))?;
    }
    Ok(Outcome::Exited(0))
}

fn records() -> PathBuf {
    UserDirectories::current().state().join("mcp")
}

/// The command, with its files in full: `node server.js` is another server in another directory.
fn identity(server: &[OsString]) -> Vec<OsString> {
    let in_full = |word: &OsString| match Path::new(word).is_file() {
        true => path::absolute(word).map_or_else(|_| word.clone(), OsString::from),
        false => word.clone(),
    };
    server.iter().map(in_full).collect()
}
