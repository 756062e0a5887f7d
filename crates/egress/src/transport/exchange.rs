//! An HTTP/1.1 connection to a cleared target.

use std::error::Error;

use http::header::PROXY_AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::{Cleared, ConnectError, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

/// Dropping it closes the connection.
pub(crate) struct Exchange<B> {
    sender: SendRequest<B>,
    via: Option<ViaUpstream>,
    _driver: JoinSet<()>,
}

/// Company proxies seldom tunnel to port 80: they want plain requests with the whole URL.
struct ViaUpstream {
    origin: String,
    authorization: Option<HeaderValue>,
}

/// Limits a reply's head, and what one connection buffers.
const MAX_BUFFER_BYTES: usize = 256 * 1024;
const MAX_REPLY_HEADERS: usize = 256;

impl Transport {
    pub(crate) async fn exchange<B>(
        &self,
        to: &Cleared,
        scheme: Scheme,
    ) -> Result<Exchange<B>, ConnectError>
    where
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        match self.upstream_for(to.target()) {
            Some(upstream) if scheme == Scheme::Http && to.is_resolved_upstream() => {
                let via = ViaUpstream {
                    origin: format!("http://{}", to.target()),
                    authorization: upstream.authorization().cloned(),
                };
                Exchange::start(self.dial_upstream(upstream).await?, Some(via)).await
            }
            _ => self.exchange_over(self.dial(to).await?, to, scheme).await,
        }
    }

    pub(crate) async fn exchange_over<B>(
        &self,
        stream: TcpStream,
        to: &Cleared,
        scheme: Scheme,
    ) -> Result<Exchange<B>, ConnectError>
    where
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        match scheme {
            Scheme::Http => Exchange::start(stream, None).await,
            Scheme::Https => {
                Exchange::start(self.trust.connect(to.target().host(), stream).await?, None).await
            }
        }
    }
}

impl<B> Exchange<B>
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    async fn start(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        via: Option<ViaUpstream>,
    ) -> Result<Self, ConnectError> {
        let (sender, connection) = Builder::new()
            .preserve_header_case(true)
            .max_buf_size(MAX_BUFFER_BYTES)
            .max_headers(MAX_REPLY_HEADERS)
            .handshake(TokioIo::new(stream))
            .await?;
        let mut driver = JoinSet::new();
        // A failure reaches the caller through the reply or its body.
        driver.spawn(async move { drop(connection.with_upgrades().await) });
        Ok(Self { sender, via, _driver: driver })
    }

    /// Waits for the last reply to end, and says whether the server kept the connection.
    #[cfg(feature = "proxy")]
    pub(crate) async fn is_open(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    /// Sends a request whose URI is a path.
    pub(crate) async fn send(
        &mut self,
        mut request: Request<B>,
    ) -> hyper::Result<Response<Incoming>> {
        if let Some(via) = &self.via
            && let Some(path) = request.uri().path_and_query()
            && let Ok(uri) = format!("{}{path}", via.origin).parse()
        {
            *request.uri_mut() = uri;
            request
                .headers_mut()
                .extend(via.authorization.clone().map(|v| (PROXY_AUTHORIZATION, v)));
        }
        self.sender.send_request(request).await
    }
}
