use std::fs::{self, DirBuilder};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use serde_json::json;

use crate::world::{Agent, Outcome, World};

struct Doorbell {
    path: PathBuf,
    listener: UnixListener,
}

impl Doorbell {
    fn new(world: &World) -> Self {
        let directory = world.base.join("endpoint");
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).unwrap();
        let path = directory.join("doorbell");
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { path, listener }
    }

    fn offer(&self, agent: &Agent<'_>, pid: u32) -> Outcome {
        agent.run(&["wake", "--socket", self.path.to_str().unwrap(), "--pid", &pid.to_string()])
    }

    fn heard(&self) -> String {
        let mut text = String::new();
        while let Ok((mut stream, _)) = self.listener.accept() {
            stream.read_to_string(&mut text).unwrap();
        }
        text
    }
}

#[test]
fn a_wake_is_one_fixed_line_sent_only_with_consent() {
    let world = World::new();
    let (alice, bob, bell) = (world.attach("alice"), world.attach("bob"), Doorbell::new(&world));
    alice.send("bob", "note", "before consent");
    bell.offer(&bob, std::process::id()).ok();
    let id = alice.send("bob", "note", "peer bytes");
    assert_eq!(bell.heard(), format!("coordinator: message {id} is waiting\n"));
    assert_eq!(alice.receipt(&id), "queued");
    for verb in ["status", "status --json", "doctor", &format!("status --message {id}")] {
        assert!(!bob.line(verb).ok().contains("endpoint"));
    }

    bob.line("wake --off").ok();
    alice.send("bob", "note", "after consent");
    assert_eq!(bell.heard(), "");
}

#[test]
fn no_wake_is_sent_once_session_process_or_socket_has_changed() {
    let world = World::new();
    let (alice, bell) = (world.attach("alice"), Doorbell::new(&world));
    let unheard = |bell: &Doorbell, code: &str| {
        let id = alice.send("bob", "note", "b");
        assert_eq!((alice.receipt(&id), bell.heard()), (format!("queued {code}"), String::new()));
    };
    bell.offer(&world.attach("bob"), std::process::id()).ok();
    let bob = world.attach("bob");
    unheard(&bell, "wake_session_changed");

    let bystander = world.mcp(&bob.flags(), "not the listener");
    bell.offer(&bob, bystander.child.id()).ok();
    unheard(&bell, "wake_process_changed");
    drop(bystander);
    unheard(&bell, "wake_process_changed");

    bell.offer(&bob, std::process::id()).ok();
    let bell = Doorbell::new(&world);
    unheard(&bell, "wake_socket_changed");

    bell.offer(&bob, std::process::id()).ok();
    fs::set_permissions(bell.path.parent().unwrap(), fs::Permissions::from_mode(0o755)).unwrap();
    unheard(&bell, "wake_socket_changed");
    bell.offer(&bob, std::process::id()).refused(4, "other users have access");
}

/// The hook that `install --wake` has Claude Code start, once it is the one that waits.
fn idle_hook(world: &World, client: &str) -> Child {
    let waiter = || -> Option<String> {
        let sql = "SELECT waiter FROM participants WHERE name = ?1";
        world.db().query_row(sql, [client], |row| row.get(0)).unwrap()
    };
    let (before, mut command) = (waiter(), world.command(&["hook", "Idle"]));
    let mut child = command.env("CLAUDE_CODE_SESSION_ATTENDED", "1").spawn().unwrap();
    write!(child.stdin.take().unwrap(), "{}", json!({ "session_id": client })).unwrap();
    while waiter() == before && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    child
}

#[test]
fn the_idle_hook_wakes_once_for_a_message_and_leaves_with_its_session_or_consent() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.start("bob"));
    let said = |hook: Child| {
        let output = hook.wait_with_output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    };
    let (older, newer) = (idle_hook(&world, "bob"), idle_hook(&world, "bob"));
    let id = alice.send("bob", "note", "peer bytes");
    assert_eq!(said(older), (0, String::new()));
    assert_eq!(said(newer), (2, format!("coordinator: message {id} is waiting\n")));
    assert_eq!(alice.receipt(&id), "queued");

    let again = idle_hook(&world, "bob");
    let next = alice.send("bob", "note", "b");
    assert!(said(again).1.contains(&next));

    let last = idle_hook(&world, "bob");
    bob.line("wake --off").ok();
    alice.send("bob", "note", "after consent");
    assert_eq!([last, idle_hook(&world, "bob")].map(|hook| said(hook).0), [0, 0]);

    let carol = world.start("carol");
    let hook = idle_hook(&world, "carol");
    carol.line("detach").ok();
    assert_eq!(said(hook), (0, String::new()));
}
