//! One table of targets, through every way of asking for one.

use fumehood_egress::proxy::Event;
use fumehood_egress::{AddressClass, Reason};
use tokio::io::AsyncWriteExt;

use crate::rig::{
    API, Network, OTHER_PUBLIC, Rig, Server, Wire, canary, get, key, proxy, server_ca_pem,
};

#[derive(Clone, Copy, Debug)]
enum Protocol {
    Connect,
    Plain,
    Upgrade,
    Socks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    Fresh,
    Reused,
    SplitWrites,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Reached(&'static str),
    NotListed,
    DenyRule,
    NotPublic(AddressClass),
    Malformed,
}
use Outcome::*;

const RULES: &str = "allow api.example.test; allow *.wild.test; deny no.wild.test; deny 11.0.0.2; \
    deny bücher.wild.test; \
    allow ssh.test:22; allow 11.0.0.1:81; private corp.test; allow localhost:3000; allow 10.0.0.2";

/// The last column says whether the resolver may see a query.
const TABLE: &[(&str, u16, Outcome, bool)] = &[
    ("api.example.test", 80, Reached("11.0.0.1:80"), true),
    ("API.Example.TEST.", 443, Reached("11.0.0.1:443"), true),
    ("a.b.wild.test", 80, Reached("11.0.0.1:80"), true),
    ("ssh.test", 22, Reached("11.0.0.1:22"), true),
    ("corp.test", 80, Reached("10.0.0.1:80"), true),
    ("0xb.1", 81, Reached("11.0.0.1:81"), false),
    ("[::ffff:11.0.0.1]", 81, Reached("11.0.0.1:81"), false),
    ("localhost", 3000, Reached("127.0.0.1:3000"), false),
    ("2130706433", 3000, Reached("127.0.0.1:3000"), false),
    ("other.test", 80, NotListed, false),
    ("wild.test", 80, NotListed, false),
    ("api.example.test.evil.test", 80, NotListed, false),
    ("api.example.test", 22, NotListed, false),
    ("ssh.test", 80, NotListed, false),
    ("11.0.0.1", 80, NotListed, false),
    ("localhost", 3001, NotListed, false),
    ("[::1]", 3000, NotListed, false),
    ("no.wild.test", 80, DenyRule, false),
    ("NO.wild.test.", 443, DenyRule, false),
    ("xn--bcher-kva.wild.test", 80, DenyRule, false),
    ("alias.wild.test", 80, DenyRule, true),
    ("nat64.wild.test", 80, DenyRule, true),
    ("inner.wild.test", 80, NotPublic(AddressClass::Private), true),
    ("home.wild.test", 80, NotPublic(AddressClass::Loopback), true),
    ("10.0.0.2", 80, NotPublic(AddressClass::Private), false),
    ("0", 3000, NotPublic(AddressClass::Reserved), false),
    ("evil.test\0.wild.test", 80, Malformed, false),
    ("evil.test%00.wild.test", 80, Malformed, false),
    ("evil.test@a.wild.test", 80, Malformed, false),
    ("evil.test\\.wild.test", 80, Malformed, false),
    ("a..wild.test", 80, Malformed, false),
    ("api.example.test", 0, Malformed, false),
];

/// Whether the server's answer came back.
async fn reaches(wire: &mut Wire, protocol: Protocol, host: &str, port: u16) -> bool {
    let authority = format!("{host}:{port}");
    let url = format!("http://{authority}/");
    let is_open = match protocol {
        Protocol::Plain => return wire.ask(get(&authority, &url, "")).await.body == b"hello",
        Protocol::Upgrade => {
            let request = get(&authority, &url, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
            if wire.ask(request).await.status() != 101 {
                return false;
            }
            wire.send(b"\x81\x02hi").await;
            return wire.bytes(4).await.unwrap() == b"\x81\x02hi";
        }
        Protocol::Connect => {
            wire.ask(format!("CONNECT {authority} HTTP/1.1\r\n\r\n")).await.status() == 200
        }
        Protocol::Socks => wire.socks(host.as_bytes(), port).await == 0,
    };
    is_open && wire.ask(get(&authority, "/", "")).await.body == b"hello"
}

fn refusal_in(events: &[Event]) -> Option<Outcome> {
    events.iter().find_map(|event| match event {
        Event::Malformed { .. } => Some(Malformed),
        Event::Denied(denial) => Some(match denial.reason {
            Reason::NotListed => NotListed,
            Reason::DenyRule(_) => DenyRule,
            Reason::NotPublic(class) => NotPublic(class),
            ref other => panic!("{other:?}"),
        }),
        _ => None,
    })
}

async fn run_table(keyed_hosts: &[&str]) {
    let server = Server::hello();
    let network = Network::to(&server)
        .route("10.0.0.1", &server)
        .route("127.0.0.1", &server)
        .route(OTHER_PUBLIC, &server)
        .name("corp.test", &["10.0.0.1"])
        .name("inner.wild.test", &["10.0.0.1"])
        .name("home.wild.test", &["127.0.0.1"])
        .name("alias.wild.test", &[OTHER_PUBLIC])
        .name("nat64.wild.test", &["64:ff9b::11.0.0.2"]);
    let mut builder = proxy(RULES);
    if !keyed_hosts.is_empty() {
        let hosts = keyed_hosts.iter().map(|hosts| hosts.parse().unwrap());
        builder = builder.key(fumehood_egress::proxy::Key::new("KEY", canary(), hosts));
    }
    let rig = Rig::start(&network, builder);

    for protocol in [Protocol::Connect, Protocol::Plain, Protocol::Upgrade, Protocol::Socks] {
        for manner in [Manner::Fresh, Manner::Reused, Manner::SplitWrites] {
            // SOCKS has one request a connection.
            if matches!((protocol, manner), (Protocol::Socks, Manner::Reused)) {
                continue;
            }
            for &(host, port, expected, is_looked_up) in TABLE {
                let case = format!("{protocol:?} {manner:?} {host:?}:{port}");
                let mut wire = rig.wire().await;
                if manner == Manner::Reused {
                    assert!(reaches(&mut wire, Protocol::Plain, "first.wild.test", 80).await);
                    let _ = (
                        rig.take_events(),
                        network.take_dials(),
                        network.take_queries(),
                        server.take_requests(),
                    );
                }
                wire.splits_writes = manner == Manner::SplitWrites;
                let reached = reaches(&mut wire, protocol, host, port).await;
                if !reached {
                    assert!(wire.rest().await.is_empty(), "{case}");
                }
                let seen = (
                    reached,
                    refusal_in(&rig.take_events()),
                    network.take_dials(),
                    server.take_requests().len(),
                );
                match expected {
                    Reached(address) => {
                        assert_eq!(seen, (true, None, vec![address.into()], 1), "{case}")
                    }
                    refusal => assert_eq!(seen, (false, Some(refusal), vec![], 0), "{case}"),
                }
                assert_eq!(network.take_queries().len(), usize::from(is_looked_up), "{case}");
            }
        }
    }
}

#[tokio::test]
async fn every_protocol_enforces_the_same_table() {
    run_table(&[]).await;
}

#[tokio::test]
async fn the_reachable_set_is_the_same_with_keys() {
    run_table(&["api.example.test:*", "*.wild.test", "*.test", "localhost:3000"]).await;
}

#[tokio::test]
async fn socks_addresses_are_checked_and_other_commands_refused() {
    let server = Server::hello();
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow *"));
    let mapped = |v4: [u8; 4]| [&[5, 1, 0, 4][..], &[0; 10], &[255, 255], &v4, &[0, 80]].concat();
    for (request, code) in [
        (vec![5, 1, 0, 1, 11, 0, 0, 1, 0, 80], 0),
        (mapped([11, 0, 0, 1]), 0),
        (vec![5, 1, 0, 1, 11, 0, 0, 9, 0, 80], 5),
        (vec![5, 1, 0, 1, 10, 0, 0, 1, 0, 80], 2),
        (mapped([127, 0, 0, 1]), 2),
        (vec![5, 2, 0, 1, 11, 0, 0, 1, 0, 80], 1),
        (vec![5, 3, 0, 1, 11, 0, 0, 1, 0, 80], 1),
        (vec![5, 1, 0, 9], 1),
    ] {
        assert_eq!(rig.wire().await.socks_request(&request).await, code, "{request:?}");
    }
    assert_eq!(network.take_dials(), ["11.0.0.1:80", "11.0.0.1:80", "11.0.0.9:80"]);
    let mut wire = rig.wire().await;
    wire.send([5, 1, 2]).await;
    assert_eq!(wire.rest().await, [5, 255]);
}

fn client_hello(name: &str) -> Vec<u8> {
    let config = Wire::tls_config(server_ca_pem());
    let mut hello = Vec::new();
    let mut client =
        rustls::ClientConnection::new(config, name.to_owned().try_into().unwrap()).unwrap();
    client.write_tls(&mut hello).unwrap();
    hello
}

/// rustls sends no address as a name, but other clients do.
fn hello_naming_address(address: &str) -> Vec<u8> {
    let placeholder = "x".repeat(address.len());
    let mut hello = client_hello(&placeholder);
    let at = hello.windows(address.len()).position(|it| it == placeholder.as_bytes()).unwrap();
    hello[at..][..address.len()].copy_from_slice(address.as_bytes());
    hello
}

fn in_small_records(hello: &[u8]) -> Vec<u8> {
    hello[5..]
        .chunks(40)
        .flat_map(|piece| [&[22, 3, 1, 0, piece.len() as u8], piece].concat())
        .collect()
}

#[tokio::test]
async fn a_tls_hello_for_another_name_never_reaches_the_server() {
    let server = Server::tcp(|stream| Wire::new(stream).echo());
    let rig = Rig::start(&Network::to(&server), proxy("allow *.example.test; allow 11.0.0.1"));
    let (right, wrong) = (client_hello("API.example.test"), client_hello("other.example.test"));
    let mut odd_version = wrong.clone();
    odd_version[1] = 2;
    for (host, bytes, passes) in [
        (API, right.clone(), true),
        (API, in_small_records(&right), true),
        (API, b"SSH-2.0-client\r\n".to_vec(), true),
        ("11.0.0.1", client_hello("11.0.0.1"), true),
        ("11.0.0.1", hello_naming_address("11.0.0.1"), true),
        ("11.0.0.1", hello_naming_address("11.0.0.9"), false),
        (API, hello_naming_address("11.0.0.9"), false),
        (API, in_small_records(&hello_naming_address("2001:db8::9")), false),
        (API, wrong.clone(), false),
        (API, in_small_records(&wrong), false),
        (API, [&[21, 3, 1, 0, 2, 1, 90], &wrong[..]].concat(), false),
        (API, odd_version, false),
        (API, wrong[..wrong.len() - 1].to_vec(), false),
        ("11.0.0.1", wrong.clone(), false),
    ] {
        for way in ["connect", "split", "socks", "pipelined"] {
            let mut wire = rig.wire().await;
            let connect = format!("CONNECT {host}:443 HTTP/1.0\r\n\r\n");
            match way {
                "socks" => assert_eq!(wire.socks(host.as_bytes(), 443).await, 0),
                "pipelined" => {
                    assert_eq!(wire.ask([connect.as_bytes(), &bytes].concat()).await.status(), 200)
                }
                _ => assert_eq!(wire.ask(connect).await.status(), 200),
            }
            wire.splits_writes = way == "split";
            if way != "pipelined" {
                wire.send(&bytes).await;
            }
            let _ = wire.stream.shutdown().await;
            assert_eq!(wire.rest().await, if passes { &bytes[..] } else { &[] }, "{way} {bytes:?}");
            assert_eq!(rig.take_events().len(), if passes { 1 } else { 2 });
        }
    }
}

#[tokio::test]
async fn where_http_is_read_target_sni_and_host_must_agree() {
    let server = Server::hello();
    let rig = Rig::start(
        &Network::to(&server),
        proxy("allow *.example.test").key(key(&canary(), "*.example.test")),
    );
    let other = "other.example.test";

    let tunnel = rig.tunnel("api.example.test:443").await;
    assert!(tunnel.start_tls(other, rig.proxy.ca_pem().unwrap()).await.is_err());
    assert_eq!(rig.take_reasons(), [Reason::NameMismatch]);

    for request in [
        get(other, "/", ""),
        get("api.example.test:8443", "/", ""),
        get(API, "/", "Host: other.example.test\r\n"),
        get(API, "https://other.example.test/", ""),
    ] {
        let mut wire = rig.brokered(API).await;
        assert_eq!(wire.ask(get("API.example.test:443", "/", "")).await.text(), "hello");
        assert_eq!(wire.ask(&request).await.status(), 403, "{request}");
        assert!(wire.rest().await.is_empty());
        assert_eq!(
            (rig.take_reasons(), server.take_requests().len()),
            (vec![Reason::NameMismatch], 1)
        );
    }
    assert_eq!(
        rig.wire().await.ask(get(other, "http://api.example.test/", "")).await.status(),
        403
    );
    let nested =
        rig.brokered(API).await.ask("CONNECT other.example.test:443 HTTP/1.1\r\n\r\n").await;
    assert_eq!(nested.status(), 400);
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn only_end_to_end_headers_are_passed_on() {
    let server = Server::hello();
    let rig = Rig::start(&Network::to(&server), proxy("allow api.example.test"));
    let headers = "Proxy-Authorization: x\r\nConnection: upgrade, x-hop, host\r\nX-Hop: 1\r\nUpgrade: h2c\r\nX-Kept: 1\r\n";
    let mut wire = rig.wire().await;
    assert_eq!(wire.ask(get(API, "http://api.example.test?q", headers)).await.text(), "hello");
    let mut lines: Vec<_> =
        server.take_requests()[0].head.trim().lines().map(String::from).collect();
    lines.sort();
    assert_eq!(lines, ["GET /?q HTTP/1.1", "Host: api.example.test", "X-Kept: 1"]);

    // With two framings, the server must get only the one by which the proxy read the request.
    let both = "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n";
    wire.ask(get(API, "http://api.example.test/", both) + "5\r\nabcde\r\n0\r\n\r\n").await;
    let request = &server.take_requests()[0];
    assert_eq!((request.header("content-length"), request.text()), (None, "abcde"));
}
