//! The digest, sent over TLS to a server on loopback that a fake resolver and dialer pass off as public.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};

use fumehood::egress::{BoxFuture, Dialer, Resolver, Transport};
use fumehood::osv::{Database, Ecosystem};
use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls_pki_types::PrivatePkcs8KeyDer;
use tokio::net::TcpStream;

use super::*;
use crate::store::tests::{Fixture, cases};

cases! { a_digest_goes_weekly_with_names_and_ids_only_to_its_own_public_url }

/// Nothing is dialled but the test's own server, whatever the address.
struct FakeNetwork(SocketAddr);

impl Resolver for FakeNetwork {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let address = if name.starts_with("private.") { [10, 0, 0, 1] } else { [11, 0, 0, 1] };
        Box::pin(async move { Ok(vec![address.into()]) })
    }
}

impl Dialer for FakeNetwork {
    fn dial(&self, _: SocketAddr) -> BoxFuture<'_, io::Result<TcpStream>> {
        Box::pin(TcpStream::connect(self.0))
    }
}

/// A client, and each request's first line and body. A path that starts with `/moved` is redirected.
fn chat_service() -> (Client, mpsc::Receiver<(String, Value)>) {
    let identity = rcgen::generate_simple_self_signed(["*.example.test".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "the provider that the client uses")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (heard, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls = rustls::ServerConnection::new(config.clone()).unwrap();
            let (mut stream, mut head) =
                (BufReader::new(rustls::StreamOwned::new(tls, socket)), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let line = head.lines().next().unwrap();
            heard.send((line.into(), serde_json::from_slice(&body).unwrap())).unwrap();
            let status =
                if line.contains("/moved") { "307 Moved\r\nlocation: /other" } else { "200 OK" };
            let reply =
                format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{line}", line.len());
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    });
    let transport = Transport::new().resolver(FakeNetwork(address)).dialer(FakeNetwork(address));
    let transport = transport.extra_ca_pem(identity.cert.pem().as_bytes()).unwrap();
    (Client::builder().transport(transport).build().unwrap(), requests)
}

fn sealer() -> Sealer {
    Sealer::derive([7; 32], "a test").unwrap()
}

#[test]
fn a_digest_url_is_https_on_port_443_with_a_public_name() {
    assert!(seal_url(&sealer(), 1, "https://chat.example.test:443/T0KEN?a=b").is_ok());
    for host in [
        "http://chat.example.test",
        "https://chat.example.test:8443",
        "https://ada@chat.example.test",
        "https://203.0.113.9",
        "https://0xcb007109",
        "https://[2001:db8::1]",
        "https://chat",
        "https://a.LOCALHOST.",
        "https://chat.internal",
    ] {
        assert!(seal_url(&sealer(), 1, &format!("{host}/T0KEN")).is_err(), "{host}");
    }
}

/// A database with one advisory, for the package `demo`.
fn osv(fixture: &Fixture, ecosystem: &str, version: &str) -> Osv {
    let record = json!({
        "id": "DEMO-1", "modified": "2026-01-01T00:00:00Z", "summary": "Words of the advisory",
        "affected": [{ "package": { "ecosystem": ecosystem, "name": "demo" }, "versions": [version] }],
    });
    let export = fixture.directory.path().join("DEMO-1.json");
    std::fs::write(&export, record.to_string()).unwrap();
    Osv::offline(Database::open(export).unwrap())
}

#[tokio::test]
async fn a_released_stores_digest_goes_to_the_url_that_was_sealed_in_it() {
    let (fixture, (client, requests)) = (Fixture::released().await, chat_service());
    let key = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/dummy-app-key.pem");
    let sealer = AppKey::read(key.as_ref()).unwrap().digest_sealer().unwrap();
    let sender =
        Sender { store: &fixture.store, sealer, client, osv: osv(&fixture, "PyPI", "1.0") };
    assert_eq!(sender.send_all(10 * DAY).await.unwrap(), [""; 0]);
    let (line, body) = requests.try_recv().unwrap();
    assert_eq!(line, "POST /T0KEN HTTP/1.1");
    assert_eq!(body["text"], "Packages with advisories: 1\nacme/app: `PyPI demo 1.0` DEMO-1");
}

async fn a_digest_goes_weekly_with_names_and_ids_only_to_its_own_public_url(fixture: Fixture) {
    let seal = |installation, url| Some(seal_url(&sealer(), installation, url).unwrap());
    let urls = [
        (1, seal(1, "https://private.example.test/T0KEN")),
        (2, seal(2, "https://chat.example.test/moved/T0KEN")),
        (3, seal(4, "https://chat.example.test/T0KEN")),
        (4, seal(4, "https://chat.example.test/T0KEN")),
        (5, None),
    ];
    for (installation, sealed) in urls {
        let packages =
            [(Ecosystem::Npm, "1.0.0"), (Ecosystem::Npm, "2.0.0"), (Ecosystem::Go, "1.0.0")];
        fixture
            .complete(
                installation,
                packages.map(|(kind, version)| (kind, "demo".into(), version.into())).into(),
            )
            .await;
        fixture.store.set_digest_url(installation, sealed).await.unwrap();
    }
    let (client, requests) = chat_service();
    let osv = osv(&fixture, "npm", "1.0.0");
    let sender = Sender { store: &fixture.store, sealer: sealer(), client, osv };

    let failures = sender.send_all(10 * DAY).await.unwrap();
    assert_eq!(
        failures,
        [
            "installation 1: the URL was refused: it leads to a private address",
            "installation 2: its webhook answered 307 Temporary Redirect",
            "installation 3: the sealed value was changed, or belongs to another key or context; set it again"
        ]
    );
    let sent: Vec<_> = requests.try_iter().collect();
    let expected = json!({
        "version": 1,
        "text": "Packages with advisories: 1\nacme/app-4: `npm demo 1.0.0` DEMO-1\n\
                 Packages that could not be checked in full: 1",
        "advisories": [{ "repository": "acme/app-4", "package": "npm demo 1.0.0", "ids": ["DEMO-1"] }],
    });
    assert_eq!(sent[1..], [("POST /T0KEN HTTP/1.1".into(), expected)]);
    for (day, count) in [(16, 0), (17, 1)] {
        sender.send_all(day * DAY).await.unwrap();
        assert_eq!(requests.try_iter().filter(|(line, _)| !line.contains("/moved")).count(), count);
    }
}
