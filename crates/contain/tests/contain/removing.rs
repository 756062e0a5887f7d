use std::io::ErrorKind;

use fumehood_contain::{Existing, Refusal};

use crate::{Scene, refusal, rel};

#[test]
fn removing_a_tree_leaves_symlink_targets_alone() {
    let scene = Scene::new();
    scene.file("tree/sub/file", "");
    scene.symlink("tree/sub/out", &scene.outside);
    scene.symlink("top", &scene.outside);
    scene.root.remove_tree(&rel("tree")).unwrap();
    scene.root.remove_tree(&rel("top")).unwrap();
    assert!(scene.names(".").is_empty());
    scene.assert_outside_untouched();
}

#[cfg(target_os = "linux")]
#[test]
fn deep_and_locked_trees_are_removed() {
    let scene = Scene::new();
    scene.file("tree/read-only/closed/file", "");
    let mut deep = scene.root.open_dir(&rel("tree")).unwrap();
    for _ in 0..3000 {
        deep = deep.create_dir_all(&rel("d")).unwrap();
    }
    drop(deep);
    scene.chmod("tree/read-only/closed", 0);
    scene.chmod("tree/read-only", 0o555);
    scene.root.remove_tree(&rel("tree")).unwrap();
    assert!(scene.names(".").is_empty());
}

#[test]
fn the_root_and_full_directories_are_not_removed_by_mistake() {
    let scene = Scene::new();
    scene.file("dir/file", "");
    assert_eq!(refusal(scene.root.remove_tree(&rel("."))), Refusal::IsRoot);
    let full = scene.root.remove_dir(&rel("dir")).unwrap_err();
    assert_eq!(full.io_kind(), Some(ErrorKind::DirectoryNotEmpty));
    assert!(scene.root.remove_file(&rel("dir")).is_err());
    assert_eq!(scene.names("dir"), ["file"]);
}

#[test]
fn renaming_replaces_only_when_asked() {
    let scene = Scene::new();
    scene.file("a", "a");
    scene.file("dir/b", "b");
    let taken = scene.root.rename(&rel("a"), &rel("dir/b"), Existing::Keep).unwrap_err();
    assert_eq!(taken.io_kind(), Some(ErrorKind::AlreadyExists));
    let dir = scene.root.open_dir(&rel("dir")).unwrap();
    scene.root.rename_into(&rel("a"), &dir, &rel("b"), Existing::Replace).unwrap();
    assert_eq!(dir.read(&rel("b"), 1).unwrap(), b"a");
}
