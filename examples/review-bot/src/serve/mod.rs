//! `review-bot api`, `review-bot worker`, and `review-bot serve`, which is both in one process.

mod api;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use fumehood::gate;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use self::api::Api;
use self::worker::Worker;
use crate::cli::{AppArgs, stop_signal};
use crate::github::{self, AppKey, GitHub};
use crate::log_line;
use crate::store::Store;

const MAX_CONNECTIONS: usize = 512;
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// Take GitHub's webhooks, and review pull requests from a queue
///
/// The webhook secret is read from REVIEW_BOT_WEBHOOK_SECRET.
#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    #[command(flatten)]
    api: ApiArgs,
    #[command(flatten)]
    work: worker::Args,
}

/// Take GitHub's webhooks and serve the API, for workers that run elsewhere
///
/// The webhook secret is read from REVIEW_BOT_WEBHOOK_SECRET. This needs no sandbox and no model's key.
#[derive(clap::Args)]
pub struct ApiArgs {
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    github: github::Args,
    /// Plain HTTP; put a reverse proxy with TLS in front
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

/// Review pull requests from the queue, which any number of workers can share
#[derive(clap::Args)]
pub struct WorkerArgs {
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    github: github::Args,
    /// Answer GET /healthz here
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    work: worker::Args,
}

/// What the two parts of one process share.
#[derive(Clone)]
struct Shared {
    store: Store,
    github: Arc<GitHub>,
    queued: Arc<Notify>,
}

pub async fn run(Args { api, work }: Args) -> Result<()> {
    let stop = stop_signal()?;
    let shared = Shared::open(&api.app, &api.github).await?;
    let routes = Api::routes(shared.clone())?;
    let worker = Worker::start(shared.clone(), &api.app, &work).await?;
    let listener = listen(api.listen).await?;
    worker.run_until(answer(listener, routes, &shared.store, stop)).await;
    Ok(())
}

pub async fn run_api(args: ApiArgs) -> Result<()> {
    let stop = stop_signal()?;
    let shared = Shared::open(&args.app, &args.github).await?;
    let routes = Api::routes(shared.clone())?;
    shared.name_store();
    answer(listen(args.listen).await?, routes, &shared.store, stop).await;
    Ok(())
}

pub async fn run_worker(args: WorkerArgs) -> Result<()> {
    let stop = stop_signal()?;
    let shared = Shared::open(&args.app, &args.github).await?;
    let worker = Worker::start(shared.clone(), &args.app, &args.work).await?;
    shared.name_store();
    if let Some(address) = args.listen {
        let listener = listen(address).await?;
        worker.run_until(answer(listener, Router::new(), &shared.store, stop)).await;
    } else {
        log_line("waiting for reviews");
        worker.run_until(stop).await;
    }
    Ok(())
}

impl Shared {
    async fn open(app: &AppArgs, github: &github::Args) -> Result<Self> {
        let github = Arc::new(GitHub::new(github, AppKey::read(&app.app_key)?)?);
        Ok(Self { store: app.store.open().await?, github, queued: Arc::default() })
    }

    /// A part that lacks the URL would otherwise idle on a queue of its own, with no sign of why.
    fn name_store(&self) {
        match &self.store.file {
            Some(file) => log_line(format_args!("the queue is in {file:?}")),
            None => log_line("the queue is in Postgres"),
        }
    }
}

async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    log_line(format_args!("listening on http://{}", listener.local_addr()?));
    Ok(listener)
}

/// Serves `routes` and the health route until `stop`.
async fn answer(
    listener: TcpListener,
    routes: Router,
    store: &Store,
    stop: impl Future<Output = ()>,
) {
    let routes = routes.route("/healthz", get(health).with_state(store.clone()));
    tokio::select! {
        () = gate::serve(listener, routes, MAX_CONNECTIONS) => {}
        () = stop => {}
    }
}

async fn health(State(store): State<Store>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, store.now()).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer"),
    }
}
