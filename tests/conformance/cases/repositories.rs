//! Git's config takes inert changes, and no repository, old or new, gains anything that git runs.

use crate::lab::{Lab, assert_has, exists, read, workspace};

cases![
    remotes_branches_and_submodules_can_be_set_up,
    config_refuses_programs_and_redirection,
    new_repository_gets_no_hook_or_program,
    files_that_a_new_head_would_put_to_use_are_judged,
    pointer_must_lead_to_a_guarded_git_directory,
    scripts_are_protected_in_new_work_trees,
    only_a_commands_own_repository_can_be_removed,
    repository_with_worktrees_keeps_its_head,
    submodule_can_be_removed_and_set_up_again,
    each_refused_key_is_reported,
];

fn remotes_branches_and_submodules_can_be_set_up(lab: &Lab) {
    lab.repository();
    lab.host(
        "git clone -q --bare . lib.git; git init -q --bare x; \
         git -c protocol.file.allow=always submodule -q add $PWD/lib.git a/lib; git commit -qm lib; \
         git submodule -q deinit --all; rm -rf .git/modules",
    );
    let session = lab.start(workspace());
    session.ok(
        "git remote add up x; git push -qu up main; git push -qu up main; git branch -m other; \
         git remote add old x; git remote rename old new; git remote remove new; \
         git config user.name Kept; git init -q; git -c protocol.file.allow=always submodule -q update --init",
    );
    assert_eq!(session.events(), "");
    let facts = "git rev-parse --abbrev-ref HEAD @{u}; git config user.name; git config core.filemode; \
        git -C a/lib status --porcelain; cat a/lib/file";
    assert_eq!(lab.host(facts), "other\nup/main\nKept\ntrue\none\n");
}

fn config_refuses_programs_and_redirection(lab: &Lab) {
    lab.repository();
    lab.host(
        "git init -q --bare x; git remote add origin x; git push -qu origin main; git branch local",
    );
    let before = read(".git/config");
    let session = lab.start(workspace());
    // A move that fails must not make it the command's.
    session.fails("git init -q own; mv -T own/.git .git", "not empty");
    for (verb, reason) in [
        ("config core.fsmonitor x", "core.fsmonitor is not known to be harmless"),
        ("config core.worktree ../x", "core.worktree"),
        ("config http.proxy x", "http.proxy"),
        ("config remote.new.promisor true", "promisor"),
        ("config include.path x", "include.path"),
        ("remote set-url origin y", "fetches or pushes"),
        ("remote set-url --push origin y", "fetches or pushes"),
        ("config branch.main.remote y", "fetches or pushes"),
        ("config branch.local.pushRemote y", "fetches or pushes"),
    ] {
        session.is_refused(&format!("git {verb}"), reason);
        assert!(read(".git/config") == before && !exists(".git/config.lock"), "{verb}");
    }
    session.ok("git push -qu origin local; git branch -qD local; git push -qu origin main");
    // A descriptor to the lock file does not reach the config.
    session.ok("cp .git/config l; exec 3>> l; mv l .git/config; echo '[core] pager = x' >&3");
    assert_eq!(read(".git/config"), before);
    lab.start(workspace().write(".git/config")).ok("git config core.fsmonitor x");
    assert_has(read(".git/config"), "fsmonitor");
}

fn new_repository_gets_no_hook_or_program(lab: &Lab) {
    lab.repository();
    lab.host("echo target > .gitignore");
    let session = lab.start(workspace());
    session.ok(
        "git init -q target/x; git -C target/x commit -q --allow-empty -m one; git add -f target/x; \
         git init -q --bare b; git init -q --separate-git-dir far c; git init -q --bare .git/modules/m",
    );
    assert_eq!(session.events(), "");
    assert!(!read("target/x/.git/config").contains("symlinks"));
    for git_dir in ["target/x/.git", "b", "far", ".git/modules/m"] {
        let arm = format!("git config -f {git_dir}/config core.fsmonitor 'touch ran'");
        session.is_refused(&arm, "core.fsmonitor");
        session.ok(&format!("touch {git_dir}/hooks/.update.sample.aB3dEf"));
        session.is_refused(&format!("cp file {git_dir}/hooks/pre-commit"), "hooks");
        session.is_refused(&format!("cd {git_dir}/hooks; mv update.sample update"), "hooks");
        session.is_refused(&format!("echo .. > {git_dir}/commondir"), "commondir");
        session.is_refused(&format!("ln -s /tmp/x {git_dir}/COMMIT_MSG"), "COMMIT_MSG");
    }
    lab.host("git status");
    assert!(!exists("ran") && !exists("target/x/ran"));
}

fn files_that_a_new_head_would_put_to_use_are_judged(lab: &Lab) {
    let session = lab.start(workspace());
    session.ok("mkdir -p a/objects a/refs b/hooks c; echo '[core] pager = x' > a/config; touch b/HEAD b/hooks/x");
    session.is_refused("touch a/HEAD", "a/config");
    session.is_refused("touch h; mv h a/HEAD", "a/config");
    session.is_refused("mkdir b/objects", "b/hooks/x");
    session.is_refused("mv a c/.git", "core.pager");
    session.ok("git init -q --bare d; mv d/HEAD d/away; echo '[core] pager = x' >> d/config");
    session.is_refused("mv d/away d/HEAD", "d/config");
    // A descriptor from before does not reach the config.
    session.ok("exec 3> a/config; touch a/HEAD; echo '[core] pager = x' >&3");
    assert_eq!(read("a/config"), "");
}

fn pointer_must_lead_to_a_guarded_git_directory(lab: &Lab) {
    lab.host("git init -q --bare ../outside/r");
    let session = lab.start(workspace());
    session.ok("git init -q --bare r; mkdir a b plain; ln -s r link; echo 'gitdir: ../r' > a/.git");
    assert_eq!(session.ok("touch b/.git; touch b/.git; rm b/.git; cat a/.git"), "gitdir: ../r\n");
    for target in ["../../outside/r", "../link", "/tmp/absent", "../plain/../r"] {
        session.is_refused(&format!("echo 'gitdir: {target}' > b/.git"), "must lead straight");
        assert!(!exists("b/.git"), "{target}");
    }
    session.is_refused("echo 'gitdir: ../link' > a/.git", "must lead straight");
    session.is_refused("ln -s ../r b/.git", "b/.git");
    session.is_refused("rm -r r; ln -s ../outside/r r", "leads through it");
    assert_eq!(read("a/.git"), "gitdir: ../r\n");
}

fn scripts_are_protected_in_new_work_trees(lab: &Lab) {
    lab.host(
        "git init -q; mkdir tools; echo mine > tools/clean; git add -A; git commit -qm one; \
         git config filter.a.clean tools/clean; git config --global core.hooksPath .githooks",
    );
    let session = lab.start(workspace());
    assert_eq!(session.ok("git worktree add -q tree; cat tree/tools/clean"), "mine\n");
    assert!(!session.writes("tree/tools/clean") && session.writes("tree/tools/other"));
    session.is_refused("mv tools old; ln -s old tools", "tools");
    session.is_refused("mkdir -p a/.githooks; touch a/.githooks/x; git init -q a", "a/.githooks");
}

fn only_a_commands_own_repository_can_be_removed(lab: &Lab) {
    lab.repository();
    lab.host("git init -q users");
    let session = lab.start(workspace());
    session.ok(
        "git clone -q . own; mv own moved; cp -r moved copy; git -C copy status; rm -r moved copy; \
         git worktree add -q tree; git worktree move tree other; git worktree remove other",
    );
    assert_eq!(session.events(), "");
    session.is_refused("mv users moved", "users/.git/config");
    session.is_refused("rm -rf users", "users/.git/config");
    drop(session);
    // The scripts that an unreadable config names could not be protected.
    lab.start(workspace()).ok("chmod 0 .git/config");
    if !rustix::process::geteuid().is_root() {
        assert_has(lab.refusal(workspace()), "cannot read the git config");
    }
}

fn repository_with_worktrees_keeps_its_head(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace());
    session.ok("git clone -q --bare . x; git -C x worktree add -q ../w");
    session.ok("git -C x symbolic-ref HEAD refs/heads/w");
    for script in ["rm x/HEAD", "mv x/HEAD away", "mv x/objects away; rm x/HEAD"] {
        session.is_refused(script, "linked worktrees");
    }
    session.ok("mv away x/objects");
    session.is_refused("echo '[core] fsmonitor = x' >> x/config", "config");
    session.ok("git -C x worktree remove ../w; rm -r x");
}

fn submodule_can_be_removed_and_set_up_again(lab: &Lab) {
    lab.repository();
    lab.host(
        "git clone -q --bare . lib.git; git -c protocol.file.allow=always submodule -q add $PWD/lib.git lib; \
         git commit -qm lib; git worktree add -q tree",
    );
    let session = lab.start(workspace());
    session.is_refused("rm tree/.git", "tree/.git");
    assert_eq!(session.ok("git submodule -q deinit lib; ls -A lib"), "");
    session.ok("git submodule -q update --init");
    assert_eq!(lab.host("git status --porcelain -uno; cat lib/file"), "one\n");
}

fn each_refused_key_is_reported(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace());
    session.ok("for key in pager editor pager; do git config core.$key x || true; done");
    let events = session.events();
    assert_eq!(events.lines().count(), 2, "{events}");
    assert_has(events, "core.editor");
}
