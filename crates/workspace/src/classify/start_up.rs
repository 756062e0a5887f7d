//! The names from which tools on the host run commands unasked. Case is ignored, because some file
//! systems ignore it.

use std::ffi::OsStr;
use std::path::Path;

use self::FirstUse::{Asks, AsksForEachRepository, FoundBy, Installed, Unasked};
use super::{Class, Danger, Kind, fold, fold_path, is_named};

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
    first_use: FirstUse,
}

/// What stands between a tool and its files in a directory that it has never seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstUse {
    /// It asks the user.
    Asks,
    /// It must be installed in the repository. A linked worktree has the main one's installation.
    Installed,
    /// It asks or must be installed, but only if the directory is a repository of its own.
    AsksForEachRepository,
    /// As `Installed`, unless this program is installed in the workspace: it looks in subdirectories.
    FoundBy(&'static str),
    /// Nothing.
    Unasked,
}

const ALONE: &[&str] = &[""];
const JSON: &[&str] = &[".json", ".jsonc"];
const DATA: &[&str] = &[".yml", ".yaml", ".toml", ".json", ".jsonc"];
const ALONE_OR_DATA: &[&str] = &["", ".yml", ".yaml", ".toml", ".json", ".jsonc"];
const JAVASCRIPT: &[&str] = &[".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".json"];
const RC: &[&str] = &["", ".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".json", ".yml", ".yaml"];

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    // Neither loads a file before `direnv allow` or `mise trust`.
    Family { stems: &[".envrc"], endings: &["", ".local", ".private"], because: DIRENV, first_use: Asks },
    Family { stems: &["mise", ".mise"], endings: &[".toml", ".local.toml"], because: MISE, first_use: Asks },
    Family { stems: &[".mise"], endings: ALONE, because: MISE, first_use: Asks },

    // Their directories hold hooks, plugins, or the commands that start MCP servers. Claude Code and Codex
    // ask whether to trust each repository, and take a subdirectory to be part of the one that holds it.
    Family { stems: &[".claude", ".codex"], endings: ALONE, because: AGENT, first_use: AsksForEachRepository },
    Family { stems: &[".mcp"], endings: JSON, because: AGENT, first_use: AsksForEachRepository },
    // These do not ask by default, or are not known to.
    Family { stems: &[".agents", ".amazonq", ".amp", ".augment", ".cline", ".clinerules", ".codebuddy"], endings: ALONE, because: AGENT, first_use: Unasked },
    Family { stems: &[".continue", ".cursor", ".devin", ".factory", ".gemini", ".iflow", ".junie"], endings: ALONE, because: AGENT, first_use: Unasked },
    Family { stems: &[".kilo", ".kilocode", ".kiro", ".opencode", ".openhands", ".qwen", ".roo", ".trae", ".windsurf"], endings: ALONE, because: AGENT, first_use: Unasked },
    Family { stems: &["opencode", ".opencode", "kilo", "crush", ".crush"], endings: JSON, because: AGENT, first_use: Unasked },
    Family { stems: &[".aider.conf"], endings: DATA, because: AGENT, first_use: Unasked },

    // VS Code's Workspace Trust, JetBrains' trusted projects and Zed's Restricted Mode.
    Family { stems: &[".idea", ".vscode", ".zed"], endings: ALONE, because: EDITOR, first_use: Asks },
    // It is used only after "Reopen in Container".
    Family { stems: &[".devcontainer"], endings: &["", ".json"], because: EDITOR, first_use: Asks },
    // Emacs asks before it sets a variable that is not known to be safe.
    Family { stems: &[".dir-locals", ".dir-locals-2"], endings: &[".el"], because: EDITOR, first_use: Asks },
    // Neovim asks for each file and each change to it. Vim does not.
    Family { stems: &[".lazy.lua", ".nvim.lua", ".nvimrc"], endings: ALONE, because: EDITOR, first_use: Asks },
    Family { stems: &[".exrc", ".gvimrc", ".lvimrc", ".vimrc", "_exrc", "_vimrc"], endings: ALONE, because: EDITOR, first_use: Unasked },
    Family { stems: &[".fleet", ".helix", ".neoconf.json", ".theia"], endings: ALONE, because: EDITOR, first_use: Unasked },

    // Each has a step that installs its hooks, such as `lefthook install`, and reads only the top of a work tree.
    Family { stems: &[".cargo-husky", ".git-hooks", ".husky"], endings: ALONE, because: HOOKS, first_use: Installed },
    Family { stems: &[".lefthook", ".lefthook-local"], endings: ALONE_OR_DATA, because: HOOKS, first_use: Installed },
    Family { stems: &["lefthook", "lefthook-local"], endings: DATA, because: HOOKS, first_use: Installed },
    Family { stems: &[".overcommit", ".local-overcommit"], endings: &[".yaml", ".yml"], because: HOOKS, first_use: Installed },
    Family { stems: &["rusty-hook", ".rusty-hook"], endings: &[".toml"], because: HOOKS, first_use: Installed },
    Family { stems: &[".huskyrc", ".simple-git-hooks"], endings: RC, because: HOOKS, first_use: Installed },
    Family { stems: &["husky.config", "simple-git-hooks"], endings: JAVASCRIPT, because: HOOKS, first_use: Installed },
    Family { stems: &["captainhook"], endings: &[".json", ".config.json"], because: HOOKS, first_use: Installed },
    Family { stems: &["grumphp"], endings: &[".yml", ".yaml", ".yml.dist", ".dist.yml"], because: HOOKS, first_use: Installed },
    // Once installed, prek (which reads pre-commit's files too) and the others also look in subdirectories.
    Family { stems: &[".pre-commit-config"], endings: &[".yaml", ".yml"], because: HOOKS, first_use: FoundBy("prek") },
    Family { stems: &["prek"], endings: &[".toml"], because: HOOKS, first_use: FoundBy("prek") },
    Family { stems: &["hk"], endings: &[".pkl", ".local.pkl"], because: HOOKS, first_use: AsksForEachRepository },
    Family { stems: &[".lintstagedrc", ".nano-staged"], endings: RC, because: HOOKS, first_use: AsksForEachRepository },
    Family { stems: &["lint-staged.config"], endings: JAVASCRIPT, because: HOOKS, first_use: AsksForEachRepository },
];

/// Names that count only in a directory whose other contents are ordinary work.
#[rustfmt::skip]
const WITHIN: &[(&str, &[&str], &str, FirstUse)] = &[
    (".github", &["agents", "copilot", "extensions", "hooks", "lsp.json", "mcp.json"], AGENT, Unasked),
    (".config", &["mise", "mise.local.toml", "mise.toml"], MISE, Asks),
    ("mise", &["conf.d", "config.local.toml", "config.toml"], MISE, Asks),
];

/// VS Code's, which can hold tasks that run when it is opened.
const WORKSPACE_ENDING: &[u8] = b".code-workspace";

/// The rule for `name`, in a directory called `parent`.
pub(crate) fn start_up(parent: &OsStr, name: &OsStr, kind: Kind) -> Option<Danger> {
    look_up(parent, name, kind).map(|(because, _)| Danger { class: Class::StartUp, because })
}

/// The directory whose start-up file or directory `at` is, and what its tool does when that is new.
pub(crate) fn first_use(at: &Path) -> Option<(&Path, FirstUse)> {
    let parent = at.parent()?;
    let (_, first_use) = look_up(parent.file_name()?, at.file_name()?, Kind::Directory)?;
    let is_in_holder = WITHIN.iter().any(|(holder, ..)| is_named(parent, &[holder]));
    Some((if is_in_holder { parent.parent()? } else { parent }, first_use))
}

/// Whether `at` is `.claude`, and `path` is in its `worktrees`, which holds work.
pub(super) fn is_in_agents_worktrees(at: &Path, path: &Path, kind: Kind) -> bool {
    let is_beneath = |rest: &Path| {
        rest.starts_with("worktrees") && (kind == Kind::Directory || rest.iter().count() > 1)
    };
    is_named(at, &[".claude"]) && path.strip_prefix(at).is_ok_and(|it| is_beneath(&fold_path(it)))
}

fn look_up(parent: &OsStr, name: &OsStr, kind: Kind) -> Option<(&'static str, FirstUse)> {
    let (parent, name) = (fold(parent), fold(name));
    for (holder, names, because, first_use) in WITHIN {
        let is_within = parent.eq_ignore_ascii_case(holder)
            && names.iter().any(|listed| name.eq_ignore_ascii_case(listed));
        // Through a symlink, any directory could become the holder.
        if is_within || (kind == Kind::Symlink && name.eq_ignore_ascii_case(holder)) {
            return Some((because, *first_use));
        }
    }
    let name = name.as_encoded_bytes();
    let end = &name[name.len().saturating_sub(WORKSPACE_ENDING.len())..];
    if end.eq_ignore_ascii_case(WORKSPACE_ENDING) {
        return Some((EDITOR, Asks));
    }
    FAMILIES.iter().find(|family| family.has(name)).map(|it| (it.because, it.first_use))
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
