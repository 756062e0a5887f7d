//! The command line.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use fumehood::gate::{self, Origin, Pairing};
use fumehood::package::{Registry, Release};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::agent::{self, Installed};
use crate::app::App;
use crate::control::{self, Request};
use crate::state::StateDir;
use crate::{desktop, routes};

const MAX_CONNECTIONS: usize = 512;

/// Lets a website use your own AI agent, and nothing else of yours.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Where the agent's settings, the paired sites and the log are kept
    /// [default: ~/.local/state/fumehood-bridge]
    #[arg(long, global = true, env = "BRIDGE_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the bridge on 127.0.0.1
    Serve(Serve),
    /// Ask whether a site may connect, on a page of the bridge's own
    Link {
        #[arg(help = "A leuria://connect link, or a site such as https://example.com")]
        #[arg(value_name = "LINK|ORIGIN")]
        target: String,
        /// With a site: the code that its page shows
        #[arg(allow_hyphen_values = true)]
        nonce: Option<String>,
    },
    /// Make the bridge the desktop's handler of leuria: links, so that pairing is one click
    Register {
        /// Stop being that handler
        #[arg(long)]
        remove: bool,
    },
    /// List the paired sites
    Sites {
        #[command(subcommand)]
        change: Option<SitesChange>,
    },
    /// Install an ACP adapter from your npm registry, verified and with no script run
    Install {
        /// The adapter, at an exact version
        #[arg(value_name = "PACKAGE@VERSION")]
        release: Release,
        /// Another registry than the one that npm is set to use
        #[arg(long, value_name = "URL")]
        registry: Option<String>,
    },
    /// Check that the agent calls a page's tool and does nothing else
    Test,
    /// Be the demo's agent, over standard input and output
    #[command(hide = true)]
    ScriptedAgent,
    /// Relay MCP from standard input and output, for an agent that has no HTTP transport
    #[command(hide = true)]
    McpRelay { url: String },
}

#[derive(clap::Args)]
struct Serve {
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 19570)]
    port: u16,
    /// Let a site ask without `bridge link`. Any site can then tell that the bridge is running
    #[arg(long)]
    open_pairing: bool,
    /// Also serve the demo site, on a port of its own
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "19571")]
    demo: Option<u16>,
}

#[derive(Subcommand)]
enum SitesChange {
    /// Take back a site's access and end its sessions
    Revoke {
        /// The site, as `bridge sites` lists it
        origin: Origin,
    },
}

#[tokio::main]
pub async fn run() -> Result<()> {
    let cli = Cli::parse();
    let state = || StateDir::open(cli.state.as_deref());
    let request = match cli.command {
        Command::Serve(options) => return serve(state()?, options).await,
        Command::Install { release, registry } => {
            // Parsed here, since clap's error would quote a URL's password.
            let registry = registry.map(|url| url.parse::<Registry>()).transpose()?;
            return agent::package::install(&state()?, &release, registry).await;
        }
        Command::Test => return agent::trial::run(&state()?).await,
        Command::Register { remove: false } => return desktop::register(&state()?),
        Command::Register { remove: true } => return desktop::unregister(),
        Command::ScriptedAgent => return agent::scripted::run().await,
        Command::McpRelay { url } => return agent::mcp_client::relay(&url),
        Command::Link { target, nonce } => return link(&state()?, &target, nonce).await,
        Command::Sites { change: None } => Request::Sites,
        Command::Sites { change: Some(SitesChange::Revoke { origin }) } => Request::Revoke(origin),
    };
    println!("{}", control::send(&state()?, request).await?);
    Ok(())
}

async fn link(state: &StateDir, target: &str, nonce: Option<String>) -> Result<()> {
    let was_clicked = nonce.is_none();
    let (origin, nonce) = match nonce {
        Some(nonce) => (target.parse()?, nonce),
        None => desktop::parse_link(target)?,
    };
    let page = control::send(state, Request::Link { origin: origin.clone(), nonce }).await?;
    println!("Allow or refuse {origin} at {page}");
    if was_clicked { desktop::open(&page) } else { Ok(()) }
}

async fn serve(state: StateDir, options: Serve) -> Result<()> {
    let _lock = state.lock()?.context("a bridge is already running with this state directory")?;
    let agent = Installed::load(&state)?;
    agent.require_tested()?;
    let mut pairing = Pairing::new(state.sites()?);
    if options.open_pairing {
        pairing = pairing.danger_open_to_any_site();
    }
    let (listener, port) = bind(options.port, "--port").await?;
    let demo = match options.demo {
        Some(port) => Some(bind(port, "--demo").await?),
        None => None,
    };
    let control = control::listen(&state)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let app = App::new(port, pairing, agent, state.audit()?);

    println!("Bridge: http://127.0.0.1:{port}\nAgent:  {}", app.agent);
    agent::warn_of_weaker_sandbox();
    if let Some((listener, demo_port)) = demo {
        println!("Demo:   http://127.0.0.1:{demo_port}");
        tokio::spawn(gate::serve(listener, routes::demo::site(port), MAX_CONNECTIONS));
    }
    tokio::select! {
        () = gate::serve(listener, routes::bridge(&app), MAX_CONNECTIONS) => {}
        () = control::serve(control, &app) => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}

async fn bind(port: u16, option: &str) -> Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port} (choose another with {option})"))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}
