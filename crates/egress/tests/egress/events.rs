//! What the owner and the client are told.

use fumehood_redact::{Redactor, Secret};

use crate::rig::{API, Network, Rig, Server, canary, get, key, proxy};

#[tokio::test]
async fn an_https_denial_gives_the_host_the_rule_and_the_flag() {
    let rig = Rig::start(
        &Network::default().name(API, &["10.0.0.1"]),
        proxy("allow *.example.test; deny no.example.test"),
    );
    for (host, line) in [
        ("other.test", "no rule allows this host and port; to allow it, add --allow other.test"),
        (
            "no.example.test",
            "the rule `deny no.example.test` covers it; to allow it, remove that rule",
        ),
        (API, "it leads to a private address; to allow it, add --allow-private api.example.test"),
    ] {
        let line = format!("denied {host}:443: {line}");
        let reply = rig.wire().await.ask(format!("CONNECT {host}:443 HTTP/1.1\r\n\r\n")).await;
        assert!(
            reply.head.starts_with(&format!("HTTP/1.1 403 fumehood: {line}\r\n")),
            "{}",
            reply.head
        );
        assert_eq!(reply.text(), format!("fumehood: {line}\n"));
        assert_eq!(rig.take_events()[0].to_string(), line);
    }
}

#[tokio::test]
async fn events_serialize_as_documented() {
    let server = Server::hello();
    let rules =
        "allow api.example.test; allow gone.test; deny no.test; request GET api.example.test/";
    let rig = Rig::start(
        &Network::to(&server).name("gone.test", &[]),
        proxy(rules).key(key(&canary(), API)),
    );
    let mut wire = rig.brokered(API).await;
    wire.ask(get(API, "/?q", &format!("X-Api-Key: {}\r\n", rig.placeholder()))).await;
    wire.ask(get(API, "/admin?q", "")).await;
    for host in ["other.test", "no.test", "10.0.0.1", "gone.test", "a b"] {
        rig.wire().await.socks(host.as_bytes(), 443).await;
    }
    let lines: Vec<_> =
        rig.take_events().iter().map(|event| serde_json::to_string(event).unwrap()).collect();
    assert_eq!(
        lines,
        [
            r#"{"event":"allowed","target":"api.example.test:443","rule":"allow api.example.test"}"#,
            r#"{"event":"key_used","key":"KEY","target":"api.example.test:443"}"#,
            r#"{"event":"denied","target":"api.example.test:443","reason":"request_not_listed","request":"GET /admin"}"#,
            r#"{"event":"denied","target":"other.test:443","reason":"not_listed","flag":"--allow other.test"}"#,
            r#"{"event":"denied","target":"no.test:443","reason":"deny_rule","rule":"deny no.test"}"#,
            r#"{"event":"denied","target":"10.0.0.1:443","reason":"not_public","class":"private","flag":"--allow-private 10.0.0.1"}"#,
            r#"{"event":"failed","target":"gone.test:443","cause":"the host's name could not be resolved"}"#,
            r#"{"event":"malformed","cause":"it holds a space, a control character or `%`"}"#,
        ]
    );
}

#[tokio::test]
async fn events_hold_no_secret_query_or_control_character() {
    let server = Server::hello();
    let (real, known) = (canary().replace('/', "-"), canary().replace('/', "-").to_lowercase());
    let redactor = Redactor::empty().with_secret(Secret::new("KNOWN", &*known).unwrap());
    let builder = proxy("allow api.example.test; request GET api.example.test/")
        .key(key(&real, API))
        .redactor(redactor);
    let rig = Rig::start(&Network::to(&server), builder);
    for host in [format!("{real}.test"), format!("{known}.test"), "\x1b[2J\n.test".into()] {
        rig.wire().await.socks(host.as_bytes(), 443).await;
    }
    let padding = "a".repeat(180);
    for path in
        [format!("/{real}/{known}?QUERY"), format!("/{padding}{real}"), "/\u{9b}2J\u{202e}".into()]
    {
        assert_eq!(
            rig.wire().await.ask(get(API, &format!("http://{API}{path}"), "")).await.status(),
            403
        );
    }
    let events = rig.take_events();
    assert_eq!(events.len(), 9);
    for event in events {
        let text =
            format!("{event} {event:?} {}", serde_json::to_string(&event).unwrap()).to_lowercase();
        assert!(!text.contains("canary") && !text.contains("query"), "{text}");
        assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{text:?}");
    }
}
