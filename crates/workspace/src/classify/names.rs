//! The names of key files and start-up files. Case is ignored, because some file systems ignore it.

use std::ffi::OsStr;

use super::{Class, Danger, Kind};

const AGENT: &str = "coding agents run commands from it when they start";
const EDITOR: &str = "editors run commands from it when they open the project";
const HOOKS: &str = "a git hook runs commands from it on the host";

const KEY_FILES: &[&str] = &[
    ".dev.vars",
    ".env",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "master.key",
];
const KEY_DIRECTORIES: &[&str] = &[".aws", ".gnupg", ".ssh"];
const EXAMPLE_ENDINGS: &[&str] = &[".example", ".sample", ".template"];

const START_UP: &[(&str, &str)] = &[
    (".envrc", "direnv runs it on the host"),
    (".claude", AGENT),
    (".codex", AGENT),
    (".cursor", AGENT),
    (".gemini", AGENT),
    (".mcp.json", AGENT),
    (".opencode", AGENT),
    ("opencode.json", AGENT),
    ("opencode.jsonc", AGENT),
    (".devcontainer", EDITOR),
    (".dir-locals.el", EDITOR),
    (".exrc", EDITOR),
    (".helix", EDITOR),
    (".idea", EDITOR),
    (".nvim.lua", EDITOR),
    (".vscode", EDITOR),
    (".zed", EDITOR),
    (".husky", HOOKS),
    (".lefthook.yml", HOOKS),
    (".pre-commit-config.yaml", HOOKS),
    ("lefthook.yml", HOOKS),
];

const DEPENDENCY_DIRS: &[&str] =
    &[".tox", ".venv", "__pycache__", "node_modules", "target", "venv"];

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

pub(super) fn key(name: &OsStr, kind: Kind) -> Option<Danger> {
    let is_in = |table: &[&str]| table.iter().any(|listed| name.eq_ignore_ascii_case(listed));
    let is_key_file = is_in(KEY_FILES) || is_dotenv_variant(name);
    let is_key = match kind {
        Kind::File => is_key_file,
        // A directory called `.env` is a Python environment.
        Kind::Directory => is_in(KEY_DIRECTORIES),
        Kind::Symlink => is_key_file || is_in(KEY_DIRECTORIES),
    };
    is_key.then_some(Danger { class: Class::Key, because: "it usually holds keys" })
}

pub(super) fn start_up(name: &OsStr) -> Option<Danger> {
    let (_, because) = START_UP.iter().find(|(listed, _)| name.eq_ignore_ascii_case(listed))?;
    Some(Danger { class: Class::StartUp, because })
}

/// Such as `.env.local`, but not `.env.example`.
fn is_dotenv_variant(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    name.starts_with(b".env.")
        && !EXAMPLE_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}
