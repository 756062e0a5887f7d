//! Self-update, with the real npm and a mock registry.

#[path = "../../../../crates/fetch/tests/package/registry.rs"]
mod registry;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::json;

use self::registry::{MockRegistry, integrity};
use crate::world::{Outcome, PROGRAM, World};

const PACKAGE: &str = "@acme/coordinator";
const OWN: &str = env!("CARGO_PKG_VERSION");

/// A user with a copy of the program, which can be replaced.
struct User {
    world: World,
    registry: MockRegistry,
    program: PathBuf,
}

impl User {
    fn new() -> Self {
        let world = World::new();
        let user = Self {
            program: world.home.join("coordinator"),
            world,
            registry: MockRegistry::start(),
        };
        // A copy by this process could not be run while another test's child held it open.
        assert!(Command::new("cp").arg(PROGRAM).arg(&user.program).status().unwrap().success());
        user
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.program(self.program.to_str().unwrap());
        command.args(args).env("PATH", env::var_os("PATH").unwrap());
        command
    }

    fn update_command(&self, more: &[&str]) -> Command {
        self.command(
            &[&["update", "--registry", &self.registry.url, "--package", PACKAGE], more].concat(),
        )
    }

    fn update(&self, more: &[&str]) -> Outcome {
        Outcome::of(&mut self.update_command(more), "")
    }

    fn publish_program(&self, version: &str, program: impl AsRef<[u8]>) {
        let manifest = json!({ "name": PACKAGE, "version": version, "bin": "program" });
        self.registry.publish(&manifest, program);
    }

    /// A stand-in whose store version is this many after the real program's.
    fn publish(&self, version: &str, newer_store: i64) {
        let own: serde_json::Value =
            serde_json::from_str(&self.world.run(&["update", "--describe"]).ok()).unwrap();
        let described =
            json!({ "version": version, "store": own["store"].as_i64().unwrap() + newer_store });
        let script = format!(
            "#!/bin/sh\n[ $1 = update ] && echo '{described}' || echo coordinator {version}"
        );
        self.publish_program(version, script);
    }

    fn version(&self) -> String {
        Outcome::of(&mut self.command(&["--version"]), "").ok().trim().replace("coordinator ", "")
    }

    fn requests(&self) -> Vec<String> {
        self.registry.with(|state| state.requests.clone())
    }
}

#[track_caller]
fn assert_refused(outcome: Outcome, code: i32, cause: &str) {
    assert!(outcome.code == code && outcome.err.contains(cause), "{outcome:?}");
}

fn eventually(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came true");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
#[ignore = "needs Node, npm, sed and user namespaces"]
fn an_update_takes_a_stable_release_that_opens_the_store_and_a_pin_holds() {
    let user = User::new();
    let alice = user.world.attach("alice");
    let next = format!("9{}", &OWN[1..]);
    let mut sed = Command::new("sed");
    let rebuilt =
        sed.arg(format!("s/{}/{next}/g", OWN.replace('.', r"\."))).arg(PROGRAM).env("LC_ALL", "C");
    user.publish_program(&next, rebuilt.output().unwrap().stdout);
    user.publish("10.0.0-rc.1", 0);
    assert_eq!(user.update(&[]).ok().trim(), format!("Up to date at {OWN}."));
    assert_refused(user.update(&["--pin", "10.0.0-rc.1"]), 2, "not a stable release");

    let pinned = Outcome::of(&mut user.command(&["update", "--pin", &next]), "").ok();
    assert_eq!(pinned.trim(), format!("Updated from {OWN} to {next}, and pinned there."));
    assert_eq!(user.version(), next);
    let inbox = ["inbox", "--session", &alice.session, "--generation", &alice.generation];
    Outcome::of(&mut user.command(&inbox), "").ok();

    user.publish("10.0.0", 0);
    assert!(user.update(&[]).ok().contains("Up to date"));
    user.update(&["--unpin"]).ok();
    assert_eq!(user.version(), "10.0.0");
    assert_eq!(fs::read_dir(user.world.store_dir().join("downloads/versions")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs Node, npm and user namespaces"]
fn a_failed_or_killed_update_leaves_the_old_program_and_another_store_version_waits() {
    let user = User::new();
    let refused = |version: &str, code, cause: &str| {
        assert_refused(user.update(&["--pin", version]), code, cause);
        assert_eq!(user.version(), OWN);
    };
    user.publish("2.0.0", 0);
    user.registry
        .with(|state| state.dist(PACKAGE, "2.0.0")["integrity"] = integrity(b"other").into());
    refused("2.0.0", 1, "EINTEGRITY");

    user.publish("2.0.0", 0);
    let archive = format!("{PACKAGE}@2.0.0.tgz");
    user.registry.with(|state| state.cut = Some(archive.clone()));
    refused("2.0.0", 1, "`npm install`");
    user.registry.with(|it| (it.stalled, it.requests) = (it.cut.take(), Vec::new()));
    let mut killed = user.update_command(&["--pin", "2.0.0"]).stdin(Stdio::null()).spawn().unwrap();
    eventually(|| user.requests().contains(&archive));
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(user.version(), OWN);

    let mark = format!("600.{}", std::process::id());
    user.publish_program("2.0.4", format!("#!/bin/sh\nexec sleep {mark}"));
    let mut killed = user.update_command(&["--pin", "2.0.4"]).stdin(Stdio::null()).spawn().unwrap();
    let is_in_its_trial = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut commands = processes.flat_map(|it| fs::read_to_string(it.path().join("cmdline")));
        commands.any(|command| command.contains(&mark))
    };
    eventually(is_in_its_trial);
    killed.kill().unwrap();
    killed.wait().unwrap();
    eventually(|| !is_in_its_trial());
    assert_eq!(user.version(), OWN);

    let alice = user.world.attach("alice");
    let store = user.world.store_dir().join("store.db");
    user.publish_program("2.0.1", format!("#!/bin/sh\necho ruined > {store:?}; echo '{{}}'"));
    refused("2.0.1", 4, "in its trial");
    user.publish("2.0.2", -1);
    refused("2.0.2", 4, "too old to open your store");
    let own = user.world.run(&["update", "--describe"]).ok().replace(OWN, "2.0.3");
    let launcher = format!("#!/bin/sh\ncat \"${{0%/*}}/package.json\" >&2 && echo '{own}'");
    user.publish_program("2.0.3", launcher);
    refused("2.0.3", 1, "without its other files");
    user.publish("3.0.0", 1);
    refused("3.0.0", 5, "sessions are live (1)");
    assert!(!user.world.store_dir().join("update.json").exists());

    user.world
        .run(&["detach", "--session", &alice.session, "--generation", &alice.generation])
        .ok();
    user.update(&[]).ok();
    assert_eq!(user.version(), "3.0.0");
}

#[test]
#[ignore = "needs Node, npm and user namespaces"]
fn a_hook_starts_an_update_only_when_asked_to_and_does_not_wait_for_it() {
    let user = User::new();
    let run = |args: &[&str]| Outcome::of(&mut user.command(args), "");
    let log = user.world.store_dir().join("update.log");
    let start_session = |off: &str| {
        let input = json!({ "session_id": "one", "source": "startup" }).to_string();
        let mut hook = user.command(&["hook", "SessionStart"]);
        Outcome::of(hook.env("COORDINATOR_NO_UPDATE", off), &input).ok();
    };
    assert_refused(run(&["update"]), 2, "no registry is configured");
    assert_refused(run(&["update", "--auto", "on"]), 2, "no registry is configured");
    user.publish(OWN, 0);
    user.update(&[]).ok();
    user.publish("2.0.0", 0);
    let before = user.requests();

    start_session("");
    run(&["update", "--auto", "on"]).ok();
    start_session("1");
    let off = Outcome::of(user.command(&["update"]).env("COORDINATOR_NO_UPDATE", "1"), "");
    assert_refused(off, 2, "turns updates off");
    fs::write(&log, "earlier today").unwrap();
    start_session("");
    assert_eq!(
        (user.requests(), fs::read_to_string(&log).unwrap()),
        (before, "earlier today".into())
    );

    // The registry answers nobody while this holds its state.
    fs::remove_file(&log).unwrap();
    user.registry.with(|_| start_session(""));
    eventually(|| !fs::read_to_string(&log).unwrap().is_empty());
    assert_eq!(fs::read_to_string(&log).unwrap(), format!("Updated from {OWN} to 2.0.0.\n"));
    assert_eq!(user.version(), "2.0.0");
}
