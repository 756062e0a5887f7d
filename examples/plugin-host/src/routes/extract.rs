//! What handlers take from a request.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, Path};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::{App, Problem};
use crate::store::Plugin;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// The plugin that the path names.
pub struct Named(pub Plugin);

impl FromRequestParts<Arc<App>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        // Not `Path`, which would refuse an RPC for what follows the name. A name needs no escapes.
        Ok(Self(app.store.find(request.uri.path().split('/').nth(3).unwrap_or_default())?))
    }
}

/// The second of the route's two parameters, decoded.
pub struct FilePath(pub String);

impl<S: Send + Sync> FromRequestParts<S> for FilePath {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let found = Path::from_request_parts(request, state).await;
        let Path((_, path)): Path<(String, String)> =
            found.map_err(|_| Problem::bad_request("the path is not UTF-8"))?;
        Ok(Self(path))
    }
}

pub fn require_enabled(plugin: &Plugin) -> Result<(), Problem> {
    let disabled = || Problem::new(StatusCode::CONFLICT, "disabled", "the plugin is disabled");
    plugin.settings.enabled.then_some(()).ok_or_else(disabled)
}

/// The origin as this request spells it, which the door has checked.
pub fn own_origin(uri: &Uri, headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let host = host.or(uri.authority().map(|authority| authority.as_str()));
    format!("http://{}", host.unwrap_or_default())
}

/// Refuses a body that declares more than `cap`, without reading any.
pub fn check_declared_size(body: &Body, cap: usize) -> Result<(), Problem> {
    if body.size_hint().lower() > cap as u64 { Err(too_large(cap)) } else { Ok(()) }
}

pub async fn read_body(body: Body, cap: usize) -> Result<Bytes, Problem> {
    check_declared_size(&body, cap)?;
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, cap).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large(cap)),
        Ok(Err(_)) => Err(Problem::bad_request("the body is cut short or badly chunked")),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stalled")),
    }
}

fn too_large(cap: usize) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        format!("the body is over {cap} bytes"),
    )
}
