use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::running::Bridge;
use crate::site::{OTHER, SHOP, Site};

fn hello() -> Value {
    json!({ "prompt": "Hello" })
}

#[test]
fn a_session_belongs_to_its_site_alone() {
    let bridge = Bridge::start();
    let [shop, other] = [SHOP, OTHER].map(|origin| bridge.pair(origin));
    let session = shop.prepare(hello());
    let thief = Site { token: shop.token.clone(), ..other.clone() };
    let tokenless = Site { token: String::new(), ..shop.clone() };
    for (site, refusal) in [(&other, 404), (&thief, 401), (&tokenless, 401)] {
        for action in ["approve", "prompt", "cancel-turn", "cancel", "close"] {
            assert_eq!(
                site.post(&format!("/session/{}/{action}", session.id), hello()).status,
                refusal
            );
        }
        for view in ["", "/stream"] {
            assert_eq!(site.get(&format!("/session/{}{view}", session.id)).status, refusal);
        }
    }
    assert_eq!(shop.get("/session/prepare").problem(), (405, "bad_method".into()));
    assert_eq!(session.status(), "pending_approval");
}

#[test]
fn a_site_has_four_live_sessions() {
    let bridge = Bridge::start();
    let shop = bridge.pair(SHOP);
    let [first, second, ..] = [(); 4].map(|()| shop.prepare(hello()));
    assert_eq!(shop.post("/session/prepare", hello()).problem(), (400, "too_many".into()));
    bridge.pair(OTHER).prepare(hello());

    assert_eq!(first.post("prompt", hello()).problem(), (400, "wrong_status".into()));
    assert_eq!(first.post("cancel", json!({})).json()["status"], "cancelled");
    assert_eq!(second.post("close", json!({})).json()["status"], "completed");
    assert_eq!(first.post("approve", json!({})).status, 400);
    shop.prepare(hello());
}

#[test]
fn revoking_a_site_ends_its_sessions_streams_and_sockets() {
    let bridge = Bridge::start();
    let [ours, theirs] = [SHOP, OTHER].map(|origin| bridge.pair(origin).prepare(hello()));
    let (events, mut socket) = (ours.events(), ours.offer("tool"));
    bridge.visitor.run(&["sites", "revoke", SHOP]).unwrap();
    assert_eq!(events.collect::<Vec<_>>(), [("cancelled".into(), Value::Null)]);
    assert_eq!(socket.receive(), Value::Null);
    assert_eq!(ours.site.get("/health").status, 403);
    assert_eq!(theirs.status(), "pending_approval");
}

#[test]
fn a_request_that_is_under_way_when_its_site_is_revoked_makes_no_session() {
    let bridge = Bridge::start();
    let (token, address) = (bridge.pair(SHOP).token, bridge.url.trim_start_matches("http://"));
    let (mut stream, body) = (TcpStream::connect(address).unwrap(), hello().to_string());
    let head = format!(
        "POST /session/prepare HTTP/1.1\r\nhost: {address}\r\norigin: {SHOP}\r\n\
         authorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         expect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let lines = BufReader::new(stream.try_clone().unwrap()).lines().map(Result::unwrap);
    let mut statuses = lines.filter(|line| line.starts_with("HTTP/"));
    stream.write_all(head.as_bytes()).unwrap();
    assert_eq!(statuses.next().unwrap(), "HTTP/1.1 100 Continue");
    bridge.visitor.run(&["sites", "revoke", SHOP]).unwrap();
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(statuses.next().unwrap(), "HTTP/1.1 401 Unauthorized");
    assert_eq!(bridge.audit().last().unwrap()["cause"], "revoked");
}

#[test]
fn page_sockets_need_a_grant_and_their_own_sessions_tokens() {
    let bridge = Bridge::start();
    let [shop, other] = [SHOP, OTHER].map(|origin| bridge.pair(origin));
    let [session, sibling] = [(); 2].map(|()| shop.prepare(hello()));
    assert_eq!(bridge.stranger("https://new.example").socket("/webmcp/register").err(), Some(403));
    assert_eq!(other.register(&session.registration)["type"], "error");
    let channel = session.channel_path();
    assert_eq!(shop.register(&session.registration)["type"], "error");

    assert_eq!(other.socket(&channel).err(), Some(401));
    assert_eq!(shop.socket(&channel.replace(&session.id, &sibling.id)).err(), Some(401));
    assert_eq!(shop.socket(channel.split('?').next().unwrap()).err(), Some(401));
    assert!(shop.socket(&channel).is_ok());
}

#[test]
fn bad_tools_and_messages_are_refused_with_their_cause() {
    let bridge = Bridge::start();
    let mut socket = bridge.pair(SHOP).prepare(hello()).offer("tool0");
    let tool = |name: &str| json!({ "type": "registerTool", "name": name });
    let with = |member: &str, value| json!({ "type": "registerTool", "name": "a", member: value });
    for number in 1..64 {
        assert_eq!(socket.exchange(tool(&format!("tool{number}")))["type"], "ack");
    }
    for (message, cause) in [
        (tool("one-more").to_string(), "64 tools"),
        (tool("a b").to_string(), "letters, digits"),
        (with("inputSchema", json!({ "type": "array" })).to_string(), "inputSchema"),
        (with("description", json!("a".repeat(40_000))).to_string(), "32768 bytes"),
        (json!({ "type": "exec" }).to_string(), "unknown variant"),
        ("{".into(), "EOF"),
    ] {
        assert!(socket.exchange(message)["message"].as_str().unwrap().contains(cause), "{cause}");
    }
    let refusal = socket.exchange(" ".repeat((4 << 20) + 1));
    assert!(refusal["message"].as_str().unwrap().contains("4194304"), "{refusal}");
    assert_eq!(socket.receive(), Value::Null);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_session_streams_its_turns_and_uses_the_pages_tool() {
    let bridge = Bridge::start();
    let session = bridge.pair(SHOP).prepare(json!({ "prompt": "Private words" }));
    let mut page = session.offer("basket");
    let mut events = session.approve();
    assert_eq!(session.post("approve", json!({})).status, 400);
    assert_eq!(session.post("prompt", hello()).status, 400);
    assert_eq!(page.answer(json!({ "result": "three pears" }))["tool"], "basket");
    assert!(events.text_until("turn_completed").contains("three pears"));
    assert_eq!(session.status(), "idle");

    assert_eq!(session.post("prompt", hello()).status, 200);
    page.answer(json!({ "error": { "message": "the basket is gone" } }));
    assert!(events.text_until("turn_completed").contains("the basket is gone"));
    let log = json!(bridge.audit()).to_string();
    assert!(log.contains("basket") && !log.contains("Private words") && !log.contains("pears"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_cancelled_turn_leaves_the_session_usable() {
    let bridge = Bridge::start();
    let session = bridge.pair(SHOP).prepare(hello());
    let mut page = session.offer("basket");
    let mut events = session.approve();
    page.answer(json!({ "result": "pear, ".repeat(5000) }));
    events.text_until("chunk");
    assert_eq!(session.post("cancel-turn", json!({})).status, 200);
    let (_, turn) = events.find(|(name, _)| name == "turn_completed").unwrap();
    assert_eq!(turn["stopReason"], "cancelled");

    assert_eq!(session.post("cancel-turn", json!({})).json()["status"], "idle");

    session.post("prompt", hello());
    page.answer(json!({ "result": "a plum" }));
    assert!(events.text_until("turn_completed").contains("a plum"));
}

#[test]
#[ignore = "needs user namespaces"]
fn cancelling_a_turn_ends_the_call_in_progress_and_lets_no_other_reach_the_page() {
    let bridge = Bridge::start();
    let session = bridge.pair(SHOP).prepare(hello());
    let mut page = session.offer("first");
    page.exchange(json!({ "type": "registerTool", "name": "second" }));
    let mut events = session.approve();
    assert_eq!(page.receive()["tool"], "first");
    assert_eq!(session.post("cancel-turn", json!({})).status, 200);
    events.text_until("turn_completed");

    session.post("prompt", hello());
    assert_eq!(page.receive()["tool"], "first", "the next turn's, and not this turn's second");
}
