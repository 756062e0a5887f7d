//! The frame that a plugin's frontend runs in. The door gives it an opaque origin.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse};
use serde_json::{Value, json};

use super::extract::{Named, own_origin, require_enabled};
use super::{App, Problem};

/// Makes an address that opens this plugin's files and nothing else.
pub async fn open(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
) -> Result<Json<Value>, Problem> {
    require_enabled(&plugin)?;
    let pass = app.frame_passes.issue(plugin.manifest.name.as_str());
    Ok(Json(json!({ "url": format!("/frame/{}/", pass.expose()) })))
}

/// For every file, since the frame can navigate to a page of the plugin's own.
pub async fn confine(request: Request, next: Next) -> impl IntoResponse {
    let pass = request.uri().path().split('/').nth(2).unwrap_or_default();
    let own = format!("{}/frame/{pass}/", own_origin(request.uri(), request.headers()));
    let policy = format!(
        "default-src 'none'; script-src {own} 'wasm-unsafe-eval'; style-src {own} 'unsafe-inline'; \
         img-src {own} data: blob:; media-src {own} data: blob:; font-src {own} data:; \
         connect-src {own}; worker-src 'none'; form-action 'none'; base-uri 'none'; webrtc 'block'"
    );
    let headers = [
        ("content-security-policy", policy),
        // What the policy leaves open, in browsers that know these: WebRTC and connection hints.
        ("connection-allowlist", "(response-origin);webrtc=block".into()),
        ("x-dns-prefetch-control", "off".into()),
    ];
    (AppendHeaders(headers), next.run(request).await)
}
