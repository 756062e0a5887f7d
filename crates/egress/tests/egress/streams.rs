//! Streams are neither stalled nor cut.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;

use crate::rig::{
    API, Network, Rig, Server, Wire, canary, get, key, noise, ok, proxy, server_ca_pem, soon,
};

const OPAQUE: &str = "opaque.example.test";

fn rig_for(server: &Server) -> Rig {
    Rig::start(&Network::to(server), proxy("allow *.example.test:*").key(key(&canary(), API)))
}

/// A connection by each route, with a request for it.
async fn routes(rig: &Rig) -> [(Wire, String); 5] {
    let opaque =
        rig.tunnel("opaque.example.test:443").await.start_tls(OPAQUE, server_ca_pem()).await;
    [
        (rig.brokered(API).await, get(API, "/", "")),
        (opaque.unwrap(), get(OPAQUE, "/", "")),
        (rig.tunnel("opaque.example.test:80").await, get(OPAQUE, "/", "")),
        (rig.wire().await, get(OPAQUE, "http://opaque.example.test/", "")),
        (rig.wire().await, get(API, "http://api.example.test/", "")),
    ]
}

#[tokio::test]
async fn each_server_sent_event_arrives_before_the_next_is_sent() {
    let seen = Arc::new(Notify::new());
    let wait = seen.clone();
    let server = Server::scripted(move |mut wire| {
        let seen = wait.clone();
        async move {
            wire.message().await;
            wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n").await;
            for number in 0..3 {
                seen.notified().await;
                wire.send_chunk(format!("data: Canary{number}\n\n")).await;
            }
        }
    });
    let rig = rig_for(&server);
    for (mut wire, request) in routes(&rig).await {
        wire.send(request).await;
        wire.head().await.unwrap();
        for number in 0..3 {
            seen.notify_one();
            assert_eq!(wire.chunk().await.unwrap(), format!("data: Canary{number}\n\n").as_bytes());
        }
    }
}

#[tokio::test]
async fn a_half_closed_client_gets_its_whole_reply() {
    let server = Server::http(|_| ok(noise(500_000)));
    let rig = rig_for(&server);
    for (mut wire, request) in routes(&rig).await {
        wire.send(&request).await;
        wire.stream.shutdown().await.unwrap();
        assert!(wire.message().await.unwrap().body == noise(500_000), "{request}");
    }
}

#[tokio::test]
async fn uploads_arrive_whole() {
    let server = Server::hello();
    let rig = rig_for(&server);
    for (mut wire, request) in routes(&rig).await {
        wire.send(
            request
                .replace("GET", "POST")
                .replace("\r\n\r\n", "\r\nTransfer-Encoding: chunked\r\n\r\n"),
        )
        .await;
        wire.send_chunk(noise(500_000)).await;
        assert_eq!(wire.ask("0\r\n\r\n").await.text(), "hello");
        assert!(server.take_requests()[0].body == noise(500_000));
    }
}

#[tokio::test]
async fn a_tunnel_carries_bulk_both_ways_at_once() {
    let server = Server::tcp(|stream| Wire::new(stream).echo());
    let rig = rig_for(&server);
    let sent = noise(8_000_000);
    let (mut from, mut to) = tokio::io::split(rig.tunnel("opaque.example.test:9").await.stream);
    let mut received = Vec::new();
    let sending = async {
        to.write_all(&sent).await.unwrap();
        to.shutdown().await.unwrap();
    };
    soon(async { tokio::join!(sending, from.read_to_end(&mut received)) }).await.1.unwrap();
    assert!(received == sent);
}

#[tokio::test]
async fn a_server_may_speak_first() {
    let server = Server::tcp(|stream| async {
        let mut wire = Wire::new(stream);
        wire.send("SSH-2.0-mock\r\n").await;
        wire.echo().await;
    });
    let rig = rig_for(&server);
    let mut wire = rig.tunnel("api.example.test:22").await;
    assert_eq!(wire.bytes(14).await.unwrap(), b"SSH-2.0-mock\r\n");
    // A length that happens to look like a TLS record's type.
    wire.send([22, 0, 0, 1]).await;
    assert_eq!(wire.bytes(4).await.unwrap(), [22, 0, 0, 1]);
}

#[tokio::test]
async fn a_reply_ended_by_closing_is_whole_and_the_next_request_reconnects() {
    let server = Server::scripted(|mut wire| async move {
        wire.message().await;
        wire.send("HTTP/1.0 200 OK\r\n\r\nold style").await;
        wire.stream.shutdown().await.unwrap();
    });
    let rig = rig_for(&server);
    let mut wire = rig.brokered(API).await;
    for _ in 0..3 {
        assert_eq!(wire.ask(get(API, "/", "")).await.text(), "old style");
    }
}

#[tokio::test]
async fn a_cut_reply_is_never_passed_off_as_whole() {
    let server = Server::scripted(|mut wire| async move {
        wire.message().await;
        wire.send("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nonly this ").await;
    });
    let rig = rig_for(&server);
    for (mut wire, request) in routes(&rig).await {
        wire.send(request).await;
        assert!(wire.message().await.is_none());
    }
}

#[tokio::test]
async fn a_reset_reaches_the_client_as_a_reset_or_a_502() {
    let server = Server::tcp(|mut stream| async move {
        let _ = stream.read_u8().await;
        stream.set_zero_linger().unwrap();
    });
    let rig = rig_for(&server);
    let mut wire = rig.tunnel("opaque.example.test:9").await;
    wire.send("x").await;
    assert_eq!(
        soon(wire.stream.read_u8()).await.unwrap_err().kind(),
        std::io::ErrorKind::ConnectionReset
    );
    assert_eq!(rig.brokered(API).await.ask(get(API, "/", "")).await.status(), 502);
    assert_eq!(rig.wire().await.ask(get(API, "http://api.example.test/", "")).await.status(), 502);
}
