use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::world::{Outcome, PROGRAM, World};

fn settings(world: &World, bytes: impl AsRef<[u8]>) -> PathBuf {
    let file = world.home.join(".claude/settings.json");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn parsed(file: &PathBuf) -> Value {
    serde_json::from_str(fs::read_to_string(file).unwrap().trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn install_then_uninstall_restores_every_byte() {
    for original in [
        "{}",
        "{ \n}\n\n",
        r#"{"z":1.50,"a":"\u00e9","env":{"KEY":"the-key"},"permissions":{"allow":["Read"],"deny":[]}}"#,
        "\u{feff}{\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [ ],\r\n\t\t\"SessionEnd\": [{\"hooks\": []}]\r\n\t}\r\n}",
    ] {
        let world = World::new();
        let file = settings(&world, original);
        world.run(&["install"]).ok();
        let once = fs::read(&file).unwrap();
        world.run(&["install"]).ok();
        assert_eq!(fs::read(&file).unwrap(), once);
        assert_eq!(parsed(&file)["hooks"].as_object().unwrap().len(), 4);
        assert!(!world.dump().contains("the-key"));
        world.run(&["uninstall"]).ok();
        assert_eq!(fs::read_to_string(&file).unwrap(), original);
    }
}

#[test]
fn only_everyday_verbs_are_allowed_and_a_file_that_install_made_is_removed() {
    let world = World::new();
    let file = world.home.join(".claude/settings.json");
    world.run(&["install"]).ok();
    let verbs =
        ["message", "inbox", "reply", "ack", "claim", "release --own", "work", "finish", "status"];
    let program = shlex::try_quote(PROGRAM).unwrap();
    assert_eq!(
        parsed(&file)["permissions"]["allow"],
        json!(verbs.map(|verb| format!("Bash({program} {verb}:*)")))
    );
    assert_eq!(world.run(&["doctor", "--json"]).json()["installs"][0]["intact"], true);
    world.run(&["uninstall"]).ok();
    assert!(!file.exists());
    assert!(world.run(&["uninstall"]).ok().starts_with("Nothing was installed"));
}

#[test]
fn later_edits_survive_uninstall() {
    let world = World::new();
    let file = settings(&world, "{\n  \"model\": \"a\"\n}\n");
    world.run(&["install"]).ok();
    let mut edited = parsed(&file);
    edited["model"] = "b".into();
    edited["permissions"]["allow"].as_array_mut().unwrap().insert(3, "Read".into());
    edited["hooks"]["SessionEnd"][0]["hooks"][0]["timeout"] = 9.into();
    fs::write(&file, edited.to_string()).unwrap();
    assert_eq!(world.run(&["doctor", "--json"]).json()["installs"][0]["intact"], false);

    assert_eq!(world.run(&["uninstall", "--json"]).json()["changed"], 1);
    let hooks = json!({ "SessionEnd": edited["hooks"]["SessionEnd"] });
    assert_eq!(
        parsed(&file),
        json!({ "model": "b", "permissions": { "allow": ["Read"] }, "hooks": hooks })
    );
}

#[test]
fn uninstall_says_so_when_it_has_no_record_of_hooks_that_remain() {
    let world = World::new();
    settings(&world, "{}");
    world.run(&["install"]).ok();
    assert_eq!(world.run(&["uninstall", "--json"]).json()["hooks_left"], false);

    world.run(&["install"]).ok();
    fs::rename(world.store_dir(), world.base.join("aside")).unwrap();
    assert!(world.run(&["uninstall"]).ok().contains("hooks remain"));
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone() {
    let world = World::new();
    let cases: [(&[u8], &str); 8] = [
        (b"", "not valid JSON"),
        (b"{\"a\": 1,}", "line 1 column 9"),
        (b"// mine\n{}", "not valid JSON"),
        (b"\xff\xfe{\0}\0", "utf-8"),
        (b"[]", "not a JSON object"),
        (b"{\"hooks\": []}", "`hooks` is not an object"),
        (b"{\"permissions\": {\"allow\": \"Read\"}}", "`allow` is not"),
        (b"{\"hooks\": {}, \"hooks\": {}}", "twice"),
    ];
    for (bytes, why) in cases {
        let file = settings(&world, bytes);
        world.run(&["install"]).refused(4, why);
        assert_eq!(fs::read(file).unwrap(), bytes);
    }

    let file = settings(&world, "{}");
    world.run(&["install"]).ok();
    let installed = fs::read_to_string(&file).unwrap();
    fs::write(&file, format!("{installed},")).unwrap();
    world.run(&["uninstall"]).refused(4, "unchanged");
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("{installed},"));
    fs::write(&file, installed).unwrap();
    world.run(&["uninstall"]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), "{}");
}

#[test]
fn a_symlinked_file_stays_a_symlink_and_keeps_its_mode() {
    let world = World::new();
    let (real, link) = (settings(&world, "{}"), world.base.join("link.json"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&real, &link).unwrap();
    world.run(&["install", "--settings", "../link.json"]).ok();
    assert!(link.is_symlink() && parsed(&real)["hooks"].is_object());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn installing_from_a_new_place_replaces_the_hooks_and_quotes_the_path() {
    let world = World::new();
    let file = settings(&world, "{}");
    world.run(&["install"]).ok();
    let moved = world.base.join("it's $here");
    // A copy made by this process could be held open by another test's child, and fail to run.
    assert!(world.program("/bin/cp").arg(PROGRAM).arg(&moved).status().unwrap().success());
    Outcome::of(world.program(moved.to_str().unwrap()).arg("install"), "").ok();
    assert!(!fs::read_to_string(&file).unwrap().contains(PROGRAM));

    let command = parsed(&file)["hooks"]["SessionStart"][0]["hooks"][0]["command"].take();
    let mut shell = world.program("/bin/sh");
    let started =
        Outcome::of(shell.args(["-c", command.as_str().unwrap()]), r#"{"session_id": "x"}"#);
    assert!(started.context().contains("--generation"));
}
