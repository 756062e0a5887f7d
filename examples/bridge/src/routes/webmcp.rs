//! The WebSockets over which a page offers its tools and answers calls to them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::response::Response;
use fumehood::frame::Untrusted;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::MAX_BODY_BYTES;
use super::extract::{OwnSession, Site};
use super::problem::Problem;
use crate::app::App;
use crate::session::{PageTool, Session, ToolResult};

const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum FromPage {
    Register { token: String },
    RegisterTool(PageTool),
    ToolResponse { id: String, result: Option<Value>, error: Option<Value> },
}

#[derive(Deserialize)]
pub struct ChannelQuery {
    #[serde(default)]
    token: String,
}

type Unanswered = HashMap<String, oneshot::Sender<ToolResult>>;

/// Trades a session's registration token, once, for the address of its channel.
pub async fn register(
    State(app): State<Arc<App>>,
    Site(origin): Site,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let held = app.held_open.take(&origin)?;
    Ok(capped(upgrade).on_upgrade(async move |mut socket| {
        let session = match timeout(REGISTRATION_TIMEOUT, receive(&mut socket)).await {
            // Another site that tries the token must not use it up.
            Ok(Some(Ok(FromPage::Register { token }))) => (app.registrations.scope(&token))
                .and_then(|id| app.sessions.find(&origin, &id))
                .filter(|_| app.registrations.redeem(&token).is_some()),
            _ => None,
        };
        let reply = match session {
            Some(session) => json!({
                "type": "registerSuccess",
                "channel": format!("/webmcp/channel/{}", session.id),
                "token": app.channels.issue(&session.id).expose(),
            }),
            None => refusal("send `register` with this site's unused registration token"),
        };
        if socket.send(reply.to_string().into()).await.is_ok() {
            let _ = socket.send(Message::Close(None)).await;
        }
        drop(held);
    }))
}

pub async fn channel(
    State(app): State<Arc<App>>,
    OwnSession(session): OwnSession,
    Query(ChannelQuery { token }): Query<ChannelQuery>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    if app.channels.scope(&token).as_ref() != Some(&session.id) {
        return Err(Problem::not_found("there is no such session"));
    }
    let held = app.held_open.take(&session.origin)?;
    Ok(capped(upgrade).on_upgrade(async move |socket| {
        session.ended.run_until_cancelled(relay(socket, &session)).await;
        drop(held);
    }))
}

/// Runs until the page leaves or a newer socket takes its place.
async fn relay(mut socket: WebSocket, session: &Session) -> Option<()> {
    let mut calls = session.page.connect();
    let mut unanswered = Unanswered::new();
    let mut last_id = 0_u64;
    loop {
        let outgoing = tokio::select! {
            message = receive(&mut socket) => match message? {
                Ok(message) => handle(message, session, &mut unanswered),
                Err(error) => Some(refusal(&error.to_string())),
            },
            call = calls.recv() => {
                let call = call?;
                last_id += 1;
                let id = last_id.to_string();
                unanswered.retain(|_, caller| !caller.is_closed());
                unanswered.insert(id.clone(), call.reply);
                Some(json!({
                    "type": "callTool", "id": id, "tool": call.tool, "arguments": call.arguments,
                }))
            }
        };
        if let Some(message) = outgoing {
            socket.send(message.to_string().into()).await.ok()?;
        }
    }
}

fn handle(message: FromPage, session: &Session, unanswered: &mut Unanswered) -> Option<Value> {
    match message {
        FromPage::Register { .. } => Some(refusal("this channel is already registered")),
        FromPage::RegisterTool(tool) => {
            let accepted = json!({ "type": "toolRegistered", "name": tool.name });
            Some(session.page.register(tool).map_or_else(|why| refusal(&why), |()| accepted))
        }
        FromPage::ToolResponse { id, result, error } => {
            let text = |value| match value {
                Value::String(text) => Untrusted::new(text),
                other => Untrusted::new(other.to_string()),
            };
            let result = error.map(text).map_or_else(|| Ok(text(result.unwrap_or_default())), Err);
            // A late answer is no fault of the page's: the call timed out or was cancelled.
            let _ = unanswered.remove(&id)?.send(result);
            None
        }
    }
}

/// The next message, or `None` once the socket has closed or broken a limit.
async fn receive(socket: &mut WebSocket) -> Option<serde_json::Result<FromPage>> {
    loop {
        match socket.recv().await? {
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                return Some(serde_json::from_slice(&message.into_data()));
            }
            Ok(_) => {}
            Err(error) => {
                let why = refusal(&format!("closing the socket: {error}"));
                let _ = socket.send(why.to_string().into()).await;
                return None;
            }
        }
    }
}

fn capped(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade.max_message_size(MAX_BODY_BYTES).max_frame_size(MAX_BODY_BYTES)
}

fn refusal(error: &str) -> Value {
    json!({ "type": "error", "error": error })
}
