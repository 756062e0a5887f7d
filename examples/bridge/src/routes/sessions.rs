//! A site's sessions.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;

use super::extract::{Body, OwnSession, Site};
use super::problem::Problem;
use crate::agent;
use crate::app::App;
use crate::session::{Ending, Progress};

const DEFAULT_MAX_TURNS: u32 = 10;
const MAX_TURNS: u32 = 100;

type Reply = Result<Json<Progress>, Problem>;

/// Unknown members are refused, so a site that tries to choose the agent learns that it cannot.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Prepare {
    prompt: String,
    system_prompt: Option<String>,
    max_turns: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    prompt: String,
}

pub async fn prepare(
    State(app): State<Arc<App>>,
    Site(origin): Site,
    Body(body): Body<Prepare>,
) -> Result<impl IntoResponse, Problem> {
    let max_turns = body.max_turns.unwrap_or(DEFAULT_MAX_TURNS);
    if !(1..=MAX_TURNS).contains(&max_turns) {
        return Err(Problem::invalid(format!("maxTurns must be from 1 to {MAX_TURNS}")));
    }
    let (prompt, instructions) = (not_blank(body.prompt)?, body.system_prompt.unwrap_or_default());
    let session = app.sessions.prepare(origin, prompt, instructions, max_turns)?;
    // The door admitted the request before its body came, and so perhaps before a revocation.
    if !app.pairing.sites().contains(&session.origin) {
        app.sessions.end_all(&session.origin);
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "not_paired", "the site was revoked"));
    }
    let reply = json!({
        "sessionId": session.id,
        "registrationToken": app.registrations.issue(&session.id).expose(),
        "webmcpUrl": format!("ws://127.0.0.1:{}/webmcp/register", app.port),
    });
    Ok((StatusCode::CREATED, Json(reply)))
}

pub async fn status(OwnSession(session): OwnSession) -> Json<Progress> {
    Json(session.progress())
}

pub async fn approve(State(app): State<Arc<App>>, OwnSession(session): OwnSession) -> Reply {
    let place = app.running_agents.take(&())?;
    session.approve()?;
    let progress = session.progress();
    tokio::spawn(async move {
        let checked = tokio::task::block_in_place(|| app.agent.require_tested());
        let outcome = match checked {
            Ok(()) => agent::drive(&app.agent, &session).await.map(drop),
            refused => refused,
        };
        drop(place);
        session.end(outcome.map_or_else(Ending::Broken, |()| Ending::Completed));
    });
    Ok(Json(progress))
}

pub async fn prompt(OwnSession(session): OwnSession, Body(body): Body<Prompt>) -> Reply {
    session.prompt(not_blank(body.prompt)?)?;
    Ok(Json(session.progress()))
}

pub async fn cancel_turn(OwnSession(session): OwnSession) -> Reply {
    session.cancel_turn()?;
    Ok(Json(session.progress()))
}

pub async fn cancel(OwnSession(session): OwnSession) -> Json<Progress> {
    session.end(Ending::Cancelled("cancelled"));
    Json(session.progress())
}

pub async fn close(OwnSession(session): OwnSession) -> Json<Progress> {
    session.end(Ending::Completed);
    Json(session.progress())
}

/// Every event so far, or those after `Last-Event-ID`, and then the rest as they come.
pub async fn stream(
    State(app): State<Arc<App>>,
    OwnSession(session): OwnSession,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let held = app.held_open.take(&session.origin)?;
    let seen = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let events = session.events_after(seen.unwrap_or(0)).map(move |(id, event)| {
        let _while_streaming = &held;
        let message = sse::Event::default().id(id.to_string()).event(event.name);
        Ok::<_, Infallible>(message.data(&*event.data))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::new()))
}

fn not_blank(prompt: String) -> Result<String, Problem> {
    if prompt.trim().is_empty() { Err(Problem::invalid("the prompt is empty")) } else { Ok(prompt) }
}
