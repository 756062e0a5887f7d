//! Lockfiles as the package managers write them.
//!
//! Each under `tests/lockfiles` locks the same made-up project, from a public and a private registry on loopback. It has
//! an alias, a peer dependency, a patch, a workspace member, a path, a tarball and a git repository. They were written
//! by pnpm 7.28 and 10.33, Yarn 1.22 and 4.13, Bun 1.3 and Bundler 2.3.

use std::path::{Path, PathBuf};

use fumehood_osv_tool::Ecosystem::Npm;
use fumehood_osv_tool::{Osv, Refusal, Scope, ScopeBuilder, Status};
use proptest::prelude::*;

use crate::mock::Mock;
use crate::records::{demo, offline, status};

const PUBLIC: &str =
    "@types/demo@20.1.0-rc.1 left@1.0.0 left@2.1.3 patched@1.2.0 real@3.0.0 top_level@4.17.20";

/// Each file, and whether it leaves out which registry served a package.
const NPM_FILES: [(&str, bool); 7] = [
    ("pnpm-5/pnpm-lock.yaml", true),
    ("pnpm-6/pnpm-lock.yaml", true),
    ("pnpm-9/pnpm-lock.yaml", true),
    ("pnpm-9-urls/pnpm-lock.yaml", false),
    ("yarn-1/yarn.lock", false),
    ("yarn-4/yarn.lock", true),
    ("bun/bun.lock", false),
];
const GEMFILE: &str = "bundler/Gemfile.lock";

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lockfiles").join(file)
}

fn builder() -> ScopeBuilder {
    Scope::builder()
        .public_registry("http://127.0.0.1:4873")
        .public_registry("http://127.0.0.1:4875/public")
}

fn listed(builder: ScopeBuilder) -> String {
    let scope = builder.build().unwrap();
    let packages =
        scope.packages().into_iter().map(|(_, name, version)| format!("{name}@{version}"));
    packages.collect::<Vec<_>>().join(" ")
}

#[test]
fn real_lockfiles_give_their_registry_packages_however_they_were_saved() {
    let npm = NPM_FILES.map(|(file, hides_registry)| {
        (file, if hides_registry { format!("@acme/auth@1.0.0 {PUBLIC}") } else { PUBLIC.into() })
    });
    let gems = (GEMFILE, "native@1.13.0 rack@2.2.3 rails@7.0.0.rc1".to_owned());
    for (file, expected) in npm.into_iter().chain([gems]) {
        assert_eq!(listed(builder().lockfile(path(file))), expected, "{file}");
        let text = std::fs::read_to_string(path(file)).unwrap();
        let old_mac = builder().lockfile_text(file, text.replace('\n', "\r"));
        assert_eq!(listed(old_mac), expected, "{file}");
        let resaved = format!("\u{feff}\n\n{text}\n\n").replace('\n', " \r\n");
        assert_eq!(
            listed(builder().lockfile_text(file.to_uppercase(), resaved)),
            expected,
            "{file}"
        );
    }
}

#[test]
fn real_lockfiles_say_what_is_unproven_and_what_was_left_out() {
    let mut caveats = String::new();
    for file in NPM_FILES.map(|(file, _)| file).into_iter().chain([GEMFILE]) {
        let text = std::fs::read_to_string(path(file)).unwrap();
        let scope = builder().lockfile_text(file, text).build().unwrap();
        caveats.extend(scope.caveats().iter().map(|caveat| format!("{caveat}\n")));
    }
    insta::assert_snapshot!(caveats);
}

#[test]
fn rarer_sources_are_not_taken_for_public() {
    let berry = "__metadata:\n  version: 8\na:\n  version: 1.0.0\n  resolution: a@npm:1.0.0\nb:\n  version: 1.0.0\n  \
        resolution: b@npm:1.0.0::__archiveUrl=https%3A%2F%2Fcorp.example%2Fb%2F-%2Fb.tgz";
    let pnpm = "lockfileVersion: 5.4\npackages:\n  corp.example/a/1.0.0:\n    resolution: {integrity: x}\n    \
        name: a\n    version: 1.0.0";
    let two_documents = "---\nlockfileVersion: '9.0'\n---\nlockfileVersion: '9.0'\npackages:\n  a@1.0.0:\n    \
        resolution: {integrity: x}";
    let bun = r#"{"lockfileVersion": 1, "packages": {"a": ["a@1.0.0", "", {}, "x"],
        "b": ["b@1.0.0", "https://corp.example/b/-/b.tgz", {}, "x"], "c": ["c@github:o/c#1", {}, "x"],},}"#;
    let two_servers = "GEM\n  remote: https://corp.example/\n  remote: http://127.0.0.1:4875/public/\n  specs:\n    a (1.0)";
    for (name, text, expected) in [
        ("yarn.lock", berry, ""),
        ("pnpm-lock.yaml", pnpm, ""),
        ("pnpm-lock.yaml", two_documents, "a@1.0.0"),
        ("bun.lock", bun, "a@1.0.0"),
        ("gems.locked", two_servers, ""),
    ] {
        assert_eq!(listed(builder().lockfile_text(name, text)), expected, "{text}");
    }
}

#[tokio::test]
async fn an_unlisted_registry_is_in_scope_offline_and_never_online() {
    let scope =
        Scope::builder().lockfile(path("yarn-1/yarn.lock")).exclude("real").build().unwrap();
    let (database, _directory) = offline(&[demo("A-1")]);
    let osv = database.with_scope(scope.clone());
    assert_eq!(status(&osv, Npm, "left", "2.1.3").await, Status::Clean);
    assert!(matches!(osv.query(Npm, "real", "3.0.0").await, Err(Refusal::Excluded(_))));
    assert!(matches!(osv.query(Npm, "demo", "1.0.0").await, Err(Refusal::NotLocked(_))));

    let mock = Mock::serving(vec![]);
    let online = Osv::online(mock.api().build().unwrap(), scope);
    assert!(matches!(online.query(Npm, "left", "2.1.3").await, Err(Refusal::NotPublic(_))));
    assert_eq!(mock.seen().len(), 0);
}

proptest! {
    #![proptest_config(crate::ranges::config(256))]

    #[test]
    fn a_damaged_real_lockfile_gives_an_error_or_plain_names(
        file in 0..=NPM_FILES.len(),
        at: prop::sample::Index,
        cut in 0..40_usize,
        noise in "[ -~\né\u{202e}]{0,6}",
    ) {
        let file = NPM_FILES.get(file).map_or(GEMFILE, |(file, _)| file);
        let mut text = std::fs::read_to_string(path(file)).unwrap();
        let start = at.index(text.len());
        text.replace_range(start..text.len().min(start + cut), &noise);
        match builder().lockfile_text(file, text).build() {
            Ok(scope) => for (_, name, version) in scope.packages() {
                prop_assert!([name, version].concat().bytes().all(|byte| byte.is_ascii_graphic()));
            },
            Err(error) => prop_assert!(error.to_string().contains("is malformed")),
        }
    }
}
