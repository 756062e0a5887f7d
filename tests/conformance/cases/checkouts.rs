//! Git checks out the start-up files that the user committed, and fails on any others.

use fumehood::Policy;

use super::Need;
use crate::lab::{Lab, assert_has, eventually, exists, read, workspace};

cases![
    git_verbs_give_the_same_results_inside_and_outside,
    contents_that_no_commit_has_fail_with_nothing_lost,
    commit_that_a_command_made_is_not_trusted_later,
    forged_object_is_not_trusted,
    packed_and_converted_contents_are_recognised,
    branches_in_a_reftable_are_found: Need::Programs("git 2.45"),
    committed_symlink_is_checked_out_with_its_target_protected,
];

/// `f` changes, adds and removes protected files, and `g` changes others.
const BRANCHES: &str = "git init -q; mkdir .vscode .claude .githooks; seq 9 > .vscode/settings.json; \
    echo 1 | tee file .claude/settings.json .mcp.json .githooks/check .env.shared > .envrc; \
    chmod +x .githooks/check; printf '.wt\\n.claude/worktrees\\n' > .gitignore; git config core.hooksPath .githooks; \
    git add -A; git commit -qm one; \
    git switch -qc f; sed -i 1s/1/f/ .vscode/settings.json; git rm -qr .mcp.json; mkdir -p a/.cursor; \
    echo f | tee a/.cursor/x .envrc .env.shared > .githooks/check; git add -A; git commit -qm f1; \
    echo ff > .envrc; git commit -qam f2; \
    git switch -qc g main; echo g | tee file > .claude/settings.json; git commit -qam g; git switch -q main";

#[rustfmt::skip]
const VERBS: &[&str] = &[
    "switch f", "switch main", "checkout f~1", "checkout g", "switch -c both", "merge --no-edit f",
    "reset --hard g", "rebase f", "reset --hard main", "cherry-pick f~1", "cherry-pick f", "revert --no-edit HEAD",
    "reset --hard main", "checkout f -- .vscode .envrc", "stash", "stash pop", "restore --staged --worktree .",
    "rm -r .vscode .mcp.json", "commit -m removed", "restore --source main .vscode", "stash -u", "stash pop",
    "clean -fd", "switch main", "merge --ff-only f", "reset --hard HEAD~2", "bisect start f main",
    "bisect reset", "worktree add .wt/w f", "-C .wt/w switch g", "-C .wt/w merge --no-edit f",
    "worktree add -b agent .claude/worktrees/a", "-C .claude/worktrees/a status --short", "worktree remove .wt/w",
    "worktree remove .claude/worktrees/a", "gc", "switch f", "sparse-checkout set a", "sparse-checkout disable",
    "clone -q . .wt/clone", "-C .wt/clone switch g", "switch main", "branch -D both", "fsck --no-dangling",
];

fn git_verbs_give_the_same_results_inside_and_outside(lab: &Lab) {
    let dates = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'";
    lab.host(&format!("{dates}; {BRANCHES}; cp -a . ../twin"));
    let session = lab.start(workspace());
    let files = "git rev-parse HEAD; git status --short; find . -name .git -prune -o -printf '%p %y %m\\n' | sort; \
        find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cksum";
    for verb in VERBS {
        let script = format!("{dates}; umask 022; git {verb} >&2; git status --short");
        let outside = lab.host(&format!("cd ../twin; {script}"));
        let inside = session.run(&script);
        assert_eq!(session.events(), "", "git {verb}");
        assert!(inside.outcome.success(), "git {verb}: {inside:?}");
        assert_eq!(inside.stdout.to_string(), outside, "git {verb}");
        assert_eq!(lab.host(files), lab.host(&format!("cd ../twin; {files}")), "git {verb}");
    }
}

fn contents_that_no_commit_has_fail_with_nothing_lost(lab: &Lab) {
    lab.host(BRANCHES);
    lab.host("sed -i 9s/9/m/ .vscode/settings.json; git commit -qam m");
    let (before, head) = (read(".vscode/settings.json"), lab.host("git rev-parse HEAD"));
    let session = lab.start(workspace());
    // Merging the two edits gives a file that is new.
    session.is_refused("git merge --no-edit f", "none of your own commits");
    assert_eq!((read(".vscode/settings.json"), lab.host("git rev-parse HEAD")), (before, head));
    assert!(!exists(".git/index.lock"));
    lab.host("git reset -q --hard; git clean -qfd; echo edit >> .vscode/settings.json");
    session.ok("git stash -q; git stash pop -q; git stash -q; git switch -q f");
    session.is_refused("git stash pop", "none of your own commits");
    assert_has(lab.host("git stash show -p"), "+edit");
}

/// Commits `theirs` as `$path` to the new branch `$branch`, without writing the file.
const PLANT: &str = "export GIT_INDEX_FILE=.git/other; git read-tree main; \
    git update-index --add --cacheinfo 100644,$(echo theirs | git hash-object -w --stdin),$path; \
    git branch $branch $(git commit-tree -p main -m $branch $(git write-tree)); unset GIT_INDEX_FILE";

fn commit_that_a_command_made_is_not_trusted_later(lab: &Lab) {
    lab.host(BRANCHES);
    let session = lab.start(workspace());
    session.ok(&format!("branch=a path=.mcp.json; {PLANT}; git branch old f~1"));
    session.is_refused("git switch a", "none of your own commits");
    drop(session);
    let script = format!("branch=b path=.exrc; {PLANT}; touch planted; sleep 100");
    let mut caller = lab.caller(&[], &workspace(), &script).spawn().unwrap();
    eventually("the command commits", || exists("planted"));
    caller.kill().unwrap();
    caller.wait().unwrap();

    for branch in ["a", "b", "a", "b"] {
        lab.start(workspace())
            .is_refused(&format!("git switch {branch}"), "none of your own commits");
        assert!(read(".mcp.json") == "1\n" && !exists(".exrc"));
    }
    // What the user commits between runs is theirs, and so is the history under a moved tip.
    lab.host("echo later > .mcp.json; git commit -qam later; git switch -q g");
    lab.start(workspace()).ok("git switch -q main; git switch -q old");

    let make = format!(
        "git init -q sub; cd sub; git commit -q --allow-empty -m one; branch=c path=.exrc; {PLANT}"
    );
    lab.start(workspace()).ok(&format!("{make}; cd ..; mv sub moved"));
    lab.start(Policy::workspace("moved")).is_refused("git switch c", "none of your own commits");
}

fn forged_object_is_not_trusted(lab: &Lab) {
    lab.host(BRANCHES);
    let session = lab.start(workspace());
    session.ok(&format!("branch=a path=.vscode/settings.json; {PLANT}"));
    let file = |name| format!(".git/objects/$(git rev-parse {name} | sed 's,..,&/,')");
    for object in [":.vscode/settings.json", ":.vscode"] {
        session.ok(&format!("cp -f {} {}", file(format!("a{object}")), file(format!("f{object}"))));
        session.is_refused("git checkout f -- .vscode", "none of your own commits");
        assert!(!read(".vscode/settings.json").contains("theirs"));
    }
}

fn packed_and_converted_contents_are_recognised(lab: &Lab) {
    lab.host(&BRANCHES.replace("git init -q", "git init -q --object-format=sha256"));
    lab.host(
        "for n in $(seq 12); do echo $n >> .vscode/settings.json; git commit -qam $n; done; \
         git gc -q --aggressive; git config core.autocrlf true",
    );
    let session = lab.start(workspace());
    assert_eq!(session.ok("git switch -q --detach HEAD~11; git status --short"), "");
    assert!(read(".vscode/settings.json").ends_with("9\r\n1\r\n"));
}

fn branches_in_a_reftable_are_found(lab: &Lab) {
    lab.host(&BRANCHES.replace("git init -q", "git init -q --ref-format=reftable"));
    let session = lab.start(workspace());
    assert_eq!(session.ok("git switch -q f; git worktree add -q .wt/w g; git status --short"), "");
    session.ok(&format!("branch=a path=.exrc; {PLANT}"));
    session.hood.end();
    assert_eq!(session.events(), "");
    lab.start(workspace()).is_refused("git switch a", "none of your own commits");
}

fn committed_symlink_is_checked_out_with_its_target_protected(lab: &Lab) {
    lab.host(
        "git init -q; echo mine > shared; git add -A; git commit -qm one; git switch -qc f; \
         ln -s shared .mcp.json; git add -A; git commit -qm f; git switch -q main",
    );
    let session = lab.start(workspace());
    session.is_refused("echo theirs > shared; ln -s shared .mcp.json", "not as you committed it");
    session.ok("git restore shared; git switch -q f; git worktree add -q --detach tree");
    session.is_refused("echo theirs > shared", "coding agents");
    session.is_refused("echo theirs > tree/shared", "coding agents");
    assert_eq!(read("tree/.mcp.json"), "mine\n");
}
