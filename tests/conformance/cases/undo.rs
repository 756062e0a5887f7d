//! Checkpoints and rollback in a running hood.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fumehood::undo::{Error, Obstacle, Rollback, START};
use fumehood::{Hood, Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Need::Time;
use crate::lab::{
    CANARY, Lab, Session, assert_has, exists, expect_start, in_mode, read, workspace,
};

cases![
    any_sequence_of_file_calls_is_undone_exactly: Time,
    git_history_comes_back_after_its_objects_are_removed: Time,
    rollback_leaves_what_the_user_changed: Time,
    users_file_in_a_commands_directory_comes_back: Time,
    users_edit_stays_after_a_file_was_open_twice: Time,
    rollback_keeps_the_objects_that_the_users_commit_needs: Time,
    checkpoint_holds_a_file_that_is_still_being_written: Time,
    rollback_follows_no_symlink: Time,
    only_ignored_build_directories_go_unrecorded: Time,
    full_store_refuses_the_change_and_still_rolls_back: Time,
    diff_shows_no_secret_and_nothing_hidden: Time,
    diff_stops_at_its_limit: super::Need::SlowPrograms("seq"),
];

/// Each path's mode, and its contents or its text.
fn tree() -> BTreeMap<PathBuf, (u32, String)> {
    fn add(path: &Path, all: &mut BTreeMap<PathBuf, (u32, String)>) {
        let metadata = path.symlink_metadata().unwrap();
        let mut text = String::new();
        if metadata.is_symlink() {
            text = format!("{:?}", path.read_link().unwrap());
        } else if !metadata.file_type().is_fifo() {
            let mode = metadata.permissions().mode();
            let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
            let is_locked = mode & needed != needed;
            if is_locked {
                fs::set_permissions(path, fs::Permissions::from_mode(mode | needed)).unwrap();
            }
            match fs::read_dir(path) {
                Ok(entries) => entries.for_each(|entry| add(&entry.unwrap().path(), all)),
                Err(_) => text = fs::read(path).unwrap().escape_ascii().to_string(),
            }
            if is_locked {
                fs::set_permissions(path, metadata.permissions()).unwrap();
            }
        }
        all.insert(path.to_owned(), (metadata.permissions().mode(), text));
    }
    let mut all = BTreeMap::new();
    add(Path::new("."), &mut all);
    all
}

#[track_caller]
fn roll_back(lab: &Lab, session: &Session<'_>, to: &str) -> Rollback {
    lab.runtime.block_on(session.hood.roll_back(to)).unwrap()
}

fn listed(changes: &[fumehood::undo::Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.display().to_string()).collect()
}

/// Commands that work on a few names, so that they often meet each other's work. Many fail.
fn random_script(seed: &mut u64) -> String {
    const PATHS: [&str; 9] = ["a", "b", "c", "a/a", "a/b", "b/a", "b/b", "a/a/a", "'c d'"];
    #[rustfmt::skip]
    const CALLS: [&str; 20] = [
        "echo N > P", "echo N > P", "echo N >> P", "truncate -s 1 P", "rm P", "rm -rf P", "mkdir P", "mkdir -p P",
        "rmdir P", "mv -T P Q", "mv -T P Q", "ln -fT P Q", "ln -sfT P Q", "chmod 500 P", "chmod 0 P", "chmod 751 P",
        "touch P", "cp -aT P Q", "{ mv -T P Q; echo N >&3; } 3>> P", "sed -i s/$/N/ P",
    ];
    let mut below = |bound: usize| {
        *seed =
            seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (*seed >> 33) as usize % bound
    };
    let mut script = String::from("set +e\n");
    for _ in 0..12 {
        let call = CALLS[below(CALLS.len())].replace('N', &below(1000).to_string());
        script +=
            &format!("({})\n", call.replace('P', PATHS[below(9)]).replace('Q', PATHS[below(9)]));
    }
    script
}

fn any_sequence_of_file_calls_is_undone_exactly(lab: &Lab) {
    for round in 0..12 {
        lab.host("chmod -R u+rwx .; rm -rf ./*; mkdir -p a/a b; echo 1 > a/a/a; echo 2 > a/b; echo 3 > c");
        lab.host("ln a/b b/b; ln -s ../c b/a; mkfifo a/a/pipe; printf 4 > \"a/$(printf '\\377')\"");
        let (session, mut seed) = (lab.start(workspace().undo()), round);
        let mut states = vec![(START.to_owned(), tree())];
        let mut story = format!("round {round}\n");
        for name in ["first", "second", "third"] {
            let script = random_script(&mut seed);
            story += &script;
            session.run(&script);
            lab.runtime.block_on(session.hood.checkpoint(name)).unwrap();
            states.push((name.to_owned(), tree()));
        }
        for at in [2, 0, 3, 1, 0] {
            let (name, expected) = &states[at];
            let rollback = lab.runtime.block_on(session.hood.roll_back(name));
            let rollback = rollback.unwrap_or_else(|error| panic!("{story}to {name}: {error}"));
            assert_eq!(tree(), *expected, "{story}to {name}: {rollback:?}");
            assert!(rollback.left.is_empty(), "{story}to {name}: {rollback:?}");
        }
        assert_eq!(roll_back(lab, &session, START), Rollback::default(), "{story}");
    }
}

fn git_history_comes_back_after_its_objects_are_removed(lab: &Lab) {
    lab.repository();
    let (before, session) = (tree(), lab.start(workspace().undo()));
    session.ok("echo two > file; git commit -qam two; git gc -q; git switch -qc build/x; rm -rf .git/objects");
    roll_back(lab, &session, START);
    assert_eq!(tree(), before);
    assert_eq!(session.ok("git fsck; git status --short; git log --format=%s"), "one\n");
}

fn rollback_leaves_what_the_user_changed(lab: &Lab) {
    lab.host("for name in untouched edited replaced removed between recreated plain; do echo old > $name; done");
    let session = lab.start(workspace().undo());
    session.ok("for name in edited replaced removed between plain; do echo agent > $name; done");
    session.ok("rm recreated; mkdir made; echo agent > made/own");
    // A person is slower than the news that a file has been closed.
    lab.runtime.block_on(session.hood.changes(START)).unwrap();
    lab.host(
        "for name in untouched edited between recreated made/note; do echo user >> $name; done",
    );
    lab.host("sed -i s/agent/user/ replaced; rm removed");
    session.ok("echo again >> between");

    let rollback = roll_back(lab, &session, START);
    assert_eq!(listed(&rollback.undone), ["between", "made/own", "plain"]);
    assert_eq!(listed(&rollback.left), ["edited", "made", "recreated", "removed", "replaced"]);
    assert_eq!(rollback.left[1].obstacle, Some(Obstacle::HoldsOthers));
    let texts =
        ["untouched", "edited", "replaced", "between", "recreated", "made/note", "plain"].map(read);
    assert_eq!(
        texts,
        ["old\nuser\n", "agent\nuser\n", "user\n", "agent\nuser\n", "user\n", "user\n", "old\n"]
    );
    assert!(!exists("removed") && !exists("made/own"));

    roll_back(lab, &session, &rollback.saved_as.unwrap());
    assert_eq!(["plain", "between"].map(read), ["agent\n", "agent\nuser\nagain\n"]);
}

fn users_file_in_a_commands_directory_comes_back(lab: &Lab) {
    for script in ["mv d e", "rm -r d", "echo agent >> d/inner/note", "rm -r d; touch d"] {
        let session = lab.start(workspace().undo());
        session.ok("mkdir -p d/inner; touch d/own");
        lab.host("echo user > d/inner/note");
        session.ok(script);
        assert!(roll_back(lab, &session, START).left.is_empty(), "{script}");
        assert_eq!(lab.host("find . -type f; cat d/inner/note; rm -r d"), "./d/inner/note\nuser\n");
    }
}

fn users_edit_stays_after_a_file_was_open_twice(lab: &Lab) {
    let session = lab.start(workspace().undo());
    session.ok("exec >> notes 2>> notes 3>> notes 4>> .env 5>> .env; echo agent");
    lab.runtime.block_on(session.hood.changes(START)).unwrap();
    lab.host("echo user >> notes; echo $CANARY >> .env");
    assert!(!session.reads(".env"));
    assert_eq!(listed(&roll_back(lab, &session, START).left), [".env", "notes"]);
}

fn rollback_keeps_the_objects_that_the_users_commit_needs(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace().undo());
    session.ok("echo two > file; git commit -qam two");
    // This changes no file that the command did.
    lab.host("git tag kept");
    let rollback = roll_back(lab, &session, START);
    assert!(rollback.left.iter().any(|change| change.obstacle == Some(Obstacle::GitMayNeedIt)));
    assert_eq!(lab.host("git fsck; git show kept:file HEAD:file; cat file"), "two\none\none\n");
}

fn checkpoint_holds_a_file_that_is_still_being_written(lab: &Lab) {
    let session = lab.start(workspace().undo());
    let hood = &session.hood;
    lab.runtime.block_on(async {
        let mut writer = hood.command("sh");
        writer.args(["-c", "exec 3> log; while read line; do echo $line >&3; echo; done"]);
        let mut child = writer.stdin(Stdio::Piped).stdout(Stdio::Piped).spawn().unwrap();
        for line in ["one", "two"] {
            child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
            child.stdout.as_mut().unwrap().read_u8().await.unwrap();
            hood.checkpoint(line).await.unwrap();
        }
        assert_has(hood.diff("one").await.unwrap(), "@@ -1 +1,2 @@\n one\n+two\n");
        assert!(matches!(hood.roll_back("three").await, Err(Error::NoCheckpoint { .. })));
        assert_eq!(hood.jobs().len(), 1);
        hood.roll_back("one").await.unwrap();
        assert!(hood.jobs().is_empty());
        assert_eq!(read("log"), "one\n");
    });
}

fn rollback_follows_no_symlink(lab: &Lab) {
    lab.host(
        "mkdir first second; echo old > first/canary; echo old > second/canary; echo old > file",
    );
    let session = lab.start(workspace().undo());
    session
        .ok("rm -r first file second/canary; ln -s ../outside first; ln -s ../outside/canary file");
    lab.host("rmdir second; ln -s ../outside second");
    assert_eq!(listed(&roll_back(lab, &session, START).left), ["second/canary"]);
    assert_eq!(["first/canary", "file", "../outside/canary"].map(read), ["old\n", "old\n", CANARY]);
}

fn only_ignored_build_directories_go_unrecorded(lab: &Lab) {
    lab.host("printf 'target/\\ndata/\\n' > .gitignore; for name in target data build; do mkdir $name; echo old > $name/file; done");
    let session = lab.start(workspace().undo());
    session.ok(
        "echo build >> .gitignore; for name in target data build; do echo new > $name/file; done",
    );
    assert_eq!(
        listed(&roll_back(lab, &session, START).undone),
        [".gitignore", "build/file", "data/file"]
    );
    assert_eq!(["target/file", "data/file", "build/file"].map(read), ["new\n", "old\n", "old\n"]);
    session.ok("exec 3> target/open; mv target/open data/file; echo later >&3");
    roll_back(lab, &session, START);
    assert_eq!(read("data/file"), "old\n");
}

fn full_store_refuses_the_change_and_still_rolls_back(lab: &Lab) {
    lab.host("head -c 60000 /dev/zero > first; cp first second");
    let (before, session) = (tree(), lab.start(workspace().undo().undo_limit(100_000)));
    session.ok("head -c 90000 /dev/zero > first");
    session.fails("rm second", "Permission denied");
    assert_has(session.events(), "the undo store holds its limit of 100000 bytes");
    roll_back(lab, &session, START);
    assert_eq!(tree(), before);
}

fn diff_shows_no_secret_and_nothing_hidden(lab: &Lab) {
    lab.host("echo key $CANARY > settings; echo PASSWORD=unregistered-41c9 > .env");
    lab.runtime.block_on(async {
        let hood = Hood::builder(in_mode(workspace().undo())).secret("KEY", CANARY).start().await;
        let hood = expect_start(hood);
        let script = "printf 'more \\033[2J\\n' >> settings; echo x >> .env; rm .env";
        hood.command("sh").args(["-c", script]).output().await.unwrap();
        let diff = hood.diff(START).await.unwrap();
        assert_has(&diff, " key [REDACTED:KEY]\n+more ⟨U+001B⟩[2J\n");
        assert!(!diff.contains("unregistered"), "{diff}");
        let plain = expect_start(Hood::start(in_mode(workspace())).await);
        assert!(matches!(plain.diff(START).await, Err(Error::NotRecorded)));
    });
}

fn diff_stops_at_its_limit(lab: &Lab) {
    let session = lab.start(workspace().undo());
    session.ok("seq -f %01000g 2000 > long; for n in $(seq 20); do ln long $n; done");
    assert!(matches!(lab.runtime.block_on(session.hood.diff(START)), Err(Error::LongDiff)));
}
