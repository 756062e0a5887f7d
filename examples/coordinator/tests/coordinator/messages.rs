use std::fs::File;

use serde_json::json;

use crate::world::{Outcome, World};

#[test]
fn kinds_set_obligations_and_bad_messages_store_nothing() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    for kind in ["note", "question", "request", "answer", "Decision", "handoff"] {
        alice.send("bob", kind, "--a body may start like an option");
    }
    alice.line("message --to bob --kind note --obligation reply --subject s --body b").ok();
    let inbox = bob.json("inbox");
    let obligations = inbox["messages"].as_array().unwrap().iter().map(|one| &one["obligation"]);
    let expected = ["none", "reply", "reply", "none", "none", "acknowledge", "reply"];
    assert_eq!(obligations.collect::<Vec<_>>(), expected);
    alice.send("bob", "note", &"é".repeat(4000));

    let before = world.dump();
    let send = |rest: &str| alice.line(&format!("message --to bob --subject s {rest}"));
    let error =
        send(&format!("--kind note --body {}", "é".repeat(4001))).refused(4, "4001 characters");
    assert!(!error.contains('é'));
    send("--kind note --body \n").refused(4, "empty");
    send("--kind order --body b").refused(2, "--kind");
    send("--kind note --body b --to nobody").refused(4, "`nobody`");
    assert_eq!(world.dump(), before);
}

#[test]
fn a_retry_key_sends_once() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    let line = "message --to bob --kind note --subject s --retry-key k --body";
    let first = alice.json(&format!("{line} one"));
    let again = world.attach("alice").json(&format!("{line} one"));
    assert_eq!((&first["id"], &again["duplicate"]), (&again["id"], &json!(true)));
    world.attach("alice").line(&format!("{line} two")).refused(5, "retry key");
    assert_eq!(bob.json("inbox")["messages"].as_array().unwrap().len(), 1);
    assert_ne!(bob.json(&format!("{line} one"))["id"], first["id"]);
}

#[test]
fn an_artifact_reference_is_never_opened() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.start("bob"));
    // Opening a named pipe that has no writer would hang.
    assert!(world.program("/usr/bin/mkfifo").arg("pipe").status().unwrap().success());
    std::fs::write(world.workspace.join("canary"), "the-contents").unwrap();
    alice
        .line("message --to bob --kind note --subject s --body b --artifact pipe --artifact canary")
        .ok();
    let seen = world.prompt("bob") + &bob.line("inbox").ok() + &world.dump();
    assert!(
        seen.contains("artifact: \"pipe\"\nartifact: \"canary\"") && !seen.contains("the-contents")
    );
}

#[test]
fn secrets_are_redacted_before_storing_and_the_sender_is_told() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    let token = format!("ghp_{}Qz7K", &alice.generation[2..]);
    let id = bob.send("alice", "question", "which key?");
    bob.line("claim --resource file:a").ok();
    for line in [
        "message --to bob --kind note --subject T --body T --artifact T --retry-key T",
        &format!("reply --message {id} --body T"),
        "finish --to bob --summary T",
        "work --summary T",
        "release --resource file:a --force --authority T --reason T",
    ] {
        let told = alice.line(&line.replace('T', &token)).ok();
        assert!(told.contains("Redacted before storing: github-token"), "{told}");
    }
    assert!(bob.line("inbox").ok().contains("[REDACTED:github-token]"));
    for file in std::fs::read_dir(world.store_dir()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&token));
    }

    let mut unredacted = alice.command(&["work", "--summary", &token]);
    Outcome::of(unredacted.env("COORDINATOR_REDACT", "off"), "").ok();
    assert!(world.dump().contains(&token));
}

#[test]
fn receipts_advance_only_on_their_observation_and_never_go_back() {
    let world = World::new();
    let (alice, bob, carol) = (world.attach("alice"), world.start("bob"), world.attach("carol"));
    let sent = alice.json("message --to bob --to carol --kind question --subject s --body b");
    let id = sent["id"].as_str().unwrap();
    bob.line("status").ok();
    assert_eq!(bob.receipt(id), "queued");
    world.prompt("bob");
    assert_eq!(bob.receipt(id), "offered");
    bob.line("inbox").ok();
    assert_eq!(bob.receipt(id), "retrieved");
    bob.line(&format!("ack --message {id}")).ok();
    bob.line(&format!("inbox --message {id}")).ok();
    assert!(world.prompt("bob").contains(&format!("You owe a reply to {id}")));
    assert_eq!((bob.receipt(id), carol.receipt(id)), ("acknowledged".into(), "queued".into()));

    bob.line(&format!("reply --message {id} --body done")).ok();
    assert_eq!(world.prompt("bob"), "");
    assert_eq!(alice.json("inbox")["messages"][0]["in_reply_to"], id);
    let backwards = world.db().execute("UPDATE receipts SET state = 0", []).unwrap_err();
    assert!(backwards.to_string().contains("cannot go backwards"));
}

#[test]
fn a_failed_delivery_stays_queued_with_a_code() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.start("bob"));
    for (verb, code) in [(&["hook", "UserPromptSubmit"][..], 0), (&["inbox"], 1)] {
        let id = alice.send("bob", "note", "the-body");
        let full = File::options().write(true).open("/dev/full").unwrap();
        let error = Outcome::of(bob.command(verb).stdout(full), "{}").refused(code, "No space");
        assert!(!error.contains("the-body"));
        assert_eq!(alice.receipt(&id), "queued output_failed");
        assert_eq!(bob.json("doctor")["failed_deliveries"], json!({ "output_failed": 1 }));
        assert!(world.prompt("bob").contains("the-body"));
        assert_eq!(alice.receipt(&id), "offered");
    }
}

#[test]
fn long_messages_are_paged_so_that_a_client_does_not_cut_them() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    let ids: Vec<_> = (0..8).map(|_| alice.send("bob", "note", &"x".repeat(4000))).collect();
    let first = bob.line("inbox").ok();
    assert!(first.len() < 30_000 && first.contains("More are waiting"));
    assert_eq!(alice.receipt(&ids[7]), "queued");
    let second = bob.line("inbox").ok();
    assert!(ids.iter().all(|id| first.contains(id.as_str()) != second.contains(id.as_str())));
}

#[test]
fn a_backlog_drains_through_the_inbox_and_the_hook() {
    let world = World::new();
    let (alice, bob, _carol) = (world.attach("alice"), world.attach("bob"), world.start("carol"));
    for _ in 0..25 {
        alice.line("message --to bob --to carol --kind question --subject s --body b").ok();
    }
    let first = bob.json("inbox");
    assert_eq!((first["messages"].as_array().unwrap().len(), &first["more"]), (20, &json!(true)));
    bob.line("inbox").ok();
    let frames = |_| fumehood::frame::parse(&world.prompt("carol")).unwrap().len();
    assert_eq!([1, 2, 3, 4].map(frames), [12, 12, 1, 0]);
    assert!(
        !world.db().prepare("SELECT 1 FROM receipts WHERE state = 0").unwrap().exists([]).unwrap()
    );
}
