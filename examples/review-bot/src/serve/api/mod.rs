//! The part that faces the internet. It starts no sandbox, and reads no model's key.

mod access;
mod users;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use fumehood::gate::{Sealer, WebhookSecret};
use fumehood::redact::Secret;
use serde_json::json;
use tokio::sync::{Notify, Semaphore};

use self::access::Access;
use super::Shared;
use crate::github::GitHub;
use crate::log_line;
use crate::secrets::{WEBHOOK_SECRET, variable};
use crate::store::Store;

const EXPIRE_EVERY: Duration = Duration::from_secs(3600);

pub struct Api {
    store: Store,
    github: Arc<GitHub>,
    queued: Arc<Notify>,
    webhook_secret: WebhookSecret,
    sealer: Sealer,
    access: Access,
    large_bodies: Semaphore,
}

/// A refusal, in words that hold nothing of the request's.
struct Problem(StatusCode, String);

impl Api {
    /// It also starts to delete old records.
    pub(super) fn routes(Shared { store, github, queued }: Shared) -> Result<Router> {
        let can_be_masked = |secret: &String| Secret::new("SECRET", secret.clone()).is_ok();
        let secret = variable(WEBHOOK_SECRET).filter(can_be_masked).with_context(|| {
            format!("set {WEBHOOK_SECRET} to the App's webhook secret, of 8 characters or more")
        })?;
        tokio::spawn(expire(store.clone()));
        let api = Self {
            sealer: github.key.digest_sealer()?,
            store,
            github,
            queued,
            webhook_secret: WebhookSecret::new(secret)?,
            access: Access::default(),
            large_bodies: Semaphore::new(webhook::LARGE_BODIES_AT_ONCE),
        };
        let digest = put(users::set_digest).delete(users::clear_digest);
        Ok(Router::new()
            .route("/webhook", post(webhook::receive))
            .route("/api/reviews", get(users::reviews))
            .route("/api/installations/{id}/digest", digest)
            .with_state(Arc::new(api)))
    }
}

async fn expire(store: Store) {
    loop {
        if let Err(error) = async { store.expire(store.now().await?).await }.await {
            log_line(format_args!("cannot delete old records: {error}"));
        }
        tokio::time::sleep(EXPIRE_EVERY).await;
    }
}

impl Problem {
    fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    fn store(error: anyhow::Error) -> Self {
        log_line(format_args!("the store failed: {error}"));
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the store failed; try again")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
