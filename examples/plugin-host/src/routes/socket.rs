//! A WebSocket to a plugin's own server. A browser can send no token on one, so it takes a pass.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::extract::Named;
use super::rpc::{connect, in_time, present_secrets, require_server};
use super::{App, Problem};

/// Where CloudCLI connects to.
const SERVERS_PATH: &str = "/ws";

/// Makes an address that opens one WebSocket.
pub async fn open(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
) -> Result<Json<Value>, Problem> {
    require_server(&plugin)?;
    let pass = app.socket_passes.issue(plugin.pass_scope());
    Ok(Json(json!({ "url": format!("/socket/{}", pass.expose()) })))
}

pub async fn relay(
    State(app): State<Arc<App>>,
    Path(pass): Path<String>,
    request: Request,
) -> Result<Response, Problem> {
    let scope = app.socket_passes.redeem(&pass);
    let scope = scope.ok_or_else(|| Problem::not_found("that address was already used"))?;
    let plugin = app.store.find_by_pass_scope(&scope)?;
    require_server(&plugin)?;
    let slot = app.sockets.take(&plugin.dir_name).map_err(|_| {
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", "the plugin has too many WebSockets")
    })?;
    let connection = connect(&app, &plugin).await?;
    let secrets = present_secrets(&app, &connection, &plugin)?;
    let opening = connection.relay.websocket(request.map(drop), SERVERS_PATH, secrets);
    let (reply, relaying) = in_time(&app, opening).await?;
    tokio::spawn(async move {
        relaying.await;
        drop(slot);
    });
    Ok(reply.map(|()| Body::empty()))
}
