//! The directories that hold dependencies, and what is dangerous in the user's home.

use std::ffi::OsStr;

use super::{Class, Danger};

const DEPENDENCY_DIRS: &[&str] =
    &[".tox", ".venv", "__pycache__", "node_modules", "site-packages", "target", "venv"];

/// Paths relative to the user's home, for when a grant includes them.
pub const IN_HOME: [(Danger, &[&str]); 2] = [
    (Danger { class: Class::Key, because: "it holds the user's keys" }, KEYS_IN_HOME),
    (
        Danger {
            class: Class::StartUp,
            because: "the host runs it when the user logs in or runs git",
        },
        START_UP_IN_HOME,
    ),
];
const KEYS_IN_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".docker/config.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
];
const START_UP_IN_HOME: &[&str] = &[
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/systemd",
    ".gitconfig",
    ".profile",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Whether a directory of this name is large, generated, and full of other people's test fixtures.
pub fn is_dependency_dir(name: &OsStr) -> bool {
    DEPENDENCY_DIRS.iter().any(|listed| name == *listed)
}
