//! Errors as a caller sees them: a status, and `{error, code}`, with no path of the host's.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fumehood::gate::RelayError;
use serde_json::json;

use crate::log;
use crate::store::NotUsable;

pub struct Problem(StatusCode, &'static str, String);

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, error: impl Display) -> Self {
        Self(status, code, error.to_string())
    }

    pub fn not_found(error: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", error)
    }

    pub fn bad_request(error: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", error)
    }
}

impl From<NotUsable> for Problem {
    fn from(error: NotUsable) -> Self {
        match error {
            NotUsable::Missing => Self::not_found(&error.to_string()),
            NotUsable::Broken(_) => Self::new(StatusCode::CONFLICT, "unusable", error),
        }
    }
}

impl From<RelayError> for Problem {
    fn from(error: RelayError) -> Self {
        match error {
            RelayError::Request(_) => Self::bad_request(error),
            RelayError::Secret(_) => anyhow::Error::from(error).into(),
            _ => Self::new(StatusCode::BAD_GATEWAY, "bad_reply", error),
        }
    }
}

/// The cause may name the operator's files, so it goes to the log alone.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        log::error(&error);
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal",
            "it failed; the host's log says why",
        )
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, code, error) = self;
        (status, Json(json!({ "error": error, "code": code }))).into_response()
    }
}
