//! The visitor's agent: which one it is, where it runs, and how the bridge talks to it.

mod calls;
mod confine;
mod conversation;
mod installed;
pub mod mcp_client;
mod mcp_server;
pub mod package;
mod prompt;
pub mod scripted;
mod settings;
pub mod trial;
mod updates;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::{Client, ConnectTo, Lines};
use anyhow::{Result, anyhow, bail};
use fumehood::frame::Framer;
use fumehood::{Child, ChildOutput, Stdio, gate};
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, future};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use self::calls::ToolUse;
use self::confine::Confined;
pub use self::confine::warn_of_weaker_sandbox;
pub use self::installed::Installed;
use self::mcp_server::PageServer;
use self::updates::Updates;
use crate::session::Session;

/// The name of the agent's only MCP server.
const SERVER: &str = "webmcp";

// The protocol library queues without bound, so what an agent may send it is capped here.
// Some agents repeat each prompt, so a line has room for the largest.
const MAX_LINE_BYTES: usize = 20 << 20;
const MAX_OUTPUT_BYTES: u64 = 128 << 20;
const MAX_LINES: usize = 500_000;
const MAX_MCP_CONNECTIONS: usize = 8;
const KEPT_STDERR_BYTES: u64 = 2048;

/// Runs an approved session's agent, in a sandbox of its own, until the session ends.
pub async fn drive(agent: &Installed, session: &Arc<Session>) -> Result<ToolUse> {
    let Confined { hood, mut command, listener, setup } =
        Confined::start(agent.settings(), session).await?;
    let mut child =
        command.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped).spawn()?;
    let (transport, stderr) = connect(&mut child)?;

    let (redactor, framer) = (hood.redactor().with_token_kinds(), Framer::new()?);
    let updates = Arc::new(Updates::new(Arc::clone(session), redactor.clone()));
    let tools = PageServer::new(Arc::clone(session), Arc::clone(&updates), framer.clone()).router();
    listener.set_nonblocking(true)?;
    let mut server = JoinSet::new();
    server.spawn(gate::serve(TcpListener::from_std(listener)?, tools, MAX_MCP_CONNECTIONS));

    let talk = conversation::run(transport, session, &updates, setup, &framer);
    let outcome = session.ended.run_until_cancelled(talk).await;
    drop(hood);
    let Some(Err(error)) = outcome else { return Ok(updates.tool_use()) };
    let stderr = last_words(stderr).await;
    let error: String = redactor.redact(&format!("{error:#}")).chars().take(1000).collect();
    Err(anyhow!("{error}\n{}", redactor.redact(&stderr)).context("the agent stopped"))
}

/// The protocol on an agent's pipes, and the task that reads its standard error.
fn connect(child: &mut Child) -> Result<(impl ConnectTo<Client> + use<>, JoinHandle<String>)> {
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        bail!("the agent's streams are not piped");
    };
    Ok((lines(stdout, stdin), tokio::spawn(read_start_and_drain(stderr))))
}

async fn last_words(stderr: JoinHandle<String>) -> String {
    let stderr = tokio::time::timeout(Duration::from_secs(1), stderr).await;
    stderr.ok().and_then(Result::ok).unwrap_or_default()
}

/// One side of an ACP connection. Lines that are not JSON objects, such as banners, are skipped.
fn lines(
    input: impl AsyncRead + Send + 'static,
    output: impl AsyncWrite + Send + 'static,
) -> Lines<
    impl Sink<String, Error = io::Error> + Send + 'static,
    impl Stream<Item = io::Result<String>> + Send + 'static,
> {
    let codec = LinesCodec::new_with_max_length(MAX_LINE_BYTES);
    let incoming = FramedRead::new(input.take(MAX_OUTPUT_BYTES), codec)
        .take(MAX_LINES)
        .map_err(io::Error::other)
        .try_filter(|line| future::ready(line.trim_start().starts_with('{')));
    let outgoing = FramedWrite::new(output, LinesCodec::new());
    Lines::new(SinkExt::<String>::sink_map_err(outgoing, io::Error::other), incoming)
}

/// Reads a stream to its end, so that the writer never blocks, and keeps the start.
async fn read_start_and_drain(mut stream: ChildOutput) -> String {
    let mut start = Vec::new();
    if (&mut stream).take(KEPT_STDERR_BYTES).read_to_end(&mut start).await.is_ok() {
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    String::from_utf8_lossy(&start).trim().to_owned()
}
