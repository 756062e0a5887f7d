//! Whatever a client sends to `serve`, each line of the reply is a JSON-RPC response, no line of input gets
//! two, and a request that follows is answered. There is room for no session, so no command can run.
#![no_main]

use fumehood::tools::serve::Server;
use libfuzzer_sys::fuzz_target;
use serde_json::Value;

const HELLO: &[u8] = br#"{"jsonrpc":"2.0","id":"last","method":"hello","params":{"protocol":1}}"#;

fuzz_target!(|data: &[u8]| {
    let input = [HELLO, data, HELLO].join(&b'\n');
    let mut output = Vec::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(Server::new().max_sessions(0).serve_stream(&input[..], &mut output)).unwrap();

    let lines = str::from_utf8(&output).unwrap().lines();
    let replies: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(replies.len() <= input.split(|byte| *byte == b'\n').count());
    for reply in &replies {
        assert!(reply["jsonrpc"] == "2.0" && reply.get("id").is_some());
        assert!(reply["result"].is_object() != reply["error"]["code"].is_i64());
        assert!(
            !reply["error"]["message"]
                .as_str()
                .unwrap_or_default()
                .starts_with("fumehood panicked")
        );
    }
    let greetings = replies.iter().filter(|it| it["id"] == "last" && it["result"]["protocol"] == 1);
    assert!(greetings.count() >= 2);
});
