//! The HTTP interface, and what the door asks for on each route.

pub mod demo;
mod extract;
mod pairing;
mod problem;
mod sessions;
mod webmcp;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use fumehood::gate::{Access, Door, RateLimit, TokenShown};
use serde_json::{Value, json};

use self::problem::Problem;
use crate::app::App;

const REQUESTS_PER_MINUTE: u32 = 600;
const STYLE: &str = include_str!("../../web/style.css");

pub fn bridge(app: &Arc<App>) -> Router {
    let door = Door::new(app.port)
        .sites(app.pairing.clone())
        .rate_limit(RateLimit::new(REQUESTS_PER_MINUTE, Duration::from_secs(60)))
        .route("/health", Access::KnownSite)
        .route("/connect/claim", Access::Claim)
        .route("/connect", Access::Approval)
        .route("/webmcp", Access::PairedSite);
    let routes = Router::new()
        .route("/health", get(health))
        .route("/connect/claim", post(pairing::claim))
        .route("/connect/{id}", get(pairing::page))
        .route("/connect/{id}/style.css", file("text/css", STYLE))
        .route("/connect/{id}/approve.js", script(include_str!("../../web/approve.js")))
        .route("/connect/{id}/question", get(pairing::question))
        .route("/connect/{id}/decide", post(pairing::decide))
        .route("/session/prepare", post(sessions::prepare))
        .route("/session/{id}", get(sessions::status))
        .route("/session/{id}/stream", get(sessions::stream))
        .route("/session/{id}/approve", post(sessions::approve))
        .route("/session/{id}/prompt", post(sessions::prompt))
        .route("/session/{id}/cancel-turn", post(sessions::cancel_turn))
        .route("/session/{id}/cancel", post(sessions::cancel))
        .route("/session/{id}/close", post(sessions::close))
        .route("/webmcp/register", get(webmcp::register))
        .route("/webmcp/channel/{id}", get(webmcp::channel))
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "bad_method",
                "this route has no such method",
            )
        })
        .with_state(Arc::clone(app));
    Router::new().fallback_service(routes).layer(door)
}

async fn health(State(app): State<Arc<App>>, token: Option<Extension<TokenShown>>) -> Json<Value> {
    Json(json!({
        // Leuria's client knows a bridge by this member.
        "leuria": env!("CARGO_PKG_VERSION"),
        "ok": true,
        "agent": app.agent.name(),
        "approvals": "page",
        "paired": token.is_some(),
    }))
}

fn script<S: Clone + Send + Sync + 'static>(text: &'static str) -> MethodRouter<S> {
    file("text/javascript", text)
}

fn file<S: Clone + Send + Sync + 'static>(kind: &str, text: &'static str) -> MethodRouter<S> {
    get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text))
}
