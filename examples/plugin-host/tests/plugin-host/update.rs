use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::host::{Host, reversed};
use crate::mocks::Mocks;
use crate::operator::{Operator, assert_has, eventually, is_running, manifest, names_in};

/// Writes the probe, at this version, into the directory `source`.
fn write_source(operator: &Operator, name: &str, version: &str) {
    let mut manifest = manifest(name);
    manifest["server"] = "server.mjs".into();
    manifest["version"] = version.into();
    operator.write("source/manifest.json", manifest.to_string());
    operator.write("source/index.js", version);
    operator.write("source/server.mjs", include_str!("../plugins/probe.mjs"));
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn updating_a_local_plugin_restarts_it_with_its_data_secrets_and_hosts() {
    let operator = Operator::new();
    write_source(&operator, "probe", "1");
    operator.write("source/dropped", "");
    operator.run(&["install", "--local", "source"]).unwrap();
    let secret = operator.set_secret("probe", "key");
    operator.run(&["allow", "probe", "api.example.test"]).unwrap();
    let host = Host::start(operator, &[]);
    let notes = host.operator.path("state/data/probe/notes");
    assert_eq!(host.attempt("probe", "write", &notes), "ok");
    let first_run = host.attempt("probe", "run", ());

    write_source(&host.operator, "probe", "2");
    fs::remove_file(host.operator.path("source/dropped")).unwrap();
    assert_has(host.operator.run(&["install", "--local", "source"]).unwrap_err(), "`update`");
    let printed = host.operator.run(&["update", "probe"]).unwrap();
    assert_has(printed, "The probe 2\tenabled\thosts: api.example.test\tsecrets: key");

    assert_eq!(host.get("/probe/assets/index.js").text, "2");
    assert!(!host.operator.path("state/plugins/probe/dropped").exists());
    assert_ne!(host.attempt("probe", "run", ()), first_run);
    assert_eq!(host.attempt("probe", "read", &notes), "written");
    let echo = host.get("/probe/rpc/echo").json(200);
    assert_eq!(echo["headers"]["x-plugin-secret-key"], reversed(&secret));
    assert_eq!(names_in(host.operator.path("state/drafts")), [""; 0]);
}

#[test]
#[ignore = "needs Node, npm, OpenSSL, user namespaces and cgroups"]
fn an_update_from_git_that_fails_leaves_the_old_version() {
    let operator = Operator::new();
    let mocks = Mocks::start(&operator);
    let commit = |name: &str, code: &str, build: &str| {
        let package = json!({ "scripts": { "build": build }, "dependencies": { name: "1.0.0" } });
        let package = package.to_string();
        let manifest = manifest(name).to_string();
        mocks.repository(
            "clock",
            &[("manifest.json", &manifest), ("package.json", &package), ("index.js", code)],
        )
    };
    mocks.publish("clock", "");
    operator.run(&["install", &commit("clock", "1", "true")]).unwrap();
    operator.set_secret("clock", "key");
    operator.write("state/data/clock/notes", "kept");

    for (name, build, cause) in
        [("clock", "exit 7", "`npm run build`"), ("other", "true", "holds other")]
    {
        commit(name, "2", build);
        assert_has(operator.run(&["update", "clock"]).unwrap_err(), cause);
        assert_eq!(operator.read("state/plugins/clock/index.js"), "1");
    }
    let mark = format!("600.{}", std::process::id());
    commit("clock", "2", &format!("sleep {mark}"));
    for (fault, cause) in [("changed", "EINTEGRITY"), ("cut", "`npm install`")] {
        operator.write("mocks/packages/clock/fault", fault);
        assert_has(operator.run(&["update", "clock"]).unwrap_err(), cause);
        assert_eq!(operator.read("state/plugins/clock/index.js"), "1");
    }
    let steps: [(_, &dyn Fn() -> bool); 2] =
        [("stalled", &|| mocks.requests().contains(".tgz")), ("", &|| is_running(&mark))];
    for (fault, is_under_way) in steps {
        operator.write("mocks/packages/clock/fault", fault);
        operator.write("mocks/requests.log", "");
        let mut update = operator.command(&["update", "clock"]).spawn().unwrap();
        eventually(is_under_way);
        update.kill().unwrap();
        update.wait().unwrap();
        eventually(|| !is_running(&mark));
        assert_eq!(operator.read("state/plugins/clock/index.js"), "1");
    }
    commit("clock", "3", "true");
    assert_has(operator.run(&["update", "clock"]).unwrap(), "secrets: key");
    assert_eq!(operator.read("state/plugins/clock/index.js"), "3");
    assert_eq!(operator.read("state/data/clock/notes"), "kept");
}

#[test]
#[ignore = "needs user namespaces and cgroups"]
fn a_broken_plugin_with_no_recorded_source_is_updated_from_a_named_one() {
    let operator = Operator::new();
    operator.place("clock", None);
    // As 0.1.0 wrote it.
    let settings = r#"{"version": 1, "enabled": false, "hosts": [], "secrets": {}}"#;
    operator.write("state/settings/clock.json", settings);
    operator.set_secret("clock", "key");
    operator.write("state/plugins/clock/manifest.json", "broken");
    write_source(&operator, "clock", "2");

    assert_has(operator.run(&["update", "clock"]).unwrap_err(), "`update clock --local DIR`");
    let printed = operator.run(&["update", "clock", "--local", "source"]).unwrap();
    assert_has(printed, "The clock 2\tdisabled\thosts: none\tsecrets: key");
    write_source(&operator, "clock", "3");
    assert_has(operator.run(&["update", "clock"]).unwrap(), "The clock 3");
}

/// `../released` is what 0.1.0 wrote for the probe and a disabled `clock`, with a dummy key and secrets.
#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn what_the_first_release_stored_opens_whole_and_survives_an_update() {
    let operator = Operator::new().with_probes(&["probe"]);
    operator.place("clock", None);
    for file in ["key.json", "settings/probe.json", "settings/clock.json", "data/probe/notes"] {
        let stored = fs::read(format!("{}/tests/released/{file}", env!("CARGO_MANIFEST_DIR")));
        let path = operator.write(&format!("state/{file}"), stored.unwrap());
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    }
    let host = Host::start(operator, &[]);
    let assert_whole = || {
        let listed = host.operator.run(&["list"]).unwrap();
        assert_has(&listed, "The clock\tdisabled\thosts: none\tsecrets: token\t");
        assert_has(
            &listed,
            "hosts: api.example.test, 192.168.1.20:8080\tsecrets: api_key, other\t",
        );
        let echo = host.get("/probe/rpc/echo").json(200);
        assert_eq!(echo["headers"]["x-plugin-secret-api_key"], reversed("the first dummy value"));
        assert_eq!(echo["headers"]["x-plugin-secret-other"], reversed("the second dummy value"));
        assert_eq!(host.attempt("probe", "inHome", ["read", "notes"]), "written");
    };
    assert_whole();
    write_source(&host.operator, "probe", "2");
    host.operator.run(&["update", "probe", "--local", "source"]).unwrap();
    host.operator.run(&["grant", "probe", "--env", "MODE=new"]).unwrap();
    assert_whole();
}

#[test]
fn remove_deletes_nothing_without_a_yes() {
    let operator = Operator::new();
    operator.place("clock", None);
    operator.set_secret("clock", "key");
    let notes = operator.write("state/data/clock/notes", "kept");
    for answer in ["", "\n", "n\n", "yesterday\n"] {
        let error = operator.run_with_input(&["remove", "clock"], answer).unwrap_err();
        assert_has(&error, "Delete clock with its data and secrets?");
        assert_has(&error, "--yes");
        assert_has(operator.run(&["list"]).unwrap(), "secrets: key");
        assert!(notes.exists());
    }
    operator.run_with_input(&["remove", "clock"], "Y\r\n").unwrap();
    assert!(!notes.exists());
    assert_eq!(operator.run(&["list"]).unwrap(), "No plugin is installed.\n");
}
