//! Method and path rules.

use fumehood_egress::Reason;

use crate::rig::{API, Network, Rig, Server, get, proxy, server_ca_pem};

const RULES: &str = "allow *.example.test; request GET api.example.test/public/**; \
    request POST,PUT api.example.test/repos/*/issues";

#[tokio::test]
async fn the_path_matched_is_the_path_sent_and_ambiguous_ones_are_refused() {
    let server = Server::hello();
    let rig = Rig::start(&Network::to(&server), proxy(RULES));
    let allowed = "GET /public, GET /public/, GET /public/a%20b/c.d?x=../%2f, POST /repos/a/issues, PUT /repos/b/issues?x, \
        GET /public/@acme%2flib, GET /public/https%3A%2F%2Fa.test%2F.b";
    let unlisted = "POST /public/a, get /public/a, GET /publicity, GET /Public/a, GET /%70ublic/a, GET /, \
        POST /repos/a/b/issues, POST /repos/a/issues/, POST /repos/issues, GET /admin?/public/, GET /public%2fa";
    let ambiguous = "GET /public/../admin, GET /public/./a, GET /public/%2e%2E/admin, GET /public/.%2e, \
        GET /public/..%2fadmin, GET /public/a%2F..%2F..%2Fadmin, GET /public/a%2f%2e, GET /public/a%252fb, GET /public/..%5Cadmin, GET /public/..\\admin, GET /public/..;/admin, \
        GET /public/%252e%252e/admin, GET /public//a, GET /public/a%00, GET /public/%zz, \
        GET /public/%c0%ae%c0%ae/admin, GET /public/..%20/admin, POST /repos/a%2Fb/issues, POST /repos/a%3F/issues";
    for (lines, reason) in [
        (allowed, None),
        (unlisted, Some(Reason::RequestNotListed)),
        (ambiguous, Some(Reason::AmbiguousRequest)),
    ] {
        for (method, path) in lines.split(", ").map(|line| line.split_once(' ').unwrap()) {
            let ways = [
                (rig.brokered(API).await, ""),
                (rig.tunnel("api.example.test:80").await, ""),
                (rig.wire().await, "http://api.example.test"),
                (rig.wire().await, "https://api.example.test"),
            ];
            for (mut wire, origin) in ways {
                let reply = wire
                    .ask(format!("{method} {origin}{path} HTTP/1.1\r\nHost: {API}\r\n\r\n"))
                    .await;
                let sent: Vec<_> = server
                    .take_requests()
                    .iter()
                    .map(|request| request.path().to_owned())
                    .collect();
                assert_eq!(rig.take_reasons().pop(), reason, "{method} {origin}{path}");
                let expected =
                    if reason.is_none() { (200, vec![path.into()]) } else { (403, vec![]) };
                assert_eq!((reply.status(), sent), expected);
            }
        }
    }
}

#[tokio::test]
async fn request_rules_hold_for_each_request_of_a_connection() {
    let server = Server::hello();
    let rig = Rig::start(&Network::to(&server), proxy(RULES));
    for second in [
        get(API, "/admin", ""),
        get(API, "/admin", "Connection: upgrade\r\nUpgrade: websocket\r\n"),
        get(API, "/public/a", "X-HTTP-Method-Override: DELETE\r\n"),
        get(API, "/public/a", "X_Original_URL: /admin\r\n"),
    ] {
        let mut wire = rig.brokered(API).await;
        // An upgrade that the proxy could not read past is not passed on.
        let first = get(API, "/public/a", "Connection: upgrade\r\nUpgrade: h2c\r\n");
        assert_eq!(wire.ask(first + &second).await.text(), "hello");
        assert_eq!(wire.message().await.unwrap().status(), 403);
        assert_eq!(server.take_requests().len(), 1);
    }
    let unrestricted = rig.tunnel("b.example.test:443").await;
    let mut wire = unrestricted.start_tls("b.example.test", server_ca_pem()).await.unwrap();
    assert_eq!(wire.ask(get("b.example.test", "/admin/../x", "")).await.text(), "hello");
}

#[tokio::test]
async fn a_request_cannot_ride_in_the_body_of_a_get() {
    let server = Server::hello();
    let rig = Rig::start(&Network::to(&server), proxy(RULES));
    let hidden = get(API, "/admin", "");
    let length = format!("Content-Length: {}\r\n", hidden.len());
    for headers in [length.clone(), format!("Connection: content-length\r\n{length}")] {
        let request = get(API, "/public/a", &headers) + &hidden;
        assert_eq!(rig.brokered(API).await.ask(request).await.status(), 403);
        assert_eq!(rig.take_reasons(), [Reason::AmbiguousRequest]);
    }
    assert!(server.take_requests().is_empty());
    let empty = get(API, "/public/a", "Content-Length: 0\r\n");
    assert_eq!(rig.brokered(API).await.ask(empty).await.text(), "hello");
}

#[tokio::test]
async fn a_refusal_does_not_show_the_client_what_the_redactor_made_of_its_path() {
    let server = Server::hello();
    let rig = Rig::start(&Network::to(&server), proxy(RULES));
    let reply = rig.brokered(API).await.ask(get(API, "/a-guess", "")).await;
    assert!(reply.text().contains("no request rule allows"));
    assert!(!reply.head.contains("a-guess") && !reply.text().contains("a-guess"));
    assert!(rig.take_events().pop().unwrap().to_string().contains("GET /a-guess"));
}

#[tokio::test]
async fn a_server_cannot_open_a_raw_channel_unasked() {
    let server = Server::http(|_| {
        b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n".into()
    });
    let rig = Rig::start(&Network::to(&server), proxy(RULES));
    assert_eq!(rig.brokered(API).await.ask(get(API, "/public/a", "")).await.status(), 502);
}
