use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Barrier;
use std::thread;

use serde_json::json;

use crate::running::Bridge;
use crate::site::{OTHER, SHOP, Site};

const MAX_MEMORY_MIB: u64 = 200;

/// Runs `act` for each of `callers`, all starting at the same moment.
fn at_once<T: Send>(callers: usize, act: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, act) = (&Barrier::new(callers), &act);
    thread::scope(|scope| {
        let run = |caller| scope.spawn(move || (start.wait(), act(caller)).1);
        let threads: Vec<_> = (0..callers).map(run).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn sites(bridge: &Bridge, count: usize) -> Vec<Site> {
    (0..count).map(|number| bridge.pair(&format!("https://site{number}.example"))).collect()
}

/// Declares a gigabyte, and stops sending once the bridge stops listening.
fn endless_body(site: &Site) -> String {
    let address = site.bridge.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).unwrap();
    let Site { origin, token, .. } = site;
    let head = format!(
        "POST /session/prepare HTTP/1.1\r\nhost: {address}\r\norigin: {origin}\r\n\
         authorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         content-length: 1073741824\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    assert!((0..16_384).any(|_| stream.write_all(&[b' '; 65_536]).is_err()));
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    String::from_utf8(status.into()).unwrap()
}

#[test]
fn two_hundred_callers_get_right_answers_or_clear_refusals() {
    let bridge = Bridge::start();
    let sites = sites(&bridge, 20);
    let statuses = at_once(200, |caller| {
        let site = &sites[caller % 20];
        for malformed in ["{", "[]", r#"{"prompt": 1}"#, r#"{"prompt": " "}"#, &"[".repeat(99_999)]
        {
            let (status, code) = site.post("/session/prepare", malformed).problem();
            assert!(matches!((status, &*code), (400, "bad_request")), "{status} {code}");
        }
        assert_eq!(endless_body(site), "HTTP/1.1 413");
        let reply = site.post("/session/prepare", json!({ "prompt": "a".repeat(200_000) }));
        if let Some(id) = reply.json()["sessionId"].as_str() {
            assert_eq!(site.get(&format!("/session/{id}")).json()["status"], "pending_approval");
            assert_eq!(sites[(caller + 1) % 20].get(&format!("/session/{id}")).status, 404);
        }
        reply.status
    });
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!((count(201), count(400)), (20 * 4, 200 - 20 * 4));
    println!("peak memory: {} MiB", bridge.peak_memory_mib());
    assert!(bridge.peak_memory_mib() < MAX_MEMORY_MIB);
}

#[test]
#[ignore = "needs user namespaces"]
fn two_hundred_sessions_run_sixteen_agents_and_mix_up_no_answer() {
    let bridge = Bridge::start();
    let sites = sites(&bridge, 50);
    let all_asked = Barrier::new(200);
    let answered = at_once(200, |caller| {
        // A caller that panicked before the barrier would leave the others waiting for ever.
        let started = std::panic::catch_unwind(|| {
            let session = sites[caller % 50].prepare(json!({ "prompt": "Who?" }));
            (session.offer("who"), session.events(), session.post("approve", json!({})))
        });
        all_asked.wait();
        let (mut page, mut events, approval) = started.unwrap();
        if approval.status != 200 {
            assert_eq!(approval.problem(), (429, "too_many".into()));
            return false;
        }
        page.answer(json!({ "result": format!("caller {caller}!") }));
        assert!(events.text_until("turn_completed").contains(&format!("caller {caller}!")));
        true
    });
    assert_eq!(answered.iter().filter(|&&answered| answered).count(), 16);
    println!("peak memory: {} MiB", bridge.peak_memory_mib());
    assert!(bridge.peak_memory_mib() < MAX_MEMORY_MIB);
}

#[test]
fn a_site_that_opens_sessions_too_fast_is_slowed_alone() {
    let bridge = Bridge::start();
    let shop = bridge.pair(SHOP);
    let refusal = (0..200).find_map(|_| {
        let reply = shop.post("/session/prepare", json!({ "prompt": "Hello" }));
        let Some(id) = reply.json()["sessionId"].as_str().map(str::to_owned) else {
            return Some(reply.problem());
        };
        shop.post(&format!("/session/{id}/close"), "{}");
        None
    });
    assert_eq!(refusal, Some((429, "rate_limited".into())));
    bridge.pair(OTHER).prepare(json!({ "prompt": "Hello" }));
}
