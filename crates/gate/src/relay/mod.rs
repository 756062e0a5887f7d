//! Passes admitted requests on to a server that is not trusted, with that server's secrets.

mod secrets;
mod websocket;

use std::borrow::Cow;
use std::time::Duration;
use std::{fmt, io, net};

use fumehood_redact::Redactor;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, Uri};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;

pub use self::secrets::{SecretHeaders, Secrets};

/// Well under the 5 s after which Node closes a connection, so no request meets a closing one.
const KEEP_IDLE: Duration = Duration::from_secs(2);
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// More is redacted on another thread, so that it holds up no other request.
const QUICK_TO_REDACT_BYTES: usize = 16 << 10;

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, io::Error>;

/// HTTP and WebSockets to one server that is not trusted, such as a plugin's in a sandbox. Needs the
/// `relay` feature, and a tokio runtime.
///
/// # Security
///
/// Requests and replies are rebuilt. The server gets the method, path, query, body and content type,
/// and its [`SecretHeaders`]: no token, cookie or other header of the caller's. The caller gets the
/// status, content type and body, with every secret that the server was ever sent redacted. A reply
/// that cannot be redacted is refused.
///
/// The server holds its secrets, so redaction stops only accidents. Time limits are the caller's.
pub struct Relay {
    client: Client<Connector, Full<Bytes>>,
    port: u16,
}

/// Why nothing was passed on. It holds no byte of the request or the reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RelayError {
    /// The caller's request cannot be passed on, for this reason.
    #[error("{0}")]
    Request(&'static str),
    /// The server's reply cannot be passed on, for this reason.
    #[error("{0}")]
    Reply(&'static str),
    /// The server's reply is over [`Relay::MAX_REPLY_BYTES`].
    #[error("the server's reply is over {} bytes", Relay::MAX_REPLY_BYTES)]
    TooLarge,
    /// The secret with this key cannot be redacted, or does not fit in a header.
    #[error("the secret {0:?} is not 8 bytes or more on one line, or its key is no header's name")]
    Secret(String),
}

impl Relay {
    /// The cap on a reply's body, and on a WebSocket message in either direction.
    pub const MAX_REPLY_BYTES: usize = 8 << 20;

    /// Every request goes to what `connect` gives, whatever its URL says. `port` is for its `Host`.
    pub fn new<F>(port: u16, connect: impl Fn() -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<net::TcpStream>> + Send + 'static,
    {
        let connector = tower::service_fn(move |_: Uri| {
            let connecting = connect();
            async move {
                let stream = connecting.await?;
                stream.set_nodelay(true)?;
                stream.set_nonblocking(true)?;
                TcpStream::from_std(stream).map(TokioIo::new)
            }
        });
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEEP_IDLE)
            .http1_max_buf_size(MAX_BUFFER_BYTES)
            .build(Connector::new(connector));
        Self { client, port }
    }

    /// Passes `request` on, with `target` for its path and query, and reads the whole reply.
    pub async fn forward(
        &self,
        request: Request<Bytes>,
        target: &str,
        secrets: SecretHeaders,
    ) -> Result<Response<Bytes>, RelayError> {
        let (head, body) = request.into_parts();
        if head.method == Method::CONNECT {
            return Err(RelayError::Request("a request cannot be a tunnel"));
        }
        let mut request = self.request(target, &secrets, body)?;
        *request.method_mut() = head.method;
        if let Some(kind) = head.headers.get(CONTENT_TYPE) {
            request.headers_mut().insert(CONTENT_TYPE, kind.clone());
        }

        let (head, body) = self.send(request).await?.into_parts();
        let mut encodings = head.headers.get_all(CONTENT_ENCODING).iter();
        if head.status.is_informational() || encodings.any(|encoding| encoding != "identity") {
            let why = "the server's reply is compressed or upgraded, so it cannot be redacted";
            return Err(RelayError::Reply(why));
        }
        let body = match Limited::new(body, Self::MAX_REPLY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(RelayError::TooLarge),
            Err(_) => return Err(RelayError::Reply("the server's reply was cut short")),
        };

        let mut reply = Response::new(redact(&secrets.redactor, body).await?);
        *reply.status_mut() = head.status;
        let kind = head.headers.get(CONTENT_TYPE);
        let kind = kind.map(|kind| secrets.redactor.redact_bytes(kind.as_bytes()));
        if let Some(kind) = kind.and_then(|kind| HeaderValue::from_bytes(&kind).ok()) {
            reply.headers_mut().insert(CONTENT_TYPE, kind);
        }
        Ok(reply)
    }

    fn request(
        &self,
        target: &str,
        secrets: &SecretHeaders,
        body: Bytes,
    ) -> Result<Request<Full<Bytes>>, RelayError> {
        let target = target.strip_prefix('/').unwrap_or(target);
        let url = Uri::try_from(format!("http://127.0.0.1:{}/{target}", self.port));
        let mut request = Request::new(Full::new(body));
        *request.uri_mut() = url.map_err(|_| RelayError::Request("the path is not valid"))?;
        request.headers_mut().clone_from(&secrets.headers);
        Ok(request)
    }

    async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, RelayError> {
        let reply = self.client.request(request).await;
        reply.map_err(|_| RelayError::Reply("the server gave no valid reply"))
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Relay").field("port", &self.port).finish_non_exhaustive()
    }
}

async fn redact(redactor: &Redactor, bytes: Bytes) -> Result<Bytes, RelayError> {
    let (is_quick, redactor) = (bytes.len() <= QUICK_TO_REDACT_BYTES, redactor.clone());
    let redact = move || match redactor.redact_bytes(&bytes) {
        Cow::Borrowed(_) => bytes.clone(),
        Cow::Owned(redacted) => redacted.into(),
    };
    if is_quick {
        return Ok(redact());
    }
    let redacted = tokio::task::spawn_blocking(redact).await;
    redacted.map_err(|_| RelayError::Reply("the server's reply could not be redacted"))
}
