//! RPC: who may call, how many at once and for how long. The relay decides what is passed on.

use std::sync::Arc;

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_ENCODING;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use fumehood::gate::{RelayError, SecretHeaders};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::extract::{Named, check_declared_size, read_body, require_enabled};
use super::{App, Problem};
use crate::server::{Connection, NotRunning};
use crate::store::Plugin;

const MAX_REQUEST_BYTES: usize = 4 << 20;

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
    let connection = connect(&app, &plugin).await?;
    let permit = timeout(app.rpc_timeout, Arc::clone(&connection.permits).acquire_owned()).await;
    let permit = permit.ok().and_then(Result::ok).ok_or_else(busy)?;
    let body = read_body(body, MAX_REQUEST_BYTES).await?;

    // What follows `/api/plugins/NAME/rpc/`, as the caller escaped it.
    let path = head.uri.path().splitn(6, '/').nth(5).unwrap_or_default();
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let (target, secrets) =
        (format!("/{path}{query}"), present_secrets(&app, &connection, &plugin)?);
    let exchange = connection.relay.forward(Request::from_parts(head, body), &target, secrets);
    let reply = in_time(&app, exchange).await?;
    Ok(reply.map(|bytes| Bytes::from_owner(Held { bytes, _permit: permit }).into()))
}

pub async fn connect(app: &App, plugin: &Plugin) -> Result<Arc<Connection>, Problem> {
    app.servers.connection(plugin).await.map_err(|NotRunning(why)| not_running(why))
}

/// A secret may have changed while the caller waited.
pub fn present_secrets(
    app: &App,
    connection: &Connection,
    plugin: &Plugin,
) -> Result<SecretHeaders, Problem> {
    let plugin = app.store.reload(plugin).ok_or_else(|| not_running("the plugin was removed"))?;
    require_enabled(&plugin)?;
    let opened = app.store.open_secrets(&plugin).with_context(|| plugin.manifest.name.clone())?;
    Ok(connection.secrets.headers(opened)?)
}

pub async fn in_time<T>(
    app: &App,
    exchange: impl Future<Output = Result<T, RelayError>>,
) -> Result<T, Problem> {
    Ok(timeout(app.rpc_timeout, exchange).await.map_err(|_| {
        let error = format!("the plugin did not answer within {} s", app.rpc_timeout.as_secs());
        Problem::new(StatusCode::GATEWAY_TIMEOUT, "timeout", error)
    })??)
}

pub fn require_server(plugin: &Plugin) -> Result<(), Problem> {
    require_enabled(plugin)?;
    let has_server = plugin.manifest.server.is_some();
    has_server.then_some(()).ok_or_else(|| Problem::not_found("the plugin has no server"))
}

fn check(plugin: &Plugin, head: &Parts, body: &Body) -> Result<(), Problem> {
    require_server(plugin)?;
    if head.method == Method::CONNECT {
        Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "bad_method", "an RPC cannot be a tunnel"))
    } else if head.headers.contains_key(CONTENT_ENCODING) {
        let error = "send the body without a content encoding";
        Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_request", error))
    } else {
        check_declared_size(body, MAX_REQUEST_BYTES)
    }
}

fn not_running(why: &str) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_running", why)
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
