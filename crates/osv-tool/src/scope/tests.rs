//! Each lockfile format: what is let in, what is kept out, and what is said about it.

use proptest::prelude::*;

use super::{Caveat, Scope, ScopeBuilder, ScopeError};
use crate::{Ecosystem, Refusal};

const CARGO: &str = "https://crates.example/index";
const NPM: &str = "https://npm.example";
const PYTHON: &str = "https://python.example/simple";

/// A file name, its text, and the packages that it puts in scope.
fn samples() -> Vec<(&'static str, String, &'static str)> {
    let cargo = r#"version = 4
[[package]]
name = "acme-app"
version = "0.1.0"
[[package]]
name = "smallvec"
version = "1.6.0"
source = "registry+CARGO_GIT"
[[package]]
name = "smallvec"
version = "0.6.9"
source = "sparse+CARGO_SPARSE/"
[[package]]
name = "acme-git"
version = "1.0.0"
source = "git+CARGO_GIT#abc"
[[package]]
name = "acme-registry"
version = "1.0.0"
source = "registry+CARGO_GIT-private"
"#;
    let npm = r#"{"name": "acme-app", "lockfileVersion": 3, "packages": {
"": {"name": "acme-app", "version": "1.0.0"},
"packages/acme-ui": {"version": "1.0.0"},
"node_modules/acme-ui": {"resolved": "packages/acme-ui", "link": true},
"node_modules/lodash": {"version": "4.17.20", "resolved": "NPM/lodash/-/lodash-4.17.20.tgz"},
"node_modules/a/node_modules/@types/node": {"version": "20.1.0", "resolved": "NPM/@types/node/-/node-20.1.0.tgz"},
"node_modules/acme-alias": {"name": "ms", "version": "2.1.3", "resolved": "NPM/ms/-/ms-2.1.3.tgz"},
"node_modules/acme-renamed": {"version": "2.1.3", "resolved": "NPM/ms/-/ms-2.1.3.tgz"},
"node_modules/@acme/auth": {"version": "1.0.0", "resolved": "https://npm.corp.example/@acme/auth/-/auth-1.0.0.tgz"},
"node_modules/@acme/auth/node_modules/acme-bundled": {"version": "1.0.0", "inBundle": true},
"node_modules/acme-suffix": {"version": "1.0.0", "resolved": "NPM.corp.example/acme-suffix/-/a.tgz"},
"node_modules/acme-user": {"version": "1.0.0", "resolved": "NPM@corp.example/acme-user/-/a.tgz"},
"node_modules/acme-git": {"version": "1.0.0", "resolved": "git+ssh://git@corp.example/a.git#abc"}
}}"#;
    let npm_v1 = r#"{"lockfileVersion": 1, "dependencies": {
"acme-alias": {"version": "npm:@types/node@20.1.0", "resolved": "NPM/@types%2fnode/-/node-20.1.0.tgz",
  "dependencies": {"ms": {"version": "2.1.3", "resolved": "NPM/ms/-/ms-2.1.3.tgz"}}},
"acme-local": {"version": "file:../local"},
"acme-git": {"version": "github:acme/git#abc"}
}}"#;
    let uv = r#"version = 1
[[package]]
name = "acme-app"
source = { editable = "." }
[[package]]
name = "requests"
version = "2.30.0"
source = { registry = "PYTHON" }
[[package]]
name = "acme-index"
version = "1.0"
source = { registry = "https://py.corp.example/simple" }
[[package]]
name = "acme-git"
version = "1.0"
source = { git = "https://corp.example/a.git" }
[[package]]
name = "acme-wheels"
version = "1.0"
source = { registry = "../wheels" }
"#;
    let poetry = r#"[[package]]
name = "Zope.Interface"
version = "5.0"
[[package]]
name = "acme-index"
version = "1.0"
[package.source]
type = "legacy"
url = "https://py.corp.example/simple"
[[package]]
name = "acme-dir"
version = "1.0"
[package.source]
type = "directory"
url = "../directory"
[metadata]
lock-version = "2.1"
"#;
    let requirements = "# pinned\n--index-url PYTHON/\nRequests[socks] == 2.30.0 ; python_version >= '3.8' \\\n    \
        --hash=sha256:00 \\\n    --hash=sha256:11\n    # via acme-app\ntorch==2.1.0+acme  # local build\nidna===3.4\n\
        acme-range>=1\nacme-star==1.*\nacme-marker; os_name=='nt'\nacme-url @ https://corp.example/a.whl#x==1\n\
        -e ./acme-dir\n./acme-path\n";
    let go = "module corp.example/acme-app // ours\ngo 1.22\ntoolchain go1.22.1\nrequire golang.org/x/text v0.3.6\n\
        require (\n\t\"k8s.io/kubernetes\" v1.2.0+incompatible // indirect\n\tcorp.example/acme-local v0.0.0\n\
        \tcorp.example/acme-old v1.0.0\n\tacme/hostless v1.0.0\n)\nexclude golang.org/x/net v0.1.0\nretract [v1.0.0, v1.0.5]\n\
        replace corp.example/acme-local => \"../my local\"\nreplace(\n\tcorp.example/acme-old v1.0.0 => golang.org/x/net v0.22.0\n\
        \tgolang.org/x/text v0.1.0 => ./unused\n)\n";
    let fill = |text: &str| {
        let text = text
            .replace("CARGO_GIT", "https://github.com/rust-lang/crates.io-index")
            .replace("CARGO_SPARSE", CARGO);
        text.replace("NPM", NPM).replace("PYTHON", PYTHON)
    };
    vec![
        ("Cargo.lock", fill(cargo), "smallvec@0.6.9 smallvec@1.6.0"),
        ("package-lock.json", fill(npm), "@types/node@20.1.0 lodash@4.17.20 ms@2.1.3"),
        ("npm-shrinkwrap.json", fill(npm_v1), "@types/node@20.1.0 ms@2.1.3"),
        ("uv.lock", fill(uv), "requests@2.30.0"),
        ("poetry.lock", fill(poetry), "zope-interface@5.0"),
        ("requirements-dev.txt", fill(requirements), "idna@3.4 requests@2.30.0 torch@2.1.0"),
        (
            "go.mod",
            fill(go),
            "golang.org/x/net@0.22.0 golang.org/x/text@0.3.6 k8s.io/kubernetes@1.2.0+incompatible stdlib@1.22.1 toolchain@1.22.1",
        ),
    ]
}

fn builder() -> ScopeBuilder {
    [CARGO, NPM, PYTHON].into_iter().fold(Scope::builder(), ScopeBuilder::public_registry)
}

fn scope(name: &str, text: &str) -> Scope {
    builder().lockfile_text(name, text).build().unwrap()
}

fn listed(scope: &Scope) -> String {
    scope
        .packages()
        .iter()
        .map(|(_, name, version)| format!("{name}@{version}"))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_lockfile_admits_only_its_public_packages() {
    for (name, text, expected) in samples() {
        assert_eq!(listed(&scope(name, &text)), expected, "{name}");
    }
}

#[test]
fn lockfiles_read_the_same_however_they_were_saved() {
    let directory = tempfile::Builder::new().prefix("prøjekt ").tempdir().unwrap();
    for (name, text, expected) in samples() {
        let crlf = format!("\u{feff}\n\n{text}\n\n").replace('\n', "\r\n");
        let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [crlf.as_bytes(), &utf16, text.trim_end().as_bytes()] {
            let path = directory.path().join(name);
            std::fs::write(&path, bytes).unwrap();
            assert_eq!(listed(&builder().lockfile(path).build().unwrap()), expected, "{name}");
        }
        assert_eq!(listed(&scope(&name.to_uppercase(), &crlf)), expected, "{name}");
    }
}

#[test]
fn caveats_say_what_is_unproven_and_what_was_left_out() {
    let caveats =
        samples().into_iter().flat_map(|(name, text, _)| scope(name, &text).caveats().to_vec());
    insta::assert_snapshot!(
        caveats.map(|caveat| caveat.to_string()).collect::<Vec<_>>().join("\n")
    );
}

#[test]
fn another_index_puts_a_whole_requirements_file_out_of_scope() {
    let options = [
        "-i URL",
        "-iURL",
        "--index-url=URL",
        "--extra-index-url URL",
        "--extra URL",
        "--pre -f URL",
    ];
    for option in options {
        let text = format!(
            "acme==1.0\n{}\n",
            option.replace("URL", "https://me:hunter2@py.corp.example/simple")
        );
        let scope = scope("requirements.txt", &text);
        assert_eq!(listed(&scope), "", "{option}");
        assert!(matches!(
            scope.caveats(),
            [Caveat::UnlistedRegistry { .. }, Caveat::NotPublic { .. }]
        ));
        assert!(!format!("{scope:?}").contains("hunter2"));

        let mirrored = builder()
            .lockfile_text("r.txt", text)
            .public_registry("https://py.corp.example/simple/")
            .build()
            .unwrap();
        assert_eq!(listed(&mirrored), "acme@1.0");
        assert!(matches!(mirrored.caveats(), [Caveat::Unproven { .. }]));
    }
    assert_eq!(listed(&scope("r.txt", "# saved with CR\r--no-index\racme==1.0\nother==1.0")), "");
    assert_eq!(listed(&scope("r.txt", "--no-binary some-id\n--pre\nidna==3.4")), "idna@3.4");
}

#[test]
fn no_registry_is_public_until_it_is_named_by_its_whole_address() {
    let expected = [("smallvec@1.6.0", CARGO), ("", NPM), ("", NPM), ("", PYTHON)];
    for ((name, text, _), (packages, registry)) in samples().into_iter().zip(expected) {
        let builder = Scope::builder().public_registry("https://python.example");
        let scope = builder.lockfile_text(name, text).build().unwrap();
        assert_eq!(listed(&scope), packages, "{name}");
        let names_it = |caveat: &Caveat| matches!(caveat, Caveat::UnlistedRegistry { url, .. } if url == registry);
        assert!(scope.caveats().iter().any(names_it), "{name}");
    }
    assert!(matches!(
        builder().public_registry("npm.example").build(),
        Err(ScopeError::RegistryUrl)
    ));
}

#[test]
fn a_scoped_npm_package_is_unproven_even_on_a_public_registry() {
    let text = r#"{"lockfileVersion": 3, "packages": {
"node_modules/@acme/a": {"version": "1.0.0", "resolved": "NPM/@acme/a/-/a-1.0.0.tgz"}}}"#;
    let scope = scope("package-lock.json", &text.replace("NPM", NPM));
    assert_eq!(listed(&scope), "@acme/a@1.0.0");
    assert!(matches!(scope.caveats(), [Caveat::Unproven { .. }]));
}

#[test]
fn npm_entries_without_an_address_are_unproven() {
    let scope = scope(
        "package-lock.json",
        r#"{"lockfileVersion":3,"packages":{"node_modules/ms":{"version":"2.1.3"},
"a/node_modules/ms":{"version":"2.1.3","resolved":false},"b/node_modules/ms":{"version":"2.1.3","resolved":null}}}"#,
    );
    assert_eq!(listed(&scope), "ms@2.1.3");
    assert!(matches!(scope.caveats(), [Caveat::Unproven { .. }]));
}

#[test]
fn a_name_that_one_lockfile_shows_private_is_not_admitted_by_another() {
    let (_, uv, _) = samples().swap_remove(3);
    let pins = "Acme_Index==1.0\nacme-app==2\nidna==3.4";
    let scope =
        builder().lockfile_text("r.txt", pins).lockfile_text("uv.lock", uv).build().unwrap();
    assert_eq!(listed(&scope), "idna@3.4 requests@2.30.0");
    assert!(matches!(scope.locked(Ecosystem::PyPi, "acme.index"), Err(Refusal::NotPublic(_))));
}

#[test]
fn an_index_in_one_requirements_file_counts_for_all_of_them() {
    let scope = builder()
        .lockfile_text("dev.txt", "-r base.txt\nacme-dev==1.0")
        .lockfile_text("base.txt", "--extra-index-url https://py.corp.example/simple")
        .lockfile_text("go.mod", "module m\nrequire golang.org/x/text v0.3.6")
        .build()
        .unwrap();
    assert_eq!(listed(&scope), "golang.org/x/text@0.3.6");
}

#[test]
fn exclusions_match_any_spelling_and_any_leading_path() {
    let go = "module m\nrequire (\ngit.Corp.example/a/b v1.0.0\ngithub.com/acme/x/v2 v2.0.0\ngithub.com/acmeish/x v1.0.0\n)";
    let both =
        builder().lockfile_text("go.mod", go).lockfile_text("r.txt", "Acme__Tools==1\nidna==3.4");
    let scope =
        both.exclude("*.corp.example, github.com/acme/").exclude("ACME.t*").build().unwrap();
    assert_eq!(listed(&scope), "idna@3.4 github.com/acmeish/x@1.0.0");
    assert!(matches!(scope.locked(Ecosystem::PyPi, "acme-tools"), Err(Refusal::Excluded(_))));
    assert!(matches!(builder().exclude("[a").build(), Err(ScopeError::Exclude { .. })));
}

#[test]
fn a_bad_lockfile_is_named_with_its_cause() {
    let cases = [
        (
            "Cargo.lock",
            "version = 4\nsource = \"https://me:hunter2@x",
            "Cargo.lock is malformed: line 2",
        ),
        ("uv.lock", "", "uv.lock is malformed: it has no [[package]] tables"),
        ("package-lock.json", "{\"dependencies\": {}}", "missing field `lockfileVersion`"),
        ("go.mod", "module m\nrequire a.example/b\n", "go.mod is malformed: line 2"),
        ("go.mod", "module m\nrequire (\n", "never closed"),
        ("bun.lockb", "", "bun.lockb is not a supported lockfile"),
        ("Cargo.lock", "version = 4\n[[package]]\nname = 'a'\n[[package]]\nname = 1", "line 5"),
        ("pnpm-lock.yaml", "", "it has no `lockfileVersion`"),
        ("pnpm-lock.yaml", "lockfileVersion: '12.0'", "is not 5, 6 or 9"),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\npackages:\n  a@http://me:hunter2@x: 1",
            "line 3",
        ),
        ("yarn.lock", "", "it has no packages"),
        ("yarn.lock", "a@1:\n  version \"1.0.0\"\n<<<<<<< HEAD", "line 3"),
        ("yarn.lock", "a@1:\nb@1:\n  version \"1.0.0\"", "line 1: the package has no version"),
        ("yarn.lock", "__metadata:\n  version: 8\na:\n  version: 1.0.0", "has no `resolution`"),
        ("bun.lock", "{\"lockfileVersion\": 1,\n\"packages\": {\"a\": \"hunter2\"}}", "line 2"),
        ("bun.lock", "", "it is not the JSON that Bun writes"),
        ("Gemfile.lock", "", "it has no GEM or DEPENDENCIES section"),
        ("Gemfile.lock", "GEM\n  specs:\n    rack", "line 3"),
        ("Gemfile.lock", "GEM\n<<<<<<< HEAD", "line 2"),
    ];
    for (name, text, expected) in cases {
        let error = builder().lockfile_text(name, text).build().unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_standard_library_is_at_the_release_that_builds_the_module() {
    for (lines, release) in [
        ("go 1.21.0\ntoolchain go1.22.5", Some("1.22.5")),
        ("toolchain go1.22.5-acme\ngo 1.21.0", Some("1.22.5")),
        ("go 1.21.0\ntoolchain go1.23rc2", Some("1.23.0-rc.2")),
        ("go 1.22.3\ntoolchain go1.21.0", Some("1.22.3")),
        ("go 1.22.3\ntoolchain default", Some("1.22.3")),
        ("go 1.22\ntoolchain go1.22.0", Some("1.22.0")),
        ("go 1.22\ntoolchain go1.22rc1", Some("1.22.0-rc.1")),
        ("go 1.22", None),
    ] {
        let expected = release.map(|it| format!("stdlib@{it} toolchain@{it}")).unwrap_or_default();
        assert_eq!(listed(&scope("go.mod", &format!("module m\n{lines}"))), expected, "{lines}");
    }
}

#[test]
fn a_lockfile_past_a_limit_is_refused() {
    let wide = format!("[[package]]\nname = 'a'\nfiles = [{}]", "1,".repeat(2 << 20));
    let many =
        format!(r#"{{"lockfileVersion": 3, "packages": {{{}}}}}"#, r#""a": {},"#.repeat(250_002));
    for (name, text, expected) in [
        ("poetry.lock", wide, "line 1: one package takes over 4 MiB"),
        ("package-lock.json", many, "over the limit of 250,000 packages"),
        ("r.txt", "a\n".repeat(250_001), "over the limit of 250,000 packages"),
    ] {
        let error = builder().lockfile_text(name, text).build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_lockfile_admits_only_valid_names(
        sample in 0..7_usize,
        at: prop::sample::Index,
        cut in 0..40_usize,
        noise in "[ -~\né\u{202e}]{0,6}",
    ) {
        let (name, mut text, _) = samples().swap_remove(sample);
        let start = at.index(text.len());
        text.replace_range(start..text.len().min(start + cut), &noise);
        if let Ok(scope) = builder().lockfile_text(name, text).build() {
            for (ecosystem, name, version) in scope.packages() {
                prop_assert!(ecosystem.check_name(name).is_ok());
                prop_assert!(crate::version::Version::exact(ecosystem, version).is_some());
            }
            prop_assert!(scope.caveats().iter().all(|caveat| caveat.to_string().is_ascii()));
        }
    }
}
