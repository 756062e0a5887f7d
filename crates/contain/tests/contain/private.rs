use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use fumehood_contain::{Kind, Refusal, Root};

use crate::{Scene, refusal, rel};

#[test]
fn a_private_directory_is_made_closed_and_refused_once_open() {
    let scene = Scene::new();
    let path = scene.inside.join("state/app");
    Root::private(&path).unwrap();
    Root::private(&path).unwrap();
    assert_eq!((scene.mode("state"), scene.mode("state/app")), (0o700, 0o700));

    scene.chmod("state/app", 0o750);
    let error = Root::private(&path).unwrap_err();
    assert_eq!(error.refusal(), Some(Refusal::OpenToOthers(0o750)));
    assert!(error.to_string().contains(&format!("`{}`", path.display())), "{error}");
    assert_eq!(scene.mode("state/app"), 0o750);
}

#[test]
fn a_private_directory_is_behind_no_symlink() {
    let scene = Scene::new();
    scene.root.private_dir(&rel("real/app")).unwrap();
    scene.symlink("symlink", "real");
    assert_eq!(refusal(Root::private(scene.inside.join("symlink"))), Refusal::Symlink);
    assert_eq!(refusal(Root::private(scene.inside.join("symlink/app"))), Refusal::Symlink);
}

#[test]
fn another_users_directory_is_refused() {
    let scene = Scene::new();
    let mut foreign = scene.inside.join("theirs");
    Root::private(&foreign).unwrap();
    let own = foreign.metadata().unwrap().uid();
    // Only a privileged user can give a directory away; any other uses a system directory. Root with no
    // capabilities can do neither, and then only the mode is left to refuse it.
    if std::os::unix::fs::chown(&foreign, Some(own + 1), None).is_err() {
        foreign = "/usr".into();
    }
    let found = foreign.metadata().unwrap();
    let expected = match found.uid() {
        owner if owner == own => Refusal::OpenToOthers(found.mode() & 0o777),
        owner => Refusal::ForeignOwner(owner),
    };
    assert_eq!(refusal(Root::private(&foreign)), expected);
}

#[test]
fn a_private_file_has_one_name_and_one_reader() {
    let scene = Scene::new();
    assert_eq!(scene.root.private_file(&rel("db")).unwrap().mode, 0o600);
    scene.file("db", "kept");
    assert_eq!(scene.root.private_file(&rel("db")).unwrap().size, 4);

    scene.symlink("symlink", scene.outside.join("new"));
    assert_eq!(refusal(scene.root.private_file(&rel("symlink"))), Refusal::Symlink);
    std::fs::hard_link(scene.inside.join("db"), scene.inside.join("twin")).unwrap();
    assert_eq!(refusal(scene.root.private_file(&rel("db"))), Refusal::HardLinked);
    scene.chmod("db", 0o644);
    assert_eq!(refusal(scene.root.private_file(&rel("db"))), Refusal::OpenToOthers(0o644));
    scene.assert_outside_untouched();
}

#[test]
fn a_private_socket_is_a_socket_in_a_private_directory() {
    let scene = Scene::new();
    scene.root.private_dir(&rel("run")).unwrap();
    let _listener = UnixListener::bind(scene.inside.join("run/socket")).unwrap();
    scene.file("run/file", "");
    scene.symlink("run/symlink", "socket");
    let check = |path| scene.root.check_private_socket(&rel(path));
    assert_eq!(check("run/socket").unwrap().kind, Kind::Socket);
    assert_eq!(refusal(check("run/file")), Refusal::NotASocket(Kind::File));
    assert_eq!(refusal(check("run/symlink")), Refusal::Symlink);
    scene.chmod("run", 0o711);
    assert_eq!(refusal(check("run/socket")), Refusal::OpenToOthers(0o711));
}

#[cfg(target_os = "linux")]
#[test]
fn a_pinned_socket_connects_only_while_socket_and_process_match() {
    use fumehood_contain::SocketPin;

    let scene = Scene::new();
    let (run, path) = (scene.root.private_dir(&rel("run")).unwrap(), rel("socket"));
    let listener = UnixListener::bind(scene.inside.join("run/socket")).unwrap();
    let pin = run.pin_socket(&path, std::process::id()).unwrap();
    run.connect_pinned(&path, &SocketPin::parse(&pin.to_string()).unwrap()).unwrap();
    listener.accept().unwrap();

    let reused_pid = SocketPin::parse(&pin.to_string().replacen(':', ":9", 1)).unwrap();
    assert_eq!(refusal(run.connect_pinned(&path, &reused_pid)), Refusal::OtherProcess);
    let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
    let bystander = run.pin_socket(&path, child.id()).unwrap();
    let outcome = run.connect_pinned(&path, &bystander);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(refusal(outcome), Refusal::OtherProcess);

    run.remove_file(&path).unwrap();
    let _impostor = UnixListener::bind(scene.inside.join("run/socket")).unwrap();
    assert_eq!(refusal(run.connect_pinned(&path, &pin)), Refusal::OtherSocket);
    assert_eq!(SocketPin::parse("v2 1 a b"), None);
}
