//! Chaining through a company's proxy.

use std::sync::{Arc, Mutex};

use fumehood_egress::{Client, UpstreamProxy};

use crate::rig::{
    API, Network, Rig, Server, Wire, canary, get, is_own_process, key, proxy, server_ca_pem,
};

const COMPANY_URL: &str = "http://me:p%40ss@company.test:3128";

/// A proxy that wants a password and leads only to `origin`, and the request lines it was sent.
struct Company {
    network: Network,
    lines: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Company {
    fn before(origin: &Server) -> Self {
        let (lines, origin) = (Arc::new(Mutex::new(Vec::new())), origin.address);
        let log = lines.clone();
        let server = Server::scripted(move |mut wire| {
            let log = log.clone();
            async move {
                let request = wire.head().await.unwrap();
                log.lock().unwrap().push(request.head.split(" HTTP/").next().unwrap().to_owned());
                if request.header("proxy-authorization") != Some("Basic bWU6cEBzcw==") {
                    return wire.send("HTTP/1.1 407 Who?\r\n\r\n").await;
                }
                let mut onward = Wire::connect(origin).await;
                if request.head.starts_with("CONNECT") {
                    wire.send("HTTP/1.0 200 Connection established\r\nVia: mock\r\n\r\n").await;
                } else {
                    onward.send(request.head).await;
                }
                let _ = tokio::io::copy_bidirectional(&mut wire.stream, &mut onward.stream).await;
            }
        });
        let network =
            Network::default().name("company.test", &["10.0.0.1"]).route("10.0.0.1", &server);
        Self { network, lines, _server: server }
    }

    fn take_lines(&self) -> Vec<String> {
        std::mem::take(&mut self.lines.lock().unwrap())
    }

    fn client(&self, upstream: UpstreamProxy) -> Client {
        Client::builder()
            .transport(self.network.transport().upstream_proxy(upstream))
            .build()
            .unwrap()
    }
}

/// Reaches the origin by each path, and returns what the company's proxy was asked.
async fn every_path(upstream: UpstreamProxy) -> (Vec<String>, Vec<String>) {
    let (origin, real) = (Server::hello(), canary());
    let company = Company::before(&origin);
    let transport = company.network.transport().upstream_proxy(upstream.clone());
    let rig = Rig::serve(proxy("allow *.example.test").key(key(&real, API)).transport(transport));
    let other = "b.example.test";

    let mut socks = rig.wire().await;
    assert_eq!(socks.socks(other.as_bytes(), 443).await, 0);
    for tunnel in [socks, rig.tunnel("b.example.test:443").await] {
        let mut wire = tunnel.start_tls(other, server_ca_pem()).await.unwrap();
        assert_eq!(wire.ask(get(other, "/", "")).await.text(), "hello");
    }
    rig.brokered(API)
        .await
        .ask(get(API, "/", &format!("X-Api-Key: {}\r\n", rig.placeholder())))
        .await;
    assert_eq!(rig.proxy.fetch("https://b.example.test/").await.unwrap().text, "hello");
    assert_eq!(
        company.client(upstream).get("https://b.example.test/").send().await.unwrap().body,
        b"hello"
    );
    let through_tunnels = format!("{:?}", origin.take_requests()).to_lowercase();
    assert!(
        through_tunnels.contains(&real.to_lowercase()) && !through_tunnels.contains("proxy-auth")
    );

    assert_eq!(
        rig.wire().await.ask(get(other, "http://b.example.test/a?b", "")).await.text(),
        "hello"
    );
    let upgrade =
        get(other, "http://b.example.test/ws", "Connection: upgrade\r\nUpgrade: websocket\r\n");
    assert_eq!(rig.wire().await.ask(upgrade).await.status(), 101);
    assert_eq!(rig.wire().await.socks(b"denied.test", 443).await, 2);

    assert_eq!(company.network.take_dials(), ["10.0.0.1:3128"; 7]);
    (company.take_lines(), company.network.take_queries())
}

#[tokio::test]
async fn every_path_chains_through_an_upstream_proxy_to_a_checked_address() {
    let (lines, _) = every_path(UpstreamProxy::new(COMPANY_URL).unwrap()).await;
    assert_eq!(lines, [&["CONNECT 11.0.0.1:443"; 5][..], &["CONNECT 11.0.0.1:80"; 2]].concat());
}

#[tokio::test]
async fn an_upstream_proxy_is_sent_names_only_when_asked_for_by_name() {
    let (lines, queries) =
        every_path(UpstreamProxy::new(COMPANY_URL).unwrap().danger_let_proxy_resolve()).await;
    assert_eq!(lines[1..3], ["CONNECT b.example.test:443", "CONNECT api.example.test:443"]);
    assert_eq!(lines[5..], ["GET http://b.example.test:80/a?b", "GET http://b.example.test:80/ws"]);
    assert_eq!(queries, ["company.test"; 7]);
}

#[tokio::test]
async fn the_sandbox_cannot_have_the_upstream_password_traced_back() {
    let origin = Server::hello();
    let company = Company::before(&origin);
    let upstream = UpstreamProxy::new(COMPANY_URL).unwrap().danger_let_proxy_resolve();
    let transport = company.network.transport().upstream_proxy(upstream);
    let rig = Rig::serve(proxy("allow api.example.test").transport(transport));
    for method in ["TRACE", "trace"] {
        let request = get(API, "http://api.example.test/", "Max-Forwards: 0\r\n");
        assert_eq!(rig.wire().await.ask(request.replace("GET", method)).await.status(), 400);
    }
    assert!(company.take_lines().is_empty());
}

#[tokio::test]
async fn a_failing_upstream_proxy_is_named_and_never_gone_around() {
    let origin = Server::hello();
    let company = Company::before(&origin);
    company.network.route(crate::rig::PUBLIC, &origin).name("inner.example.test", &["10.0.0.9"]);
    for (url, host, cause) in [
        ("company.test:3128", API, "status 407"),
        ("10.0.0.2:3128", API, "upstream proxy failed"),
        (COMPANY_URL, "inner.example.test", "private address"),
    ] {
        let error = company
            .client(UpstreamProxy::new(url).unwrap())
            .get(&format!("https://{host}/"))
            .send()
            .await;
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert!(origin.take_requests().is_empty());
    assert!(!format!("{:?}", UpstreamProxy::new(COMPANY_URL)).contains("bWU6"));
    let error = UpstreamProxy::new("socks5://me:password@company.test").unwrap_err();
    assert!(!format!("{error} {error:?}").contains("password"));
}

#[tokio::test]
async fn proxy_variables_reroute_nothing_unless_they_are_asked_for() {
    let variables = [
        ("HTTPS_PROXY", COMPANY_URL),
        ("all_proxy", COMPANY_URL),
        ("no_proxy", "10.0.0.0/8, .b.test,direct.example.test"),
    ];
    if !is_own_process(&variables) {
        return;
    }
    let origin = Server::hello();
    let company = Company::before(&origin);
    company.network.route(crate::rig::PUBLIC, &origin);
    let plain = Client::builder().transport(company.network.transport()).build().unwrap();
    let chained = company.client(UpstreamProxy::from_env().unwrap().unwrap());
    for (client, host, dialled) in [
        (&plain, API, "11.0.0.1:443"),
        (&chained, API, "10.0.0.1:3128"),
        (&chained, "direct.example.test", "11.0.0.1:443"),
    ] {
        assert_eq!(client.get(&format!("https://{host}/")).send().await.unwrap().body, b"hello");
        assert_eq!(company.network.take_dials(), [dialled]);
    }
}
