//! A WebSocket is relayed message by message, so that each can be redacted whole.

use std::time::Duration;

use fumehood_redact::Redactor;
use futures_util::{SinkExt, StreamExt};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use hyper::body::Bytes;
use hyper::upgrade::{self, OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::{client, derive_accept_key, server};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::{Relay, RelayError, SecretHeaders, redact};

const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// Answers to pings wait here for a peer that does not read.
const MAX_UNSENT_BYTES: usize = 2 * Relay::MAX_REPLY_BYTES;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

impl Relay {
    /// Opens a WebSocket to `target` for a caller that asks for one. Gives the reply for that caller, and
    /// the work of relaying, which ends when either side closes. Spawn that, and send the reply.
    ///
    /// # Security
    ///
    /// No extension or subprotocol is agreed. A secret that is split between messages is not redacted.
    pub async fn websocket(
        &self,
        mut request: Request<()>,
        target: &str,
        secrets: SecretHeaders,
    ) -> Result<(Response<()>, impl Future<Output = ()> + Send + use<>), RelayError> {
        let accepted = server::create_response(&request)
            .map_err(|_| RelayError::Request("this route is for a WebSocket"))?;

        let key = client::generate_key();
        let mut opening = self.request(target, &secrets, Bytes::new())?;
        ask_to_upgrade(opening.headers_mut(), &key);
        let reply = self.send(opening).await?;
        let answer = reply.headers().get(SEC_WEBSOCKET_ACCEPT);
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS
            || answer.is_none_or(|answer| *answer != derive_accept_key(key.as_bytes()))
        {
            return Err(RelayError::Reply("the server did not accept a WebSocket"));
        }

        let (caller, server) = (upgrade::on(&mut request), upgrade::on(reply));
        Ok((accepted, async move {
            let server = open(server, Role::Client).await;
            if let Some((server, caller)) = server.zip(open(caller, Role::Server).await) {
                carry(caller, server, &secrets.redactor).await;
            }
        }))
    }
}

fn ask_to_upgrade(headers: &mut HeaderMap, key: &str) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.insert(SEC_WEBSOCKET_VERSION, 13.into());
    headers.insert(SEC_WEBSOCKET_KEY, key.try_into().expect("a key is base64"));
}

async fn open(upgrade: OnUpgrade, role: Role) -> Option<Socket> {
    let cap = Some(Relay::MAX_REPLY_BYTES);
    let limits = WebSocketConfig::default().max_message_size(cap).max_frame_size(cap);
    let limits = limits.max_write_buffer_size(MAX_UNSENT_BYTES);
    Some(Socket::from_raw_socket(TokioIo::new(upgrade.await.ok()?), role, Some(limits)).await)
}

/// Each direction waits only for its own reader, so two peers that both write cannot block each other.
async fn carry(caller: Socket, server: Socket, redactor: &Redactor) {
    let ((mut to_caller, mut from_caller), (mut to_server, mut from_server)) =
        (caller.split(), server.split());
    let inward = async {
        loop {
            match from_caller.next().await?.ok()? {
                Message::Close(frame) => return Some(frame),
                data @ (Message::Text(_) | Message::Binary(_)) => {
                    to_server.send(data).await.ok()?
                }
                // Each side's pings are answered here.
                _ => {}
            }
        }
    };
    let outward = async {
        loop {
            let message = match from_server.next().await?.ok()? {
                Message::Close(frame) => return Some(frame.map(|it| redact_reason(redactor, it))),
                Message::Text(text) => {
                    Message::Text(redact(redactor, text.into()).await.ok()?.try_into().ok()?)
                }
                Message::Binary(bytes) => Message::Binary(redact(redactor, bytes).await.ok()?),
                _ => continue,
            };
            to_caller.send(message).await.ok()?;
        }
    };
    let closed = tokio::select! {
        closed = inward => closed,
        closed = outward => closed,
    };
    // Otherwise one side broke off, and the other must not take that for a clean end.
    if let Some(frame) = closed {
        let close_both = async {
            for side in [&mut to_caller, &mut to_server] {
                let _ = side.send(Message::Close(frame.clone())).await;
                let _ = side.flush().await;
            }
        };
        let _ = tokio::time::timeout(CLOSE_PATIENCE, close_both).await;
    }
}

/// A marker might not fit in the frame's 125 bytes, so a reason with a secret in it is dropped.
fn redact_reason(redactor: &Redactor, frame: CloseFrame) -> CloseFrame {
    let has_secret = redactor.is_match(frame.reason.as_str());
    if has_secret { CloseFrame { reason: "".into(), ..frame } } else { frame }
}
