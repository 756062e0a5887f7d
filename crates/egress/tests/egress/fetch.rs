//! The web tool.

use std::io::Write;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE, Engine};
use flate2::write::GzEncoder;
use fumehood_egress::ClientError;
use fumehood_egress::proxy::{FetchError, Limits};
use fumehood_redact::{Redactor, Secret};

use crate::rig::{API, Network, PUBLIC, Rig, Server, canary, key, ok, proxy};

fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} X\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn knowing(value: &str) -> Redactor {
    Redactor::new().with_secret(Secret::new("KNOWN", value).unwrap())
}

#[tokio::test]
async fn fetch_checks_the_rules_again_at_each_redirect() {
    let server = Server::http(|request| match request.path().strip_prefix("/to?") {
        Some(next) => reply(302, &format!("Location: {next}"), b""),
        None => ok("arrived"),
    });
    let network = Network::to(&server).name("inner.example.test", &["10.0.0.1"]);
    let rig =
        Rig::start(&network, proxy("allow *.example.test; request GET strict.example.test/open"));
    let via = async |next: &str| rig.proxy.fetch(&format!("https://{API}/to?{next}")).await;

    let page = via("http://b.example.test/to?/end").await.unwrap();
    assert_eq!((&*page.url, &*page.text), ("http://b.example.test/end", "arrived"));
    assert!(via(&format!("{}/end", "/to?".repeat(4))).await.is_ok());
    assert!(matches!(
        via(&format!("{}/end", "/to?".repeat(5))).await,
        Err(FetchError::TooManyRedirects)
    ));
    network.take_dials();

    for (next, cause) in [
        ("https://other.test/", "add --allow other.test"),
        ("//b.example.test:8443/", "add --allow b.example.test:8443"),
        ("https://inner.example.test/", "private address"),
        ("http://127.0.0.1:1/", "no rule allows"),
        ("https://strict.example.test/closed", "no request rule"),
        ("file:///x", "scheme"),
    ] {
        assert!(via(next).await.unwrap_err().to_string().contains(cause), "{next}");
        assert_eq!(network.take_dials(), ["11.0.0.1:443"]);
    }
    assert_eq!(rig.take_reasons().len(), 5);
}

#[tokio::test]
async fn fetch_requests_no_url_that_holds_a_secret_and_adds_no_key() {
    let (real, known) = (canary().replace('/', "-"), canary());
    let location = format!("Location: https://b.example.test/{known}");
    let server =
        Server::http(
            move |request| {
                if request.path() == "/moved" { reply(301, &location, b"") } else { ok("") }
            },
        );
    let network = Network::to(&server);
    let rig = Rig::start(
        &network,
        proxy("allow *.example.test").key(key(&real, API)).redactor(knowing(&known)),
    );
    let escaped: String = known.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let (start, end) = known.split_once('/').unwrap();
    for url in [
        format!("https://{API}/?q={known}"),
        format!("https://{API}/?q={real}"),
        format!("https://{API}/{escaped}"),
        format!("https://{API}/{}", BASE64_URL_SAFE.encode(&known)),
        format!("https://{API}/{start}/x/../{end}"),
        format!("https://{}.example.test/", real.to_lowercase()),
    ] {
        assert!(matches!(rig.proxy.fetch(&url).await, Err(FetchError::SecretInUrl)), "{url}");
    }
    assert!(network.take_queries().is_empty());

    assert!(matches!(
        rig.proxy.fetch(&format!("https://{API}/moved")).await,
        Err(FetchError::SecretInUrl)
    ));
    rig.proxy.fetch(&format!("https://{API}/{}", rig.placeholder())).await.unwrap();
    assert_eq!(network.take_queries(), [API, API]);
    assert!(!format!("{:?}", server.take_requests()).contains(&real));
}

#[tokio::test]
async fn fetch_requests_a_signed_url() {
    let server = Server::http(|_| ok("page"));
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow *.example.test").redactor(Redactor::new()));
    let url = format!("https://{API}/a?sig=Xk9fLw7Rz4pB2mQv8sT1");
    assert!(Redactor::new().is_match(&url));
    rig.proxy.fetch(&url).await.unwrap();
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn a_fetched_page_is_decoded_and_redacted() {
    let (real, known) = (canary(), canary());
    let text = format!("café {known} {real}");
    let server = Server::http(move |request| match request.path() {
        "/plain" => reply(404, "Content-Type: text/plain", text.as_bytes()),
        "/gzip" => reply(200, "Content-Encoding: GZIP", &gzip(text.as_bytes())),
        "/latin" => reply(
            200,
            "Content-Type: text/html; Charset=\"ISO-8859-1\"",
            &text.chars().map(|c| c as u8).collect::<Vec<_>>(),
        ),
        _ => reply(
            200,
            "Content-Type: text/plain;charset=utf-16le",
            &text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        ),
    });
    let rig = Rig::start(
        &Network::to(&server),
        proxy("allow api.example.test").key(key(&real, API)).redactor(knowing(&known)),
    );
    for path in ["plain", "gzip", "latin", "wide"] {
        let page = rig.proxy.fetch(&format!("https://{API}/{path}")).await.unwrap();
        assert_eq!(page.text, format!("café [REDACTED:KNOWN] {}", rig.placeholder()), "{path}");
        assert_eq!(page.status.as_u16(), if path == "plain" { 404 } else { 200 });
    }
}

#[tokio::test]
async fn fetch_caps_time_and_decompressed_size() {
    let server = Server::http(|request| match request.path() {
        "/fits" => reply(200, "Content-Encoding: gzip", &gzip(&[b' '; 10_000])),
        "/bomb" => reply(200, "Content-Encoding: gzip", &gzip(&[b' '; 10_001])),
        "/damaged" => reply(200, "Content-Encoding: gzip", b"not gzip"),
        _ => reply(200, "Content-Encoding: br", b"?"),
    });
    let mut limits = Limits::default();
    limits.fetch_bytes = 10_000;
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").limits(limits.clone()));
    let fetch = async |path: &str| rig.proxy.fetch(&format!("https://{API}/{path}")).await;
    assert_eq!(fetch("fits").await.unwrap().text.len(), 10_000);
    assert!(matches!(fetch("bomb").await, Err(FetchError::Client(ClientError::TooLarge(10_000)))));
    for path in ["damaged", "other"] {
        assert!(matches!(fetch(path).await, Err(FetchError::Compression)));
    }

    limits.fetch_time = Duration::from_millis(50);
    let rig = Rig::start(
        &Network::default().black_hole(PUBLIC),
        proxy("allow api.example.test").limits(limits),
    );
    // In a task, to show that the future is `Send`.
    let outcome =
        tokio::spawn(async move { rig.proxy.fetch("https://api.example.test/").await }).await;
    assert!(matches!(outcome.unwrap(), Err(FetchError::Client(ClientError::TimedOut(_)))));
}
