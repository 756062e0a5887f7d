//! RPC. The request and the reply are both rebuilt, so only the parts named here are forwarded.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri, response};
use axum::response::Response;
use fumehood::redact::Redactor;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::extract::{Named, check_declared_size, read_body, require_enabled};
use super::{App, Problem};
use crate::server::{Connection, NotRunning};
use crate::store::Plugin;

const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_REPLY_BYTES: usize = 8 << 20;
/// A larger reply is redacted on another thread, so that it holds up no other request.
const QUICK_TO_REDACT_BYTES: usize = 16 << 10;

/// A reply's body, which holds one of the plugin's RPC permits until it is sent.
struct Held {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

pub async fn forward(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
    request: Request,
) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    check(&plugin, &head, &body)?;
    let busy =
        || Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", "the plugin has too many RPCs");
    let _waiting = app.waiting_rpcs.take(&plugin.dir_name).map_err(|_| busy())?;
    let connection =
        app.servers.connection(&plugin).await.map_err(|NotRunning(why)| not_running(why))?;
    let permit = timeout(app.rpc_timeout, Arc::clone(&connection.permits).acquire_owned()).await;
    let permit = permit.ok().and_then(Result::ok).ok_or_else(busy)?;
    let body = read_body(body, MAX_REQUEST_BYTES).await?;

    // A secret may have changed while this waited.
    let plugin = app.store.reload(&plugin).ok_or_else(|| not_running("the plugin was removed"))?;
    require_enabled(&plugin)?;
    let request = for_plugin(&connection, &plugin, head, body)?;
    let (head, body) =
        timeout(app.rpc_timeout, exchange(&connection, request)).await.map_err(|_| {
            let error = format!("the plugin did not answer within {} s", app.rpc_timeout.as_secs());
            Problem::new(StatusCode::GATEWAY_TIMEOUT, "timeout", error)
        })??;
    Ok(for_caller(connection.secrets.redactor(), &head, body, permit))
}

fn check(plugin: &Plugin, head: &Parts, body: &Body) -> Result<(), Problem> {
    require_enabled(plugin)?;
    if plugin.manifest.server.is_none() {
        Err(Problem::not_found("the plugin has no server"))
    } else if head.method == Method::CONNECT {
        Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "bad_method", "an RPC cannot be a tunnel"))
    } else if head.headers.contains_key(CONTENT_ENCODING) {
        let error = "send the body without a content encoding";
        Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_request", error))
    } else {
        check_declared_size(body, MAX_REQUEST_BYTES)
    }
}

fn for_plugin(
    connection: &Connection,
    plugin: &Plugin,
    head: Parts,
    body: Bytes,
) -> Result<Request<Full<Bytes>>, Problem> {
    // What follows `/api/plugins/NAME/rpc/`, as the caller escaped it.
    let path = head.uri.path().splitn(6, '/').nth(5).unwrap_or_default();
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let url = format!("http://127.0.0.1:{}/{path}{query}", connection.port);
    let mut request = Request::new(Full::new(body));
    *request.uri_mut() = Uri::try_from(url).map_err(Problem::bad_request)?;
    *request.method_mut() = head.method;
    *request.headers_mut() =
        connection.secrets.headers(plugin).with_context(|| plugin.manifest.name.clone())?;
    if let Some(kind) = head.headers.get(CONTENT_TYPE) {
        request.headers_mut().insert(CONTENT_TYPE, kind.clone());
    }
    Ok(request)
}

async fn exchange(
    connection: &Connection,
    request: Request<Full<Bytes>>,
) -> Result<(response::Parts, Bytes), Problem> {
    let bad = |error: &str| Problem::new(StatusCode::BAD_GATEWAY, "bad_reply", error);
    let reply = connection.client.request(request).await;
    let (head, body) = reply.map_err(|_| bad("the plugin gave no valid reply"))?.into_parts();
    let mut encodings = head.headers.get_all(CONTENT_ENCODING).iter();
    if head.status.is_informational() || encodings.any(|encoding| encoding != "identity") {
        return Err(bad("the plugin's reply is compressed or upgraded, so it cannot be redacted"));
    }
    match Limited::new(body, MAX_REPLY_BYTES).collect().await {
        Ok(body) => Ok((head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(bad(&format!("the plugin's reply is over {MAX_REPLY_BYTES} bytes")))
        }
        Err(_) => Err(bad("the plugin's reply was cut short")),
    }
}

fn for_caller(
    redactor: &Redactor,
    head: &response::Parts,
    body: Bytes,
    permit: OwnedSemaphorePermit,
) -> Response {
    let redact = || match redactor.redact_bytes(&body) {
        Cow::Borrowed(_) => body.clone(),
        Cow::Owned(redacted) => redacted.into(),
    };
    let bytes = if body.len() <= QUICK_TO_REDACT_BYTES { redact() } else { block_in_place(redact) };
    let mut reply = Response::new(Bytes::from_owner(Held { bytes, _permit: permit }).into());
    *reply.status_mut() = head.status;
    let kind = head.headers.get(CONTENT_TYPE).map(|kind| redactor.redact_bytes(kind.as_bytes()));
    if let Some(kind) = kind.and_then(|kind| HeaderValue::from_bytes(&kind).ok()) {
        reply.headers_mut().insert(CONTENT_TYPE, kind);
    }
    reply
}

fn not_running(why: &str) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_running", why)
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
