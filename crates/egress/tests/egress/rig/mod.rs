//! A pretend internet on loopback: a fake resolver and dialer, mock servers and a wire-level client.

mod network;
mod server;
mod wire;

use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fumehood_egress::proxy::{Event, Key, Proxy, ProxyBuilder};
use fumehood_egress::{Reason, Rules};
pub use network::{Network, OTHER_PUBLIC, PUBLIC};
pub use server::{Server, ok, server_ca_pem};
pub use wire::{Message, Wire};

/// The host that most tests allow. The pretend network gives it the address [`PUBLIC`].
pub const API: &str = "api.example.test";

pub struct Rig {
    pub proxy: Proxy,
    pub address: SocketAddr,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Rig {
    pub fn start(network: &Network, builder: ProxyBuilder) -> Self {
        Self::serve(builder.transport(network.transport()))
    }

    pub fn serve(builder: ProxyBuilder) -> Self {
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = events.clone();
        let proxy = builder.on_event(move |event| log.lock().unwrap().push(event)).build().unwrap();
        let (listener, address) = listen();
        proxy.serve(listener).unwrap();
        Self { proxy, address, events }
    }

    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    pub fn take_reasons(&self) -> Vec<Reason> {
        let reason =
            |event| if let Event::Denied(denial) = event { Some(denial.reason) } else { None };
        self.take_events().into_iter().filter_map(reason).collect()
    }

    pub async fn wire(&self) -> Wire {
        Wire::connect(self.address).await
    }

    pub async fn tunnel(&self, authority: &str) -> Wire {
        let mut wire = self.wire().await;
        wire.send(format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n")).await;
        let reply = wire.head().await.expect("an answer to CONNECT");
        assert_eq!(reply.status(), 200, "{}", reply.head);
        wire
    }

    /// TLS to `host`, trusting only the proxy's CA.
    pub async fn brokered(&self, host: &str) -> Wire {
        let tunnel = self.tunnel(&format!("{host}:443")).await;
        tunnel.start_tls(host, self.proxy.ca_pem().unwrap()).await.unwrap()
    }

    pub fn placeholder(&self) -> &str {
        self.proxy.placeholder("KEY").unwrap()
    }
}

/// Rules from entries such as `allow a.test; private b.test; deny c.test; request GET a.test/`.
pub fn rules(entries: &str) -> Rules {
    entries.split(';').filter_map(|entry| entry.trim().split_once(' ')).fold(
        Rules::new(),
        |rules, entry| match entry {
            ("allow", hosts) => rules.allow(hosts.parse().unwrap()),
            ("private", hosts) => rules.allow_private(hosts.parse().unwrap()),
            ("deny", hosts) => rules.deny(hosts.parse().unwrap()),
            ("request", rule) => rules.request(rule.parse().unwrap()),
            _ => panic!("unknown entry {entry:?}"),
        },
    )
}

pub fn proxy(entries: &str) -> ProxyBuilder {
    Proxy::builder(rules(entries))
}

/// A dummy key, new at each call, with both cases and a character that URLs and JSON escape.
pub fn canary() -> String {
    use std::hash::{BuildHasher, RandomState};
    let [a, b] = [0, 1].map(|_| RandomState::new().hash_one(0));
    format!("Canary{a:016X}/{b:016x}")
}

pub fn noise(count: u32) -> Vec<u8> {
    (0..count).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

pub fn key(value: &str, hosts: &str) -> Key {
    Key::new("KEY", value, [hosts.parse().unwrap()])
}

pub fn get(host: &str, path: &str, headers: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n")
}

pub fn listen() -> (std::net::TcpListener, SocketAddr) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Fails a test that would otherwise hang.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it stalled")
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    soon(async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// Runs the calling test again in a process of its own, and says whether this is that process.
pub fn is_own_process(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "FUMEHOOD_TEST_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env_clear()
        .env(MARK, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    print!("{text}");
    false
}
