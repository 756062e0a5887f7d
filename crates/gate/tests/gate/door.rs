use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fumehood_gate::{Access, Caller, Door, ManualClock, Pairing, Passes, RateLimit, Sites, Token};
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use crate::{nonce, site};

const HOST: (&str, &str) = ("host", "127.0.0.1:8000");
const OWN: (&str, &str) = ("origin", "http://127.0.0.1:8000");
const NULL: (&str, &str) = ("origin", "null");
const PAIRED: (&str, &str) = ("origin", "https://paired.example");
const LINKED: (&str, &str) = ("origin", "https://linked.example");
const STRANGER: (&str, &str) = ("origin", "https://stranger.example");
const PREFLIGHT: (&str, &str) = ("access-control-request-method", "POST");
const MINUTE: Duration = Duration::from_secs(60);

/// Names its caller, and sets the headers that a hostile upstream server would.
struct Handler;

impl Service<Request<()>> for Handler {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Ready<Result<Response<String>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<()>) -> Self::Future {
        assert!(!request.headers().contains_key("authorization"));
        assert!(!request.headers().contains_key("cookie"));
        let reply = Response::builder().header("set-cookie", "a=b");
        let caller = format!("{:?}", request.extensions().get::<Caller>().unwrap());
        ready(Ok(reply.header("access-control-allow-origin", "*").body(caller).unwrap()))
    }
}

struct Server {
    door: Door,
    clock: ManualClock,
    owner: String,
    paired: String,
    page: String,
    asset: String,
    question: String,
}

impl Server {
    fn new() -> Self {
        let clock = ManualClock::default();
        let pairing = Pairing::new(Sites::in_memory()).with_clock(clock.clone());
        let [pages, assets] = [(); 2].map(|()| Passes::new(MINUTE).with_clock(clock.clone()));
        let owner = Token::generate();
        Self {
            owner: format!("Bearer {}", owner.expose()),
            paired: format!("bearer {}", pairing.sites().grant(&site("paired")).unwrap().expose()),
            page: pages.issue("home").expose().into(),
            asset: assets.issue("clock").expose().into(),
            question: pairing.link(&site("linked"), nonce(1)).unwrap().id.expose().into(),
            clock,
            door: Door::new(8000)
                .owner(owner.hash())
                .sites(pairing)
                .route("/health", Access::KnownSite)
                .route("/socket/", Access::PairedSite)
                .route("/connect/claim", Access::Claim)
                .route("/connect", Access::Approval)
                .route("/view", Access::Page(pages))
                .route("/files", Access::Asset(assets)),
        }
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<String> {
        let request = Request::builder().method(method).uri(path).header("cookie", "a=b");
        let request = headers.iter().fold(request, |request, &(k, v)| request.header(k, v));
        let mut reply = self.door.layer(Handler).call(request.body(()).unwrap());
        let Poll::Ready(Ok(reply)) = reply.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            panic!("the door waited");
        };
        reply
    }

    fn status(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> u16 {
        self.send(method, path, &[&[HOST], headers].concat()).status().as_u16()
    }
}

#[track_caller]
fn assert_silent(reply: &Response<String>) {
    assert_eq!((reply.status().as_u16(), reply.body().as_str()), (403, ""));
    assert!(reply.headers().keys().all(|name| !name.as_str().starts_with("access-control-")));
    assert_eq!(reply.headers()["cross-origin-resource-policy"], "same-origin");
}

#[test]
fn foreign_host_is_refused_before_any_handler() {
    let server = Server::new();
    let token = ("authorization", server.owner.as_str());
    for host in ["127.0.0.1:8000", "LocalHost:8000"] {
        assert_eq!(server.send("GET", "/api", &[("host", host), token]).body(), "Owner");
    }
    for host in ["", "localhost", "localhost:8001", "localhost.:8000", "rebound.example:8000"] {
        assert_silent(&server.send("GET", "/api", &[("host", host), token]));
    }
    assert_silent(&server.send("GET", "/api", &[token]));
    assert_silent(&server.send("GET", "/api", &[HOST, HOST, token]));
    assert_silent(&server.send("GET", "http://rebound.example/api", &[HOST, token]));
}

#[test]
fn unknown_origins_get_the_same_empty_refusal_on_every_route() {
    let server = Server::new();
    let pages = [format!("/view/{}", server.page), format!("/connect/{}", server.question)];
    let paths = ["/", "/health", "/socket/a", "/connect/claim", "/files/x", &pages[0], &pages[1]];
    let lookalikes = ["http://localhost:8000", "https://paired.example/", "http://paired.example"];
    let first = server.send("GET", "/", &[HOST, STRANGER]);
    for origin in [STRANGER, NULL].into_iter().chain(lookalikes.map(|text| ("origin", text))) {
        for (path, method) in paths.iter().flat_map(|p| ["GET", "POST", "OPTIONS"].map(|m| (p, m)))
        {
            let token = ("authorization", server.paired.as_str());
            let reply = server.send(method, path, &[HOST, origin, PREFLIGHT, token]);
            assert_silent(&reply);
            assert_eq!(reply.headers(), first.headers());
        }
    }
    assert_silent(&server.send("GET", "/health", &[HOST, PAIRED, STRANGER]));
}

#[test]
fn a_token_works_only_from_its_own_origin_or_from_none() {
    let server = Server::new();
    let [owner, paired] = [&server.owner, &server.paired].map(|t| ("authorization", t.as_str()));
    for admitted in [&[owner][..], &[owner, OWN], &[paired], &[paired, PAIRED]] {
        assert_eq!(server.status("POST", "/api", admitted), 200, "{admitted:?}");
    }
    for refused in [&[][..], &[OWN], &[PAIRED], &[owner, PAIRED], &[paired, OWN], &[paired, LINKED]]
    {
        assert_eq!(server.status("POST", "/api", refused), 401, "{refused:?}");
    }
    assert!(server.send("GET", "/api", &[HOST, PAIRED]).body().contains(r#""code":"not_paired""#));
}

#[test]
fn tokenless_routes_still_need_a_known_site() {
    let server = Server::new();
    assert_eq!(server.status("GET", "/health", &[LINKED]), 200);
    assert_eq!(server.status("GET", "/health", &[]), 401);
    assert_eq!(server.status("GET", "/healthy", &[LINKED]), 401);
    assert_eq!(server.status("GET", "/socket/a", &[PAIRED]), 200);
    assert_eq!(server.status("GET", "/socket/a", &[LINKED]), 401);
    server.clock.advance(5 * MINUTE);
    assert_silent(&server.send("GET", "/health", &[HOST, LINKED]));
}

#[test]
fn known_origin_is_echoed_for_preflights_and_replies() {
    let server = Server::new();
    for (method, path, status) in [("OPTIONS", "/api", 204), ("GET", "/health", 200)] {
        let reply = server.send(method, path, &[HOST, PAIRED, PREFLIGHT]);
        assert_eq!(reply.status(), status);
        assert_eq!(reply.headers()["access-control-allow-origin"], PAIRED.1);
        assert_eq!(reply.headers()["access-control-allow-private-network"], "true");
        assert_eq!(reply.headers()["vary"], "Origin");
    }
}

#[test]
fn open_pairing_opens_only_the_claim_route() {
    let mut server = Server::new();
    server.door = server.door.sites(Pairing::new(Sites::in_memory()).danger_open_to_any_site());
    assert_eq!(server.status("POST", "/connect/claim", &[STRANGER]), 200);
    assert_silent(&server.send("GET", "/health", &[HOST, STRANGER]));
    assert_silent(&server.send("POST", "/connect/claim", &[HOST, NULL]));
}

#[test]
fn a_pass_opens_its_own_route_only_and_expires() {
    let server = Server::new();
    let [page, asset] = [&server.page, &server.asset];
    assert_eq!(server.send("GET", &format!("/view/{page}/"), &[HOST]).body(), r#"Pass("home")"#);
    assert_eq!(server.status("GET", &format!("/files/{asset}/a.js"), &[NULL]), 200);
    assert_eq!(server.status("PUT", &format!("/files/{asset}/a.js"), &[OWN]), 403);
    assert_eq!(server.status("GET", &format!("/files/{asset}/a.js"), &[PAIRED]), 403);
    assert_eq!(server.status("GET", &format!("/view/{asset}/"), &[]), 404);
    assert_eq!(server.status("GET", "/api", &[("authorization", &format!("Bearer {page}"))]), 401);
    for climb in ["../../api", "%2e%2E/.%2e/api", "..%2f..%2fapi", "..%5capi"] {
        assert_eq!(server.status("GET", &format!("/files/{asset}/{climb}"), &[]), 401);
    }
    server.clock.advance(MINUTE);
    assert_eq!(server.status("GET", &format!("/view/{page}/"), &[]), 404);
    assert_silent(&server.send("GET", &format!("/files/{asset}/a.js"), &[HOST, NULL]));
}

#[test]
fn only_the_servers_own_page_can_answer_a_question() {
    let server = Server::new();
    let decide = format!("/connect/{}/decide", server.question);
    assert_eq!(server.status("POST", &decide, &[OWN]), 200);
    for origin in [&[][..], &[LINKED], &[PAIRED], &[NULL]] {
        assert_eq!(server.status("POST", &decide, origin), 403);
    }
    let page = server.send("GET", &format!("/connect/{}", server.question), &[HOST]);
    assert_eq!(page.headers()["x-frame-options"], "DENY");
    assert!(policy(&page).ends_with("frame-ancestors 'none'"));
}

#[test]
fn data_and_assets_set_no_cookie_and_never_run_as_the_server() {
    let server = Server::new();
    let data = server.send("GET", "/api", &[HOST, ("authorization", &server.owner)]);
    let asset = server.send("GET", &format!("/files/{}/a.html", server.asset), &[HOST]);
    assert!(!data.headers().contains_key("access-control-allow-origin"));
    assert!(policy(&asset).starts_with("default-src 'none'"));
    let own_files = format!("connect-src http://{}/files/{}/;", HOST.1, server.asset);
    assert!(policy(&asset).contains(&own_files));
    for reply in [data, asset] {
        assert!(!reply.headers().contains_key("set-cookie"));
        let last = reply.headers().get_all("content-security-policy").iter().next_back().unwrap();
        let last = last.to_str().unwrap();
        assert!(last.starts_with("sandbox") && !last.contains("same-origin"));
    }
}

#[test]
fn a_site_over_its_rate_gets_a_readable_429() {
    let mut server = Server::new();
    server.door =
        server.door.rate_limit(RateLimit::new(1, MINUTE).with_clock(server.clock.clone()));
    assert_eq!(server.status("GET", "/health", &[PAIRED]), 200);
    let reply = server.send("GET", "/health", &[HOST, PAIRED]);
    assert_eq!(reply.status(), 429);
    assert_eq!(reply.headers()["retry-after"], "60");
    assert_eq!(reply.headers()["access-control-allow-origin"], PAIRED.1);
    assert_eq!(server.status("GET", "/health", &[LINKED]), 200);
}

fn policy(reply: &Response<String>) -> &str {
    reply.headers()["content-security-policy"].to_str().unwrap()
}
