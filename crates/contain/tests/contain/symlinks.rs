use fumehood_contain::{Error, Existing, Kind, Refusal, Root};

use crate::{Scene, refusal, rel};

type Operation = fn(&Root) -> Result<(), Error>;

/// Every operation, aimed through the directory `a/via`.
const OPERATIONS: &[Operation] = &[
    |root| root.read(&rel("a/via/canary"), 99).map(drop),
    |root| root.metadata(&rel("a/via/canary")).map(drop),
    |root| root.list(&rel("a/via")).map(drop),
    |root| root.open_dir(&rel("a/via")).map(drop),
    |root| root.create_dir(&rel("a/via/new")),
    |root| root.create_dir_all(&rel("a/via/new/deeper")).map(drop),
    |root| root.private_dir(&rel("a/via/new")).map(drop),
    |root| root.private_file(&rel("a/via/new")).map(drop),
    |root| root.write(&rel("a/via/canary"), "changed", Existing::Replace),
    |root| root.draft_dir(&rel("a/via/new"))?.publish(Existing::Keep),
    |root| root.symlink("x", &rel("a/via/new"), Existing::Keep),
    |root| root.rename(&rel("a/via/canary"), &rel("taken"), Existing::Keep),
    |root| root.rename(&rel("a/file"), &rel("a/via/canary"), Existing::Replace),
    |root| root.remove_file(&rel("a/via/canary")),
    |root| root.remove_tree(&rel("a/via/canary")),
];

#[test]
fn no_operation_goes_through_a_symlink() {
    for (index, operation) in OPERATIONS.iter().enumerate() {
        let plain = Scene::new();
        plain.file("a/file", "");
        plain.file("a/via/canary", "");
        operation(&plain.root).unwrap();

        for target in [plain.outside.as_path(), "../../work-outside".as_ref(), ".".as_ref()] {
            let linked = Scene::new();
            linked.file("a/file", "");
            linked.symlink("a/via", target);
            assert_eq!(refusal(operation(&linked.root)), Refusal::Symlink, "operation {index}");
            linked.assert_outside_untouched();
            plain.assert_outside_untouched();
        }
    }
}

#[test]
fn a_final_symlink_is_acted_on_and_never_followed() {
    let scene = Scene::new();
    let (symlink, canary) = (rel("symlink"), scene.outside.join("canary"));
    scene.root.symlink(&canary, &symlink, Existing::Keep).unwrap();
    assert_eq!(refusal(scene.root.read(&symlink, 99)), Refusal::Symlink);
    assert_eq!(scene.root.metadata(&symlink).unwrap().kind, Kind::Symlink);
    assert_eq!(scene.root.read_link(&symlink).unwrap(), canary);

    scene.root.rename(&symlink, &rel("moved"), Existing::Keep).unwrap();
    scene.root.remove_file(&rel("moved")).unwrap();
    scene.symlink("symlink", &canary);
    scene.root.write(&symlink, "new", Existing::Replace).unwrap();
    assert_eq!(scene.root.read(&symlink, 99).unwrap(), b"new");
    scene.assert_outside_untouched();
}

#[cfg(target_os = "linux")]
#[test]
fn swapping_a_directory_for_a_symlink_redirects_nothing() {
    use rustix::fs::{RenameFlags, renameat_with};

    let scene = Scene::new();
    scene.file("dir/canary", "inside");
    scene.symlink("swap", &scene.outside);
    let (mut read, mut stopped) = (0, 0);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            while read < 500 || stopped < 500 {
                match scene.root.read(&rel("dir/canary"), 99) {
                    Ok(bytes) => {
                        assert_eq!(bytes, b"inside");
                        read += 1;
                    }
                    Err(_) => stopped += 1,
                }
            }
        });
        while !reader.is_finished() {
            renameat_with(&scene.root, "dir", &scene.root, "swap", RenameFlags::EXCHANGE).unwrap();
        }
    });
}
