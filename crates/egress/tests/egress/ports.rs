//! Forwarded and published loopback ports, with the system's own dialer.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use fumehood_egress::proxy::Limits;
use tokio::io::AsyncWriteExt;

use crate::rig::{Rig, Server, Wire, canary, get, key, listen, ok, proxy, server_ca_pem, soon};

fn forward(rig: &Rig, port: SocketAddr) -> SocketAddr {
    let (listener, address) = listen();
    rig.proxy.forward(listener, port).unwrap();
    address
}

#[tokio::test]
async fn a_granted_loopback_port_carries_any_protocol_and_no_other_is_forwarded() {
    let [granted, other] = [0, 1].map(|_| {
        Server::tcp(|stream| async {
            let mut wire = Wire::new(stream);
            wire.send("ready ").await;
            wire.echo().await;
        })
    });
    let rig = Rig::serve(proxy(&format!("allow {}", granted.address)));
    let mut wire = Wire::connect(forward(&rig, granted.address)).await;
    assert_eq!(wire.bytes(6).await.unwrap(), b"ready ");
    wire.send(b"\x16\x03 not TLS").await;
    wire.stream.shutdown().await.unwrap();
    assert_eq!(wire.rest().await, b"\x16\x03 not TLS");

    let error = rig.proxy.forward(listen().0, other.address).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::PermissionDenied);
}

#[tokio::test]
async fn a_forwarded_port_that_a_key_names_is_brokered_with_or_without_tls() {
    let (server, real) =
        (Server::http(|request| ok(request.header("x-api-key").unwrap())), canary());
    let port = format!("localhost:{}", server.address.port());
    let transport =
        fumehood_egress::Transport::new().extra_ca_pem(server_ca_pem().as_bytes()).unwrap();
    let rig = Rig::serve(
        proxy(&format!("allow {port}"))
            .key(key(&real, &server.address.to_string()))
            .transport(transport),
    );
    let inside = forward(&rig, server.address);
    for tls_name in [None, Some("localhost"), Some("127.0.0.1")] {
        let mut wire = Wire::connect(inside).await;
        if let Some(name) = tls_name {
            wire = wire.start_tls(name, rig.proxy.ca_pem().unwrap()).await.unwrap();
        }
        let reply =
            wire.ask(get(&port, "/", &format!("X-Api-Key: {}\r\n", rig.placeholder()))).await;
        assert_eq!(reply.text(), rig.placeholder());
        assert_eq!(server.take_requests()[0].header("x-api-key"), Some(&*real));
    }
}

#[tokio::test]
async fn a_published_port_reaches_inside_under_the_same_caps() {
    let inside = Server::hello();
    let mut limits = Limits::default();
    limits.connections = 1;
    let rig = Rig::serve(proxy("").limits(limits));
    let [(dead_listener, dead), (listener, published)] = [listen(), listen()];
    let port = inside.address;
    rig.proxy.publish(listener, move || async move { std::net::TcpStream::connect(port) }).unwrap();
    rig.proxy
        .publish(dead_listener, || async { Err(std::io::ErrorKind::ConnectionRefused.into()) })
        .unwrap();

    assert!(Wire::connect(dead).await.rest().await.is_empty());
    let mut wire = Wire::connect(published).await;
    assert_eq!(wire.ask(get("localhost", "/", "")).await.text(), "hello");
    assert!(Wire::connect(published).await.rest().await.is_empty());
    assert_eq!(
        rig.take_events()[0].to_string(),
        "reached a network limit: too many connections are open"
    );
}

#[tokio::test]
async fn finishing_passes_on_what_was_sent_and_waits_for_no_reply() {
    // It neither replies nor closes.
    let (server, port) = listen();
    let rig = Rig::serve(proxy(&format!("allow {port}")));
    let (forwarded, mut tunnel) = (forward(&rig, port), rig.tunnel(&port.to_string()).await);
    tunnel.send("tunnelled").await;
    drop(tunnel);
    // With no `await` between this and the finish, the proxy has not accepted it.
    TcpStream::connect(forwarded).unwrap().write_all(b"forwarded").unwrap();
    soon(rig.proxy.finish()).await;
    assert!(TcpStream::connect(forwarded).is_err());

    // These calls block the runtime, so the proxy can add nothing.
    server.set_nonblocking(true).unwrap();
    for sent in ["tunnelled", "forwarded"] {
        let (stream, _) = server.accept().unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(io::read_to_string(stream).unwrap(), sent);
    }
}
