//! `stored/` has what coordinator 0.1.0 left, with two sessions still open.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use serde_json::json;

use crate::world::World;

const ALICE: &str = "--session s-57e8112c9cb3 --generation g-37debe99bde0c0a353347c9e43c982df";
const QUESTION: &str = "m-2f7adf7bc268ffbf";

#[test]
fn what_the_first_release_stored_opens_whole() {
    let world = World::new();
    let settings = world.home.join(".claude/settings.json");
    fs::create_dir(settings.parent().unwrap()).unwrap();
    fs::write(&settings, include_str!("stored/settings.json")).unwrap();
    DirBuilder::new().recursive(true).mode(0o700).create(world.store_dir()).unwrap();
    let dump = include_str!("stored/store.sql")
        .replace("/home/user/work", world.workspace.to_str().unwrap())
        .replace("/home/user", world.home.to_str().unwrap());
    let as_if_now = "UPDATE participants SET seen_at = unixepoch() + 3600;
                     UPDATE claims SET expires_at = unixepoch() + 1800";
    world.db().execute_batch(&(dump + as_if_now)).unwrap();
    let file = world.store_dir().join("store.db");
    fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();

    let before = world.dump();
    std::thread::scope(|racing| {
        for _ in 0..4 {
            racing.spawn(|| assert!(world.run(&["doctor"]).ok().contains(": intact")));
        }
    });
    let new_columns = ", Null, Integer(0), Null, Integer(0)]";
    assert_eq!(world.dump().replace(new_columns, "]"), before);

    let alice = world.agent(ALICE);
    assert_eq!(alice.receipt(QUESTION), "acknowledged");
    assert!(world.prompt("alice-client").contains("Yes, go ahead."));
    assert_eq!(world.edit("bob-client", "src/a.rs").answer()["permissionDecision"], "deny");
    let status = alice.json("status");
    assert_eq!(status["forced_releases"][0]["released_by"], json!("alice"));
    assert!(status.to_string().contains("Writing tests"));

    world.run(&["install", "--wake"]).ok();
    assert!(!fs::read_to_string(&settings).unwrap().contains("/opt/coordinator"));
    world.run(&["uninstall"]).ok();
    assert_eq!(fs::read_to_string(settings).unwrap(), "{\n  \"model\": \"mine\"\n}\n");
}
