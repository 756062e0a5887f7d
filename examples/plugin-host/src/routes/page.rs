//! The host page.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::http::{HeaderMap, Uri};
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use super::App;
use super::extract::own_origin;

pub async fn host(uri: Uri, headers: HeaderMap) -> impl IntoResponse {
    // `frame-src` also holds when a frame navigates itself, which its own policy cannot forbid.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         frame-src {}/frame/; form-action 'none'; base-uri 'none'",
        own_origin(&uri, &headers)
    );
    ([(CONTENT_SECURITY_POLICY, policy)], Html(include_str!("../../web/host.html")))
}

pub async fn context(State(app): State<Arc<App>>) -> Json<Value> {
    let project = app.project.as_ref().map(|path| {
        let name = path.file_name().unwrap_or_default();
        json!({ "name": name.to_string_lossy(), "path": path.to_string_lossy() })
    });
    Json(json!({ "project": project }))
}
