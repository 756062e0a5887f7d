//! Sessions and the processes that they follow.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use serde_json::{Value, json};

use crate::world::{Outcome, PROGRAM, World};

/// A process that runs hooks as a client does, with `COORDINATOR_PARTICIPANT=alice`.
pub struct StandIn<'a> {
    world: &'a World,
    shell: Child,
}

impl<'a> StandIn<'a> {
    pub fn start(world: &'a World) -> Self {
        let mut shell = world.program("/bin/sh");
        shell.env("COORDINATOR_PARTICIPANT", "alice").env("PROGRAM", PROGRAM);
        Self { world, shell: shell.spawn().unwrap() }
    }

    /// The context that it adds. A shell and a wrapper stand between, and end with the hook.
    pub fn hook(&mut self, event: &str, conversation: &str) -> String {
        let input = json!({ "session_id": conversation, "source": "startup" });
        fs::write(self.world.base.join("input"), input.to_string()).unwrap();
        let hook = format!("/bin/sh -c '/usr/bin/timeout 60 \"$PROGRAM\" hook {event}; true'");
        let script = format!("/bin/cat ../input | {hook} > ../output; echo\n");
        self.shell.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        BufReader::new(self.shell.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let output = fs::read(self.world.base.join("output")).unwrap();
        let output: Value = serde_json::from_slice(&output).unwrap_or_default();
        output["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.shell.kill().unwrap();
        self.shell.wait().unwrap();
    }
}

fn live(world: &World) -> Vec<Value> {
    let status = world.run(&["status", "--json"]).json();
    let all = status["participants"].as_array().unwrap().iter();
    all.filter(|one| one["live"] == true).map(|one| one["name"].clone()).collect()
}

#[test]
fn an_inherited_name_never_displaces_a_live_session() {
    let world = World::new();
    let mut parent = StandIn::start(&world);
    let alice = world.agent(&parent.hook("SessionStart", "first"));
    alice.line("claim --resource file:a --guarded").ok();
    alice.send("alice", "note", "for the parent");
    // It has been idle for hours, and the second child resumes its very conversation.
    world.db().execute("UPDATE participants SET seen_at = 0", []).unwrap();
    for conversation in ["second", "first"] {
        let mut child = StandIn::start(&world);
        assert!(child.hook("SessionStart", conversation).contains("reach you as `alice-"));
        assert_eq!(child.hook("UserPromptSubmit", conversation), "");
        child.hook("SessionEnd", conversation);
    }
    assert_eq!(world.edit("bob", "a").answer()["permissionDecision"], "deny");
    assert!(parent.hook("UserPromptSubmit", "first").contains("for the parent"));
    assert!(parent.hook("SessionStart", "after-clear").contains("reach you as `alice`"));
}

#[test]
fn a_killed_client_is_detached_and_its_name_is_free_at_once() {
    let world = World::new();
    let mut client = StandIn::start(&world);
    let alice = world.agent(&client.hook("SessionStart", "first"));
    alice.line("claim --resource file:a --guarded").ok();
    assert_eq!(live(&world), ["alice"]);
    drop(client);
    assert_eq!(world.edit("bob", "a").answer(), Value::Null);
    alice.line("inbox").refused(5, "not current");
    assert!(StandIn::start(&world).hook("SessionStart", "next").contains("reach you as `alice`"));
}

#[test]
fn an_mcp_server_keeps_its_name_until_a_signal_ends_it() {
    let world = World::new();
    for signal in ["TERM", "KILL"] {
        let mut server = world.mcp(&["--participant", "bob"], "client");
        server.call("claim", json!({ "resource": "file:a" })).unwrap();
        let mut nested = world.mcp(&["--participant", "bob"], "its child");
        assert!(nested.call("release", json!({ "resource": "file:a" })).is_err());
        drop(nested);
        assert_eq!(live(&world), ["bob"]);

        // Its input stays open, and nobody has waited for it.
        let kill = format!("kill -{signal} {}", server.child.id());
        Outcome::of(world.program("/bin/sh").args(["-c", &kill]), "").ok();
        let stat = format!("/proc/{}/stat", server.child.id());
        while !fs::read_to_string(&stat).unwrap().contains(") Z ") {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert!(live(&world).is_empty());
        assert_eq!(world.run(&["status", "--json"]).json()["claims"], json!([]));
    }
}

#[test]
#[ignore = "needs unshare"]
fn a_verb_that_cannot_see_a_process_does_not_take_it_for_ended() {
    let world = World::new();
    world.start("alice").line("claim --resource file:a").ok();
    let mut hidden = world.program("/usr/bin/unshare");
    hidden.args([
        "--map-root-user",
        "--pid",
        "--fork",
        "--mount-proc",
        PROGRAM,
        "status",
        "--json",
    ]);
    assert_eq!(Outcome::of(&mut hidden, "").json()["claims"][0]["holder"], "alice");
}

#[test]
fn no_guard_is_promised_against_a_client_of_another_version() {
    let world = World::new();
    let bob = world.start("bob");
    assert!(bob.json("claim --resource file:a --guarded")["warning"].is_null());
    let mut unknown = StandIn::start(&world);
    unknown.hook("SessionStart", "first");
    assert!(bob.line("claim --resource file:b --guarded").ok().contains("not verified with"));
    assert!(bob.line("status").ok().contains("edit-hook: \"unverified\""));
}
