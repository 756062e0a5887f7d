use serde_json::{Value, json};

use crate::registry::integrity;
use crate::{Lab, manifest};

#[tokio::test]
#[ignore = "needs Node, npm and user namespaces"]
async fn a_bad_release_is_refused_with_its_cause_and_leaves_the_old_version_working() {
    let lab = Lab::new();
    lab.publish("1.0.0");
    lab.install("tool@1.0.0").await.unwrap();
    let refused = async |version: &str, cause: &str| {
        let error = lab.install(&format!("tool@{version}")).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{version}: {error}");
        assert_eq!((lab.running(), lab.kept()), ("1.0.0".into(), vec!["1.0.0".into()]));
    };
    let set_hash = |name: &str, version: &str, hash: Value| {
        lab.registry.with(|state| state.dist(name, version)["integrity"] = hash);
    };
    let needing = |kind: &str, dependency: Value, version: &str| {
        let mut tool = manifest("tool", version);
        tool[kind] = json!({ dependency["name"].as_str().unwrap(): "1.0.0" });
        lab.registry.publish(&dependency, "");
        lab.registry.publish(&tool, "#!/bin/sh\n");
    };

    refused("9.9.9", "No matching version").await;

    lab.publish("2.0.0");
    set_hash("tool", "2.0.0", integrity(b"another archive").into());
    refused("2.0.0", "EINTEGRITY").await;
    set_hash("tool", "2.0.0", Value::Null);
    refused("2.0.0", "gives no hash for \"tool\"").await;

    lab.publish("2.0.1");
    lab.registry.with(|state| state.cut = Some("tool@2.0.1.tgz".into()));
    refused("2.0.1", "`npm install` exited").await;

    lab.publish("2.0.2");
    lab.registry.with(|state| *state.dist("tool", "2.0.2") = state.dist("tool", "1.0.0").clone());
    refused("2.0.2", "archive for tool@2.0.2 holds \"tool@1.0.0\"").await;

    lab.registry.publish(&manifest("tool", "2.0.3"), "#!/bin/sh\nprintf 'bro\\033[2Jken'; exit 3");
    refused("2.0.3", "the trial of tool@2.0.3 exited with code 3\n  | bro").await;

    needing("dependencies", manifest("library", "1.0.0"), "2.0.4");
    set_hash("library", "1.0.0", Value::Null);
    refused("2.0.4", "gives no hash for \"library\"").await;

    // npm itself succeeds without an optional dependency.
    let part =
        json!({ "name": "part", "version": "1.0.0", "os": "linux", "cpu": ["x64", "arm64"] });
    needing("optionalDependencies", part, "2.0.5");
    set_hash("part", "1.0.0", integrity(b"another archive").into());
    refused("2.0.5", "\"part\", the part for this platform").await;
}
