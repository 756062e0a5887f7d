//! The names from which tools on the host run commands unasked. Case is ignored, because some file
//! systems ignore it.

use std::ffi::OsStr;

use super::{Class, Danger, Kind};

const AGENT: &str = "coding agents run commands from it when they start";
const EDITOR: &str = "editors run commands from it when they open the project";
const HOOKS: &str = "a git hook runs commands from it on the host";
const DIRENV: &str = "direnv runs it on the host";
const MISE: &str = "mise runs commands from it when a shell enters the directory";

/// Each of `stems` with each of `endings`.
struct Family {
    stems: &'static [&'static str],
    endings: &'static [&'static str],
    because: &'static str,
}

const ALONE: &[&str] = &[""];
const JSON: &[&str] = &[".json", ".jsonc"];
const DATA: &[&str] = &[".yml", ".yaml", ".toml", ".json", ".jsonc"];
const ALONE_OR_DATA: &[&str] = &["", ".yml", ".yaml", ".toml", ".json", ".jsonc"];
const JAVASCRIPT: &[&str] = &[".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".json"];
const RC: &[&str] = &["", ".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".json", ".yml", ".yaml"];

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family { stems: &[".envrc"], endings: &["", ".local", ".private"], because: DIRENV },
    Family { stems: &["mise", ".mise"], endings: &[".toml", ".local.toml"], because: MISE },
    Family { stems: &[".mise"], endings: ALONE, because: MISE },

    // Their directories hold hooks, plugins, or the commands that start MCP servers.
    Family { stems: &[".agents", ".amazonq", ".amp", ".augment", ".claude", ".cline", ".clinerules", ".codebuddy"], endings: ALONE, because: AGENT },
    Family { stems: &[".codex", ".continue", ".cursor", ".devin", ".factory", ".gemini", ".iflow", ".junie"], endings: ALONE, because: AGENT },
    Family { stems: &[".kilo", ".kilocode", ".kiro", ".opencode", ".openhands", ".qwen", ".roo", ".trae", ".windsurf"], endings: ALONE, because: AGENT },
    Family { stems: &[".mcp", "opencode", ".opencode", "kilo", "crush", ".crush"], endings: JSON, because: AGENT },
    Family { stems: &[".aider.conf"], endings: DATA, because: AGENT },

    Family { stems: &[".fleet", ".helix", ".idea", ".theia", ".vscode", ".zed"], endings: ALONE, because: EDITOR },
    Family { stems: &[".devcontainer"], endings: &["", ".json"], because: EDITOR },
    Family { stems: &[".dir-locals", ".dir-locals-2"], endings: &[".el"], because: EDITOR },
    Family { stems: &[".exrc", ".gvimrc", ".lvimrc", ".nvimrc", ".vimrc", "_exrc", "_vimrc"], endings: ALONE, because: EDITOR },
    Family { stems: &[".lazy.lua", ".neoconf.json", ".nvim.lua"], endings: ALONE, because: EDITOR },

    Family { stems: &[".cargo-husky", ".git-hooks", ".husky"], endings: ALONE, because: HOOKS },
    Family { stems: &[".lefthook", ".lefthook-local"], endings: ALONE_OR_DATA, because: HOOKS },
    Family { stems: &["lefthook", "lefthook-local"], endings: DATA, because: HOOKS },
    Family { stems: &[".pre-commit-config", ".overcommit", ".local-overcommit"], endings: &[".yaml", ".yml"], because: HOOKS },
    Family { stems: &["prek", "rusty-hook", ".rusty-hook"], endings: &[".toml"], because: HOOKS },
    Family { stems: &["hk"], endings: &[".pkl", ".local.pkl"], because: HOOKS },
    Family { stems: &[".huskyrc", ".lintstagedrc", ".nano-staged", ".simple-git-hooks"], endings: RC, because: HOOKS },
    Family { stems: &["husky.config", "lint-staged.config", "simple-git-hooks"], endings: JAVASCRIPT, because: HOOKS },
    Family { stems: &["captainhook"], endings: &[".json", ".config.json"], because: HOOKS },
    Family { stems: &["grumphp"], endings: &[".yml", ".yaml", ".yml.dist", ".dist.yml"], because: HOOKS },
];

/// Names that count only in a directory whose other contents are ordinary work.
#[rustfmt::skip]
const WITHIN: &[(&str, &[&str], &str)] = &[
    (".github", &["agents", "copilot", "extensions", "hooks", "lsp.json", "mcp.json"], AGENT),
    (".config", &["mise"], MISE),
];

/// VS Code's, which can hold tasks that run when it is opened.
const WORKSPACE_ENDING: &[u8] = b".code-workspace";

/// The rule for `name`, in a directory called `parent`.
pub(crate) fn start_up(parent: &OsStr, name: &OsStr, kind: Kind) -> Option<Danger> {
    let danger = |because| Some(Danger { class: Class::StartUp, because });
    for (holder, names, because) in WITHIN {
        let is_within = parent.eq_ignore_ascii_case(holder)
            && names.iter().any(|listed| name.eq_ignore_ascii_case(listed));
        // Through a symlink, any directory could become the holder.
        if is_within || (kind == Kind::Symlink && name.eq_ignore_ascii_case(holder)) {
            return danger(*because);
        }
    }
    let name = name.as_encoded_bytes();
    let end = &name[name.len().saturating_sub(WORKSPACE_ENDING.len())..];
    if end.eq_ignore_ascii_case(WORKSPACE_ENDING) {
        return danger(EDITOR);
    }
    danger(FAMILIES.iter().find(|family| family.has(name))?.because)
}

impl Family {
    fn has(&self, name: &[u8]) -> bool {
        self.stems.iter().any(|stem| {
            name.split_at_checked(stem.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(stem.as_bytes())
                    && self.endings.iter().any(|it| rest.eq_ignore_ascii_case(it.as_bytes()))
            })
        })
    }
}
