use std::sync::Barrier;
use std::thread;

use serde_json::json;

use crate::host::{Host, reversed, status_of};
use crate::operator::assert_has;

const MOST_MEMORY_MIB: u64 = 300;

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn two_hundred_callers_get_right_answers_or_clear_refusals_from_the_plugin_host() {
    let names = ["even", "odd"];
    let host = Host::with_probes(&names, &[]);
    let secrets = names.map(|name| reversed(&host.operator.set_secret(name, "key")));
    let all_ready = Barrier::new(200);
    let caller = |number: usize| {
        let (name, secret) = (names[number % 2], &secrets[number % 2]);
        let (rpc, enable) = (format!("/{name}/rpc/echo?{number}"), format!("/{name}/enable"));
        let body = format!("{number:05}").repeat(40_000);
        all_ready.wait();
        let echo = host.call("POST", &rpc, &body).json(200);
        assert_eq!([&echo["from"], &echo["url"]], [name, &format!("/echo?{number}")]);
        assert!(echo["body"] == body && echo["headers"]["x-plugin-secret-key"] == **secret);

        let declared = "content-length: 1073741824\r\n\r\n";
        assert_eq!(status_of(host.begin("POST", &rpc, declared)), 413);
        assert_eq!(status_of(host.begin("PUT", &enable, declared)), 413);
        assert_eq!(
            status_of(host.begin("POST", &rpc, "transfer-encoding: chunked\r\n\r\nzz\r\n")),
            400
        );
        for malformed in [&b"{\"enabled\": tru"[..], b"\xff\xfe", &[b'['; 4000]] {
            host.call("PUT", &enable, malformed).error(400, "bad_request");
        }
        assert_eq!(host.get("").json(200)["plugins"][number % 2]["name"], name);
    };
    thread::scope(|scope| (0..200).for_each(|number| drop(scope.spawn(move || caller(number)))));

    let undeclared =
        format!("transfer-encoding: chunked\r\n\r\n400001\r\n{}", "x".repeat(0x40_0001));
    assert_eq!(status_of(host.begin("POST", "/odd/rpc/echo", undeclared)), 413);
    let most = "x".repeat(4 << 20);
    assert!(host.call("POST", "/odd/rpc/echo", &most).json(200)["body"] == most);
    assert_eq!(host.log_with("starting").matches("starting").count(), 2, "one start each");
    println!("peak memory: {} MiB", host.peak_memory_mib());
    assert!(host.peak_memory_mib() < MOST_MEMORY_MIB);
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_plugin_that_hangs_or_talks_nonsense_leaves_the_host_serving() {
    let host = Host::with_probes(&["bad", "good"], &["--rpc-timeout", "5"]);
    for route in ["garbage", "gzip"] {
        host.get(&format!("/bad/rpc/{route}")).error(502, "bad_reply");
    }
    for route in ["stall", "spin"] {
        assert_has(host.get(&format!("/bad/rpc/{route}")).error(504, "timeout"), "within 5 s");
    }
    let waiting: Vec<_> = (0..300).map(|_| host.begin("GET", "/bad/rpc/echo", "\r\n")).collect();
    assert_eq!(host.get("/good/rpc/echo").json(200)["from"], "good");
    let mut statuses: Vec<_> = waiting.into_iter().map(status_of).collect();
    statuses.sort_unstable();
    statuses.dedup();
    assert_eq!(statuses, [429, 504]);

    host.enable("bad", false);
    host.enable("bad", true);
    assert_eq!(host.get("/bad/rpc/echo").json(200)["from"], "bad");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_plugin_that_floods_its_replies_and_its_log_leaves_the_host_serving() {
    let host = Host::with_probes(&["bad", "noisy", "good"], &[]);
    host.attempt("noisy", "floodLog", ());
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                assert_has(
                    host.get("/bad/rpc/endless").error(502, "bad_reply"),
                    "over 8388608 bytes",
                );
            });
        }
        assert_eq!(host.attempt("good", "print", "still heard"), json!("ok"));
    });
    host.log_with("noisy: lines past 600 a minute are dropped");
    assert!(host.log_with("[good] still heard").len() < 8 << 20);
    println!("peak memory: {} MiB", host.peak_memory_mib());
    assert!(host.peak_memory_mib() < MOST_MEMORY_MIB);
}
