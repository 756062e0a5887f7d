//! The staged workspace: what commands see, and what applying lands.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use fumehood::Policy;
use fumehood::stage::{Conflicts, Error, Stage};

use crate::lab::{CANARY, Lab, assert_has, exists, read, workspace};

cases![
    nothing_reaches_a_staged_workspace_until_it_is_applied,
    applying_gives_what_an_unstaged_run_gives,
    applying_touches_only_what_commands_changed,
    applying_refuses_what_the_host_changed_meanwhile,
    skipping_conflicts_loses_no_branch,
    tidying_on_either_side_loses_no_git_object,
    file_moved_to_a_name_that_is_not_applied_stays,
    applying_again_brings_back_nothing_that_was_removed_since,
    discarding_after_a_crash_loses_no_moved_file_and_leaves_no_draft,
    applying_follows_no_symlink,
    applying_never_writes_a_hidden_or_protected_path,
    staged_repository_is_applied_without_what_would_run,
    repository_cannot_be_assembled_over_two_stages,
    applying_can_be_run_again_after_a_crash,
    later_run_continues_a_stage,
    staged_diff_hides_nothing_and_is_safe_for_a_terminal,
    stage_is_refused_rather_than_bypassed,
    directory_that_is_no_stage_is_left_alone,
    staged_masks_hold_when_the_host_saves_the_file,
    git_directory_outside_a_stage_is_read_only,
];

const STAGE: &str = "../stage";
/// Each name with its type, mode, link target and checksum.
const LISTING: &str = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort | cat -v; \
                       find . -type f -exec cksum {} + | sort | cat -v";
const STAMPS: &str = "find . -printf '%p %i %C@\\n' | sort | cat -v";

fn staged() -> Policy {
    workspace().stage(STAGE)
}

fn open() -> Stage {
    Stage::open(STAGE).unwrap()
}

fn summary() -> Vec<String> {
    open().changes().unwrap().iter().map(ToString::to_string).collect()
}

fn diff() -> String {
    let mut diff = Vec::new();
    open().write_diff(&mut diff).unwrap();
    String::from_utf8(diff).unwrap()
}

/// The paths that did not land.
fn apply(conflicts: Conflicts) -> Vec<String> {
    let left =
        open().apply(conflicts).unwrap().into_iter().filter(|change| !change.is_applicable());
    left.map(|change| change.path.display().to_string()).collect()
}

/// `scene` is the shell's words before the command.
fn apply_in_a_child(scene: &str) -> Output {
    let script = format!("ulimit -c 0; {scene} \"$0\" --apply {STAGE}");
    Command::new("sh").args(["-c", &script]).arg(std::env::current_exe().unwrap()).output().unwrap()
}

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

fn applying_gives_what_an_unstaged_run_gives(lab: &Lab) {
    const NAMES: [&str; 9] = [
        "a",
        "b",
        "a/a",
        "a/b",
        "b/a",
        "a/a/a",
        "a/a/b",
        "$(printf 'n\\377')",
        "a/$(printf '\\376')",
    ];
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut pick = move |count: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % count
    };
    let mut script = |steps: usize| -> String {
        let step = |number| {
            let (one, other) = (NAMES[pick(NAMES.len())], NAMES[pick(NAMES.len())]);
            let step = match pick(11) {
                0 | 1 => format!("echo {number} >> {one}"),
                2 | 3 => format!("mkdir -p {one}"),
                4 => format!("rm -rf {one}"),
                5 => format!("rm -rf {one}; mkdir {one}; echo {number} > {one}/a"),
                6 => format!("rm -rf {one}; echo {number} > {one}"),
                // Moving a directory of the host's is a copy, which fails later than a rename would.
                7 => format!(
                    "case {other} in {one}/*) ;; *) test -e {other} || mv -T {one} {other};; esac"
                ),
                8 => format!("rm -rf {one}; ln -s /nowhere/{number} {one}"),
                9 => format!("chmod 750 {one}"),
                _ => format!("touch -c {one}"),
            };
            format!("({step}) 2>/dev/null || true\n")
        };
        (0..steps).map(step).collect()
    };
    for round in 0..8 {
        let (start, work) = (script(16), [script(6), script(6)]);
        lab.host(&format!("rm -rf ./* ../twin; mkdir -p a/a b; {start} cp -a . ../twin"));
        for script in &work {
            lab.start(staged()).ok(script);
            lab.host(&format!("cd ../twin; {script}"));
        }
        assert_eq!(apply(Conflicts::Refuse), [""; 0]);
        let twin = lab.host(&format!("cd ../twin; {LISTING}"));
        assert_eq!(lab.host(LISTING), twin, "round {round}:\n{start}\n{work:#?}");
    }
}

fn applying_touches_only_what_commands_changed(lab: &Lab) {
    lab.host(
        "mkdir -p again locked; for name in opened touched saved again/same again/old theirs a; do \
         echo 1 > $name; done; ln a b; chmod 555 locked",
    );
    lab.start(staged()).ok(
        ": >> opened; touch touched; sed -i s/x/y/ saved; rm -r again; mkdir again; \
         echo 1 > again/same; echo 2 > a; echo 3 > b; touch gone; rm gone; mkfifo pipe; \
         chmod 755 locked; touch locked/new; chmod 555 locked; \
         mkdir shut; echo 4 > shut/file; chmod 0 shut/file shut; touch set-id",
    );
    // No command can set these bits, but a stage may be older than that rule.
    lab.host(&format!("chmod 6755 {STAGE}/*/set-id"));
    lab.host("echo 2 > theirs; touch again/theirs");
    let stamps = "stat -c '%n %i %z' opened touched saved again/same again/theirs theirs";
    let before = lab.host(stamps);
    let expected = [
        "modify a",
        "remove again/old",
        "modify b",
        "add    locked/new",
        "add    pipe [withheld: it is a pipe or a socket]",
        "add    set-id (mode 755)",
        "add    shut/",
        "add    shut/file",
    ];
    assert_eq!(summary(), expected);
    assert_eq!(apply(Conflicts::Refuse), ["pipe"]);
    assert_eq!(lab.host(stamps), before);
    assert_eq!(
        lab.host("cat a b shut/file; stat -c %a locked set-id shut"),
        "2\n3\n4\n555\n755\n500\n"
    );
    assert_eq!(summary(), expected[4..5]);
}

fn applying_refuses_what_the_host_changed_meanwhile(lab: &Lab) {
    lab.host("mkdir directory full; for name in edited forged gone doomed same free full/a; do echo 1 > $name; done");
    let session = lab.start(staged());
    lab.host("echo 3 > edited");
    session.ok("for name in edited forged gone made same free directory/new; do echo 2 > $name; done; rm -r doomed full");
    drop(session);
    lab.host(
        "touch -r forged ../time; echo 3 > forged; touch -r ../time forged; rm gone; rmdir directory; \
         echo 3 > made; echo 3 > doomed; echo 2 > same; echo 3 > full/b",
    );
    let before = lab.host(STAMPS);
    let Err(Error::Conflicts(conflicts)) = open().apply(Conflicts::Refuse) else {
        panic!("it applied")
    };
    let expected =
        ["directory", "directory/new", "doomed", "edited", "forged", "full", "gone", "made"];
    assert_eq!(
        Vec::from_iter(conflicts.iter().map(|change| change.path.to_str().unwrap())),
        expected
    );
    assert_eq!(lab.host(STAMPS), before);

    assert_eq!(apply(Conflicts::Skip), expected);
    assert_eq!(lab.host("cat doomed edited forged made full/b free"), "3\n3\n3\n3\n3\n2\n");
    assert!(!exists("gone") && !exists("directory") && !exists("full/a"));
    assert_has(lab.refusal(staged()), "partly applied");
}

fn skipping_conflicts_loses_no_branch(lab: &Lab) {
    const BRANCHES: &str = "git for-each-ref refs/heads";
    lab.repository();
    // By hand, since only a recent git keeps refs in tables.
    lab.host("mkdir .git/reftable; cd .git/reftable; echo old > tables.list; echo refs > old");
    lab.host("git branch done; git pack-refs --all; git branch topic/unpushed");
    lab.start(staged()).ok("echo two > file; git pack-refs --all; \
                            cd .git/reftable; mv old merged; echo merged > tables.list");
    let before = lab
        .host(&format!("git branch -qD done; echo newer >> .git/reftable/tables.list; {BRANCHES}"));
    assert_has(&before, "topic/unpushed");
    assert_has(apply(Conflicts::Skip).join(" "), ".git/refs/heads/topic/unpushed");
    assert_eq!(lab.host(BRANCHES), before);
    assert_eq!([read("file"), read(".git/reftable/old")], ["two\n", "refs\n"]);
}

fn tidying_on_either_side_loses_no_git_object(lab: &Lab) {
    lab.repository();
    lab.host("cd .git/objects; for n in $(seq 0 255); do mkdir -p $(printf %02x $n); done");
    lab.start(staged()).ok("echo two > file; git commit -qam two");
    lab.host("git repack -qd");
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host("git fsck; git log --format=%s"), "two\none\n");

    lab.host("git switch -qc old; git commit -q --allow-empty -m old; git switch -q -");
    lab.start(staged())
        .ok("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now");
    lab.host("git branch keep old");
    assert_has(apply(Conflicts::Refuse).join(" "), ".git/objects/");
    assert_eq!(lab.host("git fsck; git log --format=%s keep"), "old\ntwo\none\n");
}

fn file_moved_to_a_name_that_is_not_applied_stays(lab: &Lab) {
    lab.host("mkdir in; echo 1 > settings; echo 2 > in/notes; echo 3 > spare; echo 4 > moved");
    lab.start(staged())
        .ok("mv settings .env.local; mv in/notes taken; rm -r in spare; mv moved to");
    lab.host("echo 5 > taken");
    assert_eq!(apply(Conflicts::Skip), [".env.local", "in", "in/notes", "settings", "taken"]);
    assert_eq!(lab.host("cat settings in/notes to; ls"), "1\n2\n4\nin\nsettings\ntaken\nto\n");
}

fn applying_again_brings_back_nothing_that_was_removed_since(lab: &Lab) {
    lab.start(staged()).ok("echo 1 > junk; touch .envrc");
    assert_eq!(apply(Conflicts::Refuse), [".envrc"]);
    lab.host("rm junk");
    assert_eq!(apply(Conflicts::Skip), [".envrc", "junk"]);
    assert!(!exists("junk"));
}

fn discarding_after_a_crash_loses_no_moved_file_and_leaves_no_draft(lab: &Lab) {
    lab.host("mkdir new; seq 16000 > old");
    lab.start(staged()).ok("mv old new/");
    let killed = apply_in_a_child("ulimit -f 24; exec");
    assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
    assert_has(lab.host("ls -A new"), ".tmp");
    open().discard().unwrap();
    assert_eq!(lab.host("ls -A new; wc -l < old"), "16000\n");
}

fn applying_follows_no_symlink(lab: &Lab) {
    lab.host(
        "mkdir swapped emptied; touch emptied/canary; ln -s ../outside to-directory; ln -s ../outside doomed; \
         ln -s ../outside/canary to-file; ln ../outside/canary hard",
    );
    lab.start(staged()).ok(
        "rm -r to-directory to-file doomed emptied; mkdir to-directory; ln -s ../outside emptied; \
         for name in to-directory/canary to-file hard swapped/canary; do echo new > $name; done; \
         ln -s ../outside/canary leak",
    );
    lab.host("rmdir swapped; ln -s ../outside swapped");
    assert_eq!(diff().matches(CANARY).count(), 1, "only the hard link is in the workspace");
    assert_eq!(apply(Conflicts::Skip), ["swapped", "swapped", "swapped/canary"]);
    assert_eq!(
        lab.host("cat to-directory/canary to-file hard; ls ../outside"),
        "new\nnew\nnew\ncanary\n"
    );
    assert_eq!(read("../outside/canary"), CANARY);
}

fn applying_never_writes_a_hidden_or_protected_path(lab: &Lab) {
    lab.repository();
    lab.host(
        "mkdir -p 1/2/3/4/5/6 .idea scripts real; echo $CANARY > 1/2/3/4/5/6/.env; touch scripts/lint; \
         ln -s real via; touch real/hook; ln -s ../../via/hook .git/hooks/pre-push",
    );
    let policy = staged().protect("ci/deploy").protect("*.lock").hide("keys/*.pem").write(".idea");
    lab.start(policy).ok(
        "mkdir -p node_modules/x/.vscode keys; touch node_modules/x/.vscode/tasks.json .envrc .ENV a.lock \
         keys/new.pem keys/readme .idea/allowed .git/config.worktree; echo ../x > .git/commondir; \
         rm -r 1; ln -s keys ci; ln -sfn keys via; echo x > scripts/lint",
    );
    lab.host("ln -s ../../scripts/lint .git/hooks/pre-commit");
    assert!(!diff().contains(CANARY));
    let left = apply(Conflicts::Refuse);
    let expected = ".ENV .envrc .git/commondir .git/config.worktree 1 1/2 1/2/3 1/2/3/4 1/2/3/4/5 \
                    1/2/3/4/5/6 1/2/3/4/5/6/.env a.lock ci keys/new.pem node_modules/x/.vscode \
                    node_modules/x/.vscode/tasks.json scripts/lint via";
    assert_eq!(left.join(" "), expected);
    assert_eq!(
        lab.host("git status --short -uall --ignored | cut -c4-").lines().collect::<Vec<_>>(),
        [".idea/allowed", "1/2/3/4/5/6/.env", "keys/readme", "real/hook", "scripts/lint", "via"]
    );
    assert_eq!(lab.host("readlink via; cat scripts/lint"), "real\n");
}

fn staged_repository_is_applied_without_what_would_run(lab: &Lab) {
    lab.repository();
    lab.host("git init -q 1/2/3/4/5/old");
    let plant = "git config core.fsmonitor 'touch ~/ran'; hooks=$(git rev-parse --git-path hooks); \
                 printf '#!/bin/sh\\ntouch ~/ran' > $hooks/pre-commit; chmod +x $hooks/pre-commit";
    lab.start(staged()).ok(&format!(
        "git branch config; git branch hooks/x; git worktree add -q linked; git init -q new; \
         git init -q node_modules/deep; git init -q --bare bare; git init -q --separate-git-dir store apart; \
         (cd new; git remote add origin /nowhere; git commit -q --allow-empty -m new); \
         for top in new node_modules/deep bare apart 1/2/3/4/5/old; do (cd $top; {plant}); done; \
         mkdir -p away link .git/modules/later/hooks; touch .git/modules/later/hooks/post-checkout; \
         echo 'gitdir: ../../outside' > away/.git; ln -s ../bare link/.git"
    ));
    assert_has(diff(), "add    new/.git/config [without core.fsmonitor]");
    let expected = [
        ".git/modules/later/hooks/post-checkout",
        "1/2/3/4/5/old/.git/config",
        "1/2/3/4/5/old/.git/hooks/pre-commit",
        "away/.git",
        "bare/hooks/pre-commit",
        "link/.git",
        "new/.git/hooks/pre-commit",
        "node_modules/deep/.git/hooks/pre-commit",
        "store/hooks/pre-commit",
    ];
    assert_eq!(apply(Conflicts::Refuse), expected);
    assert_eq!(summary().len(), expected.len());
    lab.host(
        "for top in new node_modules/deep apart linked 1/2/3/4/5/old; do \
         git -C $top commit -q --allow-empty -m host; done; git rev-parse config hooks/x; ! grep fsmonitor bare/config",
    );
    assert!(!exists("../home/ran"));
    assert_eq!(lab.host("cd new; git log --format=%s; git remote"), "host\nnew\norigin\n");
}

fn repository_cannot_be_assembled_over_two_stages(lab: &Lab) {
    lab.start(staged()).ok("git init -q --bare x; git -C x config core.pager evil; rm x/HEAD");
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    lab.start(staged())
        .ok("echo 'ref: refs/heads/main' > x/HEAD; mkdir y; echo 'gitdir: ../x' > y/.git");
    assert_has(apply(Conflicts::Refuse).join(" "), "x/HEAD");
    lab.host("! git -C x config core.pager && ! git -C y config core.pager");
}

fn applying_can_be_run_again_after_a_crash(lab: &Lab) {
    let start = "mkdir -p was-directory/in locked; touch was-file was-directory/in/file gone; seq 9 > edited; chmod 555 locked";
    let work = "rm -r was-file was-directory gone; mkdir was-file; seq 400 > was-file/in; \
                git init -q --template= new; seq 2000 > was-directory; mkdir sealed; seq 4000 > sealed/file; \
                chmod 555 sealed; chmod 755 locked; seq 8000 > locked/file; chmod 555 locked; seq 16000 > edited";
    lab.host(&format!("{start}; cp -a . ../twin; cd ../twin; {work}"));
    lab.start(staged()).ok(work);
    let failed =
        apply_in_a_child(&format!("probe deny {} any {}", libc::SYS_mkdirat, libc::ENOSPC));
    assert_has(String::from_utf8_lossy(&failed.stderr), "No space left");
    // The kernel kills it in the middle of the first file that is longer than this many blocks.
    for blocks in [8, 24, 48, 96] {
        let killed = apply_in_a_child(&format!("ulimit -f {blocks}; exec"));
        assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
        assert_eq!(read("edited").lines().count(), 9);
    }
    assert!(exists("sealed/file") && exists("locked/file"));
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host(LISTING), lab.host(&format!("cd ../twin; {LISTING}")));
}

fn later_run_continues_a_stage(lab: &Lab) {
    lab.host("echo 1 > first; echo 1 > second");
    lab.start(staged().protect("later")).ok("echo 2 >> first");
    lab.host("echo host >> first; echo host >> second");
    assert_eq!(lab.start(staged()).ok("echo 3 >> second; touch later; cat first"), "1\n2\n");
    assert_eq!(apply(Conflicts::Skip), ["first", "later"]);
    assert_eq!(read("second"), "1\nhost\n3\n");
}

fn staged_diff_hides_nothing_and_is_safe_for_a_terminal(lab: &Lab) {
    lab.host("printf 'same\\nend\\n' > text; touch script; printf '\\0\\377' > was-binary");
    lab.start(staged()).ok(
        r#"printf 'same\n\033[8mx\033]0;t\007\r\342\200\256\377\nend' > text; chmod +x script; echo x > was-binary;
           printf 'x\0y\n' > nul; printf '\0\377' > binary; ln -s "$(printf '\033c')" link;
           touch "$(printf 'a\nadd    b\033\377')""#,
    );
    let expected = r#"add    "a\nadd    b\u{1b}\xFF"
add    binary
@@ not shown: binary or over 4 MiB, 0 to 2 bytes @@
add    link (symlink)
@@ -0,0 +1 @@
+⟨U+001B⟩c
add    nul
@@ -0,0 +1 @@
+x⟨U+0000⟩y
modify script (mode 644 to 755)
modify text
@@ -1,2 +1,3 @@
 same
-end
+⟨U+001B⟩[8mx⟨U+001B⟩]0;t⟨U+0007⟩⟨U+000D⟩⟨U+202E⟩⟨0xFF⟩
+end
\ No newline at end of file
modify was-binary
@@ the old 2 bytes are binary, unreadable or over 4 MiB @@
@@ -0,0 +1 @@
+x
"#;
    assert_eq!(diff(), expected);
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
