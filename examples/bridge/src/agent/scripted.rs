//! An ACP agent with no model: it calls each of the page's tools that needs no arguments, and reads
//! out the results and any attached text.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, ContentBlock, ContentChunk, InitializeRequest,
    InitializeResponse, McpCapabilities, McpServer, NewSessionRequest, NewSessionResponse,
    PromptRequest, PromptResponse, SessionNotification, SessionUpdate, StopReason,
};
use agent_client_protocol::{Agent, Client, Error, on_receive_notification, on_receive_request};
use anyhow::Result;
use serde_json::json;

use super::mcp_client;

/// Slow enough to see that the answer streams.
const PAUSE_BETWEEN_WORDS: Duration = Duration::from_millis(15);
const MAX_QUOTED_CHARS: usize = 200;

pub async fn run() -> Result<()> {
    let cancelled = Arc::new(AtomicBool::new(false));
    let cancel = Arc::clone(&cancelled);
    let agent = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                let can =
                    AgentCapabilities::new().mcp_capabilities(McpCapabilities::new().http(true));
                responder
                    .respond(InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(can))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            // The server's address is all that a session consists of, so it serves as the id.
            async |request: NewSessionRequest, responder, _| match &request.mcp_servers[..] {
                [McpServer::Http(page)] => {
                    responder.respond(NewSessionResponse::new(page.url.clone()))
                }
                _ => responder.respond_with_error(Error::invalid_params()),
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: PromptRequest, responder, client: ConnectionTo<Client>| {
                cancelled.store(false, Ordering::Relaxed);
                let (cancelled, listener) = (Arc::clone(&cancelled), client.clone());
                client.spawn(async move {
                    let stop_reason = answer(&listener, request, &cancelled).await?;
                    responder.respond(PromptResponse::new(stop_reason))
                })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |_: CancelNotification, _| {
                cancel.store(true, Ordering::Relaxed);
                Ok(())
            },
            on_receive_notification!(),
        );
    Ok(agent.connect_to(super::lines(tokio::io::stdin(), tokio::io::stdout())).await?)
}

async fn answer(
    client: &ConnectionTo<Client>,
    request: PromptRequest,
    cancelled: &AtomicBool,
) -> Result<StopReason> {
    let (session, url) = (&request.session_id, request.session_id.to_string());
    let mut text = tokio::task::spawn_blocking(move || read_the_page(&url)).await??;
    for block in request.prompt.iter().skip(1) {
        if let ContentBlock::Text(attachment) = block {
            let start: String =
                unframed(&attachment.text)?.chars().take(MAX_QUOTED_CHARS).collect();
            text += &format!("\n\nYou attached: {start}");
        }
    }
    for word in text.split_inclusive(' ') {
        tokio::time::sleep(PAUSE_BETWEEN_WORDS).await;
        if cancelled.load(Ordering::Relaxed) {
            return Ok(StopReason::Cancelled);
        }
        let chunk = SessionUpdate::AgentMessageChunk(ContentChunk::new(word.into()));
        client.send_notification(SessionNotification::new(session.clone(), chunk))?;
    }
    Ok(StopReason::EndTurn)
}

fn read_the_page(url: &str) -> Result<String> {
    let mut text =
        String::from("I am a scripted stand-in for your agent, so I only read the page.");
    let listing = mcp_client::request(url, "tools/list", &json!({}))?;
    for tool in listing["tools"].as_array().into_iter().flatten() {
        if tool["inputSchema"]["required"].as_array().is_some_and(|names| !names.is_empty()) {
            continue;
        }
        let result = mcp_client::request(url, "tools/call", &json!({ "name": tool["name"] }))?;
        let result = result["content"][0]["text"].as_str().unwrap_or_default();
        text += &format!("\n\nIts tool {} says: {}", tool["name"], unframed(result)?);
    }
    Ok(text)
}

fn unframed(text: &str) -> Result<String> {
    let frames = fumehood::frame::parse(text)?;
    Ok(frames.first().map_or(text, |frame| frame.body.danger_raw()).into())
}
