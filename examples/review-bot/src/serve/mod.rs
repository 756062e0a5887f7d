//! `review-bot serve`.

mod access;
mod api;
mod job;
mod webhook;
mod worker;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use fumehood::contain::{RelPath, Root};
use fumehood::gate::{self, Sealer, WebhookSecret};
use fumehood::redact::Secret;
use review_bot::config::Config;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinSet;

use self::access::Access;
use crate::cli::{AppArgs, stop_signal};
use crate::github::{self, AppKey, GitHub};
use crate::log_line;
use crate::review::{self, Reviewer};
use crate::store::{Store, now};

const WEBHOOK_SECRET: &str = "REVIEW_BOT_WEBHOOK_SECRET";
const MAX_CONNECTIONS: usize = 512;
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);

/// Take GitHub's webhooks, and review pull requests from a queue
///
/// The webhook secret is read from REVIEW_BOT_WEBHOOK_SECRET.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    github: github::Args,
    /// Plain HTTP; put a reverse proxy with TLS in front
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    queue: worker::Args,
    #[command(flatten)]
    review: review::Args,
}

struct App {
    store: Store,
    checkouts: PathBuf,
    github: GitHub,
    reviewer: Reviewer,
    webhook_secret: WebhookSecret,
    sealer: Sealer,
    access: Access,
    queue: worker::Args,
    queued: Notify,
    large_bodies: Semaphore,
}

/// A refusal, in words that hold nothing of the request's.
struct Problem(StatusCode, String);

pub async fn run(args: Args) -> Result<()> {
    let stop = stop_signal()?;
    let app = Arc::new(App::new(&args)?);
    app.reviewer.check(&Config::default()).await?;
    let routes = Router::new()
        .route("/webhook", post(webhook::receive))
        .route("/api/reviews", get(api::reviews))
        .route("/api/installations/{id}/digest", put(api::set_digest).delete(api::clear_digest))
        .with_state(app.clone());
    let listener = TcpListener::bind(args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    log_line(format_args!("listening on http://{}", listener.local_addr()?));

    let (stopping, stopped) = watch::channel(());
    let workers: JoinSet<()> =
        (0..app.queue.workers).map(|_| worker::work(app.clone(), stopped.clone())).collect();
    tokio::select! {
        () = gate::serve(listener, routes, MAX_CONNECTIONS) => {}
        () = expire(&app) => {}
        () = stop => {}
    }
    drop(stopping);
    workers.join_all().await;
    Ok(())
}

async fn expire(app: &App) {
    loop {
        if let Err(error) = app.store.expire(now()) {
            log_line(format_args!("cannot delete old records: {error:#}"));
        }
        tokio::time::sleep(EXPIRE_EVERY).await;
    }
}

impl App {
    fn new(args: &Args) -> Result<Self> {
        ensure!(args.queue.lease >= Duration::from_secs(1), "--lease must be 1s or more");
        let secret = std::env::var(WEBHOOK_SECRET).unwrap_or_default();
        let masked = Secret::new("WEBHOOK_SECRET", secret.clone()).ok().with_context(|| {
            format!("set {WEBHOOK_SECRET} to the App's webhook secret, of 8 characters or more")
        })?;
        let key = AppKey::read(&args.app.app_key)?;
        let store = Store::open(&args.app.state)?;
        Root::open(&store.directory)?.private_dir(&RelPath::new("checkouts")?)?;
        // Either could lie in a directory that every sandbox reads, such as one beneath /etc.
        let private = vec![args.app.app_key.canonicalize()?, store.file()];
        Ok(Self {
            reviewer: Reviewer::new(&args.review, vec![masked, key.secret()?], private)?,
            checkouts: store.directory.join("checkouts"),
            store,
            sealer: key.digest_sealer()?,
            github: GitHub::new(&args.github, key)?,
            webhook_secret: WebhookSecret::new(secret)?,
            access: Access::default(),
            queue: args.queue.clone(),
            queued: Notify::new(),
            large_bodies: Semaphore::new(webhook::LARGE_BODIES_AT_ONCE),
        })
    }
}

impl Problem {
    fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    fn store(error: anyhow::Error) -> Self {
        log_line(format_args!("the store failed: {error:#}"));
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the store failed; try again")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
