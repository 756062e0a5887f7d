use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{Agent, Outcome, World};

const WRITERS: usize = 16;
const MESSAGES_EACH: usize = 625;

#[test]
fn the_store_is_private_outside_repositories_and_behind_no_symlink() {
    let world = World::new();
    std::thread::scope(|first_users| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            first_users.spawn(|| world.attach(name));
        }
    });
    assert_eq!(
        world.run(&["status", "--json"]).json()["participants"].as_array().unwrap().len(),
        6
    );
    let (directory, file) = (world.store_dir(), world.store_dir().join("store.db"));
    for (path, mode) in [(&directory, 0o700), (&file, 0o600)] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
        fs::set_permissions(path, fs::Permissions::from_mode(mode | 0o044)).unwrap();
        world.run(&["status"]).refused(4, "other users have access");
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    let at = |home: &str| {
        Outcome::of(world.command(&["status"]).env("COORDINATOR_HOME", world.base.join(home)), "")
    };
    fs::create_dir_all(world.base.join("elsewhere/.git")).unwrap();
    at("elsewhere/state").ok();
    at("work/src/state").refused(4, "inside the repository");
    symlink("work/src", world.base.join("link")).unwrap();
    at("link/state").refused(4, "symlink");
    assert!(!world.workspace.join("src/state").exists());
    for name in ["store.db-wal", "store.db"] {
        let _ = fs::remove_file(directory.join(name));
        symlink(world.base.join("canary"), directory.join(name)).unwrap();
        world.run(&["status"]).refused(4, "symlink");
    }
    assert!(!world.base.join("canary").exists());
}

/// Bob would be denied an edit and shown a message, if the store could be used.
fn guarded(world: &World) -> Agent<'_> {
    let (alice, _bob) = (world.start("alice"), world.start("bob"));
    alice.line("claim --resource file:a --guarded").ok();
    alice.send("bob", "note", "b");
    assert_eq!(world.edit("bob", "a").answer()["permissionDecision"], "deny");
    alice
}

fn assert_hooks_fail_open_and_verbs_refuse(world: &World, alice: &Agent<'_>, code: i32, why: &str) {
    std::thread::scope(|scope| {
        scope.spawn(|| world.edit("bob", "a").failed_open(why));
        for event in ["SessionStart", "UserPromptSubmit", "SessionEnd"] {
            scope.spawn(|| world.hook(event, "bob", json!({})).failed_open(why));
        }
        let message = "message --to bob --kind note --subject s --body b";
        for verb in [
            message,
            "attach --participant c",
            "inbox",
            "release",
            "status",
            "doctor",
            "install",
            "mcp",
        ] {
            scope.spawn(move || alice.line(verb).refused(code, why));
        }
    });
}

#[test]
fn a_locked_store_fails_hooks_open_and_refuses_verbs() {
    let world = World::new();
    let alice = guarded(&world);
    let (before, holder) = (world.dump(), world.db());
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_hooks_fail_open_and_verbs_refuse(&world, &alice, 5, "locked");
    drop(holder);
    assert_eq!(world.dump(), before);
}

#[test]
fn a_corrupt_or_newer_store_is_refused_before_any_change() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, &str); 5] = [
        (|bytes| bytes.fill(b'x'), "corrupt"),
        (|bytes| bytes.clear(), "corrupt"),
        (|bytes| bytes.truncate(9000), "corrupt"),
        (|bytes| bytes.rchunks_mut(4096).next().unwrap().fill(0xff), "corrupt"),
        (|bytes| bytes[63] = 99, "version 99"),
    ];
    for (damage, why) in damages {
        let world = World::new();
        let alice = guarded(&world);
        world.db().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        let file = world.store_dir().join("store.db");
        let mut bytes = fs::read(&file).unwrap();
        damage(&mut bytes);
        fs::write(&file, &bytes).unwrap();
        assert_hooks_fail_open_and_verbs_refuse(&world, &alice, 4, why);
        assert!(fs::read(&file).unwrap() == bytes);
    }
}

/// Sends its share through one server process after another, and returns each confirmed id and body.
/// Every hundredth request is followed by SIGKILL at some point of its handling, then retried.
fn write_while_being_killed(
    world: &World,
    agent: &Agent<'_>,
    writer: usize,
) -> Vec<(String, String)> {
    let mut server = world.mcp(&agent.flags(), "writer");
    let mut confirmed = Vec::new();
    for count in 0..MESSAGES_EACH {
        let (to, body) = (format!("w{}", (writer + 1) % WRITERS), format!("{writer}.{count}"));
        let message =
            json!({ "to": [to], "kind": "note", "subject": "s", "body": body, "retry_key": body });
        if count % 100 == 50 + writer {
            server.ask("tools/call", json!({ "name": "message", "arguments": message }));
            std::thread::sleep(Duration::from_micros((writer * count) as u64));
            server.child.kill().unwrap();
            server = world.mcp(&agent.flags(), "writer");
        }
        let mut call = |tool, arguments: &Value| loop {
            match server.call(tool, arguments.clone()) {
                Err(error) => assert!(error.contains("locked"), "{error}"),
                Ok(text) => break text,
            }
        };
        confirmed.push((call("message", &message).rsplit(' ').next().unwrap().to_owned(), body));
        if count % 60 == 0 {
            let inbox = call("inbox", &json!({}));
            if let Some(frame) = fumehood::frame::parse(&inbox).unwrap().first() {
                call("ack", &json!({ "message": frame.attribution[2].1.danger_raw() }));
            }
        }
    }
    confirmed
}

#[test]
fn sixteen_writers_lose_and_repeat_nothing_while_being_killed() {
    let world = &World::new();
    let agents: Vec<_> = (0..WRITERS).map(|writer| world.attach(&format!("w{writer}"))).collect();
    let db = world.db();
    let mut states = HashMap::new();
    let mut confirmed: Vec<_> = std::thread::scope(|scope| {
        let start = |(n, agent)| scope.spawn(move || write_while_being_killed(world, agent, n));
        let writers: Vec<_> = agents.iter().enumerate().map(start).collect();
        while !writers.iter().all(|writer| writer.is_finished()) {
            let mut receipts = db.prepare("SELECT message, state FROM receipts").unwrap();
            for receipt in receipts.query_map([], |row| <(i64, u8)>::try_from(row)).unwrap() {
                let (message, state) = receipt.unwrap();
                assert!(
                    states.insert(message, state) <= Some(state),
                    "receipt {message} went back"
                );
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });

    let mut select =
        db.prepare("SELECT id, body FROM messages JOIN receipts ON message = number").unwrap();
    let mut stored: Vec<(String, String)> =
        select.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    stored.sort();
    confirmed.sort();
    assert!(stored == confirmed, "{} stored, {} confirmed", stored.len(), confirmed.len());
    assert_eq!(world.run(&["doctor", "--json"]).json()["messages"], 10_000);
    assert_eq!(states.into_values().collect::<HashSet<_>>(), [0, 2, 3].into());
}

#[test]
fn processes_with_and_without_xdg_state_home_share_one_store() {
    for first_has_it in [true, false] {
        let world = World::new();
        let run = |has_it: bool, line: &str| {
            let mut command = world.command(&line.trim().split(' ').collect::<Vec<_>>());
            if has_it {
                command.env("XDG_STATE_HOME", world.base.join("state"));
            }
            Outcome::of(&mut command, "").ok()
        };
        let alice = run(first_has_it, "attach --participant alice");
        let bob = run(!first_has_it, "attach --participant bob");
        run(
            first_has_it,
            &format!("message --to bob --kind note --subject s --body the-body {alice}"),
        );
        assert!(run(!first_has_it, &format!("inbox {bob}")).contains("the-body"));
        assert_eq!(world.base.join("state/coordinator/store.db").exists(), first_has_it);
        assert_eq!(world.store_dir().join("store.db").exists(), !first_has_it);
    }
}
