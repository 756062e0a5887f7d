//! The names that the `workspace` preset hides, protects and skips.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const KEYS: &str = "it usually holds keys";
const AGENT: &str = "coding agents run commands from it when they start";
const EDITOR: &str = "editors run commands from it when they open the project";
const HOOKS: &str = "a git hook runs commands from it on the host";

const HIDDEN_FILES: &[&str] = &[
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
const HIDDEN_FOLDERS: &[&str] = &[".aws", ".gnupg", ".ssh"];
const HARMLESS_ENDINGS: &[&str] = &[".example", ".sample", ".template"];

const PROTECTED: &[(&str, &str)] = &[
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

/// Large, generated, and full of other people's test fixtures.
const SKIPPED: &[&str] = &[".tox", ".venv", "__pycache__", "node_modules", "target", "venv"];

/// Relative to the caller's home, for when the user grants a folder that holds them.
pub const HIDDEN_IN_HOME: &[&str] = &[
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
pub const PROTECTED_IN_HOME: &[&str] = &[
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

/// Why a name is hidden, if it is. Case is ignored, because some file systems ignore it.
pub fn hidden(name: &OsStr, is_folder: bool) -> Option<&'static str> {
    // A folder called `.env` is a Python environment.
    let listed = if is_folder { HIDDEN_FOLDERS } else { HIDDEN_FILES };
    let bytes = name.as_bytes();
    let is_dotenv = !is_folder
        && bytes.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b".env."))
        && !HARMLESS_ENDINGS
            .iter()
            .any(|ending| bytes.to_ascii_lowercase().ends_with(ending.as_bytes()));
    (is_dotenv || listed.iter().any(|listed| name.eq_ignore_ascii_case(listed))).then_some(KEYS)
}

/// Why a name is protected, if it is.
pub fn protected(name: &OsStr) -> Option<&'static str> {
    PROTECTED
        .iter()
        .find(|(listed, _)| name.eq_ignore_ascii_case(listed))
        .map(|(_, because)| *because)
}

pub fn is_skipped(name: &OsStr) -> bool {
    SKIPPED.iter().any(|skipped| name == *skipped)
}
