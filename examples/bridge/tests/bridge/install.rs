//! `bridge install`, with the real npm and a mock registry.

#[path = "../../../../crates/fetch/tests/package/registry.rs"]
mod registry;

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use self::registry::{MockRegistry, integrity};
use crate::running::{PATIENCE, Visitor};
use crate::site::SHOP;

const ADAPTER: &str = "@agentclientprotocol/claude-agent-acp";
const AGENT: &str = include_str!("../agents/rogue_agent.py");

fn publish(registry: &MockRegistry, version: &str, program: &str) {
    // It would fail the install, if it ran.
    let scripts = json!({ "postinstall": "exit 1" });
    let manifest =
        json!({ "name": ADAPTER, "version": version, "bin": "program", "scripts": scripts });
    registry.publish(&manifest, program);
}

fn install(visitor: &Visitor, version: &str) -> Result<String, String> {
    visitor.run(&["install", &format!("{ADAPTER}@{version}")])
}

fn visitor_of(registry: &MockRegistry) -> Visitor {
    Visitor::new().with_file(".npmrc", &format!("registry={}\n", registry.url))
}

#[test]
#[ignore = "needs Node, npm, Python and user namespaces"]
fn an_installed_adapter_gets_its_profile_and_a_bad_or_killed_install_leaves_it_working() {
    let registry = MockRegistry::start();
    let visitor = visitor_of(&registry);
    publish(&registry, "1.0.0", AGENT);
    assert!(install(&visitor, "1.0.0").unwrap().contains("sha512-"));
    assert!(visitor.run(&["serve", "--port", "0"]).unwrap_err().contains("`bridge test`"));
    let bridge = visitor.test_and_serve();
    let (visitor, site) = (&bridge.visitor, bridge.pair(SHOP));
    assert_eq!(site.get("/health").json()["agent"], "Claude Code");

    for version in ["2.0.0", "2.0.1", "2.0.2", "3.0.0"] {
        publish(&registry, version, AGENT);
    }
    publish(&registry, "2.0.3", "#!/bin/sh\necho 'no such module' >&2");
    let stalled = format!("{ADAPTER}@2.0.2.tgz");
    registry.with(|state| {
        state.dist(ADAPTER, "2.0.0")["integrity"] = integrity(b"another archive").into();
        state.cut = Some(format!("{ADAPTER}@2.0.1.tgz"));
        state.stalled = Some(stalled.clone());
    });
    let mut killed = visitor.command(&["install", &format!("{ADAPTER}@2.0.2")]).spawn().unwrap();
    let deadline = Instant::now() + PATIENCE;
    while !registry.with(|state| state.requests.contains(&stalled)) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(50));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(registry.with(|state| state.requests.contains(&stalled)));
    for (version, cause) in
        [("2.0.0", "EINTEGRITY"), ("2.0.1", "`npm install` exited"), ("2.0.3", "no such module")]
    {
        let error = install(visitor, version).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let session = site.prepare(json!({ "prompt": r#"["describe"]"# }));
    let seen: Value =
        serde_json::from_str(&session.approve().text_until("turn_completed")).unwrap();
    assert_eq!(seen["opened"]["_meta"]["claudeCode"]["options"]["tools"], json!([]));

    install(visitor, "3.0.0").unwrap();
    assert!(visitor.run(&["test"]).unwrap().contains(&format!("Agent: {ADAPTER}@3.0.0")));
}

#[test]
fn install_takes_only_an_exact_version_and_never_overrides_a_named_program() {
    let registry = MockRegistry::start();
    let visitor = visitor_of(&registry);
    for version in ["latest", "^1.0.0", ""] {
        assert!(install(&visitor, version).unwrap_err().contains("no exact version"));
    }
    fs::write(visitor.state("agent.toml"), "version = 1\n").unwrap();
    assert!(visitor.run(&["test"]).unwrap_err().contains("or run `bridge install`"));
    fs::write(visitor.state("agent.toml"), "version = 1\nprogram = '/bin/sh'\n").unwrap();
    assert!(install(&visitor, "1.0.0").unwrap_err().contains("remove that line"));
    assert!(registry.with(|state| state.requests.is_empty()));
}
