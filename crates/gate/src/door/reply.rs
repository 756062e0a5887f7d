//! The door's own answers, and the headers that it puts on every reply.

use std::time::Duration;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Response, StatusCode};

use crate::limits::whole_seconds;
use crate::{Origin, OverLimit};

/// Who may read, frame or run a reply.
pub(super) enum Audience {
    /// Data for the server's own pages and for local programs.
    Local,
    /// Data for one site.
    Site(Origin),
    /// A top-level page of the server's own.
    Page,
    /// A file for a sandboxed frame, and the URL beneath which its pass's other files are.
    Frame { own_files: String },
}

/// A reply that no handler takes part in.
pub(super) enum Answer {
    Forbidden,
    Preflight,
    NotPaired,
    Expired,
    RateLimited(Duration),
}

impl Answer {
    pub(super) fn into_response(self) -> Response<String> {
        let reply = Response::builder();
        let problem = |reply: http::response::Builder, code: &str, error: &str| {
            let body = serde_json::json!({ "error": error, "code": code });
            reply.header(header::CONTENT_TYPE, "application/json").body(body.to_string())
        };
        match self {
            Self::Forbidden => reply.status(StatusCode::FORBIDDEN).body(String::new()),
            Self::Preflight => reply
                .status(StatusCode::NO_CONTENT)
                .header(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE")
                .header(
                    header::ACCESS_CONTROL_ALLOW_HEADERS,
                    "authorization, content-type, last-event-id",
                )
                .header(header::ACCESS_CONTROL_MAX_AGE, 600)
                .body(String::new()),
            Self::NotPaired => problem(
                reply.status(StatusCode::UNAUTHORIZED).header(header::WWW_AUTHENTICATE, "Bearer"),
                "not_paired",
                "this needs a valid token, sent as `Authorization: Bearer TOKEN`",
            ),
            Self::Expired => reply
                .status(StatusCode::NOT_FOUND)
                .header(header::CONTENT_TYPE, "text/plain; charset=utf-8")
                .body("This link has expired or was already used. Ask for a new one.\n".into()),
            Self::RateLimited(wait) => problem(
                reply
                    .status(StatusCode::TOO_MANY_REQUESTS)
                    .header(header::RETRY_AFTER, whole_seconds(wait)),
                "rate_limited",
                &OverLimit::Rate(wait).to_string(),
            ),
        }
        .expect("the statuses and headers are constants")
    }
}

impl Audience {
    /// Overrides whatever the handler said about who may read the reply: it may be relaying an
    /// untrusted server's headers.
    pub(super) fn set_headers(&self, headers: &mut HeaderMap) {
        headers.remove(header::ACCESS_CONTROL_ALLOW_ORIGIN);
        headers.remove(header::ACCESS_CONTROL_ALLOW_CREDENTIALS);
        // Cookies are shared by every port of a host, so none is private to this server.
        headers.remove(header::SET_COOKIE);
        headers.append(header::VARY, HeaderValue::from_static("Origin"));
        set(headers, "cache-control", "no-store");
        set(headers, "x-content-type-options", "nosniff");
        // A page's address holds its pass.
        set(headers, "referrer-policy", "no-referrer");
        // This makes a `no-cors` fetch fail as it does on a closed port.
        set(headers, "cross-origin-resource-policy", "same-origin");
        set(headers, "x-frame-options", "DENY");

        let policy = match self {
            Self::Local => INERT,
            Self::Site(origin) => {
                let origin = origin.as_str().try_into().expect("an origin is visible ASCII");
                headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
                set(headers, "access-control-allow-private-network", "true");
                set(headers, "access-control-expose-headers", "retry-after");
                INERT
            }
            Self::Page => {
                set(headers, "cross-origin-opener-policy", "same-origin");
                if headers.contains_key(header::CONTENT_SECURITY_POLICY) {
                    "frame-ancestors 'none'"
                } else {
                    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
                }
            }
            Self::Frame { own_files } => {
                if !headers.contains_key(header::CONTENT_SECURITY_POLICY) {
                    restrict_to_own_files(own_files, headers);
                }
                set(headers, "access-control-allow-origin", "*");
                set(headers, "cross-origin-resource-policy", "cross-origin");
                headers.remove(header::X_FRAME_OPTIONS);
                "sandbox allow-scripts allow-forms allow-modals; frame-ancestors 'self'"
            }
        };
        // A browser enforces every policy that it is sent, so the handler's can only add to this.
        headers.append(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(policy));
    }
}

const INERT: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";

/// Every file gets this, since a frame can navigate to another of its own.
fn restrict_to_own_files(own: &str, headers: &mut HeaderMap) {
    let policy = format!(
        "default-src 'none'; script-src {own} 'wasm-unsafe-eval'; style-src {own} 'unsafe-inline'; \
         img-src {own} data: blob:; media-src {own} data: blob:; font-src {own} data:; \
         connect-src {own}; worker-src 'none'; form-action 'none'; base-uri 'none'; webrtc 'block'"
    );
    let policy = policy.try_into().unwrap_or(HeaderValue::from_static(INERT));
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    // What the policy leaves open, in browsers that know these: WebRTC and connection hints.
    set(headers, "connection-allowlist", "(response-origin);webrtc=block");
    set(headers, "x-dns-prefetch-control", "off");
}

fn set(headers: &mut HeaderMap, name: &'static str, value: &'static str) {
    headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
}
