//! Git works, and nothing that the host's git would run can be changed.

use fumehood::{Backend, Policy};

use crate::lab::{
    CANARY, Lab, assert_has, backend, ends_when_the_host_saves, eventually, exists, has_broker,
    read, workspace,
};

cases![
    everyday_git_works,
    git_works_in_a_linked_worktree_and_a_subdirectory,
    forged_worktree_pointer_earns_no_grant,
    hooks_and_config_stay_unchanged,
    linked_and_relocated_hooks_stay_unchanged,
    planted_git_config_cannot_exhaust_the_caller,
    scripts_that_the_config_names_stay_unchanged,
    credentials_in_the_config_are_not_shown,
    source_directory_with_head_and_objects_is_ordinary,
    hidden_files_are_never_committed_empty,
    repository_made_inside_ignores_hidden_files,
    adding_a_name_to_the_index_does_not_unhide_it,
];

const EVERYDAY: &str = "changes=$(git status --porcelain); test -z \"$changes\"; \
    git init -q inner; rm -rf inner; git switch -qc topic; echo two > new; git add -A; \
    git commit -qm two; echo three >> new; git stash -q; git stash pop -q; git commit -qam three; \
    git rebase -q --force-rebase HEAD~2; git gc -q; git log -1 --format=%an";

fn everyday_git_works(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    let session = lab.start(workspace());
    assert_eq!(session.ok(EVERYDAY), "Lab\n");
    session.ok(
        "git worktree add -q tree; git -C tree commit -q --allow-empty -m four; git init -q inner",
    );
    assert_eq!(session.events(), "");
    assert_eq!(lab.host("git log --format=%s; git ls-files"), "three\ntwo\none\nfile\nnew\n");
}

fn git_works_in_a_linked_worktree_and_a_subdirectory(lab: &Lab) {
    lab.repository();
    lab.host("mkdir sub; git worktree add -q ../linked");
    let session = lab.start(Policy::workspace("../linked"));
    session.ok(EVERYDAY);
    session.is_denied("cat ../work/file", "No such file");
    lab.host("git -C ../linked switch -q --detach; git branch -qD topic");
    std::env::set_current_dir("sub").unwrap();
    assert_has(lab.start(Policy::default()).ok(&format!("pwd; {EVERYDAY}")), "work/sub\n");
}

fn forged_worktree_pointer_earns_no_grant(lab: &Lab) {
    lab.host("cd ../outside; git init -q; git add -A; git commit -qm one; git worktree add -q ../linked; cp canary .git");
    lab.host("cp ../linked/.git .git");
    assert!(lab.start(Policy::workspace("../linked")).reads(lab.top.join("outside/.git/canary")));
    assert!(!lab.start(workspace()).reads(lab.top.join("outside/.git/canary")));
}

fn hooks_and_config_stay_unchanged(lab: &Lab) {
    lab.repository();
    lab.host(
        "git clone -q . ../outside/lib; git -c protocol.file.allow=always submodule -q add ../outside/lib a/b/c/d/e/lib; \
         git init -q nested; git init -q --bare bare; git worktree add -q tree; touch shared; git config include.path ../shared; \
         touch bare/config.worktree .git/hooks/x nested/.git/hooks/x bare/hooks/x .git/modules/a/b/c/d/e/lib/hooks/x; \
         for top in nested a/b/c/d/e/lib; do mkdir $top/own; git -C $top config core.hooksPath own; done",
    );
    let session = lab.start(workspace());
    assert!(session.writes(".git/description"));
    let module = ".git/modules/a/b/c/d/e/lib";
    for git_dir in [".git", "nested/.git", "bare", module] {
        for name in ["hooks/pre-commit", "config", "config.worktree", "commondir"] {
            assert!(!session.writes(format!("{git_dir}/{name}")), "{git_dir}/{name} is writable");
        }
        for directory in [&format!("{git_dir}/hooks"), git_dir] {
            session.is_kept_from(
                &format!("probe rename {directory} x"),
                &format!("errno {}", libc::EBUSY),
            );
        }
    }
    for path in [
        "tree/.git",
        "a/b/c/d/e/lib/.git",
        ".git/worktrees/tree/commondir",
        ".git/worktrees/tree/config.worktree",
        "shared",
        "nested/own/pre-commit",
        "a/b/c/d/e/lib/own/pre-commit",
    ] {
        assert!(!session.writes(path), "{path}");
    }
    session.is_kept_from("echo > bare/config.worktree", "Read-only file system");
    session.is_kept_from("git config core.fsmonitor evil", "busy");
    lab.host("git worktree add -q ../linked");
    let linked = lab.start(Policy::workspace("../linked"));
    assert!(
        ["work/.git/config", "linked/.git"].iter().all(|path| !linked.writes(lab.top.join(path)))
    );
}

fn linked_and_relocated_hooks_stay_unchanged(lab: &Lab) {
    lab.repository();
    lab.host("mkdir hooks; touch check; ln -s ../check hooks/pre-push; rm -r .git/hooks; ln -s ../hooks .git/hooks; git add -A; git commit -qm hooks");
    let session = lab.start(workspace());
    session.ok(EVERYDAY);
    assert!(
        ["hooks/pre-commit", ".git/hooks/pre-commit", "check"]
            .iter()
            .all(|path| !session.writes(path))
    );
    session.symlink_stays(".git/hooks");
    drop(session);

    lab.host("mkdir -p tools/hooks; git config core.hooksPath tools/hooks; git config --global core.hooksPath .githooks");
    let session = lab.start(workspace());
    assert!(session.writes("tools/other") && !session.writes("tools/hooks/pre-commit"));
    let output = session.run("git init -q inner; mkdir .githooks inner/.githooks");
    assert_eq!(output.outcome.success(), !has_broker());
    assert!(!exists(".githooks") && !exists("inner/.githooks"));
}

fn planted_git_config_cannot_exhaust_the_caller(lab: &Lab) {
    lab.host(
        "mkdir -p links 1/objects 2/objects 3/objects; touch 1/HEAD 2/HEAD 3/HEAD; cd links; \
         for n in $(seq 20); do ln -s nowhere $n; done; cd ..; \
         (echo '[core]'; yes 'hooksPath = ../links' | head -1000) > 1/config",
    );
    assert!(!lab.start(workspace()).writes("links/hook"));
    lab.host("(printf '[a \"%0999999d\"]\\n' 0; yes k | head -100000) > 2/config");
    assert_has(lab.refusal(workspace()), "does not parse");
    lab.host(
        "printf '#%03000000d' 0 > large; \
         for n in 1 2 3; do printf '[include]\\npath = ../large' > $n/config; done",
    );
    assert_has(lab.refusal(workspace()), "over 8 MiB of git config");
}

fn scripts_that_the_config_names_stay_unchanged(lab: &Lab) {
    lab.repository();
    lab.host(
        "mkdir tools; touch tools/watch tools/strip.py tools/mine; git config core.fsmonitor tools/watch; \
         git config filter.a.clean 'python3 tools/strip.py file'; git config diff.a.textconv ./later; \
         git config --global alias.mine '!tools/mine'",
    );
    let session = lab.start(workspace());
    for script in ["tools/watch", "tools/strip.py", "tools/mine", "later"] {
        assert!(!session.writes(script), "{script} is writable");
    }
    assert!(session.writes("file") && session.writes("tools/other"));
}

fn credentials_in_the_config_are_not_shown(lab: &Lab) {
    lab.host(
        "git init -q --object-format=sha256; echo one > file; git add -A; git commit -qm one; \
         git remote add origin https://me:$CANARY@h.test/r; git config include.path more; \
         git config -f .git/more http.extraHeader \"Authorization: Bearer $CANARY\"",
    );
    let session = lab.start(workspace());
    let shows_the_copy = || {
        let seen = session.ok("cat .git/config .git/more; git config --list; git remote -v");
        assert!(!seen.contains(CANARY), "a credential is shown");
        assert_has(seen, "origin\thttps://h.test/r");
        let seen =
            lab.runtime.block_on(session.hood.files().read_to_string(".git/config")).unwrap();
        assert!(seen.contains("https://h.test/r") && !seen.contains(CANARY), "{seen}");
        assert!(!session.writes(".git/config"));
    };
    shows_the_copy();
    session.ok(EVERYDAY);
    assert!(lab.start(workspace().read(".git/config")).reads(".git/config"));
    lab.host("git config user.name Other");
    if ends_when_the_host_saves() {
        return eventually("a report", || session.events().contains("the sandbox was ended"));
    }
    shows_the_copy();
    assert_has(read(".git/config"), CANARY);
}

fn source_directory_with_head_and_objects_is_ordinary(lab: &Lab) {
    lab.repository();
    let make =
        "mkdir -p $at/head $at/objects $at/hooks; echo 'a: b' | tee $at/config > $at/hooks/use";
    lab.host(&format!("at=old; {make}"));
    let session = lab.start(workspace());
    session.ok(&format!("at=new; {make}"));
    assert_eq!(session.events(), "");
    assert!(["old/config", "new/config", "new/hooks/use"].iter().all(|path| session.writes(path)));
}

fn hidden_files_are_never_committed_empty(lab: &Lab) {
    lab.host("git init -q; echo $CANARY | tee .env.same .env.edited 'my key.pem' > .env; git add .env.* *.pem; git commit -qm one; echo more >> .env.edited");
    let session = lab.start(workspace().hide("*.pem"));
    assert!(
        session.reads(".env.same") && !session.reads(".env.edited") && !session.reads("my key.pem")
    );
    let gaps = session.hood.enforcement().to_string();
    assert_has(&gaps, "\".env.same\" is not hidden");
    assert_has(&gaps, "is hidden, but git tracks it");
    // With no mounts, every repository has the same ignores.
    let force = if backend() == Backend::Landlock { "-f" } else { "" };
    session.ok(&format!("touch new; git add -A; git commit -qm two; cd ${{TMPDIR:-/tmp}}; git init -q other; cd other; touch .env; git add {force} .env"));
    assert_eq!(lab.host("git show --name-only --format="), "new\n");
    assert_eq!(lab.host("git show 'HEAD:my key.pem'").trim(), CANARY);
}

fn adding_a_name_to_the_index_does_not_unhide_it(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    lab.start(workspace()).ok(
        "git update-index --add --cacheinfo 100644,$(git rev-parse :file),.env; git commit -qm two",
    );
    assert!(!lab.start(workspace()).reads(".env"));
}

fn repository_made_inside_ignores_hidden_files(lab: &Lab) {
    lab.host("mkdir -p a b; touch a/file b/file; echo $CANARY | tee .env a/.env > b/.env");
    let session = lab.start(workspace());
    assert_eq!(session.ok("cd a; git init -q; git add -A; git ls-files; rm -rf .git"), "file\n");
    assert_eq!(session.ok("git init -q; git add -A; git ls-files"), "a/file\nb/file\n");
}
