//! GitHub as it is documented, with one pull request, and faults on demand. It serves OSV's API and
//! the vendors' lists of models too.

mod routes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::routes::upload_pack;
use crate::repo::Repo;

pub const APP_ID: u64 = 7;
pub const INSTALLATION: u64 = 42;
pub const REPOSITORY_ID: u64 = 1001;
pub const POST_REVIEW: &str = "POST /repos/acme/app/pulls/1/reviews";

pub struct GitHub {
    pub url: String,
    site: Arc<Mutex<Site>>,
    _runtime: Runtime,
}

pub struct Site {
    repo: Repo,
    public_key: Vec<u8>,
    /// The repository's, and its base branch's.
    pub name: &'static str,
    pub base: &'static str,
    pub models: Vec<String>,
    pub title: String,
    pub is_open: bool,
    pub is_draft: bool,
    /// Goes up with each event, and is the pull request's `updated_at`.
    pub clock: u32,
    pub reviews: Vec<Value>,
    /// The method, path and body of each request.
    pub requests: Vec<String>,
    /// Each strikes the next request that starts with its text, once.
    pub faults: Vec<(&'static str, Fault)>,
    pub held: usize,
    pub ignored_rate_limit: bool,
    limited_until: Instant,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Its message repeats the request's `Authorization`.
    Refuse(u16),
    Say(u16, &'static str),
    Redirect,
    RetryAfter(u16),
    QuotaUsedUp,
    /// Does nothing, and never answers.
    Hold,
    /// Does what was asked, and never answers.
    ActAndHold,
    /// Does what was asked, and answers 502.
    ActAndFail,
}

/// As long as a real one can be, and of no shape that a redactor would recognise.
pub fn token() -> String {
    (0..65_u32)
        .map(|number| format!("{:08x}", number.wrapping_add(1).wrapping_mul(0x9e37_79b9)))
        .collect()
}

impl GitHub {
    pub fn start(repo: Repo, public_key: Vec<u8>) -> Self {
        let site = Arc::new(Mutex::new(Site {
            repo,
            public_key,
            name: "acme/app",
            base: "main",
            models: Vec::new(),
            title: "A change".into(),
            is_open: true,
            is_draft: false,
            clock: 0,
            reviews: Vec::new(),
            requests: Vec::new(),
            faults: Vec::new(),
            held: 0,
            ignored_rate_limit: false,
            limited_until: Instant::now(),
        }));
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(answer).with_state(site.clone());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, site, _runtime: runtime }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    pub fn count(&self, start: &str) -> usize {
        self.site().requests.iter().filter(|request| request.starts_with(start)).count()
    }
}

async fn answer(
    State(site): State<Arc<Mutex<Site>>>,
    method: Method,
    uri: Uri,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let (authorization, api_key) = (header("authorization"), header("x-api-key"));
    let line = format!("{method} {}", uri.path());
    let request = routes::Request { line: &line, query, authorization, api_key, body: &body };
    let reply = site.lock().unwrap().reply(&request);
    match reply {
        Some(reply) => reply,
        None => std::future::pending().await,
    }
}

impl Site {
    fn reply(&mut self, request: &routes::Request<'_>) -> Option<Response> {
        self.requests.push(format!("{} {}", request.line, String::from_utf8_lossy(request.body)));
        self.ignored_rate_limit |=
            !request.line.contains(" /user") && Instant::now() < self.limited_until;
        let fault = self.faults.iter().position(|(start, _)| request.line.starts_with(start));
        let Some((_, fault)) = fault.map(|index| self.faults.remove(index)) else {
            return Some(self.route(request));
        };
        if matches!(fault, Fault::ActAndHold | Fault::ActAndFail) {
            self.route(request);
        }
        if matches!(fault, Fault::RetryAfter(_) | Fault::QuotaUsedUp) {
            self.limited_until = Instant::now() + Duration::from_secs(1);
        }
        let status = |code| StatusCode::from_u16(code).unwrap();
        Some(match fault {
            Fault::Refuse(code) => routes::error(code, request.authorization),
            Fault::Say(code, words) => routes::error(code, words),
            Fault::Redirect => (status(307), [("location", "/v1/moved")]).into_response(),
            Fault::RetryAfter(code) => (status(code), [("retry-after", "1")]).into_response(),
            Fault::QuotaUsedUp => {
                let reset = (unix_seconds() + 2).to_string();
                let headers = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
                (status(403), headers).into_response()
            }
            Fault::ActAndFail => status(502).into_response(),
            Fault::Hold | Fault::ActAndHold => {
                self.held += 1;
                return None;
            }
        })
    }
}

fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}
