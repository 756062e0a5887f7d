//! `fumehood osv`.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use fumehood::egress::{Transport, UpstreamProxy};
use fumehood::osv::{Api, Caveat, Database, GetError, IndexState, Osv, Scope, Server, Status};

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

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
struct SourceArgs {
    /// Answer from an OSV zip export or a folder of records, and send nothing
    #[arg(long, global = true, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Neither use nor keep an index of the database
    #[arg(long, global = true)]
    no_cache: bool,
    /// Ask this host instead of the public OSV API
    #[arg(long, global = true, value_name = "URL")]
    base_url: Option<String>,
    /// Give up on a request after this long [default: 20]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Make at most this many requests [default: 10000]
    #[arg(long, global = true, value_name = "N")]
    max_requests: Option<u32>,
}

// Not global: clap would let values after the subcommand replace those before it, and so lose an exclusion.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Scope")]
struct ScopeArgs {
    /// Allow only the public packages in this Cargo.lock, package-lock.json, uv.lock, poetry.lock,
    /// requirements.txt or go.mod (repeatable)
    #[arg(long, value_name = "FILE")]
    lockfile: Vec<PathBuf>,
    /// Keep matching names out of scope, such as 'acme-*' (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Treat the packages that lockfiles take from this registry as public (repeatable)
    #[arg(long, value_name = "URL")]
    public_registry: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let offline = args.source.db.is_some();
    let scope = args.action.scope()?;
    if let Action::Serve { danger_any_package, .. } = args.action {
        ensure!(
            offline || scope.is_some() || danger_any_package,
            "with no scope, an agent could send OSV any name; add --lockfile FILE, or --db PATH to stay offline"
        );
    }
    for caveat in scope.iter().flat_map(Scope::caveats) {
        match caveat {
            Caveat::Unproven { .. } if offline => {}
            Caveat::Unproven { .. } => say(format_args!("{caveat} (use --exclude GLOB)")),
            Caveat::UnlistedRegistry { url, .. } => {
                let url = shell_word(url);
                say(format_args!("{caveat}; if it is public, add --public-registry {url}"));
            }
            _ => say(caveat),
        }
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
                return Ok(ExitCode::from(match report.status() {
                    Status::Clean => 0,
                    Status::Affected => AFFECTED,
                    Status::Incomplete => INCOMPLETE,
                }));
            }
            Self::Get { id, .. } => match osv.get(&id.parse()?).await {
                Err(GetError::Incomplete(gap)) => {
                    say(gap);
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

impl SourceArgs {
    fn open(self, scope: Option<Scope>) -> anyhow::Result<Osv> {
        let osv = match &self.db {
            Some(path) => {
                ensure!(self.base_url.is_none(), "give --db or --base-url, not both");
                let database = match cache_folder().filter(|_| !self.no_cache) {
                    Some(cache) => Database::open_cached(path, cache)?,
                    None => Database::open(path)?,
                };
                if let IndexState::NotSaved(error) = database.index_state() {
                    say(format_args!(
                        "cannot keep the index: {error}; set XDG_CACHE_HOME or add --no-cache"
                    ));
                }
                Osv::offline(database)
            }
            None => Osv::danger_online_unscoped(self.api()?),
        };
        Ok(scope.into_iter().fold(osv, Osv::with_scope))
    }

    fn api(self) -> anyhow::Result<Api> {
        let mut api = Api::builder();
        if let Some(proxy) = UpstreamProxy::from_env()? {
            api = api.transport(Transport::new().upstream_proxy(proxy));
        }
        if let Some(url) = self.base_url {
            api = api.base_url(url);
        }
        if let Some(seconds) = self.timeout {
            api = api.timeout(Duration::from_secs(seconds.into()));
        }
        if let Some(requests) = self.max_requests {
            api = api.max_requests(requests);
        }
        Ok(api.build()?)
    }
}

impl ScopeArgs {
    fn build(self) -> anyhow::Result<Option<Scope>> {
        if self.lockfile.is_empty() {
            ensure!(
                self.exclude.is_empty() && self.public_registry.is_empty(),
                "--exclude and --public-registry need a --lockfile"
            );
            return Ok(None);
        }
        let private_modules =
            ["GOPRIVATE", "GONOPROXY", "GONOSUMDB"].into_iter().flat_map(std::env::var);
        let scope =
            self.lockfile.into_iter().fold(Scope::builder(), |scope, path| scope.lockfile(path));
        let scope =
            self.public_registry.into_iter().fold(scope, |scope, url| scope.public_registry(url));
        let scope = self
            .exclude
            .into_iter()
            .chain(private_modules)
            .fold(scope, |scope, glob| scope.exclude(glob));
        Ok(Some(scope.build()?))
    }
}

/// The URL comes from a lockfile, and is printed to be pasted into a shell.
fn shell_word(url: &str) -> String {
    let plain = url.bytes().all(|b| b.is_ascii_alphanumeric() || b":/._-".contains(&b));
    if plain { url.to_owned() } else { format!("'{}'", url.replace('\'', r"'\''")) }
}

fn cache_folder() -> Option<PathBuf> {
    let chosen =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(
        chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("fumehood").join("osv"),
    )
}

fn print(answer: &(impl std::fmt::Display + serde::Serialize), json: bool) -> anyhow::Result<()> {
    filter::write(&if json { serde_json::to_string(answer)? + "\n" } else { answer.to_string() })
}
