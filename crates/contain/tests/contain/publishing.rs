use std::io::{ErrorKind, Write};

use fumehood_contain::{Error, Existing, Root};

use crate::{Scene, rel};

fn publish_dir(root: &Root, file: &str, existing: Existing) -> Result<(), Error> {
    let draft = root.draft_dir(&rel("dir"))?;
    draft.root().write(&rel(file), "", Existing::Keep)?;
    draft.publish(existing)
}

#[test]
fn a_draft_is_unseen_until_published_and_gone_when_dropped() {
    let scene = Scene::new();
    scene.file("file", "old");
    let mut file = scene.root.draft_file(&rel("file")).unwrap();
    file.write_all(b"half").unwrap();
    let dir = scene.root.draft_dir(&rel("dir")).unwrap();
    std::fs::write(scene.inside.join(dir.temporary_path()).join("x"), "x").unwrap();
    assert_eq!(dir.root().read(&rel("x"), 1).unwrap(), b"x");
    assert_eq!(scene.root.read(&rel("file"), 9).unwrap(), b"old");
    assert!(scene.root.metadata(&rel("dir")).unwrap_err().is_not_found());
    drop((file, dir));
    assert_eq!(scene.names("."), ["file"]);
}

#[test]
fn of_racing_publishers_exactly_one_wins() {
    let scene = Scene::new();
    let race = |publish: &(dyn Fn(&str) -> Result<(), Error> + Sync)| {
        let results = std::thread::scope(|scope| {
            let racers = ["a", "b", "c", "d"].map(|n| scope.spawn(move || publish(n).map(|()| n)));
            racers.map(|racer| racer.join().unwrap())
        });
        let kinds = results.iter().filter_map(|result| result.as_ref().err()?.io_kind());
        assert_eq!(kinds.collect::<Vec<_>>(), [ErrorKind::AlreadyExists; 3]);
        results.into_iter().flatten().next().unwrap()
    };
    let winner = race(&|name| scene.root.write(&rel("file"), name, Existing::Keep));
    assert_eq!(scene.root.read_to_string(&rel("file"), 1).unwrap(), winner);
    let winner = race(&|name| publish_dir(&scene.root, name, Existing::Keep));
    assert_eq!(scene.names("dir"), [winner]);
    assert_eq!(scene.names("."), ["dir", "file"]);
}

#[test]
fn a_directory_replaces_a_full_one_only_when_asked() {
    let scene = Scene::new();
    scene.root.create_dir(&rel("dir")).unwrap();
    assert!(publish_dir(&scene.root, "refused", Existing::Keep).is_err());
    publish_dir(&scene.root, "old", Existing::Replace).unwrap();
    publish_dir(&scene.root, "new", Existing::Replace).unwrap();
    assert_eq!(scene.names("dir"), ["new"]);
    assert_eq!(scene.names("."), ["dir"]);
}

#[test]
fn replacing_keeps_the_mode_and_never_writes_through_a_hard_link() {
    let scene = Scene::new();
    std::fs::hard_link(scene.outside.join("canary"), scene.inside.join("file")).unwrap();
    scene.chmod("file", 0o770);
    scene.root.write(&rel("file"), "new", Existing::Replace).unwrap();
    assert_eq!(scene.mode("file"), 0o770);
    scene.assert_outside_untouched();
}

#[test]
fn replacing_drops_the_set_user_id_bit() {
    let scene = Scene::new();
    scene.root.write(&rel("file"), "old", Existing::Replace).unwrap();
    scene.chmod("file", 0o4770);
    scene.root.write(&rel("file"), "new", Existing::Replace).unwrap();
    assert_eq!(scene.mode("file"), 0o770);
}
