use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::world::{Outcome, World};

#[test]
fn claims_are_exclusive_or_shared_and_end_with_their_lease() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    let claim = alice.json("claim --resource file:src/**");
    assert_eq!((&claim["enforcement"], &claim["seconds_left"]), (&json!("advisory"), &json!(1800)));
    for resource in ["src/a.rs", "src/deep/**", "./**", "src/a.rs --shared"] {
        bob.line(&format!("claim --resource file:{resource}")).refused(5, "in the way");
    }
    bob.line("claim --resource file:src-old/a.rs").ok();
    alice.line("claim --resource file:docs/** --shared").ok();
    bob.line("claim --resource file:docs/a.md --shared").ok();
    bob.line("claim --resource file:docs/a.md").refused(5, "in the way");

    let wait = |seconds: u32| {
        world.db().execute("UPDATE claims SET expires_at = expires_at - ?1", [seconds])
    };
    wait(1700).unwrap();
    assert_eq!(alice.json("claim --resource file:src/**")["id"], claim["id"]);
    wait(1700).unwrap();
    bob.line("claim --resource file:src/a.rs").refused(5, "in the way");
    wait(100).unwrap();
    bob.line("claim --resource file:src/a.rs").ok();
    assert_eq!(bob.json("detach")["released"], 1);
    alice.line("claim --resource file:./**").ok();
}

#[test]
fn claimed_paths_are_canonical_and_inside_the_workspace() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    symlink("src", world.workspace.join("alias")).unwrap();
    symlink(&world.home, world.workspace.join("out")).unwrap();
    alice.line("claim --resource file:src/a.rs").ok();
    let claim = |resource: &str| bob.run(&["claim", "--resource", resource]);
    let absolute = world.workspace.join("src/a.rs");
    for spelling in ["./src//a.rs", "alias/a.rs", "x/../src/a.rs", absolute.to_str().unwrap()] {
        claim(&format!("file:{spelling}")).refused(5, "in the way");
    }
    for (resource, why) in [
        ("file:../work-evil/a", "outside"),
        ("file:out/a", "outside"),
        ("file:/a", "outside"),
        ("file:src/*.rs", "only glob"),
        ("file:**/a.rs", "only glob"),
        ("file:src", "directory"),
        ("file:", "empty"),
        ("src/a.rs", "file:PATH"),
    ] {
        claim(resource).refused(4, why);
    }
    claim("file:src/[id].tsx").ok();

    let nested =
        world.agent(&world.run(&["attach", "--participant", "c", "--workspace", "alias"]).ok());
    nested.line("claim --resource file:a.rs").refused(5, "in the way");
}

#[test]
fn a_guarded_claim_needs_every_live_participant_hooked_and_then_denies_edits() {
    let world = World::new();
    let (alice, _bob, plain) = (world.start("alice"), world.start("bob"), world.attach("plain"));
    alice.line("claim --resource file:src/** --guarded").refused(5, "no edit hook");
    alice.line("claim --resource file:src/**").ok();
    let warning = world.edit("bob", "src/a.rs").answer();
    assert!(warning["permissionDecision"].is_null() && warning["additionalContext"].is_string());

    plain.line("detach").ok();
    alice.line("claim --resource file:src/** --guarded").ok();
    symlink("src/a.rs", world.workspace.join("alias.rs")).unwrap();
    for (editor, path) in [("bob", "src/a.rs"), ("bob", "alias.rs"), ("stranger", "src/new/b.rs")] {
        assert_eq!(world.edit(editor, path).answer()["permissionDecision"], "deny");
    }
    let notebook =
        json!({ "tool_name": "NotebookEdit", "tool_input": { "notebook_path": "src/n.ipynb" } });
    assert_eq!(world.hook("PreToolUse", "bob", notebook).answer()["permissionDecision"], "deny");
    assert_eq!(world.edit("alice", "src/a.rs").answer(), Value::Null);
    assert_eq!(world.edit("bob", "README.md").answer(), Value::Null);

    assert!(alice.json("status")["claims"][0]["warning"].is_null());
    world.attach("latecomer");
    assert!(alice.json("status")["claims"][0]["warning"].is_string());
    alice.line("finish").ok();
    assert_eq!(world.edit("bob", "src/a.rs").answer(), Value::Null);
}

#[test]
fn a_forced_release_needs_an_authority_and_records_who_and_why() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    alice.line("claim --resource file:a").ok();
    let before = world.dump();
    bob.line("release --resource file:a --force --reason stuck").refused(2, "--authority");
    bob.line("release --resource file:a --force --authority dana").refused(2, "--reason");
    bob.line("release --resource file:a --force --authority= --reason stuck").refused(4, "empty");
    bob.line("release --force --authority dana --reason stuck").refused(2, "--resource");
    for rest in ["--force --authority dana --reason stuck", "--authority dana --reason stuck"] {
        bob.line(&format!("release --own --resource file:a {rest}")).refused(2, "cannot be used");
    }
    assert_eq!(world.dump(), before);

    bob.line("release --resource file:a --force --authority dana --reason stuck").ok();
    let status = world.run(&["status", "--json"]).json();
    assert_eq!(
        (&status["claims"], &status["forced_releases"][0]["released_by"]),
        (&json!([]), &json!("bob"))
    );
    for told in [status["forced_releases"].to_string(), alice.line("inbox").ok()] {
        assert!(told.contains("dana") && told.contains("stuck"), "{told}");
    }
}

#[test]
fn a_guarded_claim_stays_guarded_when_it_is_renewed() {
    let world = World::new();
    let (alice, _bob) = (world.start("alice"), world.start("bob"));
    let decision = || world.edit("bob", "a.rs").answer()["permissionDecision"].clone();
    alice.line("claim --resource file:a.rs --guarded").ok();
    let renewed = alice.json("claim --resource file:a.rs --lease 60");
    assert_eq!(
        (&renewed["enforcement"], &renewed["seconds_left"]),
        (&json!("guarded"), &json!(60))
    );
    let over_mcp = json!({ "resource": "file:a.rs" });
    world.mcp(&alice.flags(), "client").call("claim", over_mcp).unwrap();
    assert_eq!(decision(), "deny");

    world.attach("latecomer");
    for flag in ["", " --guarded"] {
        let renewed = alice.line(&format!("claim --resource file:a.rs{flag}")).ok();
        assert!(renewed.contains("does not stop a participant who has no edit hook"), "{renewed}");
        assert_eq!(decision(), "deny");
    }
    alice.line("release --resource file:a.rs").ok();
    assert_eq!(alice.json("claim --resource file:a.rs")["enforcement"], "advisory");
    assert_eq!(decision(), Value::Null);
}

#[test]
fn a_token_in_a_claimed_path_is_redacted_and_the_claim_still_holds() {
    let world = World::new();
    let (alice, bob) = (world.start("alice"), world.start("bob"));
    let [token, other] = ["aB3", "cD4"].map(|part| format!("ghp_{}", part.repeat(12)));
    let claimed = alice.json(&format!("claim --resource file:keys/{token}/** --guarded"));
    assert_eq!(claimed["redacted"], json!(["github-token"]));

    let denial = world.edit("bob", &format!("keys/{token}/a.rs")).answer();
    assert_eq!(denial["permissionDecision"], "deny");
    assert_eq!(world.edit("bob", &format!("keys/{other}/a.rs")).answer(), Value::Null);
    let mut switched_off =
        bob.command(&["claim", "--resource", &format!("file:keys/{token}/a.rs")]);
    let refusal =
        Outcome::of(switched_off.env("COORDINATOR_REDACT", "off"), "").refused(5, "in the way");
    let (prompt, status) = (world.prompt("bob"), bob.line("status").ok());
    bob.line(&format!("release --resource file:keys/{token}/** --force --authority a --reason r"))
        .ok();

    for seen in
        [denial.to_string(), refusal, prompt, status, alice.line("inbox").ok(), world.dump()]
    {
        assert!(seen.contains("keys/[REDACTED:github-token]") && !seen.contains("aB3"), "{seen}");
    }
}
