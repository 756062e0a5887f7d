//! The proxy beside a direct loopback connection, in one run. The proxy has one thread.

mod peers;

use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::time::Instant;

use fumehood_egress::proxy::{Inside, Key, Proxy};
use fumehood_egress::{Rules, Transport};
use peers::{Connection, start_server};

const DOWNLOAD_BYTES: usize = 256 << 20;

fn main() {
    if std::env::args().any(|argument| argument == "--start-once") {
        return println!("{}", start_once());
    }
    let (plain, _) = start_server(false);
    let (secure, server_ca) = start_server(true);
    let [plain_hosts, secure_hosts] =
        [plain, secure].map(|at| format!("localhost:{}", at.port()).parse().unwrap());
    let key = Key::new("KEY", dummy_key(), [Clone::clone(&secure_hosts)]);
    let proxy = Proxy::builder(Rules::new().allow(plain_hosts).allow(secure_hosts))
        .key(key)
        .transport(Transport::new().extra_ca_pem(server_ca.as_bytes()).unwrap())
        .on_event(|event| drop(std::hint::black_box(event)))
        .build()
        .unwrap();
    let through = Some(serve(&proxy));
    let key = proxy.placeholder("KEY").unwrap();

    let tunnel: [&dyn Fn() -> Connection; 2] =
        [&|| Connection::open(plain, None, None), &|| Connection::open(plain, through, None)];
    let brokered: [&dyn Fn() -> Connection; 2] =
        [&|| Connection::open(secure, None, Some(&server_ca)), &|| {
            Connection::open(secure, through, proxy.ca_pem())
        }];

    for (name, ways, kind) in [
        ("tunnel", tunnel, "random"),
        ("brokered TLS", brokered, "random"),
        ("brokered TLS", brokered, "json"),
    ] {
        let mut open = ways.map(|open| open());
        let [direct, proxied] = medians(7, |way| open[way].get(kind, DOWNLOAD_BYTES, key));
        let [a, b] = [direct, proxied].map(|ms| DOWNLOAD_BYTES as f64 / ms / 1e3);
        println!("{name}, {kind} download: direct {a:.0} MB/s, proxied {b:.0} MB/s, {:.2}x", b / a);
    }
    for (name, ways) in [("tunnel", tunnel), ("brokered TLS", brokered)] {
        let mut open = ways.map(|open| open());
        let on_open = medians(5001, |way| open[way].get("json", 1000, key));
        let on_new = medians(301, |way| ways[way]().get("json", 1000, key));
        for (connection, [direct, proxied]) in [("an open", on_open), ("a new", on_new)] {
            let added = proxied - direct;
            println!(
                "{name}, request on {connection} connection: direct {direct:.3} ms, proxied {proxied:.3} ms, +{added:.3} ms"
            );
        }
    }
    let starts = (0..51).map(|_| {
        let output = Command::new(std::env::current_exe().unwrap()).arg("--start-once").output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap()
    });
    println!(
        "build with one host and one key, in a new process: {:.3} ms",
        median(starts.collect())
    );
}

fn dummy_key() -> String {
    let letters =
        (0..95u32).map(|n| char::from_digit(n.wrapping_mul(2_654_435_761) % 36, 36).unwrap());
    letters.collect()
}

fn start_once() -> f64 {
    let start = Instant::now();
    let rules = Rules::new().allow("api.example.test".parse().unwrap());
    let key = Key::new("KEY", dummy_key(), ["api.example.test".parse().unwrap()]);
    let proxy = Proxy::builder(rules).key(key).build().unwrap();
    std::hint::black_box(
        proxy.environment(&Inside::new(([127, 0, 0, 1], 3128).into()).ca_bundle("/ca.pem")),
    );
    start.elapsed().as_secs_f64() * 1e3
}

fn serve(proxy: &Proxy) -> SocketAddr {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    runtime.block_on(async { proxy.serve(listener) }).unwrap();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    address
}

/// Median milliseconds of the direct way and the proxied way, taken in turn.
fn medians(rounds: usize, mut run: impl FnMut(usize)) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for way in (0..rounds).flat_map(|_| [0, 1]) {
        let start = Instant::now();
        run(way);
        times[way].push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.map(median)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
