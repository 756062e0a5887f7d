//! `plugin-host serve`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use fumehood::gate::{self, Token};
use tokio::net::TcpListener;

use crate::confine::{self, Limits};
use crate::log;
use crate::routes::{self, App};
use crate::server::Servers;
use crate::store::Store;

const MAX_CONNECTIONS: usize = 512;

#[derive(clap::Args)]
pub struct Options {
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 19580)]
    port: u16,
    /// A directory that every plugin's server may read, except for `.env` and other key files
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long a plugin has to answer an RPC
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    rpc_timeout: u64,
    #[command(flatten)]
    limits: Limits,
}

pub async fn run(store: Store, options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let _only_host = store.lock_for_serving()?;
    let project = options.project.map(|directory| find_project(&store, &directory)).transpose()?;
    let mut policy = options.limits.policy(ByteSize::mib(512));
    if let Some(project) = &project {
        policy = policy.read(project).search(project);
    }
    store.require_unreadable(&policy)?;
    if let Err(error) = confine::check(&policy).await {
        log::error(&error.context("no plugin's server will start"));
    }
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await.with_context(|| {
            format!("cannot listen on port {} (choose another with --port)", options.port)
        })?;
    let port = listener.local_addr()?.port();

    let (store, token) = (Arc::new(store), Token::generate());
    let servers = Servers::new(Arc::clone(&store), policy)?;
    let scan = store.scan()?;
    for unusable in &scan.unusable {
        log::note(unusable);
    }
    for plugin in &scan.plugins {
        servers.start(plugin);
    }
    let app = App::new(store, servers, project, Duration::from_secs(options.rpc_timeout));

    let page = app.page_passes.issue("host");
    println!("Open http://127.0.0.1:{port}/view/{}/#{}", page.expose(), token.expose());
    tokio::select! {
        () = gate::serve(listener, routes::all(&app, port, &token), MAX_CONNECTIONS) => {}
        () = stop => {}
    }
    app.servers.stop_all().await;
    Ok(())
}

fn find_project(store: &Store, directory: &Path) -> Result<PathBuf> {
    let real = directory
        .canonicalize()
        .with_context(|| format!("cannot use {directory:?} as the project"))?;
    ensure!(real.is_dir(), "cannot use {directory:?} as the project: it is not a directory");
    store.require_no_overlap(&real)?;
    Ok(real)
}
