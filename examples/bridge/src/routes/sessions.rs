//! A site's sessions.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use fumehood::gate::OverLimit;
use futures_util::stream;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Body, OwnSession, Site};
use super::problem::Problem;
use crate::agent;
use crate::app::App;
use crate::session::{Attachment, Ending, FAILURE, Order, Prompt, Session, Status};

const MAX_STEPS: u32 = 50;

type Reply = Result<Json<Value>, Problem>;

/// Other members are ignored, and so is any attempt to choose the agent.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prepare {
    prompt: Option<String>,
    attachments: Option<Vec<Attachment>>,
    system_prompt: Option<String>,
    max_turns: Option<f64>,
}

#[derive(Deserialize)]
pub struct FollowUp {
    prompt: String,
    attachments: Option<Vec<Attachment>>,
}

pub async fn prepare(
    State(app): State<Arc<App>>,
    Site(origin): Site,
    Body(body): Body<Prepare>,
) -> Result<impl IntoResponse, Problem> {
    let prompt = match (body.prompt, body.attachments.unwrap_or_default()) {
        (Some(text), attachments) => {
            Some(Prompt::new(text, attachments).map_err(Problem::invalid)?)
        }
        (None, attachments) if attachments.is_empty() => None,
        (None, _) => return Err(Problem::invalid("attachments need a prompt")),
    };
    let order = Order {
        prompt,
        instructions: body.system_prompt.unwrap_or_default(),
        max_steps: body.max_turns.map(|steps| (steps as u32).clamp(1, MAX_STEPS)),
    };
    let session = app.sessions.prepare(origin, order).map_err(|limit| match limit {
        OverLimit::Slots(_) => Problem::new(StatusCode::BAD_REQUEST, "too_many", limit),
        _ => limit.into(),
    })?;
    // The door admitted the request before its body came, and so perhaps before a revocation.
    if !app.pairing.sites().contains(&session.origin) {
        app.sessions.end_all(&session.origin);
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "not_paired", "the site was revoked"));
    }
    let mut reply = session.webmcp.clone();
    reply["sessionId"] = json!(session.id);
    reply["status"] = json!(session.status());
    Ok((StatusCode::CREATED, Json(reply)))
}

pub async fn status(OwnSession(session): OwnSession) -> Json<Value> {
    let (mut reply, status) = (session.webmcp.clone(), session.status());
    reply["id"] = json!(session.id);
    reply["status"] = json!(status);
    reply["origin"] = json!(session.origin);
    reply["createdAt"] = json!(humantime::format_rfc3339_millis(session.created_at).to_string());
    if status == Status::Failed {
        reply["error"] = json!(FAILURE);
    }
    Json(reply)
}

pub async fn approve(State(app): State<Arc<App>>, OwnSession(session): OwnSession) -> Reply {
    let place = app.running_agents.take(&())?;
    session.approve()?;
    let reply = progress(&session);
    tokio::spawn(async move {
        let checked = tokio::task::block_in_place(|| app.agent.require_tested());
        let outcome = match checked {
            Ok(()) => agent::drive(&app.agent, &session).await.map(drop),
            refused => refused,
        };
        drop(place);
        session.end(outcome.map_or_else(Ending::Broken, |()| Ending::Completed));
    });
    Ok(reply)
}

pub async fn prompt(OwnSession(session): OwnSession, Body(body): Body<FollowUp>) -> Reply {
    let prompt = Prompt::new(body.prompt, body.attachments.unwrap_or_default());
    session.prompt(prompt.map_err(Problem::invalid)?)?;
    Ok(progress(&session))
}

pub async fn cancel_turn(OwnSession(session): OwnSession) -> Json<Value> {
    session.cancel_turn();
    progress(&session)
}

pub async fn cancel(OwnSession(session): OwnSession) -> Json<Value> {
    session.end(Ending::Cancelled("cancelled"));
    progress(&session)
}

pub async fn close(OwnSession(session): OwnSession) -> Json<Value> {
    session.end(Ending::Completed);
    progress(&session)
}

pub async fn stream(
    State(app): State<Arc<App>>,
    OwnSession(session): OwnSession,
) -> Result<impl IntoResponse, Problem> {
    let held = app.held_open.take(&session.origin)?;
    let events = stream::unfold((session.subscribe(), held), async |(mut events, held)| {
        let event = events.recv().await?;
        let message = sse::Event::default().event(event.name).data(&*event.data);
        Some((Ok::<_, Infallible>(message), (events, held)))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::new()))
}

fn progress(session: &Session) -> Json<Value> {
    Json(json!({ "sessionId": session.id, "status": session.status() }))
}
