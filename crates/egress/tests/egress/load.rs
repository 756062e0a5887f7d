//! Many connections at once. Each test has its own process, so that it can count what that holds.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::{API, Network, Rig, Server, Wire, canary, get, is_own_process, key, proxy, until};

#[derive(Debug, PartialEq)]
struct Held {
    descriptors: usize,
    tasks: usize,
}

fn held() -> Held {
    Held {
        descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
    }
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn rig_for(server: &Server) -> Rig {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    Rig::start(&Network::to(server), proxy("allow api.example.test:*").key(key(&canary(), API)))
}

/// A connection by the route that `number` picks, with its request sent.
async fn start(rig: &Rig, number: usize) -> Wire {
    let (mut wire, path) = match number % 4 {
        0 => (rig.tunnel("api.example.test:9").await, "/"),
        1 => (rig.wire().await, "http://api.example.test:9/"),
        2 => (rig.brokered(API).await, "/"),
        _ => {
            let mut wire = rig.wire().await;
            assert_eq!(wire.socks(API.as_bytes(), 9).await, 0);
            (wire, "/")
        }
    };
    wire.send(get(API, path, "")).await;
    wire
}

#[tokio::test]
async fn a_thousand_connections_at_once_are_served_and_leave_nothing() {
    if !is_own_process(&[]) {
        return;
    }
    let server = Server::hello();
    let rig = rig_for(&server);
    let (before, memory) = (held(), resident_kib());
    let mut growth = Vec::new();
    for _ in 0..2 {
        let mut open = Vec::new();
        for number in 0..1000 {
            open.push(start(&rig, number).await);
        }
        for wire in &mut open {
            assert_eq!(wire.message().await.unwrap().text(), "hello");
        }
        assert!(held().descriptors >= before.descriptors + 4000);
        growth.push(resident_kib() - memory);
        drop((open, rig.take_events(), server.take_requests()));
        until(|| held() == before).await;
    }
    // The clients and the server are in this figure too.
    println!("resident KiB added by each round: {growth:?}");
    assert!(growth.iter().all(|&kib| kib < 150_000), "{growth:?}");
}

#[tokio::test]
async fn clients_that_do_not_read_hold_the_server_back_and_not_memory() {
    if !is_own_process(&[]) {
        return;
    }
    static BLOCK: [u8; 1 << 16] = [b' '; 1 << 16];
    static BLOCKS_SENT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let sent = || BLOCKS_SENT.load(std::sync::atomic::Ordering::Relaxed);
    let server = Server::scripted(|mut wire| async move {
        wire.message().await;
        wire.send("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n").await;
        while wire.stream.write_all(&BLOCK).await.is_ok() {
            BLOCKS_SENT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        }
    });
    let rig = rig_for(&server);
    let (before, memory) = (held(), resident_kib());
    let mut open = Vec::new();
    // Each route twice, then enough tunnels to outnumber the pipes.
    for number in (0..8).chain([0; 16]) {
        let mut wire = start(&rig, number).await;
        wire.head().await.unwrap();
        open.push(wire);
    }
    crate::rig::soon(async {
        let mut last = usize::MAX;
        while std::mem::replace(&mut last, sent()) != last {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;
    let growth = resident_kib() - memory;
    println!("resident KiB added: {growth}");
    assert!(growth < 20_000, "{growth}");
    for wire in &mut open {
        assert!(wire.bytes(100_000).await.is_some());
    }
    drop(open);
    until(|| held() == before).await;
}

#[tokio::test]
async fn servers_that_reset_or_hang_and_clients_that_vanish_leave_nothing() {
    if !is_own_process(&[]) {
        return;
    }
    let resetting = Server::tcp(|mut stream| async move {
        let _ = stream.read_u8().await;
        stream.set_zero_linger().unwrap();
    });
    let hanging = Server::scripted(|mut wire| async move { drop(wire.rest().await) });
    let rig = rig_for(&resetting);
    let mut limits = fumehood_egress::proxy::Limits::default();
    limits.idle_time = Duration::from_secs(6);
    let builder = proxy("allow api.example.test:*").key(key(&canary(), API)).limits(limits);
    let impatient = Rig::start(&Network::to(&hanging), builder);
    let before = held();
    for number in 0..200 {
        assert!(
            start(&rig, number).await.message().await.is_none_or(|reply| reply.status() == 502)
        );
        drop(start(&impatient, number).await);
    }
    until(|| held() == before).await;
}

#[test]
fn the_default_cap_leaves_the_caller_some_descriptors() {
    if is_own_process(&[]) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(1024), maximum: Some(1024) }).unwrap();
        assert_eq!(fumehood_egress::proxy::Limits::default().connections, 384);
    }
}
