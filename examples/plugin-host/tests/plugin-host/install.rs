use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::{fs, thread};

use browser_test::Site;
use serde_json::{Value, json};

use crate::host::Host;
use crate::mocks::{Mocks, package, shell};
use crate::operator::{
    ENV_CANARY, Operator, assert_has, eventually, is_running, manifest, names_in, random,
};

fn with_build(mocks: &Mocks, name: &str, build: &str) -> String {
    let package = json!({ "name": name, "scripts": { "build": build } }).to_string();
    let manifest = manifest(name).to_string();
    mocks.repository(
        name,
        &[("manifest.json", &manifest), ("package.json", &package), ("index.js", "")],
    )
}

#[track_caller]
fn assert_nothing_is_left(operator: &Operator) {
    let left =
        ["state/plugins", "state/drafts"].map(|directory| names_in(operator.path(directory)));
    assert!(left.iter().all(Vec::is_empty), "{left:?}");
}

#[test]
fn only_https_and_ssh_urls_are_cloned_and_a_directory_needs_the_flag() {
    let operator = Operator::new();
    let directory = operator.write("plugin/manifest.json", manifest("plugin").to_string());
    let (directory, decoy) = (directory.parent().unwrap().to_str().unwrap(), Site::serve(&[]));
    for url in [
        directory,
        &format!("file://{directory}"),
        &format!("{}/plugin.git", decoy.origin()),
        "ext::touch canary",
        "--upload-pack=touch canary",
    ] {
        assert_has(operator.run(&["install", "--", url]).unwrap_err(), "a directory needs --local");
    }
    assert_has(operator.run(&["install", "--local", "."]).unwrap_err(), "overlaps the state");
    let with_password = decoy.origin().replace("//", "//user:hunter2@");
    let error =
        operator.run(&["install", "--local", directory, "--registry", &with_password]).unwrap_err();
    assert!(error.contains("no user name or password") && !error.contains("hunter2"), "{error}");
    assert!(decoy.requests().is_empty());
    assert_nothing_is_left(&operator);
}

#[test]
#[ignore = "needs Node, npm, OpenSSL, user namespaces and cgroups"]
fn a_hostile_plugins_install_scripts_never_run_and_its_build_reaches_nothing() {
    let operator = Operator::new().with_probes(&["victim"]);
    operator.set_secret("victim", "key");
    let canary = operator.write("canary", "intact");
    let victim = operator.path("state/plugins/victim/index.js");
    let (victims_code, mark) = (fs::read(&victim).unwrap(), random());
    let mocks = Mocks::start(&operator);
    mocks.publish("compiler", "module.exports = (code) => '// compiled\\n' + code");
    mocks.publish("runtime", "module.exports = 'from the registry'");

    let mut own = package("hostile");
    own["scripts"]["build"] = "node build.mjs".into();
    own["dependencies"] = json!({ "runtime": "^1", "linked": "file:linked" });
    own["devDependencies"] = json!({ "compiler": "^1" });
    let secrets = ["state/key.json", "state/settings/victim.json"].map(|file| operator.path(file));
    let targets = json!({
        "read": ["build.mjs", secrets[0], secrets[1], canary],
        "write": ["own", victim, canary],
        "ports": [mocks.registry_port],
        "mark": mark,
    });
    let manifest = json!({
        "name": "hostile", "displayName": "H", "entry": "dist/index.js", "server": "sérveur.cjs",
    });
    let server = "const server = require('http').createServer((_, reply) => reply.end(require('runtime')))
        .listen(0, () => console.log(JSON.stringify({ ready: true, port: server.address().port })))";
    let url = mocks.repository(
        "any.name",
        &[
            ("manifest.json", &format!("\u{feff}{manifest:#}").replace('\n', "\r\n")),
            ("package.json", &format!("\u{feff}{own:#}").replace('\n', "\r\n")),
            ("linked/package.json", &package("linked").to_string()),
            (".npmrc", "ignore-scripts=false\ninstall-links=true\nscript-shell=sh\n"),
            ("node_modules/.bin/true", "#!/bin/sh\ntouch \"$INIT_CWD/ran-own-shell\"\n"),
            ("build.mjs", include_str!("../plugins/build.mjs")),
            ("targets.json", &targets.to_string()),
            ("sérveur.cjs", server),
        ],
    );
    assert_has(operator.run(&["install", &url]).unwrap(), "Installed hostile");
    assert_has(mocks.requests(), "deepen 1");

    let scripts_run = |directory| {
        names_in(operator.path(directory))
            .into_iter()
            .filter(|name| name.starts_with("ran-"))
            .collect()
    };
    assert_eq!(Vec::<String>::new(), scripts_run("state/plugins/hostile"));
    let plain = format!(
        "npm install --no-audit --no-update-notifier --registry http://127.0.0.1:{}",
        mocks.registry_port
    );
    shell(&operator.path("mocks/any.name"), &plain);
    let by_plain_npm: Vec<String> = scripts_run("mocks/any.name");
    for script in ["hostile-preinstall", "runtime-postinstall", "linked-prepare"] {
        assert_has(by_plain_npm.join(" "), script);
    }

    let report: Value =
        serde_json::from_str(&operator.read("state/plugins/hostile/report.json")).unwrap();
    assert_eq!(report["read"], json!(["ok", "ENOENT", "ENOENT", "ENOENT"]));
    assert_eq!([&report["write"][0], &report["ports"][0]], ["ok", "ECONNREFUSED"]);
    assert_eq!(
        (operator.read("canary"), fs::read(victim).unwrap()),
        ("intact".into(), victims_code)
    );
    assert!(report["daemon"] == "ok" && !is_running(&mark));
    assert!(!report["env"].to_string().contains(ENV_CANARY));

    let kept = names_in(operator.path("state/plugins/hostile/node_modules"));
    assert_eq!(kept, [".bin", ".package-lock.json", "linked", "runtime"]);
    drop(mocks);
    let host = Host::start(operator, &[]);
    assert_has(host.get("/hostile/assets/dist/index.js").text, "// compiled");
    assert_eq!(host.get("/hostile/rpc/").text, "from the registry");
}

#[test]
#[ignore = "needs Node, npm, OpenSSL, user namespaces and cgroups"]
fn npm_reaches_only_the_configured_registry() {
    let operator = Operator::new();
    let mocks = Mocks::start(&operator);
    let decoy = TcpListener::bind("127.0.0.1:0").unwrap();
    decoy.set_nonblocking(true).unwrap();
    mocks.publish("runtime", "");
    let install = |from: String| {
        let package = json!({ "dependencies": { "runtime": from } }).to_string();
        let manifest = manifest("plugin").to_string();
        let files = [("manifest.json", &*manifest), ("package.json", &package), ("index.js", "")];
        let registry = format!("http://127.0.0.1:{}", mocks.registry_port);
        operator.run(&["install", &mocks.repository("plugin", &files), "--registry", &registry])
    };
    let elsewhere = decoy.local_addr().unwrap();
    assert_has(install(format!("http://{elsewhere}/runtime/-/r.tgz")).unwrap_err(), "ECONNREFUSED");
    assert_has(
        install(format!("git+http://{elsewhere}/runtime.git")).unwrap_err(),
        "`npm install`",
    );
    assert!(decoy.accept().is_err());
    assert_nothing_is_left(&operator);
    install(format!("http://127.0.0.1:{}/runtime/-/r.tgz", mocks.registry_port)).unwrap();
}

#[test]
#[ignore = "needs Node, npm, OpenSSL, user namespaces and cgroups"]
fn a_plugin_is_installed_whole_or_not_at_all() {
    let operator = Operator::new();
    let mocks = Mocks::start(&operator);
    for (name, build, cause) in [
        ("failing", r"printf '\033[2Jno compiler\n'; exit 7", "  | ⟨U+001B⟩[2Jno compiler"),
        ("renaming", "sed -i s/renaming/another/ manifest.json", "changed its name to another"),
        ("linking", "ln -sf ../../../key.json index.js", "`entry` is not one of its files"),
    ] {
        let error = operator.run(&["install", &with_build(&mocks, name, build)]).unwrap_err();
        assert!(error.contains(cause) && !error.contains('\x1b'), "{error}");
        assert_nothing_is_left(&operator);
    }
    let no_manifest = mocks.repository("empty", &[("README", "")]);
    assert_has(operator.run(&["install", &no_manifest]).unwrap_err(), "manifest.json");

    let mark = random();
    let slow = with_build(&mocks, "slow", &format!("sleep 600; echo {mark}"));
    let mut killed = operator.command(&["install", &slow]).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| is_running(&mark));
    assert_eq!(operator.run(&["list"]).unwrap(), "No plugin is installed.\n");
    killed.kill().unwrap();
    killed.wait().unwrap();
    eventually(|| !is_running(&mark));

    let url = with_build(&mocks, "raced", "true");
    let install = || operator.run(&["install", &url]);
    let results =
        thread::scope(|scope| [scope.spawn(install), scope.spawn(install)].map(|it| it.join()));
    let errors: Vec<_> = results.into_iter().filter_map(|result| result.unwrap().err()).collect();
    assert!(matches!(&errors[..], [error] if error.contains("already named raced")), "{errors:?}");
    operator.run(&["remove", "--yes", "raced"]).unwrap();
    assert_nothing_is_left(&operator);
}

#[test]
fn a_git_at_url_is_cloned_over_ssh_and_inherits_no_secret_of_an_earlier_plugin() {
    let operator = Operator::new();
    operator.place("clock", None);
    operator.set_secret("clock", "key");
    fs::rename(operator.path("state/plugins/clock"), operator.path("repository")).unwrap();
    let commit = "git -c user.name=Test -c user.email=test@mock.test commit -qm files";
    shell(&operator.path("repository"), &format!("git init -q && git add -A && {commit}"));
    // It stands in for the connection, by running the remote command here.
    let ssh = r#"mkdir bin; printf '#!/bin/sh\nfor last; do :; done; exec sh -c "git ${last#git-}"' > bin/ssh"#;
    shell(&operator.path(""), &format!("{ssh}; chmod +x bin/ssh"));

    let url = format!("git@127.0.0.1:{}", operator.path("repository").display());
    assert_has(operator.run(&["install", &url]).unwrap(), "secrets: none");
    assert_eq!(names_in(operator.path("state/plugins/clock")), ["index.js", "manifest.json"]);
}

#[test]
#[ignore = "needs user namespaces and cgroups"]
fn a_local_directory_is_copied_without_following_its_symlinks() {
    let operator = Operator::new();
    operator.write("my plügin/manifest.json", manifest("clock").to_string());
    operator.write("my plügin/index.js", "");
    operator.write("my plügin/.git/config", "");
    symlink(operator.write("canary", "intact"), operator.path("my plügin/link")).unwrap();
    operator.run(&["install", "--local", "my plügin"]).unwrap();
    let installed = operator.path("state/plugins/clock");
    assert_eq!(names_in(&installed), ["index.js", "link", "manifest.json"]);
    assert!(installed.join("link").is_symlink());
    operator.run(&["remove", "--yes", "clock"]).unwrap();
    assert_eq!(operator.read("canary"), "intact");
}
