//! What each crate brings into a program. `--show-output` prints the counts.
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::process::Command;

const HEAVY: [&str; 5] = ["tokio", "rustls", "ring", "hyper", "bollard"];

/// The other crates that a program on this platform builds for `package`, with their versions.
fn dependencies(package: &str) -> BTreeSet<(String, String)> {
    let output = Command::new(env!("CARGO"))
        .args("tree --offline --edges no-dev --prefix none --package".split(' '))
        .args(package.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates = tree.lines().skip(1).map(|line| line.split(' ').collect::<Vec<_>>());
    let crates: BTreeSet<_> = crates.map(|words| (words[0].into(), words[1].into())).collect();
    println!("{:3} {package}", crates.len());
    crates
}

fn heavy_dependencies(package: &str) -> Vec<String> {
    let names = dependencies(package).into_iter().map(|(name, _)| name);
    names.filter(|name| HEAVY.contains(&name.as_str())).collect()
}

#[test]
fn the_light_crates_pull_in_no_tokio_tls_or_bollard() {
    for package in [
        "fumehood-agents",
        "fumehood-contain",
        "fumehood-gate",
        "fumehood-redact",
        "fumehood-sandbox",
        "fumehood-sanitize",
        "fumehood-untrusted-frame",
        "fumehood --no-default-features --features redact,frame",
    ] {
        assert_eq!(heavy_dependencies(package), [""; 0], "{package}");
    }
}

#[test]
fn bollard_comes_only_with_the_docker_feature() {
    let has_bollard = |package| heavy_dependencies(package).contains(&"bollard".into());
    let others = [
        "fumehood-egress",
        "fumehood-fetch",
        "fumehood-hood",
        "fumehood-osv-tool",
        "fumehood-workspace",
        "fumehood",
    ];
    assert!(!others.into_iter().any(has_bollard));
    assert_eq!(has_bollard("fumehood-cli"), cfg!(target_os = "linux"));
}
