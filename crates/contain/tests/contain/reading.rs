use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;

use fumehood_contain::{Kind, Refusal, Root};

use crate::{Scene, refusal, rel};

#[test]
fn a_read_over_the_cap_is_refused_not_cut() {
    let scene = Scene::new();
    scene.file("five", "12345");
    assert_eq!(scene.root.read(&rel("five"), 5).unwrap(), b"12345");
    assert_eq!(scene.root.read_to_string(&rel("five"), u64::MAX).unwrap(), "12345");
    assert_eq!(refusal(scene.root.read(&rel("five"), 4)), Refusal::TooLarge(4));
}

#[cfg(target_os = "linux")]
#[test]
fn the_cap_holds_for_a_file_that_misreports_its_size() {
    let own = Root::open("/proc/self").unwrap();
    assert_eq!(own.metadata(&rel("status")).unwrap().size, 0);
    assert_eq!(refusal(own.read(&rel("status"), 8)), Refusal::TooLarge(8));
}

#[cfg(target_os = "linux")]
#[test]
fn pipes_devices_and_directories_are_refused_without_blocking() {
    let scene = Scene::new();
    rustix::fs::mkfifoat(&scene.root, "pipe", rustix::fs::Mode::RWXU).unwrap();
    scene.file("dir/file", "");
    assert_eq!(refusal(scene.root.read(&rel("pipe"), 9)), Refusal::NotAFile(Kind::Fifo));
    assert_eq!(refusal(scene.root.read(&rel("dir"), 9)), Refusal::NotAFile(Kind::Dir));
    let through_pipe = scene.root.read(&rel("pipe/x"), 9).unwrap_err();
    assert_eq!(through_pipe.io_kind(), Some(ErrorKind::NotADirectory));
    let devices = Root::open("/dev").unwrap();
    assert_eq!(refusal(devices.read(&rel("zero"), 9)), Refusal::NotAFile(Kind::Device));
}

#[test]
fn a_listing_is_sorted_and_shows_symlinks_as_symlinks() {
    let scene = Scene::new();
    scene.file("c", "");
    scene.file("a/x", "");
    scene.symlink("b", "a");
    let kinds: Vec<_> = scene.root.list(&rel(".")).unwrap().iter().map(|e| e.kind).collect();
    assert_eq!(kinds, [Kind::Dir, Kind::Symlink, Kind::File]);
    assert_eq!(scene.names("."), ["a", "b", "c"]);
}

#[test]
fn a_root_made_from_a_descriptor_stays_with_its_directory() {
    let scene = Scene::new();
    scene.file("dir/file", "kept");
    let root =
        Root::from_dir(OwnedFd::from(File::open(scene.inside.join("dir")).unwrap())).unwrap();
    std::fs::rename(scene.inside.join("dir"), scene.inside.join("moved")).unwrap();
    assert_eq!(root.read(&rel("file"), 9).unwrap(), b"kept");
    let not_a_dir = Root::from_dir(root.open_file(&rel("file")).unwrap()).unwrap_err();
    assert_eq!(not_a_dir.io_kind(), Some(ErrorKind::NotADirectory));
}

#[cfg(target_os = "linux")]
#[test]
fn names_need_not_be_utf8() {
    use fumehood_contain::{Existing, Name, RelPath};
    use std::os::unix::ffi::OsStrExt;

    let scene = Scene::new();
    let name = Name::new(std::ffi::OsStr::from_bytes(b"caf\xe9")).unwrap();
    let path = RelPath::from(&name).join(&name);
    scene.root.create_dir(&path.parent().unwrap()).unwrap();
    scene.root.write(&path, "x", Existing::Keep).unwrap();
    assert_eq!(scene.root.read(&path, 1).unwrap(), b"x");
    assert_eq!(scene.root.list(&RelPath::root()).unwrap()[0].name, name);
    assert_eq!(path.to_string(), r"caf\xe9/caf\xe9");
    scene.root.remove_tree(&name.into()).unwrap();
    assert!(scene.names(".").is_empty());
}
