//! Errors as a site sees them: a status, and `{error, code}`.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fumehood::gate::{OverLimit, PairingError};
use serde_json::json;

use crate::session::WrongStatus;

pub struct Problem {
    status: StatusCode,
    code: &'static str,
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, error: impl Display) -> Self {
        Self { status, code, error: error.to_string() }
    }

    pub fn not_found(error: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", error)
    }

    pub fn invalid(error: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", error)
    }
}

impl From<OverLimit> for Problem {
    fn from(limit: OverLimit) -> Self {
        let code = if matches!(limit, OverLimit::Rate(_)) { "rate_limited" } else { "too_many" };
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, limit)
    }
}

impl From<WrongStatus> for Problem {
    fn from(error: WrongStatus) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "wrong_status", error)
    }
}

impl From<PairingError> for Problem {
    fn from(error: PairingError) -> Self {
        match error {
            PairingError::NoSuchQuestion => Self::not_found(error),
            PairingError::Full | PairingError::Quiet(_) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "too_many", error)
            }
            // The cause names the visitor's files, so it is for them alone.
            _ => {
                eprintln!("bridge: {error}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the grant was not saved")
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.error, "code": self.code }))).into_response()
    }
}
