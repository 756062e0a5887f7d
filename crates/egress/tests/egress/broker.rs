//! Where a key goes.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use fumehood_egress::proxy::{Event, Inside, Key};

use crate::rig::{API, Network, Rig, Server, canary, get, key, proxy, server_ca_pem};

#[tokio::test]
async fn a_key_goes_only_into_its_own_headers() {
    let (server, real) = (Server::hello(), canary());
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(&real, API)));
    let placeholder = rig.placeholder();
    let request = |in_own_headers: &str| {
        format!(
            "POST /{placeholder}?k={placeholder} HTTP/1.1\r\nHost: {API}\r\nAuthorization: Bearer {in_own_headers}\r\n\
             X-Api-Key: {in_own_headers}\r\nUser-Agent: {placeholder}\r\nContent-Length: {}\r\naccept-encoding: identity\r\n\r\n{placeholder}",
            placeholder.len()
        )
    };
    assert_eq!(rig.brokered(API).await.ask(request(placeholder)).await.text(), "hello");
    let received = &server.take_requests()[0];
    assert_eq!(format!("{}{}", received.head, received.text()), request(&real));
    assert!(matches!(&rig.take_events()[..], [.., Event::KeyUsed { key, .. }] if key == "KEY"));

    rig.brokered(API).await.ask(get(API, "/", "Authorization: Bearer mine\r\n")).await;
    assert!(!server.take_requests()[0].head.contains(&real));
}

#[tokio::test]
async fn a_key_goes_only_to_its_own_hosts_and_ports() {
    let (server, first, second) = (Server::hello(), canary(), canary());
    let other =
        Key::new("OTHER", &*second, ["b.example.test".parse().unwrap()]).headers(["X-Token"]);
    let rig = Rig::start(
        &Network::to(&server),
        proxy("allow *.example.test:*").key(key(&first, API)).key(other),
    );
    let both = format!("{} {}", rig.placeholder(), rig.proxy.placeholder("OTHER").unwrap());
    let headers = format!("Authorization: {both}\r\nX-Token: {both}\r\n");
    let ours = rig.proxy.ca_pem().unwrap();

    // A handshake under the server's own CA shows that the tunnel is opaque.
    for (host, port, trusted, expected) in [
        (API, 443, ours, [true, false, false, false]),
        ("b.example.test", 443, ours, [false, false, false, true]),
        ("c.example.test", 443, server_ca_pem(), [false; 4]),
        (API, 8443, server_ca_pem(), [false; 4]),
    ] {
        let tunnel = rig.tunnel(&format!("{host}:{port}")).await;
        tunnel.start_tls(host, trusted).await.unwrap().ask(get(host, "/", &headers)).await;
        let request = &server.take_requests()[0];
        let found = ["authorization", "x-token"]
            .map(|name| [&first, &second].map(|key| request.header(name).unwrap().contains(key)));
        assert_eq!(found.concat(), expected, "{host}:{port}");
    }
}

#[tokio::test]
async fn the_headers_of_well_known_apis_carry_a_key_by_default() {
    let (server, real) = (Server::hello(), canary());
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(&real, API)));
    let mut wire = rig.brokered(API).await;
    for name in ["x-goog-api-key", "api-key", "PRIVATE-TOKEN", "Ocp-Apim-Subscription-Key"] {
        wire.ask(get(API, "/", &format!("{name}: {}\r\n", rig.placeholder()))).await;
        assert_eq!(server.take_requests()[0].header(name), Some(&*real));
    }
    assert!(!rig.take_events().iter().any(|event| matches!(event, Event::PlaceholderSent { .. })));
}

#[tokio::test]
async fn a_placeholder_that_leaves_anywhere_else_is_reported_with_the_fix() {
    let (server, real) = (Server::hello(), canary().replace('/', "-"));
    let rig = Rig::start(&Network::to(&server), proxy("allow *.example.test").key(key(&real, API)));
    let placeholder = rig.placeholder();
    let (start, end) = placeholder.split_at(16);
    let in_body = get(API, "/", "Transfer-Encoding: chunked\r\n").replace("GET", "POST")
        + &format!("10\r\n{start}\r\n{:x}\r\n{end}\r\n0\r\n\r\n", end.len());
    let elsewhere =
        get("b.example.test", "http://b.example.test/", &format!("X-Api-Key: {placeholder}\r\n"));
    for (request, place, fix) in [
        (
            get(API, "/", &format!("X-Token: {placeholder}\r\n")),
            "header",
            "add --secret-header KEY=x-token",
        ),
        (
            get(API, "/", &format!("{real}: {placeholder}\r\n")),
            "header",
            "add --secret-header KEY=HEADER",
        ),
        (get(API, &format!("/?key={placeholder}"), ""), "url", "have the client send it in one"),
        (in_body, "body", "have the client send it in one"),
        (elsewhere, "other_host", "add --secret KEY@b.example.test"),
    ] {
        let mut wire =
            if place == "other_host" { rig.wire().await } else { rig.brokered(API).await };
        assert_eq!(wire.ask(request).await.text(), "hello");
        let [Event::Allowed { .. }, event] = &rig.take_events()[..] else { panic!("{place}") };
        assert!(event.to_string().ends_with(fix), "{event}");
        let json = serde_json::json!(event);
        assert_eq!(
            [&json["event"], &json["key"], &json["place"]],
            ["placeholder_sent", "KEY", place]
        );
    }
}

#[tokio::test]
async fn basic_credentials_are_brokered() {
    let (server, real) = (Server::hello(), canary());
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(&real, API)));
    let mut wire = rig.wire().await;
    assert_eq!(wire.socks(API.as_bytes(), 443).await, 0);
    let mut wire = wire.start_tls(API, rig.proxy.ca_pem().unwrap()).await.unwrap();
    for pair in ["x-access-token:@", "@:", "@:x-oauth-basic"] {
        let basic =
            |secret: &str| format!("basic {}", BASE64_STANDARD.encode(pair.replace('@', secret)));
        wire.ask(get(API, "/", &format!("Authorization: {}\r\n", basic(rig.placeholder())))).await;
        assert_eq!(server.take_requests()[0].header("authorization").unwrap(), basic(&real));
    }
}

#[tokio::test]
async fn a_key_never_travels_over_plain_http_off_loopback() {
    let (server, real) = (Server::hello(), canary());
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(&real, API)));
    let header = format!("X-Api-Key: {}\r\n", rig.placeholder());
    for (mut wire, path, is_sent) in [
        (rig.wire().await, "https://api.example.test/", true),
        (rig.wire().await, "http://api.example.test/", false),
        (rig.wire().await, "http://api.example.test:443/", false),
        (rig.tunnel("api.example.test:80").await, "/", false),
        (rig.tunnel("api.example.test:443").await, "https://api.example.test/", false),
    ] {
        assert_eq!(wire.ask(get(API, path, &header)).await.text(), "hello");
        assert_eq!(server.take_requests()[0].head.contains(&real), is_sent, "{path}");
        assert_eq!(matches!(rig.take_events().last(), Some(Event::KeyWithheld { .. })), !is_sent);
    }
}

#[tokio::test]
async fn a_key_is_not_sent_to_a_server_that_fails_verification() {
    let server = Server::hello();
    let network = Network::to(&server);
    for (host, transport) in
        [(API, network.untrusting_transport()), ("wrong-name.test", network.transport())]
    {
        let rig = Rig::serve(
            proxy(&format!("allow {host}")).key(key(&canary(), host)).transport(transport),
        );
        let request = get(host, "/", &format!("X-Api-Key: {}\r\n", rig.placeholder()));
        let reply = rig.brokered(host).await.ask(request).await;
        assert_eq!(reply.status(), 502);
        assert!(reply.text().contains("certificate"), "{}", reply.text());
        assert!(matches!(rig.take_events()[..], [Event::Allowed { .. }, Event::Failed { .. }]));
    }
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn each_proxy_has_its_own_ca_and_placeholders() {
    let (server, real) = (Server::hello(), canary());
    let [a, b] = [0, 1].map(|_| {
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(&real, API)))
    });
    assert!(
        a.tunnel("api.example.test:443")
            .await
            .start_tls(API, b.proxy.ca_pem().unwrap())
            .await
            .is_err()
    );
    a.brokered(API).await.ask(get(API, "/", &format!("X-Api-Key: {}\r\n", b.placeholder()))).await;
    assert!(!server.take_requests()[0].head.contains(&real));
    assert!(!a.proxy.ca_pem().unwrap().contains("PRIVATE"));
    assert_eq!(proxy("allow a.test").build().unwrap().ca_pem(), None);
}

#[test]
fn a_placeholder_has_a_keys_shape_and_none_of_its_secret() {
    let body = canary().replace('/', "_");
    let placeholder = |value: &str| {
        let proxy = proxy("allow a.test").key(key(value, "a.test")).build().unwrap();
        proxy.placeholder("KEY").unwrap().to_owned()
    };
    for prefix in ["sk-ant-api03-", "sk-ant-oat01-", "sk-proj-", "ghp_", ""] {
        let text = placeholder(&format!("{prefix}{body}\r\n"));
        assert!(text.starts_with(&format!("{prefix}fumehood")), "{text}");
        assert_eq!(text.len(), prefix.len() + body.len());
        assert!(
            !body.as_bytes().windows(8).any(|piece| text.contains(str::from_utf8(piece).unwrap()))
        );
    }
    assert!(placeholder(&"0f".repeat(20)).bytes().all(|byte| byte.is_ascii_hexdigit()));
    for extra in ["", "a", "ab", "abc"] {
        let token = format!("eyJ{body}.{body}.{body}{extra}");
        let text = placeholder(&token);
        assert_eq!((text.len(), text.split('.').count()), (token.len(), 3));
        assert!(text.split('.').all(|part| BASE64_URL_SAFE_NO_PAD.decode(part).is_ok()), "{text}");
    }
    for short in ["12345678", "sk-123456", "sk-ant-api03-123456789"] {
        assert_eq!(placeholder(short).len(), short.len());
    }
}

#[test]
fn the_environment_and_debug_output_hold_no_key() {
    let real = canary();
    let builder = proxy("allow a.test").key(key(&real, "a.test"));
    assert!(!format!("{builder:?}").contains(&real));
    let proxy = builder.build().unwrap();
    let variables =
        proxy.environment(&Inside::new("127.0.0.1:3128".parse().unwrap()).ca_bundle("/ca.pem"));
    assert!(!format!("{proxy:?} {variables:?}").contains(&real));
    for (name, value) in [
        ("KEY", proxy.placeholder("KEY").unwrap()),
        ("https_proxy", "http://127.0.0.1:3128"),
        ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ("NODE_USE_ENV_PROXY", "1"),
        ("CODEX_CA_CERTIFICATE", "/ca.pem"),
    ] {
        assert!(variables.contains(&(name.into(), value.into())), "{name}");
    }
}

#[test]
fn a_key_that_cannot_work_is_refused_with_the_cause() {
    let real = canary();
    for (bad, cause) in [
        (key(&real, "b.test"), "add --allow b.test"),
        (key(&real, "a.test:8443"), "add --allow a.test:8443"),
        (key(&real, "*"), "every host"),
        (key("short", "a.test"), "under 8 bytes"),
        (key(&real.repeat(300), "a.test"), "8 KiB"),
        (key(&format!("{real}\r\nX: y"), "a.test"), "line break"),
        (key(&real, "a.test").headers(["x key"]), "not a header's name"),
        (key(&real, "a.test").headers([""; 0]), "no header"),
        (Key::new("KEY", &*real, []), "no host"),
        (Key::new(format!("KEY={real}"), &*real, []), "a name must be"),
        (Key::new("FIRST", &*real, ["a.test".parse().unwrap()]), "twice"),
    ] {
        let first = Key::new("FIRST", canary(), ["a.test".parse().unwrap()]);
        let error = proxy("allow a.test").key(first).key(bad).build().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error} {error:?}").contains(&real), "{cause}");
    }
}

#[test]
fn a_key_for_a_refused_host_names_the_change_that_helps() {
    for (entries, hosts, remedy) in [
        ("allow a.test; deny a.test", "a.test", "; remove the rule `deny a.test`"),
        ("allow b.a.test; deny b.a.test", "*.a.test", "; remove the rule `deny b.a.test`"),
        ("allow 10.0.0.7", "10.0.0.7", "; add --allow-private 10.0.0.7"),
        ("deny b.test", "a.test", "; add --allow a.test"),
    ] {
        let error = proxy(entries).key(key(&canary(), hosts)).build().unwrap_err();
        assert!(error.to_string().ends_with(remedy), "{error}");
    }
}
