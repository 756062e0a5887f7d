//! The command line.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Parser;
use fumehood::egress::{Client, ClientBuilder, Rules, Transport, UpstreamProxy};
use tokio::signal::unix::{SignalKind, signal};
use url::{Host, Url};

use crate::{digest, local, models, serve, store};

/// An agent reviews untrusted pull requests
#[derive(Parser)]
#[command(version)]
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    Review(local::Args),
    Serve(serve::Args),
    Api(serve::ApiArgs),
    Worker(serve::WorkerArgs),
    Migrate(store::MigrateArgs),
    Digest(digest::Args),
    Models(models::Args),
}

/// What all the parts of one bot must agree on.
#[derive(clap::Args)]
pub struct AppArgs {
    #[command(flatten)]
    pub store: store::Args,
    /// The GitHub App's private key, as GitHub gave it
    #[arg(long, value_name = "FILE", env = "REVIEW_BOT_APP_KEY")]
    #[arg(hide_env_values = true)]
    pub app_key: PathBuf,
}

pub fn run() -> Result<()> {
    let command = Command::parse();
    let runtime = tokio::runtime::Runtime::new()?;
    // Dropping the runtime drops every task, which ends its sandbox and removes its checkout.
    runtime.block_on(async {
        match command {
            Command::Review(args) => local::run(args).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Api(args) => serve::run_api(args).await,
            Command::Worker(args) => serve::run_worker(args).await,
            Command::Migrate(args) => store::migrate(args).await,
            Command::Digest(args) => digest::run(args).await,
            Command::Models(args) => models::run(args).await,
        }
    })
}

/// Catches SIGINT and SIGTERM from now on, and ends at the first.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// Goes through the operator's `https_proxy`, if one is set.
pub fn transport() -> Result<Transport> {
    Ok(match UpstreamProxy::from_env()? {
        Some(proxy) => Transport::new().upstream_proxy(proxy),
        None => Transport::new(),
    })
}

/// A client for one service and no other host. The operator chose it, so its address may be private.
pub fn client_for(base: &Url) -> Result<ClientBuilder> {
    let client = Client::builder().transport(transport()?);
    let (Some(host), Some(port)) = (base.host(), base.port_or_known_default()) else {
        bail!("it must name a host");
    };
    let is_loopback = match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    if is_loopback {
        let base = base.as_str().trim_end_matches('/');
        Ok(client.rules(Rules::new()).danger_allow_loopback_base_url(base))
    } else if base.scheme() == "https" {
        Ok(client.rules(Rules::new().allow_private(format!("{host}:{port}").parse()?)))
    } else {
        bail!("it must start with https://, unless it is on loopback")
    }
}
