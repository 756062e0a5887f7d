//! What the host adds to an RPC: the same Node server, called directly and through the host.
//!
//! It needs Node, user namespaces and cgroups.

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/plugin-host"]
mod rig {
    pub mod host;
    pub mod operator;
}
#[cfg(target_os = "linux")]
use rig::{host::Host, operator};

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpStream;
    use std::process::{Command, Stdio};
    use std::time::Instant;

    const WARM_UP: usize = 2000;
    const CALLS: usize = 5000;
    const ECHO: &str = "import { createServer } from 'node:http';
        import { buffer } from 'node:stream/consumers';
        const server = createServer(async (request, reply) => reply.end(await buffer(request)));
        server.listen(0, '127.0.0.1', () =>
            console.log(JSON.stringify({ ready: true, port: server.address().port })));";

    let operator = operator::Operator::new();
    operator.place("echo", Some(ECHO));
    operator.set_secret("echo", "key");
    let mut node = Command::new("node");
    node.arg(operator.path("state/plugins/echo/server.mjs")).stdout(Stdio::piped());
    let mut node = node.spawn().unwrap();
    let ready = BufReader::new(node.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = &serde_json::from_str::<serde_json::Value>(&ready).unwrap()["port"];
    let host = Host::start(operator, &[]);
    let addresses = [format!("127.0.0.1:{port}"), host.origin.replace("http://", "")];

    println!(
        "| Body, each way | Direct | Through the host | Added | 99th percentile, direct and through |"
    );
    for bytes in [100, 10_000, 100_000] {
        let body: String =
            r#"{"file": "src/main.rs", "lines": 120}, "#.chars().cycle().take(bytes).collect();
        let mut callers = addresses.each_ref().map(|address| {
            let stream = TcpStream::connect(address).unwrap();
            stream.set_nodelay(true).unwrap();
            let request = format!(
                "POST /api/plugins/echo/rpc/ HTTP/1.1\r\nhost: {address}\r\n\
                 authorization: Bearer {}\r\ncontent-length: {bytes}\r\n\r\n{body}",
                host.token
            );
            (BufReader::new(stream), request, Vec::new())
        });
        let mut echoed = vec![0; bytes];
        // In turns, so that a busy moment of the machine's slows both alike.
        for _ in 0..WARM_UP + CALLS {
            for (stream, request, times) in &mut callers {
                let start = Instant::now();
                stream.get_mut().write_all(request.as_bytes()).unwrap();
                stream.lines().find(|line| line.as_ref().unwrap().is_empty());
                stream.read_exact(&mut echoed).unwrap();
                times.push(start.elapsed().as_secs_f64() * 1e3);
                assert!(echoed == body.as_bytes());
            }
        }
        let [(direct, direct_99), (through, through_99)] = callers.map(|(_, _, mut times)| {
            let times = &mut times[WARM_UP..];
            times.sort_by(f64::total_cmp);
            (times[CALLS / 2], times[CALLS * 99 / 100])
        });
        let added = through - direct;
        println!(
            "| {bytes} bytes | {direct:.2} ms | {through:.2} ms | {added:.2} ms | \
             {direct_99:.2} and {through_99:.2} ms |"
        );
    }
    node.kill().unwrap();
    node.wait().unwrap();
}
