//! `POST /webhook`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use fumehood::gate::{Verified, WebhookError};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

use super::{Api, Problem};
use crate::github::PullId;
use crate::store::Event;

/// Anyone can send a body, and it must be held whole before its signature can be checked.
pub const LARGE_BODIES_AT_ONCE: usize = 8;
const LARGE_BODY_BYTES: u64 = 256 << 10;
const MAX_BODY_BYTES: usize = 25 << 20;
const MAX_DELIVERY_ID_BYTES: usize = 100;
/// GitHub gives up after this long.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const STORE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn receive(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, &'static str), Problem> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let unsigned = |error: WebhookError| Problem::new(StatusCode::UNAUTHORIZED, error);
    let bad = |why| Problem::new(StatusCode::BAD_REQUEST, why);
    let signature = text("x-hub-signature-256").ok_or(WebhookError::Unsigned).map_err(unsigned)?;
    let read = async {
        let is_large = body.size_hint().upper().is_none_or(|bytes| bytes > LARGE_BODY_BYTES);
        let turn = if is_large { api.large_bodies.acquire().await.ok() } else { None };
        (to_bytes(body, MAX_BODY_BYTES).await, turn)
    };
    let (body, _turn) = (tokio::time::timeout(BODY_TIMEOUT, read).await)
        .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over 10 s"))?;
    let body =
        body.map_err(|_| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 25 MiB"))?;

    let event = block_in_place(|| {
        let body = api.webhook_secret.verify(Some(signature), &body).map_err(unsigned)?;
        event(text("x-github-event").unwrap_or_default(), body).map_err(bad)
    })?;
    let id = text("x-github-delivery").filter(|id| (1..=MAX_DELIVERY_ID_BYTES).contains(&id.len()));
    let id = id.ok_or_else(|| bad("X-GitHub-Delivery is missing, or over 100 bytes"))?;
    let Some(event) = event else { return Ok((StatusCode::OK, "ignored")) };
    // GitHub hangs up after 10 s and does not send it again, so the storing must outlast the request.
    let storing = tokio::spawn(store(api.clone(), id.into(), Sha256::digest(&body).into(), event));
    storing.await.map_err(|panic| Problem::store(panic.into()))?
}

async fn store(
    api: Arc<Api>,
    id: String,
    body_sha256: [u8; 32],
    event: Event,
) -> Result<(StatusCode, &'static str), Problem> {
    let deliver = |now| api.store.deliver(&id, &body_sha256, &event, now);
    if !api.store.retry(STORE_TIMEOUT, deliver).await.map_err(Problem::store)? {
        return Ok((StatusCode::OK, "seen before"));
    }
    api.queued.notify_one();
    Ok((StatusCode::ACCEPTED, "accepted"))
}

/// What a webhook asks for, if anything. The signature does not cover `name`, so each kind of
/// event must have members that no other has.
fn event(name: &str, body: Verified<'_>) -> Result<Option<Event>, &'static str> {
    let payload: Value = serde_json::from_slice(body.body())
        .map_err(|_| "the body is not JSON; set the webhook's content type to application/json")?;
    let installation = payload["installation"]["id"].as_i64();
    let request = &payload["pull_request"];
    let time = request["updated_at"].as_str().map(String::from);
    let pull = || {
        Some(PullId {
            installation: installation?,
            repository_id: payload["repository"]["id"].as_i64()?,
            repository: Deserialize::deserialize(&payload["repository"]["full_name"]).ok()?,
            number: request["number"].as_i64().filter(|number| *number > 0)?,
        })
    };
    let queue = |former_base: &Value| {
        let branch = |name: &Value| name.as_str().filter(|name| !name.is_empty()).map(String::from);
        Some(Event::Queue {
            pull: pull()?,
            head: Deserialize::deserialize(&request["head"]["sha"]).ok()?,
            base: branch(&request["base"]["ref"])?,
            former_base: branch(former_base)?,
            time: time.clone()?,
        })
    };
    let event = match (name, payload["action"].as_str().unwrap_or_default()) {
        ("pull_request", "opened" | "reopened" | "synchronize" | "ready_for_review") => {
            queue(&request["base"]["ref"])
        }
        // The same head makes another diff against another base.
        ("pull_request", "edited") if payload["changes"]["base"].is_object() => {
            queue(&payload["changes"]["base"]["ref"]["from"])
        }
        ("pull_request", "closed" | "converted_to_draft") => {
            pull().zip(time).map(|(pull, time)| Event::Cancel { pull, time })
        }
        ("installation", "deleted") => installation
            .filter(|_| payload["installation"]["app_id"].is_number())
            .map(|installation| Event::Uninstall { installation }),
        ("installation_repositories", "removed") => {
            let removed = payload["repositories_removed"].as_array();
            installation.zip(removed).map(|(installation, removed)| {
                let ids = removed.iter().filter_map(|it| it["id"].as_i64()).collect();
                Event::RemoveRepositories { installation, ids }
            })
        }
        _ => return Ok(None),
    };
    event.map(Some).ok_or("the body lacks a member that this event has, or one is malformed")
}
