use std::fmt::Write;

use fumehood_agents::{AcpTool, Agent, Endpoint, Key, Launch, McpServer, Profile, Site, Tools};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn site() -> Site {
    Site::new("/repo", "/home/agent").placeholder("sk-placeholder-0123456789abcdefghij")
}

fn with_server(agent: Agent, tools: Tools) -> Profile {
    let server = McpServer::http("osv", "http://127.0.0.1:4000/mcp").unwrap();
    Profile::new(agent, tools).with_mcp_server(server)
}

fn show(launch: &Launch) -> String {
    let mut text = format!("in {}\n", launch.current_dir);
    launch.args.iter().for_each(|arg| writeln!(text, "arg {arg}").unwrap());
    for (name, value) in &launch.env {
        // Whether JSON keeps its keys' order depends on what else is in the build.
        let json = serde_json::from_str(value).map(|mut json: Value| {
            json.sort_all_objects();
            json.to_string()
        });
        writeln!(text, "env {name}={}", json.as_ref().unwrap_or(value)).unwrap();
    }
    launch.files.iter().for_each(|file| writeln!(text, "file {}", file.path()).unwrap());
    text
}

fn codex_config(launch: &Launch) -> toml::Table {
    launch.files[0].contents(b"").unwrap().parse().unwrap()
}

#[test]
fn every_profile_launches_as_reviewed() {
    let mut text = String::new();
    for agent in Agent::ALL {
        for tools in [Tools::None, Tools::ReadOnly, Tools::All] {
            let launch = with_server(*agent, tools).launch(&site(), "hello").unwrap();
            writeln!(text, "# {agent} {tools}\n{}", show(&launch)).unwrap();
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn codex_features_of_a_later_release_are_switched_off() {
    let listing =
        "telepathy  under development  true\r\nold  removed  true\ncode_mode_host stable true";
    let profile = Profile::new(Agent::Codex, Tools::None).with_codex_features(listing);
    let config = codex_config(&profile.launch(&site(), "").unwrap());
    let features = config["features"].as_table().unwrap();
    assert_eq!(features["telepathy"].as_bool(), Some(false));
    assert_eq!(features["shell_tool"].as_bool(), Some(false));
    assert!(!features.contains_key("old") && !features.contains_key("code_mode_host"));
}

#[test]
fn acp_adapters_get_only_the_given_server() {
    let profile = with_server(Agent::Claude, Tools::None);
    let expected = json!({
        "tools": [], "settingSources": [], "strictMcpConfig": true, "allowedTools": ["mcp__osv"],
    });
    assert_eq!(profile.acp(&site()).unwrap().session_meta["claudeCode"]["options"], expected);

    let codex = with_server(Agent::Codex, Tools::None).acp(&site()).unwrap().launch;
    assert_eq!(codex_config(&codex)["features"]["shell_tool"].as_bool(), Some(false));
    assert_eq!(codex_config(&codex)["web_search"].as_str(), Some("disabled"));
    let servers: Value = serde_json::from_str(&codex.env["CODEX_CONFIG"]).unwrap();
    assert_eq!(servers["mcp_servers"]["osv"]["default_tools_approval_mode"], "approve");
    assert_eq!(codex.env["INITIAL_AGENT_MODE"], "read-only");
    assert!(with_server(Agent::Codex, Tools::All).acp(&site()).is_err());
}

#[test]
fn an_acp_call_is_named_only_by_what_its_adapter_sets() {
    let ours = json!({ "server": "osv", "tool": "get-one" });
    let theirs = json!({ "server": "other", "tool": "get-one" });
    for (call, expected) in [
        (json!({ "name": "mcp__osv__get-one" }), Some(true)),
        (json!({ "_meta": { "claudeCode": { "toolName": "mcp__osv__get-one" } } }), Some(true)),
        (json!({ "_meta": { "tool_name": "mcp_osv.get_one" } }), Some(true)),
        (json!({ "_meta": { "is_mcp_tool_call": true }, "rawInput": ours }), Some(true)),
        (json!({ "_meta": { "is_mcp_tool_call": true, "mcp": ours } }), Some(true)),
        (
            json!({ "_meta": { "is_mcp_tool_call": true, "mcp": theirs }, "rawInput": ours }),
            Some(false),
        ),
        (json!({ "name": "mcp__osv2__get-one" }), Some(false)),
        (json!({ "name": "mcp__osv__get-two" }), Some(false)),
        (json!({ "name": "Bash", "title": "mcp__osv__get-one" }), Some(false)),
        (json!({ "title": "mcp.osv.get-one", "rawInput": ours }), None),
    ] {
        assert_eq!(AcpTool::of(&call).map(|tool| tool.is("osv", "get-one")), expected, "{call}");
    }
}

#[test]
fn claudes_own_state_survives_the_first_run_answers() {
    let launch = Profile::new(Agent::Claude, Tools::All).interactive(&site(), None).unwrap();
    let existing = "\u{feff}{\"theme\":\"light\",\r\n\"projects\":{\"/repo\":{\"seen\":3}}}\r\n";
    let state = launch.files[0].contents(existing.as_bytes()).unwrap();
    let state: Value = serde_json::from_str(&state).unwrap();
    assert_eq!(state["theme"], "light");
    assert_eq!(state["projects"]["/repo"], json!({ "seen": 3, "hasTrustDialogAccepted": true }));
    assert_eq!(state["customApiKeyResponses"]["approved"], json!(["0123456789abcdefghij"]));
    assert!(launch.files[0].contents(b"{ half a file").is_err());
}

#[test]
fn unusable_choices_are_refused_with_their_cause() {
    let claude = || with_server(Agent::Claude, Tools::ReadOnly);
    let huge = json!({ "type": "object", "description": "x".repeat(200_000) });
    let profiles = [
        claude().with_key(Key::OpenAi),
        claude().with_model("--dangerously-skip-permissions"),
        claude().with_schema(json!([])),
        claude().with_schema(huge),
        claude().with_mcp_server(McpServer::stdio("osv", "server", ["serve"]).unwrap()),
        claude().resuming(),
    ];
    let mut errors = profiles.map(|profile| profile.launch(&site(), "").unwrap_err()).to_vec();
    errors.push(claude().interactive(&site(), None).unwrap_err());
    errors.push("gemini".parse::<Agent>().unwrap_err());
    errors.push("some".parse::<Tools>().unwrap_err());
    for url in [
        "a.example",
        "http://a.example",
        "https://u:p@a.example",
        "https://a.example?k",
        "https://*.example",
    ] {
        errors.push(url.parse::<Endpoint>().unwrap_err());
    }
    insta::assert_snapshot!(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
}

#[test]
fn another_version_warns() {
    assert_eq!(Agent::Claude.check_version("2.1.358 (Claude Code)\r\n"), Ok("2.1.358"));
    let warning = |agent: Agent, printed| agent.check_version(printed).unwrap_err().to_string();
    assert_eq!(
        warning(Agent::Claude, "2.1.3580 (Claude Code)"),
        "claude is version 2.1.3580, but its profile was verified with 2.1.358"
    );
    assert!(warning(Agent::Codex, "1.0\x1b[2J").contains("of an unknown version"));
    assert!(warning(Agent::OpenCode, "1.19.6").contains("verified with no version"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default()
    })]

    #[test]
    fn prompts_and_paths_stay_text(text in r#"(\PC|["'\\\n\x7f=]|\{env:A\}|\{file:a\}|--){1,20}"#) {
        for agent in Agent::ALL {
            let profile = Profile::new(*agent, Tools::ReadOnly);
            let launch = profile.launch(&site(), &text).unwrap();
            prop_assert_eq!(launch.args, profile.launch(&site(), "").unwrap().args);
            prop_assert!(launch.input.unwrap().starts_with(&text));
        }
        let workspace = format!("/{text}x");
        let site = Site::new(&workspace, "/home/agent");

        let codex = Profile::new(Agent::Codex, Tools::All).launch(&site, "").unwrap();
        let projects = codex.args.iter().find(|arg| arg.starts_with("--config=projects=")).unwrap();
        let projects: toml::Table = projects["--config=".len()..].parse().unwrap();
        prop_assert!(projects["projects"].get(&workspace).is_some());

        let opencode = Profile::new(Agent::OpenCode, Tools::ReadOnly).launch(&site, "").unwrap();
        let config = &opencode.env["OPENCODE_CONFIG_CONTENT"];
        prop_assert!(!config.contains("{env:") && !config.contains("{file:"), "{}", config);
        let config: Value = serde_json::from_str(config).unwrap();
        let directories = &config["permission"]["external_directory"];
        prop_assert_eq!(&directories[workspace + "/*"], "allow");
    }
}
