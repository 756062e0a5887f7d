//! What handlers take from a request.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use fumehood::gate::{Caller, Origin};
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::app::App;
use crate::session::Session;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// The site that the door admitted.
pub struct Site(pub Origin);

/// The session in the path, if it is the calling site's.
pub struct OwnSession(pub Arc<Session>);

/// A JSON body.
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

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        match tokio::time::timeout(BODY_TIMEOUT, Json::from_request(request, state)).await {
            Ok(Ok(Json(body))) => Ok(Self(body)),
            Ok(Err(refusal)) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                let error = format!("the body is over {} bytes", super::MAX_BODY_BYTES);
                Err(Problem::new(refusal.status(), "too_large", error))
            }
            Ok(Err(refusal)) => {
                Err(Problem::new(refusal.status(), "bad_request", refusal.body_text()))
            }
            Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stalled")),
        }
    }
}
