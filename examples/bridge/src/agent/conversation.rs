//! The bridge's side of the Agent Client Protocol.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, McpServer, McpServerHttp, McpServerStdio,
    NewSessionRequest, PromptCapabilities, PromptRequest, RequestPermissionRequest, SessionId,
    SessionNotification, StopReason,
};
use agent_client_protocol::{
    Agent, Client, ConnectTo, on_receive_notification, on_receive_request,
};
use anyhow::{Context, Result, anyhow, bail};
use fumehood::frame::Framer;
use tokio::time::{sleep, timeout};

use super::SERVER;
use super::confine::Setup;
use super::prompt::Writer;
use super::updates::Updates;
use crate::session::{Session, Turn};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const TURN_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Takes the session's turns until there are no more. The client declares no file or terminal
/// capability and has no handler for them, so such a request gets "method not found".
pub async fn run(
    transport: impl ConnectTo<Client> + 'static,
    session: &Session,
    updates: &Arc<Updates>,
    setup: Setup,
    framer: &Framer,
) -> Result<()> {
    let (noted, asked) = (Arc::clone(updates), Arc::clone(updates));
    Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _| {
                noted.note(notification.update);
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                responder.respond(asked.decide(&request))
            },
            on_receive_request!(),
        )
        .connect_with(transport, async |agent: ConnectionTo<Agent>| {
            Ok(take_turns(&agent, session, updates, setup, framer).await)
        })
        .await?
}

async fn take_turns(
    agent: &ConnectionTo<Agent>,
    session: &Session,
    updates: &Updates,
    setup: Setup,
    framer: &Framer,
) -> Result<()> {
    let opened = timeout(START_TIMEOUT, open(agent, setup)).await;
    let (id, accepted) = opened.context("it did not start")??;
    let mut writer = Writer::new(session, framer, accepted);
    while let Some((prompt, turn)) = session.begin_turn().await {
        let stop_reason = take_turn(agent, &id, writer.blocks(prompt), &turn).await?;
        updates.flush();
        session.complete_turn(stop_reason);
    }
    Ok(())
}

async fn open(
    agent: &ConnectionTo<Agent>,
    setup: Setup,
) -> Result<(SessionId, PromptCapabilities)> {
    let hello =
        agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
    let servers = match setup.mcp_url {
        None => Vec::new(),
        Some(url) if hello.agent_capabilities.mcp_capabilities.http => {
            vec![McpServer::Http(McpServerHttp::new(SERVER, url))]
        }
        Some(url) => {
            let relay = McpServerStdio::new(SERVER, env::current_exe()?);
            vec![McpServer::Stdio(relay.args(vec!["mcp-relay".into(), url]))]
        }
    };
    let request = NewSessionRequest::new(setup.directory).mcp_servers(servers).meta(setup.meta);
    let id = agent.send_request(request).block_task().await?.session_id;
    Ok((id, hello.agent_capabilities.prompt_capabilities))
}

async fn take_turn(
    agent: &ConnectionTo<Agent>,
    id: &SessionId,
    prompt: Vec<ContentBlock>,
    turn: &Turn,
) -> Result<StopReason> {
    let answer = agent.send_request(PromptRequest::new(id.clone(), prompt)).block_task();
    let overdue = async {
        if timeout(TURN_TIMEOUT, turn.cancelled.cancelled()).await.is_err() {
            return anyhow!("a turn took over {TURN_TIMEOUT:?}");
        }
        if let Err(error) = agent.send_notification(CancelNotification::new(id.clone())) {
            return error.into();
        }
        sleep(CANCEL_TIMEOUT).await;
        anyhow!("it went on after its turn was cancelled")
    };
    tokio::select! {
        answer = answer => Ok(answer?.stop_reason),
        error = overdue => bail!(error),
    }
}
