//! Hidden and protected paths.

use std::fs;

use fumehood::{Backend, FileError, Policy};

use crate::lab::{CANARY, Lab, assert_has, backend, eventually, exists, read, scaled, workspace};

cases![
    key_files_are_hidden_and_examples_are_not,
    key_files_are_told_from_fixtures_and_settings,
    globs_hide_at_any_depth,
    start_up_files_and_the_policy_file_are_protected,
    absent_protected_name_is_not_left_in_place,
    name_that_the_host_removed_cannot_be_made_again,
    unsearchable_directory_shields_nothing,
    ancestors_cannot_be_renamed_or_replaced,
    mask_holds_when_the_host_saves_the_file,
    sandbox_ends_when_a_mask_cannot_be_restored,
    twenty_thousand_hidden_files_start,
];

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
    session.fails("ln .env copy", "cross-device");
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
    session.fails("echo > .envrc", "Read-only file system");
    assert!(!lab.start(workspace().protect("**/in/*")).writes("ci/in/x"));
    assert!(lab.start(workspace().write(".envrc")).writes(".envrc"));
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
    let goes_on = backend() != Backend::Docker || rustix::process::geteuid().is_root();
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

fn unsearchable_directory_shields_nothing(lab: &Lab) {
    lab.host("mkdir old; echo $CANARY > old/.env");
    lab.start(workspace())
        .ok("mkdir a b c; touch a/.envrc b/.envrc c/.envrc; chmod 111 a; chmod 555 b; chmod 444 c");
    lab.host("chmod 755 a b c; test ! -e a/.envrc -a ! -e b/.envrc -a ! -e c/.envrc; chmod 0 old");
    let output = lab.start(workspace()).run("chmod 755 old; cat old/.env");
    assert!(!output.stdout.to_string().contains(CANARY));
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

fn mask_holds_when_the_host_saves_the_file(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    let session = lab.start(workspace());
    assert!(!session.reads(".env"));
    // Only root can mount in a container, so anyone else's ends.
    if backend() == Backend::Docker && !rustix::process::geteuid().is_root() {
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
            events.contains(".env\" was replaced")
        });
        assert!(!session.reads(".env"));
    }
    lab.host("git config user.name Other");
    assert!(!session.writes(".git/config"));
    assert_has(session.events(), "config\" was replaced");
}

fn sandbox_ends_when_a_mask_cannot_be_restored(lab: &Lab) {
    lab.host("echo $CANARY | tee .env > other");
    let session = lab.start(workspace());
    assert!(!session.reads(".env"));
    lab.host("ln -s other link; mv link .env");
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
