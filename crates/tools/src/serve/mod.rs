//! Many sandboxes and the text guards, as JSON-RPC 2.0. `docs/protocol.md` defines the protocol.

mod client;
mod commands;
mod connection;
mod failure;
mod files;
mod grants;
mod sessions;
mod text;
mod undo;

use std::collections::BTreeMap;
use std::io;

use fumehood_hood::Policy;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use self::connection::Connection;
use self::failure::Failure;

/// The protocol's version. New methods and members do not change it.
pub const PROTOCOL: u32 = 1;

/// Room for a file of 64 MiB in base64.
const MAX_MESSAGE_BYTES: usize = 96 << 20;

type Result<T = Value> = std::result::Result<T, Failure>;

/// Serves one client, which may open many sessions. Each session is a `Hood` and its tools.
///
/// ```
/// use fumehood_tools::serve::Server;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let input = br#"{"jsonrpc": "2.0", "id": 1, "method": "hello", "params": {"protocol": 1}}"#;
/// let mut output = Vec::new();
/// Server::new().serve_stream(&input[..], &mut output).await?;
/// let reply: serde_json::Value = serde_json::from_slice(&output)?;
/// assert_eq!(reply["result"]["protocol"], 1);
/// # Ok(()) }
/// ```
///
/// # Security
///
/// With no [`ceiling`](Self::ceiling), the client has all the authority of this process.
#[derive(Debug)]
#[must_use]
pub struct Server {
    ceiling: Option<Policy>,
    secrets: BTreeMap<String, SecretString>,
    max_sessions: usize,
    falls_back: bool,
}

impl Server {
    /// How many sessions may be open at once, unless that is changed.
    pub const DEFAULT_MAX_SESSIONS: usize = 1024;

    /// A server whose client chooses each session's policy.
    pub fn new() -> Self {
        let max_sessions = Self::DEFAULT_MAX_SESSIONS;
        Self { ceiling: None, secrets: BTreeMap::new(), max_sessions, falls_back: false }
    }

    /// A session that names no backend gets [`Policy::fall_back`].
    pub fn fall_back(self) -> Self {
        Self { falls_back: true, ..self }
    }

    /// The policy of every session, which the client can only narrow: see [`Policy::narrow`].
    pub fn ceiling(self, policy: Policy) -> Self {
        Self { ceiling: Some(policy), ..self }
    }

    /// The value of one of the ceiling's secrets. Sessions use it, and the client never gets it.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<SecretString>) -> Self {
        self.secrets.insert(name.into(), value.into());
        self
    }

    /// How many sessions may be open at once.
    pub fn max_sessions(self, max_sessions: usize) -> Self {
        Self { max_sessions, ..self }
    }

    /// Serves until `input` ends. Every session then ends, as it does if the future is dropped.
    ///
    /// # Errors
    ///
    /// If a stream fails. What the client sends is never an error here: it gets one as its reply.
    pub async fn serve_stream(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        Connection::new(self)?.serve(input, output).await
    }
}

impl Server {
    /// The value of a secret that the client gives, unless the server has one of that name.
    fn clients_secret<'a>(&self, name: &str, value: &'a Value) -> Result<&'a str> {
        if self.ceiling.as_ref().is_some_and(|ceiling| ceiling.has_secret(name))
            || self.secrets.contains_key(name)
        {
            let why = format!("the server sets the secret {name:?}");
            return Err(Failure::new(failure::Code::Denied, why));
        }
        value.as_str().ok_or_else(|| Failure::invalid("a secret is a string"))
    }
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    serde_json::from_value(params).map_err(Failure::invalid)
}

/// For work that would hold up the other sessions.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::failed)
}
