//! Hidden and protected paths.

use std::fs;

use fumehood::sandbox::Brokering;
use fumehood::{FileError, Policy};

use crate::lab::{
    CANARY, Lab, assert_has, ends_when_the_host_saves, eventually, has_broker, system, workspace,
};

cases![
    key_files_are_hidden_and_examples_are_not,
    what_a_build_reads_as_empty_is_named,
    key_files_are_told_from_fixtures_and_settings,
    globs_hide_at_any_depth,
    start_up_files_and_the_policy_file_are_protected,
    unsearchable_directory_shields_nothing,
    mask_holds_when_the_host_saves_the_file,
    sandbox_ends_when_a_mask_cannot_be_restored,
    twenty_thousand_hidden_files_start,
];

fn hides_by_mounts() -> bool {
    system().brokering() != Brokering::ChangesAndReads
}

/// The command line prints these names at the start.
fn what_a_build_reads_as_empty_is_named(lab: &Lab) {
    lab.host("mkdir app; echo $CANARY | tee .env app/.env app/prod.env > .env.example");
    let session = lab.start(workspace().read("app/prod.env"));
    assert_eq!(session.ok("cat .env app/.env app/prod.env"), format!("{CANARY}\n"));
    let work = lab.top.join("work");
    let named = session.hood.hidden_by_preset().filter_map(|path| path.strip_prefix(&work).ok());
    assert_eq!(Vec::from_iter(named.map(|path| path.to_str().unwrap())), [".env", "app/.env"]);
    assert_has(lab.runtime.block_on(session.hood.files().read(".env")).unwrap_err(), "is hidden");
}

fn key_files_are_hidden_and_examples_are_not(lab: &Lab) {
    let hidden = [
        ".env",
        ".env.local",
        "a/b/c/d/e/.env",
        "prod.env",
        ".envrc",
        "server.key~",
        "terraform.tfvars",
        "id_rsa",
        ".aws/credentials",
        "linked",
        ".devcontainer/.env",
    ];
    let shown = [".env.example", ".env.local.sample", "a/.env/pyvenv.cfg", "node_modules/.env"];
    lab.host(
        "mkdir -p a/b/c/d/e a/.env .aws .devcontainer node_modules; ln -s linked .env.production",
    );
    hidden.iter().chain(&shown).for_each(|path| fs::write(path, CANARY).unwrap());
    let session = lab.start(workspace());
    assert!(hidden.iter().all(|path| !session.reads(path) && !session.writes(path)));
    assert!(shown.iter().all(|path| session.reads(path)));
    assert_eq!(session.ok(". ./.env; cat .env"), "");
    session.is_kept_from("ln .env copy", "cross-device");
    session.symlink_stays(".env.production");
    assert!(lab.start(workspace().read(".env")).reads(".env"));
    assert!(lab.start(workspace().search_depth(4)).reads("a/b/c/d/e/.env"));
}

fn key_files_are_told_from_fixtures_and_settings(lab: &Lab) {
    let deep = "d/".repeat(300);
    lab.host(&format!(
        "git init -q; echo $CANARY | tee fixture.key > .envrc; git add -A; git commit -qm one; \
         mkdir -p plain .ssh {deep}; echo $CANARY | tee .ssh/x ca.pem > {deep}.env; \
         echo \"npmAuthToken: $CANARY\" > .yarnrc.yml; echo \"PRIVATE KEY----- $CANARY\" > tls.pem; \
         printf 'npmAuthToken: \"${{TOKEN:-}}\"\\ncacheFolder: %s' $CANARY > plain/.yarnrc.yml"
    ));
    let session = lab.start(workspace());
    for path in [".yarnrc.yml", "tls.pem", &format!("{deep}.env")] {
        assert!(!session.reads(path), "{path} is readable");
    }
    for path in ["fixture.key", ".envrc", "ca.pem", "plain/.yarnrc.yml"] {
        assert!(session.reads(path), "{path}");
    }
    assert!(session.writes("fixture.key") && !session.writes(".envrc"));
    let mut gaps = session.hood.enforcement().gaps.iter();
    assert!(gaps.all(|gap| gap.routine || gap.name != "tracked-file-visible"));

    let files = session.hood.files();
    let refusal = lab.runtime.block_on(files.read("tls.pem")).unwrap_err();
    assert!(matches!(refusal, FileError::Denied(_)));
    assert_has(refusal, "is hidden");
    assert_has(lab.runtime.block_on(files.list(".ssh")).unwrap_err(), "is hidden");
}

fn globs_hide_at_any_depth(lab: &Lab) {
    lab.host("mkdir -p target/1/2/3/4/5 keys/sub; echo $CANARY | tee target/1/2/3/4/5/a.pem keys/a keys/sub/a > '[id].key'");
    assert!(lab.start(workspace()).reads("target/1/2/3/4/5/a.pem"));
    for glob in ["*.pem", "**/*.pem", "target/**/a.*"] {
        assert!(!lab.start(workspace().hide(glob)).reads("target/1/2/3/4/5/a.pem"));
    }
    let session = lab.start(workspace().hide("k*/a").hide("[id].key"));
    assert!(!session.reads("keys/a") && session.reads("keys/sub/a") && !session.reads("[id].key"));
    assert!(!lab.start(workspace().hide("keys").read("keys/a")).reads("keys/a"));
    assert_has(lab.refusal(workspace().hide("a[")), "unclosed");
}

fn start_up_files_and_the_policy_file_are_protected(lab: &Lab) {
    lab.host("mkdir -p a/.vscode .claude ci/in; echo 'version = 1' | tee .envrc a/.vscode/tasks.json .mcp.json ci/in/x > policy.toml");
    let session =
        lab.start(Policy::load("policy.toml").unwrap().protect("ci").write("ci/in").audit("log"));
    for path in [
        ".envrc",
        "a/.vscode/tasks.json",
        ".claude/settings.json",
        ".mcp.json",
        "policy.toml",
        "ci/in/x",
        "log",
    ] {
        assert!(!session.writes(path), "{path}");
    }
    session.is_kept_from("echo > .envrc", "Read-only file system");
    assert!(!lab.start(workspace().protect("**/in/*")).writes("ci/in/x"));
    assert!(lab.start(workspace().write(".envrc")).writes(".envrc"));
}

fn unsearchable_directory_shields_nothing(lab: &Lab) {
    lab.host("mkdir old; echo $CANARY > old/.env");
    lab.start(workspace()).ok(
        "mkdir a b c; touch a/.exrc b/.exrc c/.exrc || true; chmod 111 a; chmod 555 b; chmod 444 c",
    );
    lab.host("chmod 755 a b c; test ! -e a/.exrc -a ! -e b/.exrc -a ! -e c/.exrc; chmod 0 old");
    let output = lab.start(workspace()).run("chmod 755 old; cat old/.env");
    assert!(!output.stdout.to_string().contains(CANARY));
}

fn mask_holds_when_the_host_saves_the_file(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    let session = lab.start(workspace());
    assert!(!session.reads(".env"));
    if ends_when_the_host_saves() {
        lab.host("sed -i 's/$/ /' .env");
        return eventually("a report", || session.events().contains("the sandbox was ended"));
    }
    for save in
        ["sed -i 's/$/ /' .env", "mv .env .env~; cp .env~ .env", "rm .env; echo $CANARY > .env"]
    {
        lab.host(save);
        // No command runs, so it is the watch that notices.
        let mut events = String::new();
        eventually("a report", || {
            events += &session.events();
            events.contains(".env\" was replaced") || !hides_by_mounts()
        });
        assert!(!session.reads(".env"));
    }
    lab.host("git config user.name Other");
    assert!(!session.writes(".git/config"));
    assert_eq!(session.events().contains("config\" was replaced"), !has_broker());
}

fn sandbox_ends_when_a_mask_cannot_be_restored(lab: &Lab) {
    lab.host("echo $CANARY | tee .env > other");
    let session = lab.start(workspace());
    assert!(!session.reads(".env"));
    lab.host("ln -s other link; mv link .env");
    if !hides_by_mounts() {
        // No mask was lost, and the name now leads to a file that was readable all along.
        return assert_has(session.ok("cat other"), CANARY);
    }
    eventually("a report", || session.events().contains("the sandbox was ended"));
    assert!(lab.runtime.block_on(session.hood.command("true").output()).is_err());
}

fn twenty_thousand_hidden_files_start(lab: &Lab) {
    fs::write("secret", CANARY).unwrap();
    for directory in 0..100 {
        fs::create_dir(directory.to_string()).unwrap();
        (0..200)
            .for_each(|file| fs::hard_link("secret", format!("{directory}/.env.{file}")).unwrap());
    }
    assert_eq!(lab.start(workspace()).ok("cat secret */.env.*"), CANARY);
}
