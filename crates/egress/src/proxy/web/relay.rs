//! Passing one request on to its server, and its reply back.

use std::sync::Arc;

use http::header::{ACCEPT_CHARSET, ACCEPT_ENCODING, CONTENT_ENCODING, SEC_WEBSOCKET_EXTENSIONS};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Version, response};
use hyper::body::{Body, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::upgrade::{self, OnUpgrade, Upgraded};

use super::body::Reply;
use super::head;
use super::link::{Link, Stop};
use crate::proxy::broker::mask::range::Ranged;
use crate::proxy::broker::mask::{BodyMask, Withheld};
use crate::proxy::gate::{Gate, Refusal};
use crate::transport::Versions;
use crate::{ConnectError, Denial, Reason};

/// What a connection becomes once the reply to its upgrade is written.
pub(super) struct WebSocket {
    pub(super) client: OnUpgrade,
    pub(super) server: Upgraded,
    pub(super) is_masked: bool,
}

/// The request must have passed [`head::check_names`].
pub(super) async fn pass_on(
    gate: &Arc<Gate>,
    link: &Link,
    mut request: Request<Incoming>,
) -> Result<(Response<Reply>, Option<WebSocket>), Stop> {
    let target = link.target();
    let asks_for_websocket = head::prepare_request(&mut request, target)?;
    gate.check_request(target, &request)?;
    // Servers that expect no body leave it unread, and then take it for the next request.
    if request.method().is_safe()
        && !request.body().is_end_stream()
        && gate.rules.current().restricts_requests_to(target)
    {
        return Err(Refusal::Denied(Denial::new(target, Reason::AmbiguousRequest)).into());
    }
    let client = asks_for_websocket.then(|| upgrade::on(&mut request));
    let versions = if asks_for_websocket { Versions::Http1 } else { Versions::Any };

    let (mut request, body) = request.into_parts();
    let (is_masked, echo) = (gate.broker.serves(target), gate.broker.echo());
    let mut ranged = Ranged::No;
    if is_masked {
        ask_for_readable_reply(&mut request.headers);
        ranged = Ranged::widen(&mut request, echo);
    }
    let mut reply = link.send(gate, request, body, versions).await?;

    let withheld =
        |cause: Withheld| Refusal::Failed(target.clone(), ConnectError::Http(cause.into()));
    let has_body = !reply.body().is_end_stream();
    if has_body && head::has_unknown_transfer_coding(reply.headers()) {
        return Err(withheld("its Transfer-Encoding is not just `chunked`").into());
    }
    if is_masked {
        check_readable(reply.headers(), has_body).map_err(withheld)?;
    }
    let is_websocket = head::strip_hop_by_hop(reply.headers_mut());
    let mut websocket = None;
    if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
        let client = client.filter(|_| is_websocket);
        let client = client.ok_or_else(|| withheld("it switched to a protocol not asked for"))?;
        let server = upgrade::on(&mut reply).await.map_err(|error| Stop::Dropped(error.into()))?;
        websocket = Some(WebSocket { client, server, is_masked });
    }

    let (mut reply, body) = reply.into_parts();
    reply.version = Version::HTTP_11;
    let body = if is_masked && has_body {
        let window = ranged.narrow(&mut reply).map_err(withheld)?;
        Reply::masked(gate, target, body, BodyMask::new(echo, &reply.headers, window))
    } else {
        Reply::Plain(body)
    };
    if is_masked {
        mask_head(gate, &mut reply);
    }
    Ok((Response::from_parts(reply, body), websocket))
}

fn ask_for_readable_reply(headers: &mut HeaderMap) {
    let identity = HeaderValue::from_static("identity");
    for name in ["grpc-accept-encoding", "connect-accept-encoding"] {
        if let Some(value) = headers.get_mut(name) {
            value.clone_from(&identity);
        }
    }
    headers.insert(ACCEPT_ENCODING, identity);
    headers.remove(ACCEPT_CHARSET);
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
}

fn check_readable(headers: &HeaderMap, has_body: bool) -> Result<(), Withheld> {
    let is_plain = |coding: &[u8]| coding.is_empty() || coding.eq_ignore_ascii_case(b"identity");
    let is_compressed = has_body && !head::tokens(headers, CONTENT_ENCODING).all(is_plain);
    if is_compressed || headers.contains_key(SEC_WEBSOCKET_EXTENSIONS) {
        return Err("it compressed its reply unasked, so the reply cannot be checked for the key");
    }
    if has_body && head::has_unreadable_charset(headers) {
        return Err("its reply is in a charset that cannot be checked for the key");
    }
    Ok(())
}

fn mask_head(gate: &Gate, reply: &mut response::Parts) {
    // Free text that nothing needs, and so one place fewer for an echo.
    reply.extensions.remove::<ReasonPhrase>();
    gate.broker.echo().swap_headers(&mut reply.headers);
}
