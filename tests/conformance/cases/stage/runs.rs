//! What a staged run sees, and when it is refused.

use std::fs;

use fumehood::Policy;
use fumehood::stage::{Conflicts, Error, Stage};
use rustix::process::{getegid, geteuid};

use super::{STAGE, STAMPS, apply, diff, open, staged, summary};
use crate::cases::Need;
use crate::lab::{CANARY, Lab, assert_has, exists, read, workspace};

cases![
    nothing_reaches_a_staged_workspace_until_it_is_applied,
    later_run_continues_a_stage,
    stage_is_refused_rather_than_bypassed,
    directory_that_is_no_stage_is_left_alone,
    staged_masks_hold_when_the_host_saves_the_file,
    key_that_the_host_makes_during_a_staged_run_is_hidden,
    key_is_hidden_though_a_staged_command_looked_for_it_first,
    stage_continues_where_the_host_has_since_made_guarded_files,
    later_run_sees_a_staged_file_whose_name_the_host_has_since_taken,
    git_directory_outside_a_stage_is_read_only,
    stage_on_a_full_disk_is_applied: Need::Programs("unshare, and the tmpfs of Linux 6.6"),
];

fn nothing_reaches_a_staged_workspace_until_it_is_applied(lab: &Lab) {
    lab.repository();
    lab.host("mkdir out; echo $CANARY > .env");
    let before = lab.host(STAMPS);
    let work = || {
        let session = lab.start(staged().write("out"));
        session.ok("echo two > file; echo built > out/log; git commit -qam two");
        assert!(!session.reads(".env"));
        session.fails("echo x > .git/hooks/pre-commit", "Read-only");
        lab.runtime.block_on(async {
            let files = session.hood.files();
            assert_eq!(files.read_to_string("file").await.unwrap(), "two\n");
            files.write("by-tool", "tool").await.unwrap();
        });
        assert_eq!(session.ok("cat by-tool"), "tool");
        assert_has(session.hood.enforcement(), "an overlay that keeps");
    };
    work();
    open().discard().unwrap();
    assert!(!exists(STAGE));
    work();
    assert_has(diff(), "modify file\n@@ -1 +1 @@\n-one\n+two\n");
    assert_eq!(lab.host(STAMPS), before);
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert!(!exists(STAGE));
    assert_eq!(
        lab.host("git fsck; git log --format=%s; cat out/log by-tool"),
        "two\none\nbuilt\ntool"
    );
}

fn later_run_continues_a_stage(lab: &Lab) {
    lab.host("echo 1 > first; echo 1 > second");
    lab.start(staged().protect("later")).ok("echo 2 >> first");
    lab.host("echo host >> first; echo host >> second");
    assert_eq!(lab.start(staged()).ok("echo 3 >> second; touch later; cat first"), "1\n2\n");
    assert_eq!(apply(Conflicts::Skip), ["first", "later"]);
    assert_eq!(read("second"), "1\nhost\n3\n");
}

fn stage_is_refused_rather_than_bypassed(lab: &Lab) {
    lab.host("mkdir -p .claude/notes mounted ../other");
    let session = lab.start(staged());
    assert_has(lab.refusal(staged()), "is in use");
    assert!(matches!(Stage::open(STAGE), Err(Error::InUse { .. })));
    drop(session);
    for (policy, message) in [
        (workspace().stage("inside"), "lies apart"),
        (staged().write(".."), "lies apart"),
        (staged().write("."), "would bypass it"),
        (staged().write(".claude/notes"), "would bypass it"),
        (staged().home("kept"), "would bypass it"),
        (Policy::workspace("../other").stage(STAGE), "holds changes to"),
        (Policy::system().stage(STAGE), "only the `workspace` preset"),
    ] {
        assert_has(lab.refusal(policy), message);
    }
    let deny = |call: i64, errno: i32| format!("probe deny {call} any {errno}");
    for (scene, message) in [
        ("probe mount tmpfs mounted 0".to_owned(), "mount an overlay"),
        (deny(libc::SYS_fsetxattr, libc::EOPNOTSUPP), "no extended attributes"),
    ] {
        let scene: Vec<_> = scene.split(' ').collect();
        let output = lab.caller(&scene, &staged(), "touch ran").output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert_has(String::from_utf8_lossy(&output.stderr), message);
    }
    assert!(!exists("ran") && !exists("inside") && summary().is_empty());
}

fn directory_that_is_no_stage_is_left_alone(lab: &Lab) {
    assert_has(lab.refusal(workspace().stage("../outside")), "holds other files");
    assert_has(Stage::open("../outside").unwrap_err(), "has no stage.json");
    assert_eq!(lab.host("ls -A ../outside"), "canary\n");

    lab.host("mkdir ../stage");
    lab.start(staged()).ok("touch new");
    assert_eq!(lab.host("stat -c %a ../stage"), "700\n");
    let manifest = read("../stage/stage.json");
    for (text, message) in [
        (manifest.replace("\"version\":1", "\"version\":2"), "reads version 1, not 2"),
        (manifest[..20].to_owned(), "stage.json is damaged"),
    ] {
        fs::write("../stage/stage.json", text).unwrap();
        assert_has(Stage::open(STAGE).unwrap_err(), message);
    }
    fs::write("../stage/stage.json", manifest).unwrap();
    lab.host("chmod 755 ../stage");
    assert_has(Stage::open(STAGE).unwrap_err(), "open to other users");
    lab.host("chmod 700 ../stage; touch ../stage/notes; mv ../work ../moved; mkdir ../work");
    assert_has(
        open().apply(Conflicts::Skip).unwrap_err(),
        "not the directory that it was made for",
    );
    open().discard().unwrap();
    assert_eq!(lab.host("ls -A ../stage"), "notes\n");
}

fn staged_masks_hold_when_the_host_saves_the_file(lab: &Lab) {
    lab.repository();
    lab.host("mkdir app; echo old > app/.env");
    let session = lab.start(staged());
    lab.host("sed -i s/old/$CANARY/ app/.env; git config a.b c");
    assert!(!session.reads("app/.env"));
    lab.host("mv app was; cp -r was app; rm -r was");
    assert!(!session.reads("app/.env"));
    session.fails("echo x >> .git/config", "Read-only");
}

fn key_that_the_host_makes_during_a_staged_run_is_hidden(lab: &Lab) {
    let session = lab.start(staged());
    session.ok("echo own > own.key; ln -s own.key link.key");
    lab.host("mkdir app; echo $CANARY | tee .env app/.env own.key link.key > plain");
    assert_eq!(session.ok("cat .env app/.env *.key plain"), format!("own\nown\n{CANARY}\n"));
    assert_eq!(session.ok("rm own.key; cat own.key || :"), "");
    drop(session);
    assert_eq!(apply(Conflicts::Skip), ["link.key", "own.key"]);
    assert_eq!([read(".env"), read("own.key")], [read("plain"), read("plain")]);
}

fn key_is_hidden_though_a_staged_command_looked_for_it_first(lab: &Lab) {
    let session = lab.start(staged());
    session.ok("test ! -e .env; mkdir venv.key; echo own > venv.key/file");
    lab.host("echo $CANARY | tee .env > venv.key");
    assert_eq!(session.ok("cat venv.key/file"), "own\n");
    // A remount has the overlay forget its answers, as a shortage of memory does.
    let (setns, mount) = (libc::SYS_setns, libc::SYS_mount);
    let remount = libc::MS_REMOUNT | libc::MS_NOSUID | libc::MS_NODEV;
    lab.host(&format!(
        "for id in $(cat /proc/$PPID/task/*/children); do \
         if grep -qs \" $PWD .* overlay \" /proc/$id/mountinfo; then init=$id; fi; done; \
         perl -e 'for (shift, shift) {{ open my $ns, $_; syscall({setns}, fileno $ns, 0) == 0 or die $! }} \
         syscall({mount}, 0, shift, 0, {remount}, 0) == 0 or die $!' \
         /proc/$init/ns/user /proc/$init/ns/mnt \"$PWD\""
    ));
    assert_eq!(session.ok("ls .env"), ".env\n");
    assert!(!session.reads(".env"));
}

fn stage_continues_where_the_host_has_since_made_guarded_files(lab: &Lab) {
    lab.host("mkdir removed remade linked");
    lab.start(staged()).ok("rmdir removed remade linked; mkdir remade .env; ln -s remade linked");
    lab.host("for at in . removed remade linked; do echo $CANARY > $at/.env; done; touch removed/.mcp.json");
    let session = lab.start(staged());
    assert_eq!(session.ok("find . | sort"), ".\n./.env\n./linked\n./remade\n");
    session.ok("rm linked; rmdir .env remade; mkdir removed remade linked");
    assert_eq!(session.ok("find . -name .env"), "");
}

fn later_run_sees_a_staged_file_whose_name_the_host_has_since_taken(lab: &Lab) {
    lab.host("mkdir app; echo $CANARY | tee granted.key > plain");
    lab.start(staged().write("granted.key")).ok(
        "echo own | tee .env named.key > app/.mcp.json; sed -i 1p granted.key; mv plain moved.key",
    );
    lab.host("echo $CANARY | tee .env named.key moved.key > app/.mcp.json");
    let session = lab.start(staged().hide("named.key"));
    assert_eq!(session.ok("cat .env app/.mcp.json"), "own\nown\n");
    assert_eq!(session.ok("cat granted.key named.key moved.key"), "");
    assert_eq!(session.ok("rm .env; cat .env || :"), "");
    drop(session);
    apply(Conflicts::Skip);
    assert_eq!(lab.host("cat .env app/.mcp.json"), format!("{CANARY}\n{CANARY}\n"));
}

fn git_directory_outside_a_stage_is_read_only(lab: &Lab) {
    lab.repository();
    lab.host("git worktree add -q ../linked");
    let before = lab.host(STAMPS);
    let session = lab.start(Policy::workspace("../linked").stage(STAGE));
    assert_has(session.hood.enforcement(), "outside the staged workspace");
    assert_eq!(session.ok("echo two > file; git status --short"), " M file\n");
    session.fails("git commit -qam two", "Read-only");
    assert_eq!(lab.host(STAMPS), before);
}

fn stage_on_a_full_disk_is_applied(lab: &Lab) {
    lab.start(staged());
    open().discard().unwrap();
    // The second namespace gives the user back, with no capabilities.
    let as_user =
        format!("unshare --map-user={} --map-group={}", geteuid().as_raw(), getegid().as_raw());
    let script = format!(
        "mkdir ../disk; mount -t tmpfs -o size=2m - ../disk; {as_user} \"$0\" \"$@\"; \
         cat /dev/zero > ../disk/filler || :; if echo > ../disk/more; then exit 1; fi; \
         {as_user} \"$0\" --apply ../disk/stage"
    );
    let scene = ["unshare", "--map-root-user", "--mount", "sh", "-ec", &script];
    let policy = workspace().stage("../disk/stage");
    let output = lab.caller(&scene, &policy, "echo work > notes").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(read("notes"), "work\n");
}
