//! `fumehood osv`.

mod scope;
mod source;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use fumehood::osv::{Gap, GetError, Osv, Scope, Server, Status};

use self::scope::ScopeArgs;
use self::source::SourceArgs;
use crate::{filter, say};

const AFFECTED: u8 = 1;
const INCOMPLETE: u8 = 2;

/// Look up security advisories in OSV, or serve that lookup to an agent over MCP
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    source: SourceArgs,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the advisories for one exact version; exits 0 if clean, 1 if affected, 2 if incomplete
    Query {
        /// crates.io, npm, PyPI, Go, Maven, NuGet, RubyGems, Packagist, Hex or Pub
        ecosystem: String,
        /// The package's name
        name: String,
        /// One exact version, never a range
        version: String,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Show one advisory
    Get {
        /// Such as GHSA-35jh-r3h4-6jhm
        id: String,
        /// Taken only to say why it is refused
        #[arg(long, hide = true)]
        lockfile: Vec<PathBuf>,
    },
    /// Serve the MCP tools `query` and `get_vulnerability` on standard input and output
    Serve {
        /// Serve Streamable HTTP at /mcp on this loopback address instead
        #[arg(long, value_name = "ADDRESS:PORT")]
        listen: Option<SocketAddr>,
        /// Serve with no lockfile, so that the agent can send OSV any name
        #[arg(long, conflicts_with = "lockfile")]
        danger_any_package: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let offline = args.source.is_offline();
    let scope = args.action.scope()?;
    if let Action::Serve { danger_any_package, .. } = args.action {
        ensure!(
            offline || scope.is_some() || danger_any_package,
            "with no scope, an agent could send OSV any name; add --lockfile FILE, or --db PATH to stay offline"
        );
    }
    if let Some(scope) = &scope {
        scope::print_caveats(scope, offline);
    }
    let osv = args.source.open(scope)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(args.action.run(osv, args.json));
    // A read of standard input cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

impl Action {
    fn scope(&self) -> anyhow::Result<Option<Scope>> {
        match self {
            Self::Query { scope, .. } | Self::Serve { scope, .. } => scope.clone().build(),
            Self::Get { lockfile, .. } => {
                ensure!(
                    lockfile.is_empty(),
                    "`osv get` takes no --lockfile: a scope admits only the ids that its own queries \
                     returned. Leave the flag out, and add --db PATH to send nothing"
                );
                Ok(None)
            }
        }
    }

    async fn run(self, osv: Osv, json: bool) -> anyhow::Result<ExitCode> {
        match self {
            Self::Query { ecosystem, name, version, .. } => {
                let report = osv.query(ecosystem.parse()?, &name, &version).await?;
                print(&report, json)?;
                for gap in &report.gaps {
                    name_the_flag(gap);
                }
                return Ok(ExitCode::from(match report.status() {
                    Status::Clean => 0,
                    Status::Affected => AFFECTED,
                    Status::Incomplete => INCOMPLETE,
                }));
            }
            Self::Get { id, .. } => match osv.get(&id.parse()?).await {
                Err(GetError::Incomplete(gap)) => {
                    say(&gap);
                    name_the_flag(&gap);
                    return Ok(ExitCode::from(INCOMPLETE));
                }
                advisory => print(&advisory?, json)?,
            },
            Self::Serve { listen: None, .. } => Server::new(osv)?.serve_stdio().await?,
            Self::Serve { listen: Some(address), .. } => {
                ensure!(
                    address.ip().is_loopback(),
                    "the server has no authentication; listen on 127.0.0.1"
                );
                let listener = TcpListener::bind(address)
                    .with_context(|| format!("cannot listen on {address}"))?;
                say(format_args!("serving http://{}/mcp", listener.local_addr()?));
                Server::new(osv)?.serve_http(listener).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Says which flag raises the limit that a lookup reached.
fn name_the_flag(gap: &Gap) {
    match gap {
        Gap::TimedOut { .. } => say("to wait longer, raise --timeout SECONDS"),
        Gap::RequestLimit(_) => say("to allow more requests, raise --max-requests N"),
        _ => {}
    }
}

fn print(answer: &(impl std::fmt::Display + serde::Serialize), json: bool) -> anyhow::Result<()> {
    filter::write(&if json { serde_json::to_string(answer)? + "\n" } else { answer.to_string() })
}
