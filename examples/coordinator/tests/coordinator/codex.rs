//! The Codex adapter, without Codex. `clients` has the real one.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lifetime::StandIn;
use crate::world::{Outcome, World};

fn codex_file(world: &World, name: &str, text: &str) -> PathBuf {
    let file = world.home.join(".codex").join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn hook(world: &World, event: &str, conversation: &str, mut input: Value) -> Outcome {
    input["session_id"] = conversation.into();
    let mut command = world.command(&["hook", event, "--client", "codex"]);
    Outcome::of(command.env("COORDINATOR_PARTICIPANT", "bob"), &input.to_string())
}

#[test]
fn installing_into_codex_and_uninstalling_restores_every_byte() {
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}}"#;
    for config in [
        "",
        "model = 'a' # no line end",
        "\u{feff}# Mine\r\n\r\n[mcp_servers.other]\r\ncommand = \"x\"\r\nenv.KEY = 'the-key'\r\n\r\n",
        "[hooks.state.'/elsewhere:stop:0:0']\nenabled = false\n",
    ] {
        let world = World::new();
        let files = [("hooks.json", hooks), ("config.toml", config)]
            .map(|(name, text)| codex_file(&world, name, text));
        let read = || files.each_ref().map(|file| fs::read_to_string(file).unwrap());
        world.run(&["install", "--wake", "--settings", files[0].to_str().unwrap()]).ok();
        let once = read();
        assert!(!once[0].contains("permissions") && !world.home.join(".claude").exists());
        assert!(
            once[1].contains("hooks.json:stop:1:0") && !once[1].contains("hooks.json:stop:0:0")
        );
        world.run(&["install", "--wake"]).ok();
        assert_eq!(read(), once);
        assert!(!world.dump().contains("the-key"));
        assert_eq!(world.run(&["doctor"]).ok().matches(": intact").count(), 4);

        world.run(&["uninstall"]).ok();
        assert_eq!(read(), [hooks, config]);
        assert_eq!(fs::read_dir(world.home.join(".codex")).unwrap().count(), 2);
        assert!(!world.home.join(".claude").exists());
    }
}

#[test]
fn codexs_settings_that_are_broken_changed_or_the_users_own_are_left_alone() {
    let world = World::new();
    for (text, why) in [("a = 1\nkey = the-key", "line 2"), ("mcp_servers = {}", "`mcp_servers`")] {
        let file = codex_file(&world, "config.toml", text);
        assert!(!world.run(&["install"]).refused(4, why).contains("the-key"));
        assert_eq!(fs::read_to_string(file).unwrap(), text);
        assert!(
            !world.home.join(".codex/hooks.json").exists() && !world.home.join(".claude").exists()
        );
    }

    let own = "[mcp_servers.coordinator]\ncommand = 'mine'\n";
    let file = codex_file(&world, "config.toml", own);
    assert!(world.run(&["install"]).ok().contains("left as it is"));
    world.run(&["uninstall"]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), own);

    for added in ["enabled = false\n", "[mcp_servers.coordinator.env]\nA = 'b'\n"] {
        fs::write(&file, "").unwrap();
        world.run(&["install"]).ok();
        let edited = fs::read_to_string(&file)
            .unwrap()
            .replace("\"approve\"\n", &format!("\"approve\"\n{added}"));
        fs::write(&file, edited).unwrap();
        assert_eq!(world.run(&["uninstall", "--json"]).json()["changed"], 1);
        let left = fs::read_to_string(&file).unwrap();
        assert!(left.starts_with("[mcp_servers.coordinator]\n") && left.ends_with(added), "{left}");
    }
}

#[test]
fn a_patch_is_denied_if_any_file_in_it_is_guarded() {
    let world = World::new();
    world.start("alice").line("claim --resource file:src/** --guarded").ok();
    let bob = world.agent(&hook(&world, "SessionStart", "one", json!({})).context());
    bob.line("claim --resource file:own").ok();
    let decision = |line: &str| {
        let patch = format!("*** Begin Patch\r\n*** Update File: own\r\n{line}\r\n*** End Patch");
        let input = json!({ "tool_name": "apply_patch", "tool_input": { "command": patch } });
        hook(&world, "PreToolUse", "one", input).answer()["permissionDecision"].take()
    };
    for header in ["Add File", "Update File", "Delete File", "Move to"] {
        assert_eq!(decision(&format!("*** {header}: src/a b.rs")), "deny");
        assert_eq!(decision(&format!("*** {header}: free.rs")), Value::Null);
    }
    assert_eq!(decision("+*** Add File: src/a.rs"), Value::Null);
}

#[test]
fn codexs_mcp_server_acts_only_for_conversations_of_its_own_process() {
    let world = World::new();
    let carol = world.attach("carol");
    for conversation in ["one", "two"] {
        hook(&world, "SessionStart", conversation, json!({})).ok();
    }
    let mut another_codex = StandIn::start(&world);
    another_codex.hook("SessionStart --client codex", "foreign");
    carol.send("bob", "note", "for bob");
    carol.send("alice", "note", "for alice");

    let mut server = world.mcp(&["--codex"], "codex");
    let mut inbox = |conversation: &str| {
        let call = json!({ "name": "inbox", "_meta": { "sessionId": conversation } });
        server.request("tools/call", call)["content"][0]["text"].to_string()
    };
    assert!(inbox("two").contains("No messages"));
    assert!(inbox("one").contains("for bob"));
    for conversation in ["foreign", ""] {
        assert!(inbox(conversation).contains("opened no session"));
    }
}
