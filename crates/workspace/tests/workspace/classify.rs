//! What the classifier says of each path and config key.

use std::path::{Path, PathBuf};

use fumehood_workspace::classify::Class::{self, *};
use fumehood_workspace::classify::Kind::{self, Directory, File, Symlink};
use fumehood_workspace::classify::{
    Classifier, is_inert_setting, scripts_run_by, without_credentials,
};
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
    "source/head",
    "source/objects",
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
    (".envrc", File, &[(StartUp, ".envrc"), (Key, ".envrc")]),
    (".github/hooks/h.json", File, &[(StartUp, ".github/hooks")]),
    (".github", Symlink, &[(StartUp, ".github")]),
    (".github/workflows/ci.yml", File, &[]),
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
    ("source/config", File, &[]),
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
fn names_count_in_all_their_spellings_and_ordinary_ones_do_not() {
    let keys = "prod.env .env-prod .env_local .env~ #.env# .env.swp .prod.env.swp prod.env.bak \
        prod.env.~2~ .envrc.local .envrc~ server.key example.com.key server.key.old server.key.2026-01-31 \
        .server.key.un~ terraform.tfvars prod.auto.tfvars.json .npmrc.orig .npmrc.swp id_rsa.bak \
        .dev.vars.staging client.P12 .env.example.local";
    let start_up = "lefthook-local.yml .lefthook-local.jsonc .config/lefthook.toml .lefthook/pre-commit/x \
        .pre-commit-config.yml prek.toml hk.local.pkl .lintstagedrc.json .windsurf/hooks.json .kiro/x \
        .github/copilot/settings.json .devcontainer.json app.code-workspace .nvimrc mise.toml";
    let ordinary = "env.rs vite-env.d.ts .env.d.ts key.rs hotkey keys.json server.crt ca.pem main.tf \
        example.env sample.env .env.dist .env-example .envrc.sample terraform.tfvars.example \
        example.tfvars jwt.pub.key .env.example~ .yarnrc.yml lefthook lefthook.go src/hooks/x \
        lefthook.yml.fumehood-blocked .config/nextest.toml";
    for (paths, expected) in [(keys, &[Key][..]), (start_up, &[StartUp]), (ordinary, &[])] {
        for path in paths.split_whitespace() {
            let findings = Classifier::by_names().classify(path.as_ref(), File);
            let class = findings.last().map(|finding| finding.danger.class);
            assert_eq!(class.as_slice(), expected, "{path}");
        }
    }
}

#[test]
fn lower_case_head_counts_where_the_file_system_ignores_case() {
    let exists = |path: &Path| {
        [".git", "a/head", "a/objects"].iter().any(|it| path.as_os_str().eq_ignore_ascii_case(it))
    };
    assert!(Classifier::new(&exists, &[]).is_git_dir("a".as_ref()));
}

#[test]
fn copy_of_a_git_config_has_all_but_its_credentials() {
    for (text, kept) in [
        ("[remote \"a\"] url = https://me:canary@h.test/r", "https://h.test/r"),
        ("[remote \"a\"] pushurl = https://canary@h.test/r", "https://h.test/r"),
        ("[remote \"a\"] url = https://h.test/r?key=canary", "https://h.test/r"),
        ("[url \"https://x:canary@h.test/\"] insteadOf = h:", "[url \"https://h.test/\"]"),
        ("[http] proxy = me:canary@h.test:3128", "h.test:3128"),
        ("[http \"https://h.test/\"] extraHeader = X-Key: canary", ""),
        ("[credential] helper = \"!f() { echo password=canary; }; f\"", ""),
        ("[sendemail] smtpPass = canary", ""),
        ("[github] oauth-token = canary", ""),
        ("# url = https://me:canary@h.test/r", ""),
        ("; token = canary", ""),
    ] {
        let copy =
            without_credentials(format!("[core] bare = false\n{text}").as_bytes()).expect(text);
        let copy = String::from_utf8(copy).unwrap();
        assert!(copy.contains("bare") && copy.contains(kept) && !copy.contains("canary"), "{copy}");
    }
    let plain = "[remote \"a\"]\nurl = ssh://git@h.test/r\npushurl = git@h.test:r # mine\n\
        [core] askPass = ask\n[credential] helper = !echo password=$TOKEN\n[user] email = me@h.test";
    assert_eq!(without_credentials(plain.as_bytes()), None);
}

#[test]
fn scripts_are_found_in_every_key_that_names_a_program() {
    for (text, expected) in [
        ("[core] fsmonitor = tools/watch", "tools/watch"),
        ("[core] fsmonitor = true", ""),
        ("[core] sshCommand = ssh -i keys/deploy", ""),
        ("[core] editor = '/opt/my editor' --wait", "/opt/my editor"),
        ("[gpg] program = tools/sign", "tools/sign"),
        ("[filter \"a\"] clean = A=b /usr/bin/env python3 -u strip.py %f", "strip.py"),
        ("[filter \"a\"] clean = .venv/bin/python -m strip", ".venv/bin/python"),
        ("[merge \"a\"] driver = sh -c './one %A && ./two'", "./one,./two"),
        ("[pager] log = ./colour | less", "./colour"),
        ("[alias] a = !$(git rev-parse --show-toplevel)/bin/a README.md", "./bin/a"),
        ("[alias] a = !git add src/main.rs", ""),
        ("[alias] pager = log src/", ""),
        ("[submodule \"a\"] path = lib/a", ""),
    ] {
        let [setting] = &config::parse(text.as_bytes()).unwrap()[..] else { panic!("{text}") };
        let scripts = scripts_run_by(setting);
        let scripts: Vec<_> = scripts.iter().map(|path| path.to_str().unwrap()).collect();
        assert_eq!(scripts.join(","), expected, "{text}");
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
