//! What handlers take from a request.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use fumehood::gate::{Caller, Origin, TokenShown};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::app::App;
use crate::session::Session;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 16 << 20;
const SMALL_BODY_BYTES: usize = 256 << 10;

/// The site that the door admitted.
pub struct Site(pub Origin);

/// The session in the path, if it is the calling site's.
pub struct OwnSession(pub Arc<Session>);

/// A JSON body. An empty one counts as `{}`.
pub struct Body<T>(pub T);

impl<S: Sync> FromRequestParts<S> for Site {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        match request.extensions.get() {
            Some(Caller::Site(origin)) => Ok(Self(origin.clone())),
            _ => Err(StatusCode::FORBIDDEN),
        }
    }
}

impl FromRequestParts<Arc<App>> for OwnSession {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let found = match <(Site, Path<String>)>::from_request_parts(request, app).await {
            Ok((Site(origin), Path(id))) => app.sessions.find(&origin, &id),
            Err(_) => None,
        };
        found.map(Self).ok_or_else(|| Problem::not_found("there is no such session"))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stalled");
        tokio::time::timeout(BODY_TIMEOUT, read(request, app)).await.map_err(stalled)?.map(Self)
    }
}

async fn read<T: DeserializeOwned>(request: Request, app: &App) -> Result<T, Problem> {
    // Only prompts are large, so a site with no token cannot keep others waiting for a turn.
    let has_token = request.extensions().get::<TokenShown>().is_some();
    let limit = if has_token { MAX_BODY_BYTES } else { SMALL_BODY_BYTES };
    let too_large = || {
        let error = format!("the body is over {limit} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error)
    };
    let body = request.into_body();
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut parts, mut bytes, mut turn) = (body.into_data_stream(), Vec::new(), None);
    while let Some(part) = parts.next().await {
        bytes.extend_from_slice(&part.map_err(Problem::invalid)?);
        if bytes.len() > limit {
            return Err(too_large());
        }
        if bytes.len() > SMALL_BODY_BYTES && turn.is_none() {
            turn = Some(app.large_bodies.acquire().await);
        }
    }
    let json = if bytes.is_empty() { b"{}" } else { &bytes[..] };
    serde_json::from_slice(json).map_err(|error| Problem::invalid(format!("invalid body: {error}")))
}
