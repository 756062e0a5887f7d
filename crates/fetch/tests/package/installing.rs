use std::fs;
use std::process::Command;

use fumehood_fetch::package::{Fingerprint, PackageError, Registry, Release};
use serde_json::{Value, json};

use crate::{Lab, manifest};

fn with_scripts(mut manifest: Value) -> Value {
    let telltale = r#"touch "$INIT_CWD/ran-$npm_package_name-$npm_lifecycle_event""#;
    manifest["scripts"] = json!({ "preinstall": telltale, "postinstall": telltale });
    manifest
}

#[tokio::test]
#[ignore = "needs Node, npm and user namespaces"]
async fn an_exact_version_is_installed_with_its_dependencies_and_no_script_runs() {
    let lab = Lab::new();
    let library = json!({ "name": "library", "version": "1.4.0", "main": "program" });
    lab.registry.publish(&with_scripts(library), "module.exports = 'from the library'");
    let elsewhere = json!({ "name": "other", "version": "1.0.0", "os": ["aix"], "cpu": ["ppc64"] });
    lab.registry.publish(&elsewhere, "");
    let mut tool = with_scripts(manifest("tool", "1.0.0"));
    tool["dependencies"] = json!({ "library": "^1" });
    tool["optionalDependencies"] = json!({ "other": "1.0.0" });
    lab.registry.publish(&tool, "#!/usr/bin/env node\nconsole.log(require('library'))");
    lab.publish("1.0.1");

    assert!(lab.slot.current().unwrap().is_none());
    let package = lab.install("tool@1.0.0").await.unwrap();
    assert_eq!(lab.running(), "from the library");
    let current = lab.slot.current().unwrap().unwrap();
    assert_eq!(current.release().to_string(), "tool@1.0.0");
    assert_eq!(
        current.integrity(),
        lab.registry.with(|it| it.dist("tool", "1.0.0")["integrity"].clone())
    );
    assert_eq!(current.program(None).unwrap(), package.path().join("node_modules/tool/program"));
    assert!(matches!(current.program(Some("other")), Err(PackageError::Program { .. })));

    let telltales = ["ran-tool-preinstall", "ran-library-postinstall"];
    assert_eq!(telltales.map(|name| package.path().join(name).exists()), [false; 2]);
    let mut plain = Command::new("npm");
    plain.args(["rebuild", "--offline", "--no-update-notifier"]).env("HOME", lab.path(""));
    assert!(plain.current_dir(package.path()).output().unwrap().status.success());
    assert_eq!(telltales.map(|name| package.path().join(name).exists()), [true; 2]);
    assert!(!current.is_unchanged().unwrap());

    let latest = lab.npm.latest(package.release().name()).await.unwrap();
    let staged = lab.slot.stage(&lab.npm, &latest).await.unwrap();
    assert!(matches!(lab.install("tool@1.0.1").await, Err(PackageError::Busy(_))));
    staged.switch().unwrap();
    assert_eq!(lab.running(), "1.0.1");
    assert_eq!(lab.kept(), ["1.0.0", "1.0.1"]);
}

#[test]
fn only_a_name_and_an_exact_version_are_a_release() {
    for (text, meant) in
        [("tool@1.2.3", "tool@1.2.3"), (" @a-b/C.d@v1.2.3-rc.1\r\n", "@a-b/C.d@1.2.3-rc.1")]
    {
        assert_eq!(text.parse::<Release>().unwrap().to_string(), meant);
    }
    for text in ["tool", "@a/b", "tool@", "tool@1.2", "tool@^1.2.3", "tool@latest", "a@file:../b"] {
        assert!(matches!(text.parse::<Release>(), Err(PackageError::Version(_))), "{text}");
    }
    for name in ["--global", "../a", "a/b", "@a/../b", "@a", "a b", "a.tgz", "a@npm:b", "é"] {
        let release = format!("{name}@1.2.3").parse::<Release>();
        assert!(matches!(release, Err(PackageError::Name(_))), "{name}");
    }
    for url in ["file:///packages", "registry.test", "https://user:hunter2@registry.test"] {
        let error = url.parse::<Registry>().unwrap_err().to_string();
        assert!(error.starts_with("the registry's URL must") && !error.contains("hunter2"));
    }
}

#[test]
fn a_fingerprint_changes_with_any_file_and_with_its_context() {
    let directory = tempfile::tempdir().unwrap();
    let (top, file) = (directory.path(), directory.path().join("deep/file"));
    fs::create_dir(top.join("deep")).unwrap();
    fs::write(&file, "one").unwrap();
    let take = || Fingerprint::of("settings", [top]).unwrap();
    assert_eq!(take(), take());
    assert_ne!(take(), Fingerprint::of("other settings", [top]).unwrap());

    let rewrite = || {
        let modified = file.metadata().unwrap().modified().unwrap();
        fs::write(&file, "two").unwrap();
        fs::File::open(&file).unwrap().set_modified(modified).unwrap();
    };
    let rename = || fs::rename(&file, top.join("deep/moved")).unwrap();
    let remove = || fs::remove_file(top.join("deep/moved")).unwrap();
    for change in [&rewrite as &dyn Fn(), &rename, &remove] {
        let before = take();
        // Change times advance with the kernel's tick.
        std::thread::sleep(std::time::Duration::from_millis(20));
        change();
        assert_ne!(take(), before);
    }
}
