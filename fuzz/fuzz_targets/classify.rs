//! The input is read as a path and as a git config. No letter case or directory above a path makes
//! it harmless, and the copy of a config parses and has no credential left to take out.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use fumehood_workspace::classify::{self, Class, Classifier, Kind};
use fumehood_workspace::git::config;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let path = Path::new(OsStr::from_bytes(data));
    if data.len() <= 512 && path.components().all(|part| matches!(part, Component::Normal(_))) {
        for kind in [Kind::File, Kind::Directory, Kind::Symlink] {
            check_path(path, kind);
        }
    }
    check_config(data);
});

fn check_path(path: &Path, kind: Kind) {
    let found = classes(path, kind);
    assert_eq!(classes(path.as_os_str().to_ascii_uppercase().as_ref(), kind), found);
    assert_eq!(classes(&Path::new("a/b").join(path), kind), found);
    if !path.as_os_str().is_empty() {
        assert!(classes(&Path::new(".vscode").join(path), kind).contains(&Class::StartUp));
        assert!(classes(&Path::new(".ssh").join(path), kind).contains(&Class::Key));
    }
}

fn classes(path: &Path, kind: Kind) -> Vec<Class> {
    let findings = Classifier::by_names().classify(path, kind);
    assert!(findings.iter().all(|finding| path.starts_with(&finding.at)));
    findings.iter().map(|finding| finding.danger.class).collect()
}

fn check_config(text: &[u8]) {
    let Some(settings) = config::parse(text) else { return };
    for setting in &settings {
        let runs_a_script = !classify::scripts_run_by(setting).is_empty();
        assert!(!(runs_a_script && classify::is_inert_setting(setting, |_| true)));
    }
    if let Some(copy) = classify::without_credentials(text) {
        let shown = config::parse(&copy).expect("the copy parses");
        assert!(shown.len() <= settings.len());
        let again = classify::without_credentials(&copy).unwrap_or(copy);
        assert_eq!(config::parse(&again), Some(shown));
    }
}
