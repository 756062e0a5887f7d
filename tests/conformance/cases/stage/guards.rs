//! What applying never writes.

use fumehood::stage::Conflicts;

use super::{apply, diff, staged, summary};
use crate::lab::{CANARY, Lab, assert_has, exists, read};

cases![
    applying_follows_no_symlink,
    applying_never_writes_a_hidden_or_protected_path,
    guarded_file_is_applied_with_no_other_name,
    staged_repository_is_applied_without_what_would_run,
    repository_cannot_be_assembled_over_two_stages,
];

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
    // With a shallow search no mount guards the deep file, so only the stage's own check does.
    lab.start(policy.search_depth(4)).ok(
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

fn guarded_file_is_applied_with_no_other_name(lab: &Lab) {
    lab.start(staged()).ok("git init -q new; ln new/.git/config alias");
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host("stat -c %h alias new/.git/config"), "1\n1\n");
}

fn staged_repository_is_applied_without_what_would_run(lab: &Lab) {
    lab.repository();
    lab.host("git init -q 1/2/3/4/5/old");
    let plant = "git config core.fsmonitor 'touch ~/ran'; hooks=$(git rev-parse --git-path hooks); \
                 printf '#!/bin/sh\\ntouch ~/ran' > $hooks/pre-commit; chmod +x $hooks/pre-commit";
    lab.start(staged().search_depth(4)).ok(&format!(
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
