use std::fs;

use serde_json::{Value, json};

use crate::host::{Host, reversed};
use crate::operator::{Operator, assert_has, random};

fn secrets_seen(host: &Host, plugin: &str) -> Value {
    let echo = host.get(&format!("/{plugin}/rpc/echo")).json(200);
    let secrets = echo["headers"].as_object().unwrap().iter().filter_map(|(name, value)| {
        Some((name.strip_prefix("x-plugin-secret-")?, reversed(value.as_str()?)))
    });
    secrets.collect()
}

#[test]
fn secrets_are_sealed_at_rest_and_unfit_ones_are_refused_without_being_shown() {
    let operator = Operator::new();
    operator.place("clock", None);
    let value = operator.set_secret("clock", "API_Key");
    let stored = operator.read("state/settings/clock.json");
    assert!(stored.contains("\"api_key\": \"v1.") && !stored.contains(&value[..12]), "{stored}");
    assert!(operator.run(&["list"]).unwrap().contains("\tsecrets: api_key\t"));

    for (key, input, cause) in [
        ("key", String::new(), "under 8 bytes"),
        ("key", format!("{value}\r\nx-other: 1"), "one line of ASCII"),
        ("key", format!("{value}é"), "one line of ASCII"),
        ("key", value.repeat(300), "12288 bytes in all"),
        (&format!("key={value}"), String::new(), "its value comes on standard input"),
    ] {
        let error = operator.run_with_input(&["secret", "set", "clock", key], input).unwrap_err();
        assert!(error.contains(cause) && !error.contains(&value), "{error}");
    }
    assert_has(operator.run(&["secret", "set", "absent", "key"]).unwrap_err(), "no plugin has");
    assert_has(operator.run(&["secret", "remove", "clock", "key"]).unwrap_err(), "no such secret");
    assert_eq!(operator.read("state/settings/clock.json"), stored);
}

#[test]
fn secrets_that_are_set_at_once_are_all_kept() {
    let operator = Operator::new();
    operator.place("clock", None);
    std::thread::scope(|scope| {
        for key in ["a", "b", "c", "d", "e", "f", "g", "h"] {
            scope.spawn(|| operator.set_secret("clock", key));
        }
    });
    assert_has(operator.run(&["list"]).unwrap(), "secrets: a, b, c, d, e, f, g, h");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn each_plugin_gets_only_its_own_secrets_and_a_change_holds_at_once() {
    let host = Host::with_probes(&["first", "second"], &[]);
    let (operator, run) = (&host.operator, host.attempt("first", "run", ()));
    let first = operator.set_secret("first", "API_Key");
    assert_eq!(secrets_seen(&host, "first"), json!({ "api_key": first }));
    assert_eq!(secrets_seen(&host, "second"), json!({}));

    let changed = random();
    let from_windows = format!("\u{feff}{changed}\r\n");
    operator.run_with_input(&["secret", "set", "first", "api_key"], from_windows).unwrap();
    assert_eq!(secrets_seen(&host, "first"), json!({ "api_key": changed }));

    let settings = |name: &str| operator.path(&format!("state/settings/{name}.json"));
    fs::copy(settings("first"), settings("second")).unwrap();
    host.get("/second/rpc/echo").error(500, "internal");
    host.log_with("second: cannot open the secret api_key");

    operator.run(&["secret", "remove", "first", "API_KEY"]).unwrap();
    assert_eq!(secrets_seen(&host, "first"), json!({}));
    assert_eq!(host.attempt("first", "run", ()), run, "it was not restarted");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn secrets_are_redacted_from_replies_and_logs_even_once_replaced() {
    const MASKED: &str = "[REDACTED:api_key] [REDACTED:api_key]";
    let host = Host::with_probes(&["probe"], &[]);
    host.attempt("probe", "run", ());
    let values = [(); 2].map(|()| {
        let value = host.operator.set_secret("probe", "api_key");
        let reply = host.get("/probe/rpc/leak");
        assert_eq!(reply.text, MASKED);
        assert!(!format!("{reply:?}").contains(&value), "{reply:?}");
        value
    });
    // This restarts the server.
    host.operator.run(&["allow", "probe", "a.test"]).unwrap();
    let kept = host.attempt("probe", "read", host.operator.path("state/data/probe/kept"));
    assert_eq!(kept, "[REDACTED:api_key]\n[REDACTED:api_key]\n");

    host.attempt("probe", "print", "\x1b]0;title\x07\x1b[2Jlast\rplugin-host: forged");
    host.log_with(&format!("[probe] err {MASKED}"));
    let log = host.log_with("forged");
    assert_has(&log, &format!("[probe] out {MASKED}"));
    assert!(!values.iter().any(|value| log.contains(&value[..12])), "{log}");
    let is_the_hosts = |line: &str| line.starts_with("plugin-host: probe: its server ");
    assert!(log.lines().all(|line| line.starts_with("[probe] ") || is_the_hosts(line)), "{log}");
    assert!(!log.contains(['\x1b', '\r']), "{log}");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_granted_variable_reaches_the_server_and_its_key_is_redacted() {
    let (host, key) = (Host::with_probes(&["probe"], &[]), random());
    host.operator
        .run(&["grant", "probe", "--env=MODE=fast", &format!("--env=API_KEY={key}")])
        .unwrap();
    assert_eq!(host.attempt("probe", "variable", "MODE"), "fast");
    assert_eq!(host.attempt("probe", "variable", "API_KEY"), "[REDACTED:API_KEY]");
    assert_eq!(host.attempt("probe", "printVariable", "API_KEY"), reversed(&key));
    assert!(!host.log_with("[probe] [REDACTED:API_KEY]").contains(&key));
}
