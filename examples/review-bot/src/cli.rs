//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fumehood::egress::{Transport, UpstreamProxy};
use tokio::signal::unix::{SignalKind, signal};

use crate::{digest, local, serve};

/// An agent reviews untrusted pull requests
#[derive(Parser)]
#[command(version)]
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    Review(local::Args),
    Serve(serve::Args),
    Digest(digest::Args),
}

/// What `serve` and `digest` must agree on.
#[derive(clap::Args)]
pub struct AppArgs {
    /// A private directory for the database and checkouts; it is made if absent
    #[arg(long, value_name = "DIR", env = "REVIEW_BOT_STATE")]
    pub state: PathBuf,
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
            Command::Digest(args) => digest::run(args).await,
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
