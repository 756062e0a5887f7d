//! Serving HTTP/1.1: as a proxy, or as the origin at the near end of an inspected tunnel.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::body::Reply;
use super::head;
use super::link::{Link, Stop};
use super::relay::{self, WebSocket};
use crate::proxy::broker::mask::websocket;
use crate::proxy::gate::{Gate, Refusal};
use crate::proxy::limits::{HANG_UP_TIME, MAX_HEAD_BYTES, MAX_HEADERS};
use crate::proxy::peer::{Activity, Peer};
use crate::proxy::{Limit, tunnel};
use crate::transport::Cleared;

/// The state of one client's connection.
#[derive(Default)]
struct Session {
    /// Inside a tunnel the link is fixed; as a proxy it follows each request's URL.
    is_in_tunnel: bool,
    link: Option<Link>,
    has_answered: bool,
    websocket: Option<WebSocket>,
    tunnel: Option<Tunnel>,
}

/// What the connection becomes once the reply to CONNECT is written.
struct Tunnel {
    client: OnUpgrade,
    cleared: Cleared,
    server: TcpStream,
}

/// hyper adds its timeout to the present time, which must not overflow.
const MAX_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// Serves CONNECT, and requests that state a whole URL.
pub(in crate::proxy) async fn serve_proxy(gate: &Arc<Gate>, peer: Peer) {
    let activity = peer.activity.clone();
    let Some(Tunnel { client, cleared, server }) =
        serve(gate, Session::default(), peer, &activity).await
    else {
        return;
    };
    let pending = gate.delivery.pending();
    if let Ok(Ok(parts)) = client.await.map(|upgraded| upgraded.downcast::<TokioIo<Peer>>()) {
        let mut peer = parts.io.into_inner();
        peer.unread(&parts.read_buf);
        tunnel::carry(gate, peer, cleared, server, pending).await;
    }
}

/// Serves requests for one target only.
pub(in crate::proxy) async fn serve_origin(
    gate: &Arc<Gate>,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    activity: &Activity,
    link: Link,
) {
    let session = Session { is_in_tunnel: true, link: Some(link), ..Session::default() };
    serve(gate, session, client, activity).await;
}

/// Serves requests, and a WebSocket if one follows. A tunnel is left to the caller.
async fn serve(
    gate: &Arc<Gate>,
    session: Session,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    activity: &Activity,
) -> Option<Tunnel> {
    let session = Mutex::new(session);
    let service = service_fn(|request| async {
        super::conclude(gate, session.lock().await.answer(gate, activity, request).await)
    });
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(gate.limits.head_time.min(MAX_TIMEOUT))
        .max_buf_size(MAX_HEAD_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .half_close(true)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades();
    let outcome = tokio::select! {
        biased;
        outcome = Box::pin(connection) => outcome,
        // Closing the connection to the server is what cancels the request there.
        () = activity.hung_up_and_idle_for(HANG_UP_TIME) => return None,
    };
    let session = session.into_inner();
    if let Err(error) = outcome {
        if let Some(refusal) = refusal_for(&error, session.has_answered) {
            gate.report(&refusal);
        }
        return None;
    }
    if let Some(WebSocket { client, server, is_masked }) = session.websocket {
        let (mut client, mut server) = (TokioIo::new(client.await.ok()?), TokioIo::new(server));
        // Either side's failure just ends the connection.
        let _ = if is_masked {
            websocket::carry(client, server, gate.broker.echo()).await
        } else {
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        };
    }
    session.tunnel
}

impl Session {
    async fn answer(
        &mut self,
        gate: &Arc<Gate>,
        activity: &Activity,
        request: Request<Incoming>,
    ) -> Result<Response<Reply>, Stop> {
        self.has_answered = true;
        if request.method() == Method::CONNECT {
            return Ok(self.open_tunnel(gate, activity, request).await?);
        }
        gate.count_request()?;
        let link = self.link_for(gate, activity, &request).await?;
        let (reply, websocket) = relay::pass_on(gate, link, request).await?;
        self.websocket = websocket;
        Ok(reply)
    }

    async fn open_tunnel(
        &mut self,
        gate: &Gate,
        activity: &Activity,
        request: Request<Incoming>,
    ) -> Result<Response<Reply>, Refusal> {
        if self.is_in_tunnel {
            return Err(super::CONNECT_IN_TUNNEL);
        }
        self.link = None;
        let (cleared, server) = gate.open(&head::connect_target(request.uri())?, activity).await?;
        self.tunnel = Some(Tunnel { client: upgrade::on(request), cleared, server });
        Ok(Response::new(Reply::text(String::new())))
    }

    async fn link_for(
        &mut self,
        gate: &Gate,
        activity: &Activity,
        request: &Request<Incoming>,
    ) -> Result<&Link, Refusal> {
        let (target, scheme) = match &self.link {
            Some(link) if self.is_in_tunnel => (link.target().clone(), link.scheme),
            _ => head::url_target(request.uri())?,
        };
        head::check_names(request, &target)?;
        let link = match self.link.take() {
            Some(link) if *link.target() == target && link.scheme == scheme => link,
            _ => Link::new(gate.admit(&target, activity).await?, scheme, None),
        };
        Ok(self.link.insert(link))
    }
}

fn refusal_for(error: &hyper::Error, has_answered: bool) -> Option<Refusal> {
    if error.is_parse_too_large() {
        Some(Refusal::Limit(Limit::HeadSize))
    } else if error.is_parse() {
        Some(Refusal::Malformed("it is not valid HTTP/1.1"))
    } else {
        // After a first request the same timer only closes a spare keep-alive connection.
        (error.is_timeout() && !has_answered).then_some(Refusal::Limit(Limit::HeadTime))
    }
}
