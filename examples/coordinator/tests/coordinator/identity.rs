use crate::world::{Outcome, World};

fn every_verb(id: &str) -> Vec<String> {
    let plain = [
        "message --to bob --kind note --subject s --body b",
        "inbox",
        "claim --resource file:a",
        "release --resource file:a",
        "release --resource file:a --force --authority me --reason r",
        "work --summary s",
        "finish",
        "wake --off",
        "detach",
    ];
    let on_message =
        ["inbox", "ack", "reply --body b", "status"].map(|verb| format!("{verb} --message {id}"));
    plain.map(String::from).into_iter().chain(on_message).collect()
}

#[test]
fn a_stale_or_foreign_generation_changes_nothing() {
    let world = World::new();
    let (stale, bob) = (world.attach("alice"), world.attach("bob"));
    stale.line("claim --resource file:a").ok();
    let id = bob.send("alice", "question", "ready?");
    let alice = world.attach("alice");
    let (mut old_generation, mut foreign) = (alice.clone(), alice.clone());
    old_generation.generation = stale.generation.clone();
    foreign.generation = bob.generation.clone();

    let before = world.dump();
    for verb in every_verb(&id) {
        for impostor in [&stale, &old_generation, &foreign] {
            impostor.line(&verb).refused(5, "not current");
        }
        let mut id_only: Vec<_> = verb.split(' ').collect();
        id_only.extend(["--session", &alice.session]);
        world.run(&id_only).refused(2, "--generation");
    }
    stale.line("mcp").refused(5, "not current");
    assert_eq!(world.dump(), before);

    assert_eq!(alice.json("release --resource file:a")["released"], 1);
    alice.line(&format!("reply --message {id} --body yes")).ok();
}

#[test]
fn only_the_recipient_reads_replies_or_acknowledges() {
    let world = World::new();
    let [alice, bob, eve] = ["alice", "bob", "eve"].map(|name| world.attach(name));
    bob.line("claim --resource file:a").ok();
    let id = alice.send("bob", "question", "for bob only");

    let before = world.dump();
    for other in [&eve, &alice] {
        for verb in ["inbox", "ack", "reply --body b"] {
            other.line(&format!("{verb} --message {id}")).refused(4, "no message with that id");
        }
        assert!(!other.line("inbox").ok().contains(&id));
        other.line("release --resource file:a").refused(5, "another participant's");
        assert_eq!(other.json("release")["released"], 0);
    }
    eve.line(&format!("status --message {id}")).refused(4, "no message with that id");
    assert_eq!(world.dump(), before);
    assert!(bob.line("inbox").ok().contains("for bob only"));
}

#[test]
fn status_and_doctor_give_away_no_identity_or_body() {
    let world = World::new();
    let identity = world.run(&["attach", "--participant", "Alice", "--json"]).json();
    world.attach("bob").send("ALICE", "note", "the-body");
    for args in [&["status"][..], &["status", "--json"], &["doctor"], &["doctor", "--json"]] {
        let text = world.run(args).ok();
        for private in [&identity["session"], &identity["generation"], &"the-body".into()] {
            assert!(!text.contains(private.as_str().unwrap()), "{text}");
        }
    }
}

#[test]
fn the_readmes_first_example_exchanges_a_question_and_an_answer() {
    let world = World::new();
    let script = include_str!("../../README.md").split("```sh\n").nth(2).unwrap();
    let directory = std::path::Path::new(crate::world::PROGRAM).parent().unwrap();
    let mut shell = world.program("/bin/sh");
    shell.arg("-e").env("PATH", format!("{}:/usr/bin:/bin", directory.display()));
    let text = Outcome::of(&mut shell, script.split("```").next().unwrap()).ok();
    let frames = fumehood::frame::parse(&text).unwrap();
    let bodies: Vec<_> = frames.iter().map(|frame| *frame.body.danger_raw()).collect();
    assert_eq!(bodies, ["Can I rename users.id?", "Yes, go ahead."]);
}
