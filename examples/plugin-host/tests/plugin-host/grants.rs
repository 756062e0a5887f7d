use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::host::Host;
use crate::operator::{ENV_CANARY, Operator, assert_has, eventually};

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn the_command_shown_for_a_denied_directory_or_variable_grants_it_to_that_plugin_alone() {
    let operator = Operator::new().with_probes(&["probe", "other"]);
    operator.write("dotfiles/claude/projects/it's $(mine)/usage.jsonl", "42 tokens");
    operator.write("dotfiles/claude/.credentials.json", "canary");
    symlink("dotfiles/claude", operator.path(".claude")).unwrap();
    let host = Host::start(operator, &[]);
    let in_home =
        |plugin: &str, action: &str, path: &str| host.attempt(plugin, "inHome", [action, path]);
    let usage = ".claude/projects/it's $(mine)";

    assert_eq!(in_home("probe", "list", ".only-the-plugin-knows"), "ENOENT");
    assert_eq!(host.attempt("probe", "variable", "NOBODY_HAS_THIS"), Value::Null);
    assert_eq!(in_home("probe", "list", usage), "ENOENT");
    assert_eq!(host.attempt("probe", "variable", "DATABASE_URL"), Value::Null);
    let wanted = format!("read {}", host.operator.path(usage).display());
    assert_eq!(
        host.denied::<2>("probe").map(|[what, _]| what),
        [&*wanted, "read the variable DATABASE_URL"]
    );
    // As plugins do, when they find nothing.
    in_home("probe", "makeDirectory", usage);

    for [_, command] in host.denied::<2>("probe") {
        host.operator.run_in_shell(&command);
    }
    assert_eq!(in_home("probe", "list", usage), json!(["usage.jsonl"]));
    assert_eq!(in_home("probe", "read", &format!("{usage}/usage.jsonl")), "42 tokens");
    assert_eq!(host.attempt("probe", "variable", "DATABASE_URL"), ENV_CANARY);
    assert!(!host.operator.read("state/settings/probe.json").contains(ENV_CANARY));
    assert_eq!(host.get("/probe/manifest").json(200)["denied"], json!([]));
    assert_eq!(in_home("other", "list", usage), "ENOENT");

    let new_file = format!("{usage}/new");
    assert_eq!(in_home("probe", "write", &new_file), "EROFS");
    let [[_, command]] = host.denied("probe");
    assert_has(host.operator.run_in_shell(&command), "grants: write /");
    assert_eq!(in_home("probe", "write", &new_file), "ok");
    assert_eq!(host.operator.read(&new_file), "written");
    assert_eq!(in_home("probe", "read", &format!("{usage}/../../.credentials.json")), "ENOENT");

    assert_has(host.operator.run(&["grant", "probe"]).unwrap(), "grants: none");
    assert_eq!(in_home("probe", "list", usage), "ENOENT");
    assert_eq!(host.attempt("probe", "variable", "DATABASE_URL"), Value::Null);
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_grant_of_the_home_shows_neither_its_keys_nor_the_state() {
    let operator = Operator::new().with_probes(&["probe", "victim"]);
    operator.set_secret("victim", "key");
    for file in [
        "notes/todo",
        "notes/.env",
        ".ssh/id_rsa",
        ".config/gh/hosts.yml",
        "state/plugins/victim/.env",
    ] {
        operator.write(file, "canary");
    }
    let host = Host::start(operator, &[]);
    let in_home = |action, path| host.attempt("probe", "inHome", [action, path]);
    assert_eq!(in_home("list", ""), json!([]));
    let [[_, command]] = host.denied("probe");
    host.operator.run_in_shell(&command);

    assert_has(in_home("list", "").to_string(), "\"notes\"");
    assert_eq!([in_home("read", "notes/todo"), in_home("read", "notes/.env")], ["canary", ""]);
    for hidden in [
        ".ssh/id_rsa",
        ".config/gh/hosts.yml",
        "state/key.json",
        "state/settings/victim.json",
        "state/plugins/victim/index.js",
    ] {
        assert!(host.operator.path(hidden).exists());
        assert_eq!(in_home("read", hidden), "ENOENT", "{hidden}");
    }
    assert_eq!(in_home("list", "state/plugins"), json!(["probe"]));
    assert_eq!(
        [in_home("write", "notes/todo"), in_home("write", "state/data/probe/own")],
        ["EROFS", "ok"]
    );
}

#[test]
#[ignore = "needs Node, git, user namespaces and cgroups"]
fn a_writable_grant_keeps_its_hooks_and_no_grant_follows_a_later_symlink() {
    let operator = Operator::new().with_probes(&["probe"]);
    for file in ["work/file", "work/.vscode/tasks.json", "shown/file", "private/file"] {
        operator.write(file, "intact");
    }
    crate::mocks::shell(&operator.path("work"), "git init -q");
    operator.run(&["grant", "probe", "--write", "work", "--read=~/shown"]).unwrap();
    let host = Host::start(operator, &[]);
    let attempt = |action, name| host.attempt("probe", action, host.operator.path(name));
    assert_eq!([attempt("write", "work/file"), attempt("read", "shown/file")], ["ok", "intact"]);
    for protected in ["work/.git/hooks/pre-commit", "work/.vscode/tasks.json"] {
        let before = fs::read(host.operator.path(protected)).ok();
        assert_ne!(attempt("write", protected), "ok");
        assert_eq!(fs::read(host.operator.path(protected)).ok(), before);
    }

    host.enable("probe", false);
    fs::remove_dir_all(host.operator.path("shown")).unwrap();
    symlink("private", host.operator.path("shown")).unwrap();
    host.enable("probe", true);
    assert_eq!([attempt("read", "shown/file"), attempt("read", "private/file")], ["ENOENT"; 2]);
    host.log_with("leads elsewhere; grant it again");
}

#[test]
fn a_grant_or_a_host_that_cannot_hold_is_refused_with_the_reason() {
    let operator = Operator::new();
    operator.place("clock", None);
    for (arguments, reason) in [
        (["grant", "--read", "absent"].as_slice(), "No such file"),
        (&["grant", "--read", "state/plugins"], "every plugin's secrets"),
        (&["grant", "--write", "."], "every plugin's secrets"),
        (&["grant", "--env", "A=1", "--env", "not a name=hunter2"], "NAME=VALUE"),
        (&["grant", "--env", "UNSET_HERE"], "not set here"),
        (&["grant", "--env", "PASSWORD=hunter2"], "under 8 bytes"),
        (&["allow", "192.168.1.20:8080"], "write --private 192.168.1.20:8080"),
        (&["allow", "localhost"], "port"),
    ] {
        let error =
            operator.run(&[&[arguments[0], "clock"], &arguments[1..]].concat()).unwrap_err();
        assert_has(&error, reason);
        assert!(!error.contains("hunter2"));
    }
    assert_has(operator.run(&["list"]).unwrap(), "hosts: none\tsecrets: none\tgrants: none");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_flood_of_forged_denials_is_capped_and_cannot_hide_a_command() {
    let operator = Operator::new().with_probes(&["probe"]);
    let sly = operator.write("files/a\nrm -rf ~\u{202e}", "");
    let plain: Vec<_> = (0..40).map(|n| operator.write(&format!("files/{n}"), "")).collect();
    let host = Host::start(operator, &[]);
    let lines = [&sly].into_iter().chain(&plain).map(|path| format!("{}\n", json!(["read", path])));
    let reports = format!("not JSON\n{}\n{}", "x".repeat(20_000), lines.collect::<String>());
    assert_eq!(host.attempt("probe", "report", reports), "ok");
    let denied = || host.get("/probe/manifest").json(200)["denied"].take();
    eventually(|| denied().as_array().unwrap().len() == 19);
    assert!(!denied().to_string().contains("rm -rf"));
}
