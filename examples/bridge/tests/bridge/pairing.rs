use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::thread;

use serde_json::json;

use crate::running::{Bridge, Visitor, nonce};
use crate::site::{OTHER, Reply, SHOP, Site, post, send};

#[test]
fn door_is_silent_to_strangers_and_foreign_hosts() {
    let bridge = Bridge::start();
    let shop = bridge.pair(SHOP);
    let bearer = format!("Bearer {}", shop.token);
    let ask = |method, path, headers: &[(&str, &str)]| {
        Reply::of(send(method, &format!("{}{path}", bridge.url), headers, ""))
    };
    let preflight = ("access-control-request-method", "POST");
    for path in ["/health", "/connect/claim", "/session/prepare", "/webmcp/register", "/nowhere"] {
        for method in ["GET", "POST", "OPTIONS"] {
            for from in [("origin", OTHER), ("origin", "null"), ("host", "rebound.example")] {
                let reply = ask(method, path, &[from, preflight, ("authorization", &bearer)]);
                assert_eq!((reply.status, &*reply.text), (403, ""));
                let tells = |name: &str| name.starts_with("access-control") || name == "allow";
                assert!(!reply.headers.keys().any(|name| tells(name.as_str())));
            }
        }
    }
    let known = ask("OPTIONS", "/session/prepare", &[("origin", SHOP), preflight]);
    assert_eq!(known.headers["access-control-allow-origin"], SHOP);
    assert_eq!(known.headers["access-control-allow-private-network"], "true");
    assert_eq!(known.headers["vary"], "Origin");
    assert_eq!(ask("GET", "/health", &[]).problem(), (401, "not_paired".into()));
    assert_eq!(ask("GET", "/health", &[("authorization", &bearer)]).status, 200);
}

#[test]
fn only_the_visitors_answer_pairs_a_site_and_only_once() {
    let bridge = Bridge::start();
    let (shop, old, latest) = (bridge.stranger(SHOP), nonce(), format!("-{}", nonce()));
    bridge.link(SHOP, &old);
    let page = bridge.link(SHOP, &latest);
    assert_eq!(shop.claim(&old)["code"], "not_found");
    assert_eq!(shop.post("/session/prepare", "{}").problem(), (401, "not_paired".into()));
    assert_eq!(shop.socket("/webmcp/register").err(), Some(401));
    for from in [&[("origin", SHOP)][..], &[]] {
        assert_eq!(post(&format!("{page}/decide"), from, r#"{"allow":true}"#).status, 403);
    }

    let claim = thread::scope(|scope| {
        let long_poll = scope.spawn(|| shop.claim(&latest));
        let question = || Reply::of(send("GET", &format!("{page}/question"), &[], "")).json();
        while question()["app"] != "Shop" {
            assert!(!long_poll.is_finished());
        }
        bridge.decide(&page, true);
        long_poll.join().unwrap()
    });
    assert_eq!(claim["status"], "allowed");
    assert_eq!(shop.claim(&latest)["code"], "not_found");

    for name in ["sites.json", "audit.jsonl"] {
        let file = bridge.visitor.state(name);
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!fs::read_to_string(file).unwrap().contains(claim["token"].as_str().unwrap()));
    }
    let events: Vec<_> = bridge.audit().iter().map(|line| line["event"].clone()).collect();
    assert_eq!(events, ["asked", "asked", "allowed", "paired"]);
}

#[test]
fn open_pairing_lets_a_claim_ask_and_a_no_brings_quiet() {
    let bridge = Visitor::new().serve(&["--open-pairing"]);
    let shop = bridge.stranger(SHOP);
    assert_eq!(shop.get("/health").status, 403);
    thread::scope(|scope| {
        let long_poll = scope.spawn(|| shop.claim(&nonce()));
        bridge.decide(&bridge.printed_address("Allow or refuse https://shop.example"), false);
        assert_eq!(long_poll.join().unwrap(), json!({ "status": "denied" }));
    });
    assert_eq!(shop.post("/connect/claim", json!({ "nonce": nonce() })).status, 429);
    assert!(bridge.visitor.run(&["link", SHOP, &nonce()]).unwrap_err().contains("just refused"));
}

#[test]
fn grants_outlast_a_crash_and_can_be_revoked_while_stopped() {
    let mut bridge = Bridge::start();
    let sites = [SHOP, OTHER].map(|origin| bridge.pair(origin));
    assert!(bridge.visitor.run(&["serve", "--port", "0"]).unwrap_err().contains("already running"));
    bridge.process.kill().unwrap();
    bridge.process.wait().unwrap();

    let visitor = std::mem::replace(&mut bridge.visitor, Visitor::new());
    assert!(visitor.run(&["link", SHOP, &nonce()]).unwrap_err().contains("not running"));
    visitor.run(&["sites", "revoke", "HTTPS://Other.example/"]).unwrap();
    assert!(visitor.run(&["sites", "revoke", OTHER]).unwrap_err().contains("is not paired"));
    let bridge = visitor.serve(&[]);
    let listing = bridge.visitor.run(&["sites"]).unwrap();
    assert!(listing.starts_with("https://shop.example\tpaired 20") && listing.lines().count() == 1);
    let status = |site| Site { bridge: bridge.url.clone(), ..site }.get("/session/none").status;
    assert_eq!(sites.map(status), [404, 403]);
}

#[test]
fn a_state_directory_that_others_can_enter_is_refused() {
    let visitor = Visitor::new();
    fs::set_permissions(visitor.state(""), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(visitor.run(&["serve", "--port", "0"]).unwrap_err().contains("chmod go-rwx"));
}
