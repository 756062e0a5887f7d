//! Answering the requests of one connection.

use std::sync::Arc;

use http::header::{
    ACCEPT_CHARSET, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE,
    SEC_WEBSOCKET_EXTENSIONS,
};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::{Body, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::upgrade::{self, OnUpgrade, Upgraded};
use tokio::net::TcpStream;

use super::body::Reply;
use super::head;
use crate::proxy::gate::{Gate, Refusal};
use crate::transport::{Cleared, Exchange, Scheme};
use crate::{ConnectError, Denial, Reason, Target};

pub(super) struct Relay {
    pub(super) gate: Arc<Gate>,
    /// Inside a tunnel the link is fixed; as a proxy it follows each request's URL.
    is_proxy: bool,
    link: Option<Link>,
    pub(super) has_answered: bool,
    pub(super) switch: Option<Switch>,
}

/// What the connection becomes once its last reply is written.
pub(super) enum Switch {
    Tunnel { client: OnUpgrade, cleared: Cleared, server: TcpStream },
    WebSocket { client: OnUpgrade, server: Upgraded, swaps_echo: bool },
}

/// The way to one server, reconnected at need to the addresses that were checked.
pub(super) struct Link {
    cleared: Cleared,
    scheme: Scheme,
    unused: Option<TcpStream>,
    exchange: Option<Exchange<Incoming>>,
}

enum Stop {
    Refused(Refusal),
    /// The server dropped a kept connection. Doing the same lets the client apply its retry rules.
    Dropped(hyper::Error),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Relay {
    pub(super) fn proxy(gate: &Arc<Gate>) -> Self {
        Self { gate: gate.clone(), is_proxy: true, link: None, has_answered: false, switch: None }
    }

    pub(super) fn origin(gate: &Arc<Gate>, link: Link) -> Self {
        Self { is_proxy: false, link: Some(link), ..Self::proxy(gate) }
    }

    pub(super) async fn answer(
        &mut self,
        request: Request<Incoming>,
    ) -> Result<Response<Reply>, hyper::Error> {
        self.has_answered = true;
        let outcome = match *request.method() {
            Method::CONNECT => self.open_tunnel(request).await.map_err(Stop::Refused),
            _ => self.pass_on(request).await,
        };
        match outcome {
            Ok(response) => Ok(response),
            Err(Stop::Refused(refusal)) => Ok(super::refuse(&self.gate, &refusal)),
            Err(Stop::Dropped(error)) => Err(error),
        }
    }

    async fn open_tunnel(
        &mut self,
        request: Request<Incoming>,
    ) -> Result<Response<Reply>, Refusal> {
        if !self.is_proxy {
            return Err(Refusal::Malformed("CONNECT was sent inside a tunnel"));
        }
        self.link = None;
        let (cleared, server) = self.gate.open(&head::connect_target(request.uri())?).await?;
        self.switch = Some(Switch::Tunnel { client: upgrade::on(request), cleared, server });
        Ok(Response::new(Reply::text(String::new())))
    }

    async fn pass_on(&mut self, mut request: Request<Incoming>) -> Result<Response<Reply>, Stop> {
        let gate = self.gate.clone();
        gate.count_request()?;
        let link = self.link_for(&request).await?;
        let target = link.cleared.target().clone();
        let asks_for_websocket = head::prepare_request(&mut request, &target)?;
        gate.check_request(&target, &request)?;
        // Servers that expect no body leave it unread, and then take it for the next request.
        if request.method().is_safe()
            && !request.body().is_end_stream()
            && gate.rules.restricts_requests_to(&target)
        {
            return Err(Refusal::Denied(Denial::new(&target, Reason::AmbiguousRequest)).into());
        }

        let swaps_echo = gate.broker.serves(&target);
        if swaps_echo {
            let headers = request.headers_mut();
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(ACCEPT_CHARSET);
            headers.remove(SEC_WEBSOCKET_EXTENSIONS);
            // The sandbox could otherwise fetch an echo in parts, none of which is a whole key.
            headers.remove(RANGE);
        }
        let client = asks_for_websocket.then(|| upgrade::on(&mut request));
        let mut response = link.send(&gate, request).await?;

        let unreadable =
            |cause: &str| Refusal::Failed(target.clone(), ConnectError::Http(cause.into()));
        let is_websocket = prepare_response(&mut response, swaps_echo).map_err(unreadable)?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let client = client.filter(|_| is_websocket);
            let client =
                client.ok_or_else(|| unreadable("it switched to a protocol not asked for"))?;
            let server = upgrade::on(&mut response).await.map_err(Stop::Dropped)?;
            self.switch = Some(Switch::WebSocket { client, server, swaps_echo });
        }
        let echo = swaps_echo.then(|| gate.broker.echo());
        if let Some(echo) = echo {
            echo.swap_headers(response.headers_mut());
        }
        Ok(response.map(|body| Reply::relayed(body, echo)))
    }

    async fn link_for(&mut self, request: &Request<Incoming>) -> Result<&mut Link, Refusal> {
        let (target, scheme) = match &self.link {
            Some(link) if !self.is_proxy => (link.cleared.target().clone(), link.scheme),
            _ => head::url_target(request.uri())?,
        };
        head::check_names(request, &target)?;
        let link = match self.link.take().filter(|link| link.leads_to(&target, scheme)) {
            Some(link) => link,
            None => Link::new(self.gate.admit(&target).await?, scheme, None),
        };
        Ok(self.link.insert(link))
    }
}

impl Link {
    pub(super) fn new(cleared: Cleared, scheme: Scheme, unused: Option<TcpStream>) -> Self {
        Self { cleared, scheme, unused, exchange: None }
    }

    fn leads_to(&self, target: &Target, scheme: Scheme) -> bool {
        self.cleared.target() == target && self.scheme == scheme
    }

    async fn send(
        &mut self,
        gate: &Gate,
        mut request: Request<Incoming>,
    ) -> Result<Response<Incoming>, Stop> {
        let kept = match self.exchange.take() {
            Some(mut exchange) => exchange.is_open().await.then_some(exchange),
            None => None,
        };
        let was_kept = kept.is_some();
        let exchange = match kept {
            Some(exchange) => exchange,
            None => self.connect(gate).await?,
        };
        // Only now, with the server verified, does the request hold a key.
        let target = self.cleared.target();
        gate.broker.add_keys(request.headers_mut(), target, self.scheme, |event| gate.emit(event));
        match self.exchange.insert(exchange).send(request).await {
            Ok(response) => Ok(response),
            Err(error) if was_kept => Err(Stop::Dropped(error)),
            Err(error) => Err(Refusal::Failed(target.clone(), error.into()).into()),
        }
    }

    async fn connect(&mut self, gate: &Gate) -> Result<Exchange<Incoming>, Refusal> {
        let (transport, to) = (&gate.transport, &self.cleared);
        // The server may have closed the tunnel's connection while the client kept it waiting.
        let is_quiet = |stream: &TcpStream| {
            stream
                .try_read(&mut [0])
                .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
        };
        let attempt = async {
            match self.unused.take().filter(is_quiet) {
                Some(stream) => transport.exchange_over(stream, to, self.scheme).await,
                None => transport.exchange(to, self.scheme).await,
            }
        };
        Box::pin(gate.connecting(to.target(), attempt)).await
    }
}

/// Rewrites a reply's head for the client, and says whether it names a WebSocket.
fn prepare_response(
    response: &mut Response<Incoming>,
    swaps_echo: bool,
) -> Result<bool, &'static str> {
    *response.version_mut() = Version::HTTP_11;
    let has_body = !response.body().is_end_stream();
    if swaps_echo {
        // Free text that nothing needs, and so one place fewer for an echo.
        response.extensions_mut().remove::<ReasonPhrase>();
    }
    let headers = response.headers_mut();
    if has_body && head::has_unknown_transfer_coding(headers) {
        return Err("its Transfer-Encoding is not just `chunked`");
    }
    if swaps_echo {
        let is_plain =
            |coding: &[u8]| coding.is_empty() || coding.eq_ignore_ascii_case(b"identity");
        let is_compressed = has_body && !head::tokens(headers, CONTENT_ENCODING).all(is_plain);
        if is_compressed || headers.contains_key(SEC_WEBSOCKET_EXTENSIONS) {
            return Err(
                "it compressed its reply unasked, so the reply cannot be checked for the key",
            );
        }
        if has_body && head::has_unreadable_charset(headers) {
            return Err("its reply is in a charset that cannot be checked for the key");
        }
        if has_body {
            // A swap may change the length.
            headers.remove(CONTENT_LENGTH);
        }
    }
    Ok(head::strip_hop_by_hop(headers))
}
