//! The site's long poll, and the visitor's approval page.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Html;
use fumehood::gate::{Claim, Decision, Nonce, PairingError, Question};
use fumehood::sanitize;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::extract::{Body, Site};
use super::problem::Problem;
use crate::app::App;

const LONG_POLL: Duration = Duration::from_secs(25);

#[derive(Deserialize)]
pub struct ClaimBody {
    nonce: Nonce,
    app: Option<String>,
}

#[derive(Deserialize)]
pub struct Answer {
    allow: bool,
}

pub async fn claim(
    State(app): State<Arc<App>>,
    Site(origin): Site,
    Body(body): Body<ClaimBody>,
) -> Result<Json<Value>, Problem> {
    let _held = app.held_open.take(&origin)?;
    let deadline = Instant::now() + LONG_POLL;
    let name = body.app.unwrap_or_default();
    let status = loop {
        let changed = app.pairing_changed.notified();
        let claim = app.pairing.claim(&origin, body.nonce, &name)?;
        if let Claim::Allowed(token) = claim {
            app.audit.record(&origin, "paired", json!({}));
            return Ok(Json(json!({ "status": "allowed", "token": token.expose() })));
        }
        // A page that gets 404 tries again, since its link may still be on the way.
        app.pairing.check(&origin, body.nonce)?;
        match claim {
            Claim::Opened(question) => {
                println!("Allow or refuse {origin} at {}", app.announce_question(&question));
            }
            Claim::Pending => {}
            _ => break "denied",
        }
        if timeout_at(deadline, changed).await.is_err() {
            // Every other end of a question wakes this poll.
            let expired = |error| Problem::new(StatusCode::GONE, "expired", error);
            app.pairing.check(&origin, body.nonce).map_err(expired)?;
            break "pending";
        }
    };
    Ok(Json(json!({ "status": status })))
}

pub async fn page(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Html<String>, Problem> {
    let question = waiting(&app, &id)?;
    Ok(Html(include_str!("../../web/approve.html").replace("{id}", question.id.expose())))
}

pub async fn question(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    let Question { origin, app: name, .. } = waiting(&app, &id)?;
    Ok(Json(json!({
        "origin": origin,
        "app": sanitize::plain(&name).as_str(),
        "agent": app.agent.name(),
        "https": origin.is_https(),
        "loopback": origin.is_loopback(),
    })))
}

pub async fn decide(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    Body(Answer { allow }): Body<Answer>,
) -> Result<StatusCode, Problem> {
    let (decision, event) =
        if allow { (Decision::Allow, "allowed") } else { (Decision::Deny, "denied") };
    let question = app.pairing.decide(&id, decision)?;
    app.audit.record(&question.origin, event, json!({}));
    app.pairing_changed.notify_waiters();
    Ok(StatusCode::NO_CONTENT)
}

fn waiting(app: &App, id: &str) -> Result<Question, PairingError> {
    app.pairing.question(id).ok_or(PairingError::NoSuchQuestion)
}
