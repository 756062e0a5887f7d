//! The rules and variables that each preset gives a made-up user. No sandbox is started.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Backend, Change, Guard, Ruling};
use fumehood_workspace::settings::caller::Caller;
use tempfile::TempDir;

use super::{Places, Resolved, resolve};
use crate::{Error, Policy};

const FILES: &[(&str, &str)] = &[
    ("home/.ssh/id_rsa", ""),
    ("home/.cargo/config.toml", "[registry]\ntoken = 'canary'\n[build]\njobs = 2\n"),
    ("home/.cargo/registry/cache/crate", ""),
    ("home/.gitconfig", "[user]\nname = Ada\n[credential]\nhelper = canary\n"),
    ("tools/bin/tool", ""),
    ("tools/lib/library", ""),
    ("tools/etc/key", ""),
    ("elsewhere/bin/program", ""),
    ("work/.git/HEAD", ""),
    ("work/.git/config", "[core]\nhooksPath = checks\n[include]\npath = ../shared\n"),
    ("work/.env", ""),
    ("work/.env.example", ""),
    ("work/.vscode/tasks.json", ""),
    ("work/a/b/c/d/.env", ""),
    ("work/a/b/c/d/e/.env", ""),
    ("work/a/key.pem", ""),
    ("work/bin/planted", ""),
    ("work/node_modules/x/.env", ""),
];

struct User {
    top: PathBuf,
    _directory: TempDir,
}

impl User {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        for (name, contents) in FILES {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            fs::write(top.join(name), contents).unwrap();
        }
        let program = top.join("elsewhere/bin/program");
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        symlink(program, top.join("tools/bin/program")).unwrap();
        symlink(top.join("home/.ssh"), top.join("tools/share")).unwrap();
        Self { top, _directory: directory }
    }

    fn resolve(&self, policy: &Policy, working_directory: &str) -> Result<Resolved, Error> {
        let path = format!("{0}/tools/bin:{0}/work/bin:/usr/bin", self.top.display());
        let variables = [("PATH", &*path), ("LANG", "C"), ("LC_TIME", "C"), ("API_KEY", "canary")];
        let caller = Caller::new(
            self.top.join("home"),
            variables.map(|(name, value)| (name.into(), value.into())),
        );
        resolve(policy, &Places::of(policy, caller, self.top.join(working_directory))?)
    }

    /// The kinds of the rules for exactly this path, such as `Read Hide`.
    fn rules_at(&self, policy: &Policy, path: &str) -> String {
        let resolved = self.resolve(policy, "work").unwrap();
        let rules = resolved.spec.rules().iter().filter(|rule| rule.path == self.top.join(path));
        let mut kinds: Vec<_> = rules.map(|rule| format!("{:?}", rule.access)).collect();
        for kind in &mut kinds {
            kind.truncate(kind.find([' ', '(']).unwrap_or(kind.len()));
        }
        // Where there is a guard, it takes the place of the rules that protect.
        let path = self.top.join(path.replace(".git/../", ""));
        let refuses = |guard: &dyn Guard| {
            guard.mask(&path).is_none() && guard.judge(Change::Write(&path)) != Ruling::Allow
        };
        if resolved.guard.is_some_and(|guard| refuses(&*guard)) {
            kinds.push("Protect".to_owned());
        }
        kinds.dedup();
        kinds.join(" ")
    }
}

#[test]
fn each_preset_gives_each_path_its_rule() {
    let user = User::new();
    #[rustfmt::skip]
    let table = [
        // The path, and its rules with `empty`, `system` and `workspace`.
        ("home",                              ["", "Private", "Private"]),
        ("home/.ssh",                         ["", "", ""]),
        ("home/.cargo/bin",                   ["", "Read", "Read"]),
        ("home/.cargo/config.toml",           ["", "", "Generated"]),
        ("home/.cargo/registry",              ["", "", "CopyOnWrite"]),
        ("home/.config/fumehood/policy.toml", ["Protect", "Protect", "Protect"]),
        ("tools/bin",                         ["", "Read", "Read"]),
        ("tools/lib",                         ["", "Read", "Read"]),
        ("tools/etc",                         ["", "", ""]),
        ("tools/share",                       ["", "", ""]),
        ("elsewhere/bin",                     ["", "Read", "Read"]),
        ("work",                              ["", "", "Write"]),
        ("work/bin",                          ["", "Read", ""]),
        ("work/.env",                         ["", "", "Hide"]),
        ("work/.env.example",                 ["", "", ""]),
        ("work/a/b/c/d/.env",                 ["", "", "Hide"]),
        ("work/a/b/c/d/e/.env",               ["", "", "Hide"]),
        ("work/node_modules/x/.env",          ["", "", ""]),
        ("work/.vscode",                      ["", "", "Protect"]),
        ("work/.git/HEAD",                    ["", "", ""]),
        ("work/.git/hooks",                   ["", "", "Protect"]),
        ("work/.git/config",                  ["", "", "Protect"]),
        ("work/.git/config.worktree",         ["", "", "Protect"]),
        ("work/.git/commondir",               ["", "", "Protect"]),
        ("work/.git/../shared",               ["", "", "Protect"]),
        ("work/checks",                       ["", "", "Protect"]),
    ];
    for (path, expected) in table {
        let found = [Policy::empty(), Policy::system(), Policy::default()]
            .map(|policy| user.rules_at(&policy, path));
        assert_eq!(found, expected, "{path}");
    }
}

#[test]
fn each_setting_changes_the_presets_rule() {
    let user = User::new();
    let workspace = Policy::default;
    for (policy, path, expected) in [
        (workspace().read(".env"), "work/.env", "Read"),
        (workspace().read(".env").hide(".env"), "work/.env", "Hide Read"),
        (workspace().write(".vscode"), "work/.vscode", "Write"),
        (workspace().hide("*.pem"), "work/a/key.pem", "Hide"),
        (workspace().protect("a/*.pem"), "work/a/key.pem", "Protect"),
        (workspace().search_depth(5), "work/a/b/c/d/e/.env", "Hide"),
        (workspace().search_depth(3), "work/a/b/c/d/.env", ""),
        (Policy::system().read("."), "work/.env", ""),
        (Policy::system().read(".").search("."), "work/a/b/c/d/e/.env", "Hide"),
        (Policy::system().read(".").search(".").read(".env"), "work/.env", "Read"),
        (Policy::system().write(".").search("."), "work/.git/hooks", "Protect"),
        (workspace().hide_ungranted("a"), "work/a", "Hide"),
        (workspace().read("~"), "home/.ssh", "Hide"),
        (workspace().write("~"), "home/.bashrc", "Protect"),
        (workspace().home("../kept"), "home", "Private Mapped"),
        (workspace().stage("../stage"), "work", "CopyOnWrite"),
        (workspace().audit("log"), "work/log", "Protect"),
        (workspace().without_toolchains(), "tools/bin", ""),
        (workspace().without_toolchains(), "home/.cargo/registry", ""),
        (workspace().backend(Backend::Docker), "tools/bin", ""),
    ] {
        assert_eq!(user.rules_at(&policy, path), expected, "{path} with {policy:?}");
    }
}

#[test]
fn each_preset_passes_only_its_variables() {
    let user = User::new();
    for (policy, expected) in [
        (Policy::empty(), ""),
        (Policy::empty().pass_env("API_KEY").pass_env("UNSET").env("A", "b"), "A API_KEY"),
        (Policy::system(), "HOME LANG LC_TIME PATH"),
        (Policy::system().without_toolchains(), "HOME LANG LC_TIME"),
        (Policy::system().backend(Backend::Docker), "HOME LANG LC_TIME"),
        (Policy::default(), "GIT_CONFIG_SYSTEM HOME LANG LC_TIME PATH"),
    ] {
        let env = user.resolve(&policy, "work").unwrap().env;
        let names: Vec<_> = env.keys().map(|name| name.to_str().unwrap()).collect();
        assert_eq!(names.join(" "), expected, "{policy:?}");
    }
}

#[test]
fn generated_settings_hold_no_credential() {
    let resolved = User::new().resolve(&Policy::default(), "work").unwrap();
    let mut generated = String::new();
    for rule in resolved.spec.rules() {
        if let fumehood_sandbox::Access::Generated(contents) = &rule.access {
            generated += &String::from_utf8_lossy(contents);
        }
    }
    assert!(generated.contains("name = \"Ada\"") && generated.contains("jobs = 2"), "{generated}");
    assert!(!generated.contains("canary"), "{generated}");
}

#[test]
fn default_workspace_is_the_repository_and_never_the_home() {
    let user = User::new();
    let workspace = |working_directory: &str| {
        let caller = Caller::new(user.top.join("home"), []);
        let places = Places::of(&Policy::default(), caller, user.top.join(working_directory));
        places.map(|places| places.workspace().map(Path::to_owned))
    };
    assert_eq!(workspace("work/a/b").unwrap(), Some(user.top.join("work")));
    for too_wide in ["home", ""] {
        assert!(matches!(workspace(too_wide), Err(Error::WorkspaceTooWide { .. })));
    }
    fs::create_dir(user.top.join("home/.git")).unwrap();
    assert_eq!(workspace("home/.cargo").unwrap(), Some(user.top.join("home/.cargo")));
}
