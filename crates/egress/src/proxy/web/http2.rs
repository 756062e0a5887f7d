//! Serving HTTP/2 as the origin, in a tunnel whose TLS the proxy terminates.

use std::sync::Arc;

use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::body::Reply;
use super::link::{Link, Stop};
use super::{head, relay};
use crate::proxy::Limit;
use crate::proxy::gate::{Gate, Refusal};
use crate::proxy::limits::{MAX_HEAD_BYTES, MAX_HEADERS, MAX_STREAMS};
use crate::transport::Tasks;

pub(in crate::proxy) async fn serve(
    gate: &Arc<Gate>,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    link: Link,
) {
    let (link, streams) = (Arc::new(link), Tasks::default());
    let service = service_fn(|request| {
        let (gate, link) = (gate.clone(), link.clone());
        async move { super::conclude(&gate, answer(&gate, &link, request).await) }
    });
    let connection = Builder::new(streams.spawner())
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service);
    // HTTP/2 tells the client about its own errors, and each request reports its refusal.
    let _ = Box::pin(connection).await;
}

async fn answer(
    gate: &Arc<Gate>,
    link: &Link,
    request: Request<Incoming>,
) -> Result<Response<Reply>, Stop> {
    if request.method() == Method::CONNECT {
        return Err(super::CONNECT_IN_TUNNEL.into());
    }
    gate.count_request()?;
    if request.headers().len() > MAX_HEADERS {
        return Err(Refusal::Limit(Limit::HeadSize).into());
    }
    head::check_names(&request, link.target())?;
    // HTTP/2 forbids the `Upgrade` header, so there is no WebSocket.
    let (reply, _) = relay::pass_on(gate, link, request).await?;
    Ok(reply)
}
