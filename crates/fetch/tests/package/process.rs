//! Installs by another process, which has its own environment and can be killed.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use fumehood_fetch::package::{Node, Npm, Registry, Slot};
use fumehood_hood::Policy;
use serde_json::json;

use crate::registry::MockRegistry;
use crate::{Lab, manifest};

/// This test binary again, as a user whose npm is set to the lab's registry. It runs only `test`, which
/// must start with [`is_installer`].
fn installer(lab: &Lab, test: &str, release: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", test]).stdin(Stdio::null()).env_clear();
    command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", lab.path(""));
    command.env("npm_config_registry", &lab.registry.url).env("INSTALLER_RELEASE", release);
    command
}

/// If [`installer`] started this process, does its install. It waits for ever at `INSTALLER_PAUSE`.
async fn is_installer() -> bool {
    let Ok(release) = env::var("INSTALLER_RELEASE") else { return false };
    let home = env::home_dir().unwrap();
    let reach = |step: &str| {
        while env::var("INSTALLER_PAUSE").is_ok_and(|pause| pause == step) {
            fs::write(home.join(step), "").unwrap();
            thread::park();
        }
    };
    let npm = Npm::new(Registry::configured().unwrap(), Policy::system()).unwrap();
    let slot = Slot::open(home.join("slot")).unwrap();
    let staged = slot.stage(&npm, &release.parse().unwrap()).await.unwrap();
    reach("staged");
    println!("{}", npm.trial(staged.package(), None, [&home]).await.unwrap());
    reach("tried");
    staged.switch().unwrap();
    reach("switched");
    true
}

fn succeeds(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(printed) } else { Err(printed) }
}

fn is_running(mark: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().map(|it| fs::read(it.path().join("cmdline")));
    lines.flatten().any(|line| String::from_utf8_lossy(&line).contains(mark))
}

#[tokio::test]
#[ignore = "needs Node, npm and user namespaces"]
async fn sigkill_at_each_step_leaves_a_whole_version_and_the_next_install_clears_up() {
    if is_installer().await {
        return;
    }
    let lab = Lab::new();
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        lab.publish(version);
    }
    lab.registry.publish(&manifest("tool", "2.0.1"), "#!/bin/sh\nwhile :; do sleep 1; done");
    lab.install("tool@1.0.0").await.unwrap();
    let kill = |release: &str, pause: &str, has_arrived: &dyn Fn() -> bool| {
        let mut command = installer(&lab, "sigkill_at_each_step", release);
        let mut child =
            command.env("INSTALLER_PAUSE", pause).stdout(Stdio::null()).spawn().unwrap();
        while !has_arrived() {
            assert!(child.try_wait().unwrap().is_none(), "it ended before {release} {pause}");
            thread::sleep(Duration::from_millis(20));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        lab.running()
    };

    for download in ["tool", "tool@2.0.0.tgz"].map(String::from) {
        lab.registry.with(|it| (it.stalled, it.requests) = (Some(download.clone()), Vec::new()));
        let is_downloading = || lab.registry.with(|state| state.requests.contains(&download));
        assert_eq!(kill("tool@2.0.0", "", &is_downloading), "1.0.0");
    }
    lab.registry.with(|state| state.stalled = None);
    let on_trial = format!("program\0{}", lab.path("").display());
    assert_eq!(kill("tool@2.0.1", "", &|| is_running(&on_trial)), "1.0.0");
    for (step, running) in [("staged", "1.0.0"), ("tried", "1.0.0"), ("switched", "2.0.0")] {
        assert_eq!(kill("tool@2.0.0", step, &|| lab.path(step).exists()), running);
    }

    lab.install("tool@3.0.0").await.unwrap();
    assert_eq!(lab.running(), "3.0.0");
    assert_eq!(lab.kept(), ["2.0.0", "3.0.0"]);
    assert!(!is_running(&on_trial));
}

#[tokio::test]
#[ignore = "needs Node, npm and user namespaces"]
async fn npm_follows_the_users_registries_and_reaches_no_other_server() {
    if is_installer().await {
        return;
    }
    let (lab, company) = (Lab::new(), MockRegistry::start());
    let install = || succeeds(&mut installer(&lab, "npm_follows_the_users", "@acme/tool@1.0.0"));
    fs::write(lab.path(".npmrc"), format!("@acme:registry={}\r\n", company.url)).unwrap();
    lab.registry.publish(&manifest("@acme/tool", "1.0.0"), "#!/bin/sh\necho impostor");
    lab.registry.publish(&manifest("library", "1.0.0"), "");
    let mut tool = manifest("@acme/tool", "1.0.0");
    tool["dependencies"] = json!({ "library": "1.0.0" });
    company.publish(&tool, "#!/bin/sh\necho genuine");
    install().unwrap();
    assert_eq!(lab.running(), "genuine");

    let decoy = TcpListener::bind("127.0.0.1:0").unwrap();
    decoy.set_nonblocking(true).unwrap();
    let elsewhere = format!("http://{}/library.tgz", decoy.local_addr().unwrap());
    lab.registry.with(|state| state.dist("library", "1.0.0")["tarball"] = elsewhere.into());
    assert!(install().unwrap_err().contains("ECONNREFUSED"));
    assert!(decoy.accept().is_err());
}

#[tokio::test]
#[ignore = "needs user namespaces, and FUMEHOOD_TEST_NODE to name a Node outside /usr"]
async fn a_trial_sees_only_its_package_and_a_node_outside_the_system() {
    if is_installer().await {
        return;
    }
    let lab = Lab::new();
    let node = PathBuf::from(env::var_os("FUMEHOOD_TEST_NODE").unwrap()).canonicalize().unwrap();
    assert_ne!(Node::find().unwrap().path(), node);
    fs::create_dir(lab.path("bin")).unwrap();
    fs::write(lab.path("bin/deploy.sh"), "canary").unwrap();
    for name in ["node", "npm"] {
        symlink(node.with_file_name(name), lab.path("bin").join(name)).unwrap();
    }
    let program = "#!/usr/bin/env node
        const fs = require('fs'), attempt = (action) => { try { action(); return 'ok' } catch (e) { return e.code } };
        console.log(process.execPath, attempt(() => fs.readFileSync(__filename)),
            attempt(() => fs.appendFileSync(__filename, ' ')),
            attempt(() => fs.readFileSync(process.argv[2] + '/bin/deploy.sh')),
            fs.readdirSync(require('path').dirname(process.execPath)).join())";
    lab.registry.publish(&manifest("tool", "1.0.0"), program);

    let mut command = installer(&lab, "a_trial_sees_only", "tool@1.0.0");
    let printed =
        succeeds(command.env("PATH", format!("{}:/usr/bin:/bin", lab.path("bin").display())));
    let (printed, expected) = (printed.unwrap(), "ok EROFS ENOENT node,npm,npx\n");
    assert!(printed.contains(&format!("{} {expected}", node.display())), "{printed}");
}
