//! Commits, refs and objects in a stage.

use fumehood::stage::Conflicts;

use super::{apply, open, staged};
use crate::lab::{Lab, assert_has, exists, read};

cases![
    commit_applies_after_the_host_ran_git_status,
    index_that_a_command_only_refreshed_is_no_conflict,
    commit_is_not_applied_without_its_index,
    branch_that_is_named_is_applied_with_its_objects,
    skipping_conflicts_loses_no_branch,
    tidying_on_either_side_loses_no_git_object,
];

fn commit_applies_after_the_host_ran_git_status(lab: &Lab) {
    for (version, format) in [(2, "sha1"), (4, "sha1"), (4, "sha256")] {
        lab.host(&format!(
            "rm -rf .git ./*; git init -q --object-format={format}; echo one | tee file > file-too; \
             git add -A; git commit -qm one; git update-index --index-version {version}"
        ));
        lab.start(staged()).ok("echo new > new; git add new; git commit -qm two");
        let before = lab.host("cksum .git/index");
        assert_ne!(lab.host("touch -d 2001-01-01 file; git status -s; cksum .git/index"), before);
        lab.start(staged()).ok("git commit -q --allow-empty -m three");
        assert_eq!(apply(Conflicts::Refuse), [""; 0]);
        assert_eq!(lab.host("git status -s; git log --format=%s"), "three\ntwo\none\n");
    }
}

fn index_that_a_command_only_refreshed_is_no_conflict(lab: &Lab) {
    lab.repository();
    lab.start(staged()).ok("touch -d 2001-01-01 file; git update-index --refresh");
    assert!(exists("../stage/upper/.git/index"));
    lab.host("touch mine; git add mine");
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host("git status -s"), "A  mine\n");
}

fn commit_is_not_applied_without_its_index(lab: &Lab) {
    lab.repository();
    lab.start(staged()).ok("echo new > new; git add new; git commit -qm two");
    lab.host("git update-index --chmod=+x file");
    assert_has(apply(Conflicts::Skip).join(" "), ".git/index");
    assert_eq!(lab.host("git commit -qm mine; git log --format=%s --diff-filter=D"), "");
    assert_eq!(lab.host("git log --format=%s; cat new"), "mine\none\nnew\n");
}

fn branch_that_is_named_is_applied_with_its_objects(lab: &Lab) {
    lab.repository();
    lab.start(staged()).ok("echo new > new; git add new; git commit -qm two");
    open().apply_paths([".git/refs/heads/main"], Conflicts::Refuse).unwrap();
    assert_eq!(lab.host("git fsck; git log --format=%s; ls"), "two\none\nfile\n");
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
