//! Each limit, and what happens when the proxy itself ends or fails.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fumehood_egress::proxy::{Event, Limit, Limits};
use fumehood_egress::{BoxFuture, Dialer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{
    API, Network, PUBLIC, Rig, Server, Wire, canary, get, key, listen, proxy, soon, until,
};

const URL: &str = "http://api.example.test/";
const BRIEF: Duration = Duration::from_millis(100);

fn rig_with(network: &Network, change: impl FnOnce(&mut Limits)) -> Rig {
    let mut limits = Limits::default();
    change(&mut limits);
    Rig::start(network, proxy("allow api.example.test:*").key(key(&canary(), API)).limits(limits))
}

/// Time stands still while this is held, so that a busy host cannot make a limit strike early. Tokio
/// does not move a paused clock while a blocking task runs.
pub fn hold_the_clock() -> impl Drop {
    struct Held(#[expect(dead_code, reason = "dropping it ends the task")] mpsc::Sender<()>);
    impl Drop for Held {
        fn drop(&mut self) {
            tokio::time::resume();
        }
    }
    let (held, released) = mpsc::channel();
    tokio::time::pause();
    tokio::task::spawn_blocking(move || released.recv_timeout(Duration::from_secs(60)));
    Held(held)
}

fn limits_hit(rig: &Rig) -> Vec<Limit> {
    let limit = |event| if let Event::LimitHit { limit, .. } = event { Some(limit) } else { None };
    rig.take_events().into_iter().filter_map(limit).collect()
}

#[tokio::test]
async fn an_oversized_head_is_refused() {
    let server = Server::hello();
    let rig = rig_with(&Network::to(&server), |_| {});
    let padded = |bytes| get(API, URL, &format!("X-Pad: {}\r\n", "a".repeat(bytes)));
    assert_eq!(rig.wire().await.ask(padded(60_000)).await.text(), "hello");
    for request in [padded(70_000), get(API, URL, &"X: 1\r\n".repeat(300))] {
        let mut wire = rig.wire().await;
        wire.send(request).await;
        assert!(wire.head().await.is_none_or(|reply| reply.status() == 431));
        wire.rest().await;
        assert_eq!(limits_hit(&rig), [Limit::HeadSize]);
    }
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn a_client_that_drips_its_head_is_closed() {
    let server = Server::hello();
    let rig = rig_with(&Network::to(&server), |limits| limits.head_time = 5 * BRIEF);
    let clock = hold_the_clock();
    let mut cases: [(_, &[u8]); 3] = [
        (rig.wire().await, b"GET http://api.example.test/ HTTP/1.1\r\nX: "),
        (rig.wire().await, &[5, 255]),
        (rig.tunnel("api.example.test:443").await, &[22, 3, 1, 60, 0]),
    ];
    for (wire, start) in &mut cases {
        wire.send(*start).await;
    }
    // By the time this is answered, the proxy has seen those bytes.
    assert_eq!(rig.wire().await.ask(get(API, URL, "")).await.text(), "hello");
    drop(clock);
    let mut clients = tokio::task::JoinSet::new();
    for (mut wire, _) in cases {
        clients.spawn(soon(async move {
            while tokio::time::timeout(BRIEF, wire.rest()).await.is_err() {
                wire.send("a").await;
            }
        }));
    }
    clients.join_all().await;
    assert_eq!(limits_hit(&rig), [Limit::HeadTime; 3]);
    assert!(rig.wire().await.rest().await.is_empty());
}

#[tokio::test]
async fn a_hanging_server_is_given_up_on() {
    let server = Server::tcp(|stream| async move {
        let _held = stream;
        std::future::pending().await
    });
    let rig = rig_with(&Network::to(&server), |limits| limits.idle_time = 5 * BRIEF);
    let clock = hold_the_clock();
    let mut waiting = [rig.tunnel("api.example.test:9").await, rig.wire().await];
    for wire in &mut waiting {
        wire.send(get(API, URL, "")).await;
    }
    drop(clock);
    for wire in &mut waiting {
        assert!(wire.rest().await.is_empty());
    }
    assert_eq!(limits_hit(&rig), [Limit::IdleTime; 2]);

    // One never answers the handshake; the other never accepts the connection.
    for network in [Network::to(&server), Network::default().black_hole(PUBLIC)] {
        let rig = rig_with(&network, |limits| limits.connect_time = BRIEF);
        let reply = rig.wire().await.ask(get(API, "https://api.example.test/", "")).await;
        assert!(reply.status() == 502 && reply.text().contains("timed out"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_slow_connection_that_keeps_moving_is_not_idle() {
    let server = Server::tcp(|stream| Wire::new(stream).echo());
    let rig = rig_with(&Network::to(&server), |limits| limits.idle_time = 15 * BRIEF);
    let _clock = hold_the_clock();
    let mut wire = rig.tunnel("api.example.test:9").await;
    for _ in 0..20 {
        tokio::time::advance(5 * BRIEF).await;
        wire.send("x").await;
        assert_eq!(wire.bytes(1).await.unwrap(), b"x");
    }
}

#[tokio::test]
async fn open_connections_are_capped_and_their_places_reused() {
    let server = Server::hello();
    let rig = rig_with(&Network::to(&server), |limits| limits.connections = 2);
    let held = [rig.tunnel("api.example.test:9").await, rig.brokered(API).await];
    assert!(rig.wire().await.rest().await.is_empty());
    assert_eq!(limits_hit(&rig), [Limit::Connections]);
    drop(held);
    soon(async {
        loop {
            let mut wire = rig.wire().await;
            wire.send(get(API, URL, "")).await;
            if wire.message().await.is_some_and(|reply| reply.text() == "hello") {
                break;
            }
        }
    })
    .await;
}

/// Reads requests and never answers, nor closes when its client does. It counts both.
fn silent_server() -> (Server, Arc<[AtomicUsize; 2]>) {
    let counts = Arc::new([0, 0].map(AtomicUsize::new));
    let shared = counts.clone();
    let server = Server::scripted(move |mut wire| {
        let counts = shared.clone();
        async move {
            wire.message().await;
            counts[0].fetch_add(1, Ordering::Relaxed);
            let _ = wire.stream.read_u8().await;
            counts[1].fetch_add(1, Ordering::Relaxed);
            std::future::pending::<()>().await;
            drop(wire);
        }
    });
    (server, counts)
}

#[tokio::test]
async fn clients_that_leave_a_silent_server_never_fill_the_proxy() {
    let (server, counts) = silent_server();
    let rig = rig_with(&Network::to(&server), |limits| limits.connections = 4);
    let _clock = hold_the_clock();
    let mut staying = rig.tunnel("api.example.test:9").await;
    for number in 1..=30 {
        let (mut wire, path) = match number % 3 {
            0 => (rig.brokered(API).await, "/"),
            1 => (rig.tunnel("api.example.test:9").await, "/"),
            _ => (rig.wire().await, URL),
        };
        wire.send(get(API, path, "")).await;
        while counts[0].load(Ordering::Relaxed) < number {
            assert_eq!(limits_hit(&rig), []);
            tokio::task::yield_now().await;
        }
        wire.stream.shutdown().await.unwrap();
    }
    staying.send(get(API, "/", "")).await;
    soon(async {
        while counts[0].load(Ordering::Relaxed) < 31 {
            tokio::task::yield_now().await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_request_whose_client_has_left_is_cancelled_at_the_server() {
    let (server, counts) = silent_server();
    let rig = rig_with(&Network::to(&server), |_| {});
    let [mut leaving, mut waiting] = [rig.brokered(API).await, rig.brokered(API).await];
    leaving.send(get(API, "/", "")).await;
    waiting.send(get(API, "/", "")).await;
    until(|| counts[0].load(Ordering::Relaxed) == 2).await;
    drop(leaving);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(20)).await;
    tokio::time::resume();
    until(|| counts[1].load(Ordering::Relaxed) > 0).await;
    assert_eq!(rig.wire().await.socks(API.as_bytes(), 9).await, 0);
    assert_eq!(counts[1].load(Ordering::Relaxed), 1, "the client that stayed was cut off");
}

#[tokio::test]
async fn connections_to_servers_use_tcp_keep_alive() {
    struct Spy(SocketAddr, mpsc::Sender<std::net::TcpStream>);
    impl Dialer for Spy {
        fn dial(&self, _: SocketAddr) -> BoxFuture<'_, std::io::Result<TcpStream>> {
            let stream = std::net::TcpStream::connect(self.0).unwrap();
            stream.set_nonblocking(true).unwrap();
            self.1.send(stream.try_clone().unwrap()).unwrap();
            Box::pin(async { stream.try_into() })
        }
    }
    let (server, (spy, dialled)) = (Server::hello(), mpsc::channel());
    let transport = Network::to(&server).transport().dialer(Spy(server.address, spy));
    let rig =
        Rig::serve(proxy("allow api.example.test:*").key(key(&canary(), API)).transport(transport));
    let _open = [rig.brokered(API).await, rig.tunnel("api.example.test:9").await];
    for _ in 0..2 {
        let socket = socket2::Socket::from(dialled.try_recv().unwrap());
        assert!(socket.keepalive().unwrap());
        #[cfg(target_os = "linux")]
        assert_eq!(socket.tcp_keepalive_time().unwrap(), Duration::from_secs(30));
    }
}

#[tokio::test]
async fn requests_are_capped_over_every_protocol() {
    let server = Server::hello();
    let rig = rig_with(&Network::to(&server), |limits| limits.requests = 3);
    let mut wire = rig.brokered(API).await;
    for status in [200, 200, 429] {
        assert_eq!(wire.ask(get(API, "/", "")).await.status(), status);
    }
    assert_eq!(rig.wire().await.socks(API.as_bytes(), 443).await, 1);
    assert_eq!(
        rig.wire().await.ask("CONNECT api.example.test:443 HTTP/1.1\r\n\r\n").await.status(),
        429
    );
    assert!(rig.proxy.fetch(URL).await.is_err());
    assert_eq!(limits_hit(&rig), [Limit::Requests; 4]);
    assert_eq!(server.take_requests().len(), 2);
}

#[tokio::test]
async fn caps_can_be_set_as_high_as_their_types_go() {
    let server = Server::hello();
    let rig = rig_with(&Network::to(&server), |limits| {
        (limits.connections, limits.requests, limits.fetch_bytes) =
            (usize::MAX, u64::MAX, usize::MAX);
        [limits.idle_time, limits.head_time, limits.connect_time, limits.fetch_time] =
            [Duration::MAX; 4];
    });
    assert_eq!(rig.brokered(API).await.ask(get(API, "/", "")).await.text(), "hello");
    assert_eq!(rig.proxy.fetch(URL).await.unwrap().text, "hello");
}

#[tokio::test]
async fn a_client_that_connects_before_the_proxy_serves_is_served() {
    let server = Server::hello();
    let (listener, address) = listen();
    let mut wire = Wire::connect(address).await;
    wire.send(get(API, URL, "")).await;
    let proxy = proxy("allow api.example.test")
        .transport(Network::to(&server).transport())
        .build()
        .unwrap();
    proxy.serve(listener).unwrap();
    assert_eq!(wire.message().await.unwrap().text(), "hello");
}

#[tokio::test]
async fn dropping_the_proxy_closes_its_listeners_connections_and_tasks() {
    let server = Server::hello();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    let rig = rig_with(&Network::to(&server), |_| {});
    let mut open =
        [rig.tunnel("api.example.test:9").await, rig.brokered(API).await, rig.brokered(API).await];
    assert_eq!(open[1].ask(get(API, "/", "")).await.text(), "hello");
    assert_eq!(
        open[2].ask(get(API, "/", "Connection: upgrade\r\nUpgrade: websocket\r\n")).await.status(),
        101
    );
    let queued = TcpStream::connect(rig.address).await.unwrap();
    drop(rig);
    for mut wire in open.into_iter().chain([Wire::new(queued)]) {
        assert!(wire.rest().await.is_empty());
    }
    until(|| tasks() == before).await;
}

#[tokio::test]
async fn a_panic_in_a_callback_closes_that_connection_and_opens_nothing() {
    let server = Server::hello();
    let network = Network::to(&server);
    let rig = Rig::start(
        &network,
        proxy("allow api.example.test").ask(|_| async { panic!("on purpose") }),
    );
    let mut wire = rig.wire().await;
    wire.send("CONNECT other.test:443 HTTP/1.1\r\n\r\n").await;
    assert!(wire.rest().await.is_empty() && network.take_queries().is_empty());
    assert_eq!(rig.wire().await.ask(get(API, URL, "")).await.text(), "hello");
}

#[test]
fn serving_without_a_runtime_is_an_error() {
    assert!(proxy("").build().unwrap().serve(listen().0).is_err());
}
