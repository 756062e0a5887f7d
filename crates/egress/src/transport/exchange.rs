//! An HTTP/1.1 or HTTP/2 connection to a cleared target.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::{http1, http2};
use hyper::rt::Executor;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::tls::{ALPN_HTTP2, Versions};
use super::{BoxFuture, Cleared, ConnectError, Tasks, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

/// The connection closes once this and the bodies of its replies are dropped.
pub(crate) struct Exchange<B> {
    sender: Sender<B>,
    tasks: Tasks,
}

/// The body of a server's reply.
pub(crate) struct ServerBody {
    body: Incoming,
    _connection: Tasks,
}

pub(crate) struct SendError<B> {
    pub(crate) cause: ConnectError,
    /// The body, if the connection was closing and none of the request left.
    #[cfg_attr(not(feature = "proxy"), expect(dead_code))]
    pub(crate) unsent: Option<B>,
}

pub(crate) trait RequestBody:
    Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static
{
}

impl<B> RequestBody for B where
    B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static
{
}

enum Sender<B> {
    Http1(http1::SendRequest<B>, Option<ViaUpstream>),
    Http2(http2::SendRequest<B>),
}

/// Company proxies seldom tunnel to port 80: they want plain requests with the whole URL.
struct ViaUpstream {
    origin: String,
    authorization: Option<HeaderValue>,
}

/// Limits a reply's head, and what one HTTP/1.1 connection buffers.
const MAX_BUFFER_BYTES: usize = 256 * 1024;
const MAX_REPLY_HEADERS: usize = 256;

impl Transport {
    pub(crate) async fn exchange<B: RequestBody>(
        &self,
        to: &Cleared,
        scheme: Scheme,
        versions: Versions,
    ) -> Result<Exchange<B>, ConnectError> {
        match self.upstream_for(to.target()) {
            Some(upstream) if scheme == Scheme::Http && to.is_resolved_upstream() => {
                let via = ViaUpstream {
                    origin: format!("http://{}", to.target()),
                    authorization: upstream.authorization().cloned(),
                };
                Exchange::http1(self.dial_upstream(upstream).await?, Some(via)).await
            }
            _ => self.exchange_over(self.dial(to).await?, to, scheme, versions).await,
        }
    }

    pub(crate) async fn exchange_over<B: RequestBody>(
        &self,
        stream: TcpStream,
        to: &Cleared,
        scheme: Scheme,
        versions: Versions,
    ) -> Result<Exchange<B>, ConnectError> {
        if scheme == Scheme::Http {
            return Exchange::http1(stream, None).await;
        }
        let stream = self.trust.connect(to.target().host(), stream, versions).await?;
        if stream.get_ref().1.alpn_protocol() == Some(ALPN_HTTP2) {
            Exchange::http2(stream).await
        } else {
            Exchange::http1(stream, None).await
        }
    }
}

impl<B: RequestBody> Exchange<B> {
    async fn http1(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        via: Option<ViaUpstream>,
    ) -> Result<Self, ConnectError> {
        let (sender, connection) = http1::Builder::new()
            .preserve_header_case(true)
            .max_buf_size(MAX_BUFFER_BYTES)
            .max_headers(MAX_REPLY_HEADERS)
            .handshake(TokioIo::new(stream))
            .await?;
        let tasks = Tasks::default();
        // A failure reaches the caller through the reply or its body.
        tasks.spawner().execute(connection.with_upgrades());
        Ok(Self { sender: Sender::Http1(sender, via), tasks })
    }

    async fn http2(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self, ConnectError> {
        let tasks = Tasks::default();
        let (sender, connection) = http2::Builder::new(tasks.spawner())
            .max_header_list_size(MAX_BUFFER_BYTES as u32)
            .handshake(TokioIo::new(stream))
            .await?;
        tasks.spawner().execute(connection);
        Ok(Self { sender: Sender::Http2(sender), tasks })
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn is_http2(&self) -> bool {
        matches!(self.sender, Sender::Http2(_))
    }

    /// Whether it can take another request. For HTTP/1.1 this waits for the last reply to end.
    #[cfg(feature = "proxy")]
    pub(crate) async fn is_open(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender, _) => sender.ready().await.is_ok(),
            Sender::Http2(sender) => !sender.is_closed(),
        }
    }

    /// Sends a request that has a path for its URI, and a `Host` header.
    pub(crate) fn send(
        &mut self,
        mut request: Request<B>,
    ) -> BoxFuture<'static, Result<Response<ServerBody>, SendError<B>>> {
        let reply: BoxFuture<_> = match &mut self.sender {
            Sender::Http1(sender, via) => {
                if let Some(via) = via {
                    via.rewrite(&mut request);
                }
                Box::pin(sender.try_send_request(request))
            }
            Sender::Http2(sender) => {
                let Some(uri) = absolute_uri(&request) else {
                    let cause = ConnectError::Http("the request's host cannot be sent".into());
                    return Box::pin(async { Err(SendError { cause, unsent: None }) });
                };
                *request.uri_mut() = uri;
                request.headers_mut().remove(HOST);
                Box::pin(sender.try_send_request(request))
            }
        };
        let tasks = self.tasks.clone();
        Box::pin(async {
            match reply.await {
                Ok(reply) => Ok(reply.map(|body| ServerBody { body, _connection: tasks })),
                Err(mut error) => {
                    let unsent = error.take_message().map(Request::into_body);
                    Err(SendError { cause: error.into_error().into(), unsent })
                }
            }
        })
    }
}

/// HTTP/2 carries the host in `:authority`, which hyper takes from the URI.
fn absolute_uri<B>(request: &Request<B>) -> Option<Uri> {
    Uri::builder()
        .scheme("https")
        .authority(request.headers().get(HOST)?.as_bytes())
        .path_and_query(request.uri().path_and_query()?.clone())
        .build()
        .ok()
}

impl ViaUpstream {
    fn rewrite<B>(&self, request: &mut Request<B>) {
        let Some(path) = request.uri().path_and_query() else { return };
        let Ok(uri) = format!("{}{path}", self.origin).parse() else { return };
        *request.uri_mut() = uri;
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(PROXY_AUTHORIZATION, authorization.clone());
        }
    }
}

impl Body for ServerBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
