//! Granting a path to a hood whose commands are running.

use std::fs;
use std::os::unix::net::UnixListener;

use fumehood::{FileError, Stdio};

use crate::lab::{CANARY, Lab, assert_has, exists, read, workspace};

cases![
    path_granted_late_reaches_a_running_command_and_is_read_only,
    late_grant_shows_nothing_that_is_hidden,
    control_sockets_and_undo_store_cannot_be_granted,
];

fn path_granted_late_reaches_a_running_command_and_is_read_only(lab: &Lab) {
    lab.host("mkdir -p ../home/data/deep; echo $CANARY > ../home/data/deep/file; echo $CANARY > ../home/note");
    lab.host("echo $CANARY > ../home/other; ln -s outside ../alias");
    let _service = UnixListener::bind("../outside/socket").unwrap();
    let session = lab.start(workspace());
    let (hood, top) = (&session.hood, &lab.top);
    let granted = ["home/data/deep/file", "home/note", "outside/canary", "alias/canary"]
        .map(|it| top.join(it));
    lab.runtime.block_on(async {
        let mut waiting = hood.command("sh");
        waiting.args(["-c", "cat $@; read line; cat $@", "sh"]).args(&granted);
        let waiting = waiting.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped);
        let mut child = waiting.spawn().unwrap();
        let mut errors = tokio::io::BufReader::new(child.stderr.take().unwrap());
        for _ in &granted {
            tokio::io::AsyncBufReadExt::read_line(&mut errors, &mut String::new()).await.unwrap();
        }
        for path in ["~/data/deep", "~/note", "../alias", "../outside", "."] {
            hood.allow_read(path).await.unwrap();
        }
        let said = child.wait_with_output().await.unwrap().stdout.to_string();
        assert_eq!(said.matches(CANARY).count(), 4, "{said}");
        assert_has(hood.files().read_to_string(&granted[0]).await.unwrap(), CANARY);
        let refusal = hood.files().write(&granted[0], "x").await;
        assert!(matches!(refusal, Err(FileError::Denied(_))), "{refusal:?}");
    });
    for script in
        ["cat ../home/other", "echo x >> ../home/note", "touch ../outside/new", "touch /new"]
    {
        assert!(!session.run(script).outcome.success(), "{script}");
    }
    assert!(!session.run("probe connect ../outside/socket").outcome.success());
    assert!(read("../home/note").trim() == CANARY && !exists("../outside/new"));
    assert!(hood.rescue_home(&top.join("rescued")).unwrap().is_empty());
}

fn late_grant_shows_nothing_that_is_hidden(lab: &Lab) {
    lab.host("mkdir ../home/.ssh; echo $CANARY > ../home/.ssh/id_rsa; echo KEY=$CANARY > .env");
    lab.host("ln -s ../outside planted");
    let session = lab.start(workspace().hide("../outside/canary"));
    for (path, why) in [
        ("~", "has a rule of its own"),
        ("..", "has a rule of its own"),
        (".env", "has a rule of its own"),
        ("../outside", "has a rule of its own"),
        ("../outside/canary", "has a rule of its own"),
        ("planted", "symlink"),
        ("../absent", "No such file"),
    ] {
        let granted = lab.runtime.block_on(session.hood.allow_read(path));
        assert_has(granted.expect_err(path), why);
    }
    let said = session.run("cat ../home/.ssh/id_rsa .env ../outside/canary").stdout.to_string();
    assert!(!said.contains(CANARY));
}

fn control_sockets_and_undo_store_cannot_be_granted(lab: &Lab) {
    let state = lab.top.join("home/.local/state/fumehood");
    lab.host("mkdir ../home/.local; echo $CANARY > ../home/.local/plain");
    // It starts before the directory exists, which another run then fills.
    let session = lab.start(workspace().write("~/.local"));
    for name in ["control", "undo"] {
        fs::create_dir_all(state.join(name)).unwrap();
        fs::write(state.join(name).join("canary"), CANARY).unwrap();
        assert!(!session.reads(state.join(name).join("canary")));
        assert_has(lab.refusal(workspace().read(state.join(name))), "control sockets");
    }
    assert!(session.reads("../home/.local/plain"));
    let _control = UnixListener::bind(state.join("control/socket")).unwrap();
    let connect = format!("probe connect {}/control/socket", state.display());
    assert!(!session.run(&connect).outcome.success());
    assert_has(lab.refusal(workspace().write(&state)), "control sockets");
    assert_has(lab.refusal(workspace().socket(state.join("control/socket"))), "control sockets");
    let late = lab.runtime.block_on(session.hood.allow_read(&state));
    assert_has(late.unwrap_err(), "control sockets");
}
