use serde_json::json;

use crate::world::{Outcome, World};

#[test]
fn hooks_follow_a_session_from_start_to_end() {
    let world = World::new();
    let hook = |event: &str, source: &str| {
        let input =
            json!({ "session_id": "one", "cwd": world.workspace.join("src"), "source": source });
        Outcome::of(&mut world.command(&["hook", event]), &input.to_string()).answer()
    };
    let started = hook("SessionStart", "startup");
    assert_eq!(started["hookEventName"], "SessionStart");
    let agent = world.agent(started["additionalContext"].as_str().unwrap());
    assert_eq!(hook("SessionStart", "compact"), started);
    agent.line("claim --resource file:README.md --guarded").ok();

    let name = agent.json("status")["participants"][0]["name"].take();
    world.attach("alice").send(name.as_str().unwrap(), "note", "the-body");
    let prompted = hook("UserPromptSubmit", "");
    assert_eq!(prompted["hookEventName"], "UserPromptSubmit");
    assert!(prompted["additionalContext"].as_str().unwrap().contains("the-body"));
    assert!(hook("UserPromptSubmit", "").is_null());

    hook("SessionEnd", "");
    agent.line("inbox").refused(5, "not current");
    assert_eq!(world.run(&["status", "--json"]).json()["claims"], json!([]));
}

#[test]
fn a_missed_start_is_made_up_for_but_a_replaced_client_stays_out() {
    let world = World::new();
    world.agent(&world.prompt("bob")).line("inbox").ok();

    let newer = world.attach("bob");
    newer.line("claim --resource file:a").ok();
    newer.send("bob", "note", "for the newer session");
    let before = world.dump();
    world.hook("UserPromptSubmit", "bob", json!({})).failed_open("newer session");
    world.hook("SessionEnd", "bob", json!({})).ok();
    assert_eq!(world.dump(), before);
}

#[test]
fn a_replaced_client_cannot_take_its_name_back_by_compacting_or_waiting() {
    let world = World::new();
    world.start("bob");
    let newer = world.attach("bob");
    newer.line("claim --resource file:a").ok();
    for quiet_seconds in [0_u32, 1801] {
        let sql = "UPDATE participants SET seen_at = seen_at - ?1";
        world.db().execute(sql, [quiet_seconds]).unwrap();
        let before = world.dump();
        let compacted = json!({ "source": "compact" });
        world.hook("SessionStart", "bob", compacted).failed_open("newer session");
        world.hook("UserPromptSubmit", "bob", json!({})).failed_open("newer session");
        assert_eq!(world.dump(), before);
    }
    assert_eq!(newer.json("release")["released"], 1);
}

#[test]
fn a_hook_fails_open_on_bad_input_and_never_quotes_it() {
    let world = World::new();
    for input in
        ["", "the-prompt", "\"the-prompt\"", r#"{"tool_input": "the-prompt"}"#, &"[".repeat(99_999)]
    {
        let outcome = Outcome::of(&mut world.command(&["hook", "PreToolUse"]), input);
        assert!(!outcome.err.contains("the-prompt"));
        outcome.failed_open("not a hook event");
    }
    world.run(&["hook", "SomeLaterEvent"]).failed_open("invalid value");
    world.run(&["hook", "UserPromptSubmit", "--budget", "lots"]).failed_open("invalid value");
    world.hook("SessionStart", "not a name", json!({})).failed_open("name");
}

#[test]
fn a_hook_that_is_stuck_gives_up_by_itself() {
    let mut child = World::new().command(&["hook", "UserPromptSubmit"]).spawn().unwrap();
    let _never_closed = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains("did not finish"));
}
