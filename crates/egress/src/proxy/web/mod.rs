//! The HTTP that the proxy reads: plain requests, and those in a tunnel that it inspects.

mod body;
mod head;
pub(super) mod http1;
pub(super) mod http2;
mod link;
mod relay;
mod upload;

use body::Reply;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use hyper::ext::ReasonPhrase;
pub(super) use link::Link;
use link::Stop;

use super::gate::{Gate, Refusal};
use super::{Event, Limit};
use crate::ConnectError;

const CONNECT_IN_TUNNEL: Refusal = Refusal::Malformed("CONNECT was sent inside a tunnel");

/// An error makes hyper close the connection, or reset the HTTP/2 stream.
fn conclude(
    gate: &Gate,
    outcome: Result<Response<Reply>, Stop>,
) -> Result<Response<Reply>, ConnectError> {
    match outcome {
        Ok(response) => Ok(response),
        Err(Stop::Refused(refusal)) => Ok(refuse(gate, &refusal)),
        Err(Stop::Dropped(error)) => Err(error),
    }
}

/// Reports the refusal, and explains it to the client.
fn refuse(gate: &Gate, refusal: &Refusal) -> Response<Reply> {
    let mut event = gate.report(refusal);
    if let Event::Denied(denial) = &mut event {
        // It is redacted, so it would tell the client whether its path held part of a secret.
        denial.request = None;
    }
    let line = format!("fumehood: {event}");
    let mut response = Response::new(Reply::text(format!("{line}\n")));
    *response.status_mut() = match refusal {
        Refusal::Denied(_) => StatusCode::FORBIDDEN,
        Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
        Refusal::Failed(..) => StatusCode::BAD_GATEWAY,
        Refusal::Limit(Limit::SignedBodySize) => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Limit(_) => StatusCode::TOO_MANY_REQUESTS,
    };
    // Of a refused CONNECT, many clients show the status line and nothing else.
    if let Ok(phrase) = ReasonPhrase::try_from(line) {
        response.extensions_mut().insert(phrase);
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
