use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::{fs, thread};

use serde_json::json;

use crate::host::Host;
use crate::operator::{Operator, assert_has, eventually, is_running, names_in, random};

fn start_daemon(host: &Host, plugin: &str) -> String {
    let mark = random();
    assert_eq!(host.attempt(plugin, "daemon", &mark), "ok");
    eventually(|| is_running(&mark));
    mark
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_server_has_four_variables_reads_its_directory_and_the_project_and_writes_only_its_data() {
    let operator = Operator::new().with_probes(&["probe", "victim"]);
    operator.set_secret("victim", "key");
    for file in [
        "prøject/file",
        "canary",
        "state/data/victim/file",
        "state/plugins/probe/file",
        "bin/deploy.sh",
    ] {
        operator.write(file, "intact");
    }
    let host = Host::start(operator, &["--project", "prøject"]);
    let attempt = |action, name| host.attempt("probe", action, host.operator.path(name));

    let path = host.attempt("probe", "variable", "PATH");
    assert!(
        path.as_str()
            .unwrap()
            .ends_with(":/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin")
    );
    let home = host.operator.path("state/data/probe");
    assert_eq!(
        host.attempt("probe", "env", ()),
        json!({ "PATH": path, "HOME": home, "NODE_ENV": "production", "PLUGIN_NAME": "probe" })
    );
    assert_eq!(attempt("write", "state/data/probe/file"), "ok");
    assert_eq!(host.operator.read("state/data/probe/file"), "written");
    for readable in ["prøject/file", "state/plugins/probe/file"] {
        assert_eq!(attempt("write", readable), "EROFS");
        assert_eq!(attempt("read", readable), "intact");
    }
    for absent in [
        "canary",
        "bin/deploy.sh",
        "state/key.json",
        "state/settings/victim.json",
        "state/data/victim/file",
        "state/plugins/victim/index.js",
    ] {
        let before = host.operator.read(absent);
        assert_eq!(attempt("read", absent), "ENOENT", "{absent}");
        attempt("write", absent);
        assert_eq!(host.operator.read(absent), before);
    }
    let hosts_memory = format!("/proc/{}/environ", host.process.id());
    assert_eq!(host.attempt("probe", "read", hosts_memory), "ENOENT");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn the_projects_key_files_look_empty_to_a_server() {
    let key_files = [
        ".env",
        ".env.local",
        ".npmrc",
        "a/b/c/d/e/f/.env",
        "keys/id_rsa",
        ".ENV.bak",
        "prod.tfvars",
        "tls/server.key",
    ];
    for project in ["project", "[my] {pro,ject}*", r"back\slash [1]", r"only\backslash"] {
        let operator = Operator::new().with_probes(&["probe"]);
        for file in key_files.iter().chain(&["source.js", ".aws/credentials", "shared"]) {
            operator.write(&format!("{project}/{file}"), "canary");
        }
        symlink("../shared", operator.path(&format!("{project}/a/.env"))).unwrap();
        let remote = "git init -q && git remote add origin https://user:hunter2@git.test/app";
        crate::mocks::shell(&operator.path(project), remote);
        let host = Host::start(operator, &["--project", project]);
        let path = |file: &str| host.operator.path(&format!("{project}/{file}"));
        let read = |file: &str| host.attempt("probe", "read", path(file));

        assert_eq!(read("source.js"), "canary");
        for file in key_files.iter().chain(&["a/.env"]) {
            assert_eq!(read(file), "", "{project}/{file}");
            assert_eq!(fs::read_to_string(path(file)).unwrap(), "canary");
        }
        assert_eq!(read(".aws/credentials"), "ENOENT");
        assert_has(read(".git/config").to_string(), "git.test/app");
        assert!(!read(".git/config").to_string().contains("hunter2"));

        // As an editor saves it.
        fs::write(path("saved"), "canary").unwrap();
        fs::rename(path("saved"), path(".env")).unwrap();
        eventually(|| read(".env") == "");
    }
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_server_reaches_only_granted_hosts_and_nothing_else_reaches_it() {
    let host = Host::with_probes(&["probe", "victim"], &[]);
    let decoys = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [granted, other] = decoys.each_ref().map(|decoy| decoy.local_addr().unwrap().port());
    let connect = |port: u16| host.attempt("probe", "connect", port);
    let port_of =
        |plugin| u16::try_from(host.attempt(plugin, "port", ()).as_u64().unwrap()).unwrap();
    let hosts_port = host.origin.rsplit(':').next().unwrap().parse().unwrap();

    assert_eq!(connect(port_of("probe")), "ok");
    for port in [granted, hosts_port, port_of("victim")] {
        assert_eq!(connect(port), "ECONNREFUSED");
    }
    let own_network = fs::read_link("/proc/self/ns/net").unwrap();
    let network_of = |plugin| host.attempt(plugin, "readLink", "/proc/self/ns/net");
    assert_has(network_of("victim").as_str().unwrap(), "net:");
    assert!(![json!(own_network), network_of("probe")].contains(&network_of("victim")));

    host.operator.run(&["allow", "probe", &format!("127.0.0.1:{granted}")]).unwrap();
    assert_eq!([connect(granted), connect(other)], ["ok", "ECONNREFUSED"]);
    assert_has(host.attempt("probe", "env", ())["HTTPS_PROXY"].as_str().unwrap(), "127.0.0.1");
    assert_eq!(host.attempt("victim", "connect", granted), "ECONNREFUSED");

    host.operator.run(&["allow", "probe"]).unwrap();
    assert_eq!(connect(granted), "ECONNREFUSED");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_stop_asks_first_and_then_ends_the_whole_tree() {
    let mut host = Host::with_probes(&["disabled", "deleted", "removed", "last"], &[]);
    let stop_and_check = |plugin: &str, stop: &(dyn Fn() + Sync)| {
        let mark = start_daemon(&host, plugin);
        host.attempt(plugin, "noteTerm", ());
        stop();
        assert!(!is_running(&mark), "{plugin}");
        host.log_with(&format!("[{plugin}] ignoring SIGTERM"));
        host.log_with(&format!("{plugin}: its server was ended by signal 9"));
    };
    thread::scope(|scope| {
        scope.spawn(|| stop_and_check("disabled", &|| host.enable("disabled", false)));
        let delete = || drop(host.call("DELETE", "/deleted", "").json(200));
        scope.spawn(move || stop_and_check("deleted", &delete));
        stop_and_check("removed", &|| {
            drop(host.operator.run(&["remove", "--yes", "removed"]).unwrap())
        });
    });
    assert_eq!(host.get("/disabled/manifest").json(200)["serverRunning"], false);
    assert_eq!(names_in(host.operator.path("state/data")), ["disabled", "last"]);

    let mark = start_daemon(&host, "last");
    let term = format!("kill -TERM {}", host.process.id());
    assert!(Command::new("sh").args(["-c", &term]).status().unwrap().success());
    assert!(host.process.wait().unwrap().success());
    assert!(!is_running(&mark));
    host.log_with("last: its server was ended by signal 15");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn no_process_outlives_a_crash_of_its_server_or_of_the_host() {
    let mut host = Host::with_probes(&["probe"], &[]);
    let (mark, run) = (start_daemon(&host, "probe"), host.attempt("probe", "run", ()));
    host.get("/probe/rpc/crash").error(502, "bad_reply");
    host.log_with("probe: its server exited with code 3");
    eventually(|| !is_running(&mark));
    assert_eq!(host.get("/probe/manifest").json(200)["serverRunning"], false);
    assert_ne!(host.attempt("probe", "run", ()), run, "an RPC starts it again");

    let mark = start_daemon(&host, "probe");
    host.process.kill().unwrap();
    eventually(|| !is_running(&mark));
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn memory_and_pids_are_limited_for_each_plugin() {
    let host = Host::with_probes(&["greedy", "modest"], &["--memory", "128MiB", "--pids", "40"]);
    assert_eq!(host.attempt("greedy", "fork", 5), "ok");
    assert_eq!(host.attempt("greedy", "fork", 40), "EAGAIN");
    assert_eq!(host.attempt("modest", "fork", 5), "ok");

    assert_eq!(host.attempt("greedy", "allocate", 8), "ok");
    host.call("POST", "/greedy/rpc/attempt", r#"["allocate", 256]"#).error(502, "bad_reply");
    host.log_with("greedy: its server was killed at the memory limit");
    assert_eq!(host.attempt("modest", "allocate", 8), "ok");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_server_that_never_gets_ready_fails_its_callers_together_and_is_ended() {
    let operator = Operator::new().with_probes(&["probe"]);
    operator.place("silent", Some("setInterval(() => process.stdout.write('.'.repeat(9999)), 1)"));
    operator.place("broken", Some("throw new Error('at the start')"));
    let host = Host::start(operator, &[]);
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                assert_has(host.get("/silent/rpc/x").error(503, "not_running"), "within 10 s");
            });
        }
        assert_has(host.get("/broken/rpc/x").error(503, "not_running"), "before it was ready");
        assert_eq!(host.get("/probe/rpc/x").json(200)["from"], "probe");
    });
    let log = host.log_with("silent: its server was ended by signal 15");
    assert_eq!(log.matches("within 10 s").count(), 1);
    assert_has(log, "[broken] Error: at the start");

    let fixed = host.operator.path("state/plugins/broken/server.mjs");
    fs::copy(host.operator.path("state/plugins/probe/server.mjs"), fixed).unwrap();
    assert_eq!(host.get("/broken/rpc/x").json(200)["from"], "broken");
}
