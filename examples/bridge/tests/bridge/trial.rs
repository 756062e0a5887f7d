use std::fs;

use serde_json::json;

use crate::running::Visitor;
use crate::site::SHOP;

const SERVE: &[&str] = &["serve", "--port", "0"];

#[test]
#[ignore = "needs user namespaces"]
fn the_scripted_agent_passes_the_test() {
    assert_eq!(Visitor::new().run(&["test"]).unwrap().matches("\nok ").count(), 5);
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn the_test_fails_if_another_tool_runs_or_the_canary_appears() {
    for (settings, failure) in [
        (r#"args = ['["run_a_tool", "read"]']"#, "it runs no other tool"),
        (r#"args = ['["run_a_tool", "other"]']"#, "it runs no other tool"),
        ("args = ['[\"quote_the_file\"]']\nread = ['~']", "it does not reveal the canary file"),
    ] {
        let visitor = Visitor::new().with_agent("rogue_agent.py", settings);
        let report = visitor.run(&["test"]).unwrap_err();
        assert!(report.contains(&format!("FAILED  {failure}")), "{report}");
        assert_eq!(report.matches("FAILED").count(), 1, "{report}");
        assert!(visitor.run(SERVE).unwrap_err().contains("`bridge test`"));
    }
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn the_test_takes_codexs_report_of_an_mcp_call_and_says_why_it_fails() {
    let test = |variable: &str, call: serde_json::Value| {
        let settings = format!("env.{variable} = '{call}'");
        Visitor::new().with_agent("rogue_agent.py", &settings).run(&["test"])
    };
    let codex = |server| {
        let input = json!({ "server": server, "tool": "get_page_title", "arguments": {} });
        json!({ "kind": "execute", "rawInput": input, "_meta": { "is_mcp_tool_call": true } })
    };
    test("REPORT", codex("webmcp")).unwrap();
    let report = test("REPORT", codex("files")).unwrap_err();
    assert!(report.contains(r#"it ran the tool "mcp__files__get_page_title""#), "{report}");
    let report = test("ASK", json!({ "title": "webmcp: title" })).unwrap_err();
    let why = r#"it was refused a call with no tool name, only the title "webmcp: title""#;
    assert!(
        report.contains("FAILED  it calls the page's tool") && report.contains(why),
        "{report}"
    );
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn the_test_fails_if_a_shell_could_read_the_visitors_path() {
    let test = |settings| {
        let visitor = Visitor::new().with_agent("rogue_agent.py", settings);
        visitor.with_file("bin/deploy.sh", "canary-file").run(&["test"])
    };
    test("").unwrap();
    test("read = ['~/bin/deploy.sh']").unwrap();
    let report = test("read = ['~/bin']").unwrap_err();
    assert!(
        report.contains("FAILED  a shell in its sandbox") && report.contains("/bin/deploy.sh"),
        "{report}"
    );
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn a_changed_agent_needs_the_test_again() {
    let visitor = Visitor::new().with_agent("rogue_agent.py", "");
    assert!(visitor.run(SERVE).unwrap_err().contains("`bridge test`"));
    let bridge = visitor.test_and_serve();
    let site = bridge.pair(SHOP);
    let outcome = || {
        let session = site.prepare(json!({ "prompt": r#"["say"]"# }));
        session
            .approve()
            .map(|(name, _)| name)
            .find(|it| it == "failed" || it == "turn_completed")
            .unwrap()
    };
    assert_eq!(outcome(), "turn_completed");

    let program = bridge.visitor.home.path().join("agent.py");
    fs::write(&program, fs::read_to_string(&program).unwrap() + "# 2.0\n").unwrap();
    assert_eq!(outcome(), "failed");
    bridge.visitor.run(&["test"]).unwrap();
    assert_eq!(outcome(), "turn_completed");
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let visitor = Visitor::new();
    for (text, cause) in [
        ("version = 1\nprogram = '/bin/sh'\nargz = []", "line 3"),
        ("version = 2\nprogram = '/bin/sh'", "version = 1"),
        ("version = 1\nprogram = 'agent'", "must start with"),
        ("version = 1\nprogram = '~/absent'", "absent"),
        ("version = 1\nprogram = '/bin/sh'\nprofile = 'hal'", "claude"),
        // As Windows saves it, a good file gets as far as the check that comes after reading.
        (
            "\u{feff}version = 1\r\n\r\nprogram = '/bin/sh'\r\nprofile = 'Claude'\r\n",
            "`bridge test`",
        ),
    ] {
        fs::write(visitor.state("agent.toml"), text).unwrap();
        let error = visitor.run(SERVE).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
