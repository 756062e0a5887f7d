//! Key files that are made or moved while a sandbox runs.

use fumehood::Backend;

use crate::lab::{CANARY, Lab, backend, eventually, exists, read, workspace};

cases![
    key_that_the_host_makes_during_a_run_is_hidden,
    running_command_loses_sight_of_a_new_key,
    commands_own_key_is_hidden_once_the_host_writes_to_it,
    tracked_key_is_visible_while_the_host_checks_it_out,
    tracked_key_that_the_host_edits_is_not_committed_empty,
    key_stays_hidden_when_its_directory_moves,
    new_or_moved_key_is_not_committed_empty,
];

fn key_that_the_host_makes_during_a_run_is_hidden(lab: &Lab) {
    lab.repository();
    lab.host("mkdir private; echo $CANARY > .env.shared; git add -A; git commit -qm two");
    let session = lab.start(workspace().hide("private"));
    assert!(session.reads(".env.shared"));
    let deep = "services/billing/src/main/resources";
    lab.host(&format!(
        "mkdir -p {deep} .ssh; echo $CANARY | tee .env {deep}/.env .ssh/x private/.env plain >> .env.shared; \
         echo \"PRIVATE KEY----- $CANARY\" > tls.pem; git remote add origin https://me:$CANARY@h.test/r"
    ));
    for path in
        [".env", &format!("{deep}/.env"), ".ssh/x", "private/.env", ".env.shared", "tls.pem"]
    {
        assert!(!session.reads(path) && !session.writes(path), "{path}");
    }
    assert!(session.reads("plain"));
    assert_eq!(session.ok("git remote get-url origin"), "https://h.test/r\n");
    session.is_refused("git config user.name Other", "credential");
}

fn running_command_loses_sight_of_a_new_key(lab: &Lab) {
    let session = lab.start(workspace());
    let script = "touch ready; until test -e made; do sleep 0.01; done; \
        timeout 60 sh -c 'while grep -q . new/.env; do sleep 0.01; done'; cat made";
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the command starts", || exists("ready"));
            lab.host("mkdir new; echo $CANARY > new/.env; echo done > m; mv m made");
        });
        assert_eq!(session.ok(script), "done\n");
    });
}

fn commands_own_key_is_hidden_once_the_host_writes_to_it(lab: &Lab) {
    let session = lab.start(workspace());
    session.ok("echo a > .env; echo b >> .env; sed -i s/a/c/ .env; chmod 600 .env; echo d | tee a.key > b.key");
    session.ok("mkdir .ssh; echo e > .ssh/x; echo 'PRIVATE KEY-----' > a.pem; mv b.key c.key");
    assert_eq!(
        session.ok("cat .env a.key c.key .ssh/x a.pem"),
        "c\nb\nd\nd\ne\nPRIVATE KEY-----\n"
    );
    lab.host("echo $CANARY | tee -a .env a.key > .ssh/y");
    assert!(
        [".env", "a.key", ".ssh/y"]
            .iter()
            .all(|path| !session.reads(path) && !session.writes(path))
    );
    session.ok("rm c.key a.pem .ssh/x");
}

fn tracked_key_is_visible_while_the_host_checks_it_out(lab: &Lab) {
    lab.host(
        "git init -q; echo one > .env; git add -A; git commit -qm one; git switch -qc f; \
         echo two > .env; git commit -qam two; git switch -q main",
    );
    let session = lab.start(workspace());
    // Git's own steps, with a command after each.
    lab.host("touch .git/index.lock; rm .env; touch .env");
    assert_eq!(session.ok("cat .env"), "");
    lab.host("echo two > .env");
    assert_eq!(session.ok("cat .env"), "two\n");
    // A command can make that lock too.
    lab.host("echo $CANARY > .env");
    assert!(!session.reads(".env"));
}

fn tracked_key_that_the_host_edits_is_not_committed_empty(lab: &Lab) {
    lab.host("git init -q; echo one | tee .env > .env.test; git add -A; git commit -qm one");
    let session = lab.start(workspace());
    lab.host("echo $CANARY >> .env");
    assert!(!session.reads(".env"));
    session.ok("echo two > .env.test; git commit -qam two");
    assert_eq!(lab.host("git show HEAD:.env HEAD:.env.test"), "one\ntwo\n");
}

fn key_stays_hidden_when_its_directory_moves(lab: &Lab) {
    lab.host(
        "git init -q; mkdir -p apps/web; touch apps/web/a; echo .env > .gitignore; git add -A; \
         git commit -qm one; echo $CANARY > apps/web/.env",
    );
    let session = lab.start(workspace());
    assert!(!session.ok("git mv apps packages; cat packages/web/.env").contains(CANARY));
    assert!(!session.reads("packages/web/.env") && !session.writes("packages/web/.env"));
    for script in
        ["mv packages target", "mv packages .git", "mv packages/web/.env x", "rm packages/web/.env"]
    {
        session.is_refused(script, "keys");
    }
    assert_eq!(read("packages/web/.env").trim(), CANARY);
}

fn new_or_moved_key_is_not_committed_empty(lab: &Lab) {
    lab.host(
        "git init -q; mkdir a b; touch a/file empty.key; echo one > b/x.env; git add -A; git commit -qm one; \
         git worktree add -q tree; echo tree > .gitignore; echo $CANARY | tee a/.env empty.key > b/x.env",
    );
    let session = lab.start(workspace());
    lab.host("echo $CANARY | tee late.key > tree/late.key");
    session.ok("git mv a c; git mv b d");
    for script in ["git add -A", "git add c", "git add late.key", "git -C tree add -A"] {
        if backend() == Backend::Landlock {
            // Git finds the file shorter than its size.
            session.fails(script, "short read");
        } else if backend() == Backend::Docker && !rustix::process::geteuid().is_root() {
            // One of those two, since a mount hides the moved file and the broker the new one.
            session.fails(script, "unable to");
        } else {
            session.is_refused(script, "as empty unless .gitignore lists it");
        }
    }
    session.ok(
        "printf '.env\\nlate.key\\n' >> .gitignore; touch own.key; git add -A; git commit -qm two",
    );
    let files = lab.host("git ls-tree -r --name-only HEAD; git show HEAD:d/x.env");
    assert_eq!(files, ".gitignore\nc/file\nd/x.env\nempty.key\nown.key\none\n");
}
