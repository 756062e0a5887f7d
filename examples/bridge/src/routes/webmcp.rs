//! The WebSockets over which a page offers its tools and answers calls to them.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use fumehood::frame::Untrusted;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, interval_at, timeout};

use super::extract::{OwnSession, Site};
use super::problem::Problem;
use crate::app::App;
use crate::session::{Call, Page, PageTool, Session};

const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(15);
const MAX_MESSAGE_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum FromPage {
    Register { token: String },
    RegisterTool(Map<String, Value>),
    DeregisterTool { name: String },
    ToolResponse { id: String, result: Option<Value>, error: Option<Value> },
    Ping,
    Pong,
}

#[derive(Deserialize)]
pub struct ChannelQuery {
    #[serde(default)]
    token: String,
}

/// Trades a session's registration token, once, for the address of its channel.
pub async fn register(
    State(app): State<Arc<App>>,
    Site(origin): Site,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let held = app.held_open.take(&origin)?;
    Ok(capped(upgrade).on_upgrade(async move |mut socket| {
        let session = match timeout(REGISTRATION_TIMEOUT, receive(&mut socket)).await {
            Ok(Some(Ok(FromPage::Register { token }))) => app.sessions.redeem(&origin, &token),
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
    session: Result<OwnSession, Problem>,
    Query(ChannelQuery { token }): Query<ChannelQuery>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let is_its_token =
        |session: &Arc<Session>| app.channels.scope(&token).as_ref() == Some(&session.id);
    let Some(session) = session.ok().map(|own| own.0).filter(is_its_token) else {
        let error = "this is not the token of a channel of this site's";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "bad_token", error));
    };
    let held = app.held_open.take(&session.origin)?;
    Ok(capped(upgrade).on_upgrade(async move |socket| {
        session.ended.run_until_cancelled(relay(socket, &session.page)).await;
        drop(held);
    }))
}

/// Runs until the page leaves or a newer socket takes its place.
async fn relay(mut socket: WebSocket, page: &Page) -> Option<()> {
    let mut calls = page.connect();
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    loop {
        let outgoing = tokio::select! {
            message = receive(&mut socket) => match message? {
                Ok(message) => handle(message, page).unwrap_or_else(|why| Some(refusal(&why))),
                Err(error) => Some(refusal(&error.to_string())),
            },
            call = calls.recv() => {
                let Call { id, tool, arguments } = call?;
                Some(json!({ "type": "callTool", "id": id, "tool": tool, "arguments": arguments }))
            }
            _ = pings.tick() => Some(json!({ "type": "ping" })),
        };
        if let Some(message) = outgoing {
            socket.send(message.to_string().into()).await.ok()?;
        }
    }
}

/// The reply, if the message has one.
fn handle(message: FromPage, page: &Page) -> Result<Option<Value>, String> {
    match message {
        FromPage::Register { .. } => return Err("this channel is already registered".into()),
        FromPage::RegisterTool(mut members) => {
            let tool = members.remove("tool").unwrap_or_else(|| members.into());
            let tool = PageTool::deserialize(tool).map_err(|error| error.to_string())?;
            let ack = json!({ "type": "ack", "registration": "registerTool", "name": tool.name });
            return page.register(tool).map(|()| Some(ack));
        }
        FromPage::DeregisterTool { name } => page.deregister(&name),
        FromPage::ToolResponse { id, error: Some(error), .. } => {
            page.answer(&id, Err(text_of(error.get("message").unwrap_or(&error))));
        }
        FromPage::ToolResponse { id, result, .. } => {
            page.answer(&id, Ok(text_of(&result.unwrap_or_default())));
        }
        FromPage::Ping => return Ok(Some(json!({ "type": "pong" }))),
        FromPage::Pong => {}
    }
    Ok(None)
}

fn text_of(value: &Value) -> Untrusted<String> {
    Untrusted::new(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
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
    upgrade.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES)
}

fn refusal(error: &str) -> Value {
    json!({ "type": "error", "message": error })
}
