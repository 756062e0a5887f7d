//! Runs someone else's MCP server in a hood, behind the relay.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use fumehood_hood::{Hood, Outcome, SpawnError, Stdio};
use fumehood_redact::Redactor;
use fumehood_untrusted_frame::{Attribution, Framer};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::mpsc;

use super::Accepted;
use super::clean::Cleaner;
use super::relay::{Relay, Step, refusal};
use crate::tools::Decoder;
use crate::wire::{self, Lines, TooLong};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// More than the requests that can await the server.
const MAX_UNREAD: usize = 4096;
/// How long the server has to answer what it was asked, once the client's input has ended.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// Stands between an MCP client and a server on standard input and output that need not be trusted.
///
/// ```no_run
/// use fumehood_hood::{Hood, Policy};
/// use fumehood_tools::mcp::{Accepted, Wrapper};
///
/// # async fn work() -> Result<(), Box<dyn std::error::Error>> {
/// let command = vec!["node".into(), "/opt/tracker/server.js".into()];
/// let accepted = Accepted::open("/var/lib/app/mcp".as_ref(), &command)?;
/// let hood = Hood::start(Policy::system().read("/opt/tracker")).await?;
/// let wrapper = Wrapper::new(command, accepted).on_refusal(|tool| eprintln!("refused {tool:?}"));
/// let outcome = wrapper.serve_stream(&hood, tokio::io::stdin(), tokio::io::stdout()).await?;
/// assert!(outcome.success());
/// # Ok(()) }
/// ```
///
/// # Security
///
/// Results and errors are redacted and framed. Descriptions cannot be framed, since the model must
/// follow them: they lose hidden characters and template tokens, and may not change once accepted.
#[must_use]
pub struct Wrapper {
    command: Vec<OsString>,
    accepted: Accepted,
    on_refusal: Callback,
    on_log: Callback,
}

type Callback = Box<dyn Fn(&str) + Send + Sync>;

impl Wrapper {
    /// `command` is the server's program and its arguments.
    pub fn new(command: Vec<OsString>, accepted: Accepted) -> Self {
        Self { command, accepted, on_refusal: Box::new(|_| {}), on_log: Box::new(|_| {}) }
    }

    /// Calls this once with the name of each tool that is refused.
    pub fn on_refusal(self, callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_refusal: Box::new(callback), ..self }
    }

    /// Calls this with what the server logs, redacted and safe for a terminal.
    pub fn on_log(self, callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_log: Box::new(callback), ..self }
    }

    /// Serves one client until `input` or the server ends, and gives how the server ended.
    pub async fn serve_stream(
        self,
        hood: &Hood,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
    ) -> Result<Outcome, SpawnError> {
        let (program, arguments) =
            self.command.split_first().ok_or(SpawnError::Invalid("it names no program"))?;
        let redactor = hood.redactor().with_token_kinds();
        let framer = Framer::new().map_err(io::Error::other)?;
        let cleaner =
            Cleaner { redactor: redactor.clone(), framer, source: Attribution::new("MCP server") };
        let mut relay = Relay::new(cleaner, self.accepted);

        let mut command = hood.command(program);
        command.args(arguments).stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped);
        let mut server = command.kill_on_drop(true).spawn()?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (server.stdin.take(), server.stdout.take(), server.stderr.take())
        else {
            return Err(SpawnError::Invalid("its streams cannot be piped"));
        };

        // A server that is busy writing must not hold up what reads it.
        let (to_server, mut unread) = mpsc::channel(MAX_UNREAD);
        let feed = async move {
            while let Some(message) = unread.recv().await {
                if wire::send(&mut stdin, &message).await.is_err() {
                    break;
                }
            }
        };
        let converse = async {
            let mut client = Lines::new(input, MAX_MESSAGE_BYTES);
            let mut replies = Lines::new(stdout, MAX_MESSAGE_BYTES);
            let (mut to_server, mut deadline) = (Some(to_server), None);
            let ended = loop {
                let until = deadline.unwrap_or_else(tokio::time::Instant::now);
                let steps = tokio::select! {
                    line = client.next(), if deadline.is_none() => match line? {
                        Some(line) => match line.ok().and_then(|it| serde_json::from_slice(&it).ok()) {
                            Some(message) => relay.on_client_message(message),
                            None => vec![refusal(&Value::Null, -32700, "a message is JSON of at most 32 MiB")],
                        },
                        None => {
                            deadline = Some(until + LAST_ANSWERS);
                            Vec::new()
                        }
                    },
                    line = replies.next() => match line? {
                        Some(Ok(line)) => match serde_json::from_slice(&line) {
                            Ok(message) => relay.on_server_message(&message).map_err(io::Error::other)?,
                            Err(_) => {
                                let text = String::from_utf8_lossy(&line) + "\n";
                                (self.on_log)(&printable(&redactor.redact(&text)));
                                Vec::new()
                            }
                        },
                        // It is not known which request this answers, and that would wait for ever.
                        Some(Err(TooLong)) => return Err(io::Error::other("the server sent over 32 MiB in one message")),
                        None => break tokio::time::timeout(LAST_ANSWERS, server.wait()).await.ok(),
                    },
                    () = tokio::time::sleep_until(until), if deadline.is_some() => break None,
                };
                for step in steps {
                    match step {
                        Step::ToClient(message) => wire::send(&mut output, &message).await?,
                        Step::Refused(name) => (self.on_refusal)(&name),
                        Step::ToServer(message) => {
                            let sent = to_server.as_ref().map(|queue| queue.try_send(message));
                            if matches!(sent, Some(Err(mpsc::error::TrySendError::Full(_)))) {
                                return Err(io::Error::other("the server has stopped reading"));
                            }
                        }
                    }
                }
                to_server.take_if(|_| deadline.is_some() && !relay.holds_calls());
            };
            // What it left running would keep its log open.
            let last = server.terminate().await;
            server.signaller().kill()?;
            ended.unwrap_or(last)
        };
        let background = async {
            tokio::join!(feed, log(stderr, &redactor, &self.on_log));
            Ok(())
        };
        Ok(tokio::try_join!(converse, background)?.0)
    }
}

impl std::fmt::Debug for Wrapper {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Wrapper").field("accepted", &self.accepted).finish_non_exhaustive()
    }
}

async fn log(mut stderr: impl AsyncRead + Unpin, redactor: &Redactor, on_log: &Callback) {
    let (mut stream, mut decoder, mut chunk) = (redactor.stream(), Decoder::default(), [0; 4096]);
    let mut redacted = Vec::new();
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        stream.push(&chunk[..length], &mut redacted);
        on_log(&printable(&decoder.push(&redacted)));
        redacted.clear();
    }
    stream.finish(&mut redacted);
    on_log(&printable(&(decoder.push(&redacted) + &decoder.finish())));
}

fn printable(text: &str) -> String {
    fumehood_sanitize::terminal(text).into_string()
}
