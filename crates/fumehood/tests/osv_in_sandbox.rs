//! A command with no network grant looks up advisories through a listener on its sandbox's loopback.
#![cfg(all(target_os = "linux", feature = "hood", feature = "osv"))]

#[expect(dead_code, reason = "the OSV crate's tests use the rest")]
#[path = "../../osv-tool/tests/osv/mock.rs"]
mod mock;

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use fumehood::osv::{Api, Osv, Scope, Server};
use fumehood::{Hood, Policy};
use mock::Mock;
use serde_json::{Value, json};

const TEST: &str = "a_command_with_no_network_grant_calls_both_tools";
/// The mock's address. It is set when this test's own program is the command in the sandbox.
const SERVICE: &str = "FUMEHOOD_TEST_OSV_SERVICE";
const PORT: u16 = 8765;

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn a_command_with_no_network_grant_calls_both_tools() {
    if let Ok(service) = std::env::var(SERVICE) {
        return act_as_the_agent(&service);
    }
    let mock = Mock::serving(vec![json!({
        "id": "A-1",
        "modified": "2026-01-01T00:00:00Z",
        "details": "A crafted header leaks the token.",
    })]);
    let scope = Scope::builder().lockfile_text("requirements.txt", "demo==1.0").build().unwrap();
    let osv = Osv::online(Api::builder().base_url(&mock.url).build().unwrap(), scope);

    let program = std::env::current_exe().unwrap();
    let hood = Hood::start(Policy::system().read(&program)).await.unwrap();
    tokio::spawn(Server::new(osv).unwrap().serve_http(hood.listen(PORT).unwrap()));
    let output = hood
        .command(&program)
        .args(["--exact", TEST, "--include-ignored"])
        .env(SERVICE, mock.url.trim_start_matches("http://"))
        .output()
        .await
        .unwrap();

    assert!(output.stdout.to_string().contains("1 passed"), "{output:?}");
    let paths: Vec<_> = mock.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!(paths, ["/v1/querybatch", "/v1/vulns/A-1", "/v1/vulns/A-1"]);
}

fn act_as_the_agent(service: &str) {
    assert_eq!(TcpStream::connect(service).unwrap_err().kind(), ErrorKind::ConnectionRefused);

    let query =
        |name| call("query", json!({ "ecosystem": "PyPI", "name": name, "version": "1.0" }));
    assert!(query("acme-secret").starts_with("refused: "));
    assert!(query("demo").starts_with("affected: PyPI demo 1.0"));
    assert!(call("get_vulnerability", json!({ "id": "A-1" })).contains("leaks the token"));
}

fn call(tool: &str, arguments: Value) -> String {
    let params = json!({ "name": tool, "arguments": arguments });
    let body =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let mut stream = TcpStream::connect(("127.0.0.1", PORT)).unwrap();
    write!(
        stream,
        "POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:{PORT}\r\nconnection: close\r\n\
         accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let reply: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    reply["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}
