//! A host with no broker: mounts keep what exists, and new names are quarantined.

use fumehood::{Backend, quarantine};

use crate::lab::{
    CANARY, Lab, assert_has, backend, ends_when_the_host_saves, eventually, exists, read, scaled,
    workspace,
};

cases![
    missing_broker_is_a_gap_and_quarantined_files_can_be_restored,
    committed_start_up_files_are_left_alone,
    new_key_file_is_hidden_whoever_made_it,
    absent_protected_name_is_not_left_in_place,
    name_that_the_host_removed_cannot_be_made_again,
    ancestors_cannot_be_renamed_or_replaced,
    new_repository_stays_less_what_would_run,
    gitlink_in_a_skipped_directory_runs_nothing,
];

fn missing_broker_is_a_gap_and_quarantined_files_can_be_restored(lab: &Lab) {
    let session = lab.start(workspace().write(".mcp.json"));
    let gaps = &session.hood.enforcement().gaps;
    let gap = gaps.iter().find(|gap| gap.name == "no-broker" && !gap.routine).unwrap();
    assert_has(&gap.detail, "another program already intercepts");
    assert!(session.writes(".mcp.json"));
    session.ok("echo x > .envrc; git init -q a; git -C a config core.pager mine");
    drop(session);

    let found = quarantine::list(".".as_ref());
    assert_eq!(found.len(), 2, "{found:?}");
    lab.host("echo other > .envrc");
    assert_has(quarantine::restore(&found[0]).unwrap_err(), "exists");
    assert_has(quarantine::restore(".envrc".as_ref()).unwrap_err(), "was not quarantined");
    lab.host("rm .envrc");
    found.iter().for_each(|path| drop(quarantine::restore(path).unwrap()));
    assert_eq!(lab.host("cat .envrc; git -C a config core.pager"), "x\nmine\n");
}

fn committed_start_up_files_are_left_alone(lab: &Lab) {
    lab.repository();
    lab.host("git switch -qc f; mkdir .vscode; echo mine > .vscode/a; git add -A; git commit -qm f; git switch -q main");
    let session = lab.start(workspace());
    session.ok("git switch -q f; git worktree add -q --detach tree");
    assert_eq!(session.events(), "");
    assert_eq!([read(".vscode/a"), read("tree/.vscode/a")], ["mine\n"; 2]);
    session.ok("echo theirs > .vscode/a; git commit -qam theirs");
    assert!(!exists(".vscode") && exists("tree/.vscode"));
}

fn new_key_file_is_hidden_whoever_made_it(lab: &Lab) {
    let session = lab.start(workspace().write("own.key"));
    lab.host("mkdir deep; echo $CANARY > deep/.env");
    session.ok("echo mine | tee own.key > other.key");
    let seen = session.ok("cat own.key deep/.env other.key");
    // Nothing is mounted in a running container.
    if backend() == Backend::Docker {
        return assert_eq!(seen, format!("mine\n{CANARY}\nmine\n"));
    }
    assert_eq!(seen, "mine\n");
    let mut events = String::new();
    eventually("both are reported", || {
        events += &session.events();
        events.matches("is a new key file").count() == 2
    });
}

fn absent_protected_name_is_not_left_in_place(lab: &Lab) {
    lab.host("mkdir -p old/deep");
    let session = lab.start(workspace().protect("ci/jobs"));
    for (script, name) in [
        ("echo x > .envrc", ".envrc"),
        ("echo again > .envrc", ".envrc"),
        ("mkdir .vscode", ".vscode"),
        ("echo x > a; ln a .mcp.json", ".mcp.json"),
        ("ln -s a old/deep/.envrc", "old/deep/.envrc"),
        ("mkdir -p ~/new/.claude; mv ~/new .", "new/.claude"),
        ("touch lefthook-local.yml", "lefthook-local.yml"),
        ("mkdir -p .github/hooks; touch .github/hooks/h.json", ".github/hooks"),
        ("mkdir -p to/hooks; ln -s ../to old/.github", "old/.github"),
        ("mkdir -p 1/2/3/4/5/6/.zed", "1/2/3/4/5/6/.zed"),
        ("mv a opencode.json", "opencode.json"),
        ("mkdir -p elsewhere/jobs; ln -s elsewhere ci", "ci/jobs"),
        ("mkdir -p ci/jobs", "ci/jobs"),
    ] {
        session.ok(&format!("{script}; ls -d {name}"));
        assert!(!exists(name), "{script}");
        assert_has(session.events(), "was created during the run");
    }
    assert_eq!(read(".envrc.fumehood-blocked"), "x\n");
    assert!(!session.writes("old/.envrc"));

    session.ok("(sleep 0.1; touch .exrc made; sleep 100) &");
    eventually("the daemon writes", || exists("made"));
    drop(session);
    assert!(!exists(".exrc"));
}

fn name_that_the_host_removed_cannot_be_made_again(lab: &Lab) {
    lab.host(
        "git init -q inner; mkdir .vscode .zed; echo mine | tee .vscode/a .zed/a .mcp.json > .exrc",
    );
    let session = lab.start(workspace());
    assert!(!session.writes(".mcp.json"), "it is writable");
    // All within one command, so that no check sees the names absent.
    let script = "touch ready; until test -e go; do sleep 0.01; done; \
        mkdir -p ~/v; echo theirs | tee ~/v/a > new; mv new .mcp.json; cp -r ~/v .; mv v .vscode; \
        git init -q other; git -C other config core.fsmonitor 'touch ran'; mv other/.git inner";
    // A container that cannot mount ends when a protected path is replaced.
    let goes_on = !ends_when_the_host_saves();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the command starts", || exists("ready"));
            lab.host("rm -r .vscode .mcp.json");
            if goes_on {
                lab.host("rm -rf inner/.git .zed; sed -i s/mine/saved/ .exrc");
            }
            std::thread::sleep(scaled(1500));
            lab.host("test -e .zed || { mkdir z; echo mine > z/a; mv z .zed; }; touch go");
        });
        drop(lab.runtime.block_on(session.hood.command("/bin/sh").args(["-ec", script]).output()));
    });
    assert_has(session.events(), "was created during the run");
    drop(session);
    assert!(!exists(".mcp.json") && exists(".mcp.json.fumehood-blocked") && !exists(".vscode"));
    if goes_on {
        assert!(!read("inner/.git/config").contains("fsmonitor"));
        // The host's own save, and contents that came back as they were.
        assert_eq!([read(".exrc"), read(".zed/a")], ["saved\n", "mine\n"]);
    }
}

fn ancestors_cannot_be_renamed_or_replaced(lab: &Lab) {
    lab.host("mkdir -p a/b/.vscode k/l free; echo $CANARY > k/l/.env; touch a/b/file");
    let session = lab.start(workspace());
    session.ok("probe rename free freed");
    for directory in ["a", "a/b", "a/b/.vscode", "k", "k/l"] {
        session
            .fails(&format!("probe rename {directory} moved"), &format!("errno {}", libc::EBUSY));
        session
            .fails(&format!("probe rename freed {directory}"), &format!("errno {}", libc::EBUSY));
    }
    // `git mv` has no fallback for EXDEV.
    session.ok("probe rename a/b/file k/l/file");
}

fn new_repository_stays_less_what_would_run(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace());
    session.ok(
        "arm() { git config -f $1/config core.fsmonitor 'touch ran'; git config -f $1/config user.name Kept; \
           mkdir -p $1/hooks; echo 'touch ran' > $1/hooks/pre-commit; }; \
         git init -q a; arm a/.git; git init -q --bare b; arm b; \
         mkdir -p 1/2/3/4/5; git init -q --separate-git-dir 1/2/3/4/5/far c; arm 1/2/3/4/5/far; \
         mkdir -p .git/modules/x; git init -q --bare .git/modules/x/y; arm .git/modules/x/y; chmod 111 .git/modules/x; \
         git init -q d; echo ../../b > d/.git/commondir; mkdir e f; ln -s ../b e/.git; echo 'gitdir: /tmp/x' > f/.git",
    );
    for git_dir in ["a/.git", "b", "1/2/3/4/5/far", ".git/modules/x/y"] {
        let config = read(format!("{git_dir}/config"));
        assert!(config.contains("Kept") && !config.contains("fsmonitor"), "{git_dir}: {config}");
        assert!(!exists(format!("{git_dir}/hooks/pre-commit")), "{git_dir}");
    }
    assert!(["d/.git/commondir", "e/.git", "f/.git"].iter().all(|path| !exists(path)));
    assert_has(session.events(), "removed core.fsmonitor");
    session.ok("git -C a config alias.st '!touch ran'");
    lab.host("cd a; git status; if git config alias.st; then exit 1; fi; test ! -e ran");
}

fn gitlink_in_a_skipped_directory_runs_nothing(lab: &Lab) {
    lab.repository();
    lab.host("echo target > .gitignore");
    let session = lab.start(workspace());
    let functions = "make() { git init -q $1; git -C $1 commit -q --allow-empty -m one; git add -f $1; }; \
        arm() { git -C $1 config core.fsmonitor \"touch $ran\"; }";
    for script in [
        "make target/a; arm target/a",
        "make target/b; (cd target/b; make venv/c; arm venv/c)",
        "make target/d; git update-index --index-version 4 --split-index; arm target/d",
    ] {
        let ran = lab.top.join("outside/ran");
        session.ok(&format!("ran={}; {functions}; {script}", ran.display()));
        assert_has(session.events(), "removed core.fsmonitor");
        lab.host("git status");
        assert!(!exists(ran), "{script}");
    }
    drop(session);
    // To the next run it is one of the user's.
    lab.host("git -C target/a config alias.st status");
    lab.start(workspace()).run("git -C target/a config core.fsmonitor x");
    let config = read("target/a/.git/config");
    assert!(config.contains("alias") && !config.contains("fsmonitor"), "{config}");
}
