//! What the classifier says of each path and config key.

use std::path::{Path, PathBuf};

use fumehood_workspace::classify::Class::{self, *};
use fumehood_workspace::classify::Kind::{self, Directory, File, Symlink};
use fumehood_workspace::classify::{Classifier, is_inert_setting};
use fumehood_workspace::git::config;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A repository with a submodule, a bare one, a nested one, and a directory that is none.
const EXISTING: &[&str] = &[
    ".git",
    ".git/modules/lib/HEAD",
    ".git/modules/lib/objects",
    "bare/HEAD",
    "bare/objects",
    "nested/.git",
    "half/HEAD",
];

/// A path, its kind, and each class that it is in with the path that the rule names.
type Row = (&'static str, Kind, &'static [(Class, &'static str)]);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("src/main.rs", File, &[]),
    ("config", File, &[]),
    ("hooks/pre-commit", File, &[]),
    // Keys.
    (".env", File, &[(Key, ".env")]),
    ("a/b/c/d/e/f/.ENV.Local", File, &[(Key, "a/b/c/d/e/f/.ENV.Local")]),
    (".env.local.example", File, &[]),
    (".environment", File, &[]),
    (".env", Directory, &[]),
    (".env/pyvenv.cfg", File, &[]),
    (".env", Symlink, &[(Key, ".env")]),
    (".aws", File, &[]),
    (".aws", Symlink, &[(Key, ".aws")]),
    (".ssh/id_rsa", File, &[(Key, ".ssh/id_rsa"), (Key, ".ssh")]),
    ("id_rsa.pub", File, &[]),
    // Start-up files.
    (".envrc", File, &[(StartUp, ".envrc")]),
    ("app/.VSCode/tasks.json", File, &[(StartUp, "app/.VSCode")]),
    (".husky", Symlink, &[(StartUp, ".husky")]),
    (".devcontainer/.env", File, &[(Key, ".devcontainer/.env"), (StartUp, ".devcontainer")]),
    // Git directories.
    (".git", Directory, &[]),
    ("tree/.git", File, &[(DotGit, "tree/.git")]),
    ("tree/.GIT", Symlink, &[(DotGit, "tree/.GIT")]),
    (".git/index", File, &[]),
    (".git/HEAD", File, &[(GitMarker, ".git/HEAD")]),
    (".git/config", File, &[(Class::Config, ".git/config")]),
    (".git/config.worktree", File, &[(Class::Config, ".git/config.worktree")]),
    (".git/config", Symlink, &[(GitSymlink, ".git/config"), (Class::Config, ".git/config")]),
    (".git/commondir", File, &[(CommonDir, ".git/commondir"), (GitMarker, ".git/commondir")]),
    (".git/hooks", Directory, &[(HookTemplate, ".git/hooks")]),
    (".git/hooks", Symlink, &[(GitSymlink, ".git/hooks"), (Hook, ".git/hooks")]),
    (".git/hooks/pre-commit", File, &[(Hook, ".git/hooks")]),
    (".git/hooks/pre-commit.sample", File, &[(HookTemplate, ".git/hooks")]),
    (".git/refs/heads/config", File, &[]),
    (".git/refs/heads/hooks/x", File, &[]),
    ("absent/.git/hooks/pre-push", File, &[(Hook, "absent/.git/hooks")]),
    ("bare/hooks/update", File, &[(Hook, "bare/hooks")]),
    ("bare/config", File, &[(Class::Config, "bare/config")]),
    ("half/config", File, &[]),
    // Submodules and linked worktrees, whether or not their git directories are complete.
    (".git/modules/later/hooks/post-checkout", File, &[(Hook, ".git/modules/later/hooks")]),
    (".git/modules/config", Directory, &[]),
    (".git/modules/lib/refs/heads/config", File, &[]),
    (".git/modules/refs/config", File, &[(Class::Config, ".git/modules/refs/config")]),
    (".git/worktrees/x/config.worktree", File, &[(Class::Config, ".git/worktrees/x/config.worktree")]),
    // The user's `core.hooksPath`.
    ("tools/hooks/pre-commit", File, &[(Hook, "tools/hooks")]),
    ("nested/tools/hooks", Directory, &[(Hook, "nested/tools/hooks")]),
    ("tools", Symlink, &[(Hook, "tools/hooks")]),
    ("tools", Directory, &[]),
    ("half/tools/hooks/pre-commit", File, &[]),
];

fn with_classifier<T>(ask: impl FnOnce(Classifier<'_>) -> T) -> T {
    let exists = |path: &Path| EXISTING.iter().any(|existing| path == Path::new(existing));
    ask(Classifier::new(&exists, &[PathBuf::from("./tools/hooks")]))
}

#[test]
fn each_path_is_in_its_classes() {
    for (path, kind, expected) in TABLE {
        let findings = with_classifier(|classifier| classifier.classify(path.as_ref(), *kind));
        let found: Vec<_> =
            findings.iter().map(|it| (it.danger.class, it.at.to_str().unwrap())).collect();
        assert_eq!(found, *expected, "{path} as {kind:?}");
    }
}

#[test]
fn findings_in_dependencies_are_marked() {
    for (path, expected) in [
        (".envrc", false),
        (".vscode/node_modules/x", false),
        ("node_modules/x/.envrc", true),
        ("target/x/.git/config", true),
    ] {
        let findings = Classifier::by_names().classify(path.as_ref(), File);
        assert_eq!(findings[0].in_dependencies, expected, "{path}");
    }
}

#[test]
fn only_listed_config_keys_with_plain_values_are_inert() {
    for (text, expected) in [
        ("[user] name = Ada", true),
        ("[REMOTE \"origin\"] URL = https://git.example.com/a", true),
        ("[core] worktree = inside", true),
        ("[core] worktree = outside", false),
        ("[remote \"origin\"] url = ext::sh -c x", false),
        ("[remote \"origin\"] url = --upload-pack=x", false),
        ("[remote \"origin\"] uploadpack = x", false),
        ("[submodule \"a\"] update = !x", false),
        ("[core] fsmonitor = x", false),
        ("[core] hooksPath = x", false),
        ("[core] sshCommand = x", false),
        ("[include] path = x", false),
        ("[alias] st = !x", false),
        ("[http] proxy = x", false),
        ("[unknown] name = x", false),
    ] {
        let [setting] = &config::parse(text.as_bytes()).unwrap()[..] else { panic!("{text}") };
        assert_eq!(is_inert_setting(setting, |path| path == b"inside"), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_depth_or_letter_case_makes_a_dangerous_path_harmless(
        above in "([a-z]{1,3}/|node_modules/|refs/|\\.git/){0,8}",
        dangerous in prop::sample::select(&[".env", ".ssh/x", ".claude/x", ".git/config", ".git/hooks/x"][..]),
        upper_case: bool,
    ) {
        let path = format!("{above}{dangerous}");
        let path = if upper_case { path.to_uppercase() } else { path };
        prop_assert!(!Classifier::by_names().classify(path.as_ref(), File).is_empty());
    }
}
