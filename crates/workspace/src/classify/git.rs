//! What git runs on the host, and what tells it where to look.

use std::path::{Path, PathBuf};

use super::{Class, Danger, Kind, is_named};
use crate::git::config::Setting;

const RUNS_HOOKS: &str = "git runs hooks on the host";
const POINTS: &str = "it tells git which config and hooks to use";

pub(super) const HOOK: Danger = Danger { class: Class::Hook, because: RUNS_HOOKS };
const HOOK_TEMPLATE: Danger = Danger { class: Class::HookTemplate, because: RUNS_HOOKS };
pub(super) const CONFIG: Danger = Danger {
    class: Class::Config,
    because: "git's config can name programs that it runs on the host",
};
pub(super) const DOT_GIT: Danger = Danger { class: Class::DotGit, because: POINTS };
const COMMON_DIR: Danger = Danger { class: Class::CommonDir, because: POINTS };
const SYMLINK: Danger = Danger { class: Class::GitSymlink, because: POINTS };
const MARKER: Danger = Danger {
    class: Class::GitMarker,
    because: "it would make git use the config or hooks that are beside it",
};

/// The entries of a git directory that decide what git runs.
pub const GIT_DIR_ENTRIES: [(&str, Danger); 4] =
    [("commondir", COMMON_DIR), ("hooks", HOOK), ("config", CONFIG), ("config.worktree", CONFIG)];

/// The names that [`is_git_dir`] looks for.
pub(crate) const MARKERS: [&str; 3] = ["HEAD", "objects", "commondir"];
/// Submodules and linked worktrees have their git directories beneath these.
const HOLD_GIT_DIRS: [&str; 2] = ["modules", "worktrees"];
/// A branch may be called `config` or `hooks/x`.
const HOLD_BRANCH_NAMES: [&str; 2] = ["logs", "refs"];

/// Config keys that name no program and no other file.
struct Inert {
    section: &'static str,
    keys: &'static [&'static str],
    #[expect(dead_code, reason = "it is for whoever reviews the list")]
    because: &'static str,
}

#[rustfmt::skip]
const INERT: &[Inert] = &[
    Inert { section: "advice", keys: &["detachedhead"], because: "it is a switch" },
    Inert { section: "branch", keys: &["description", "merge", "pushremote", "rebase", "remote"], because: "they name refs and remotes" },
    Inert { section: "color", keys: &["ui"], because: "it is a switch" },
    Inert { section: "commit", keys: &["gpgsign"], because: "it is a switch; `gpg.program` is not listed" },
    Inert { section: "core", keys: &["autocrlf", "eol", "quotepath", "safecrlf"], because: "they choose how text is converted and shown" },
    Inert { section: "core", keys: &["filemode", "ignorecase", "longpaths", "precomposeunicode", "symlinks"], because: "they describe the file system" },
    Inert { section: "core", keys: &["bare", "logallrefupdates", "repositoryformatversion", "sharedrepository"], because: "they describe the repository" },
    Inert { section: "core", keys: &["sparsecheckout", "sparsecheckoutcone"], because: "they are switches" },
    Inert { section: "extensions", keys: &["objectformat", "refstorage", "relativeworktrees", "worktreeconfig"], because: "they name storage formats, and `config.worktree` is guarded too" },
    Inert { section: "gc", keys: &["auto"], because: "it is a number" },
    Inert { section: "index", keys: &["sparse"], because: "it is a switch" },
    Inert { section: "init", keys: &["defaultbranch"], because: "it names a ref" },
    Inert { section: "maintenance", keys: &["auto"], because: "it is a switch" },
    Inert { section: "merge", keys: &["conflictstyle", "ff"], because: "they choose among built-in behaviours" },
    Inert { section: "pull", keys: &["ff", "rebase"], because: "they choose among built-in behaviours" },
    Inert { section: "push", keys: &["autosetupremote", "default"], because: "they choose among built-in behaviours" },
    Inert { section: "rebase", keys: &["autosquash", "autostash"], because: "they are switches" },
    Inert { section: "remote", keys: &["fetch", "mirror", "pushurl", "tagopt", "url"], because: "they name refs and addresses; `uploadpack` and `vcs` are not listed, nor `promisor` and `partialclonefilter`, with which `git status` fetches" },
    Inert { section: "submodule", keys: &["active", "branch", "url"], because: "they name refs and addresses; `update` is not listed" },
    Inert { section: "tag", keys: &["gpgsign"], because: "it is a switch" },
    Inert { section: "user", keys: &["email", "name"], because: "they are only written into commits" },
];

/// Whether git takes a directory for a git directory, given which names it has.
pub fn is_git_dir(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("objects") || has("commondir"))
}

/// Whether this file in a directory of hooks is one that git never runs.
pub fn is_sample_hook(hook: &Path) -> bool {
    let is_sample = |path: &Path| path.extension().is_some_and(|extension| extension == "sample");
    // rsync writes `.NAME.XXXXXX` first.
    let is_hidden = hook.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    is_sample(hook) || (is_hidden && hook.file_stem().is_some_and(|stem| is_sample(stem.as_ref())))
}

/// Whether the contents of `X/worktrees/NAME/commondir` are what git writes, which leads to `X`. Any
/// other spelling could lead through a symlink that is changed later.
pub fn is_plain_commondir(contents: &[u8]) -> bool {
    contents.trim_ascii_end() == b"../.."
}

/// Whether a setting can neither make git run a program nor lead it to a file outside the
/// workspace. `is_in_workspace` judges a path that is relative to the git directory.
pub fn is_inert_setting(setting: &Setting, is_in_workspace: impl Fn(&[u8]) -> bool) -> bool {
    let Setting { section, key, value, .. } = setting;
    // Submodules need this one. Outside the workspace, a checkout would write there.
    if setting.is("core", "worktree") {
        return is_in_workspace(value);
    }
    let could_be_an_option = value.starts_with(b"-");
    // A URL such as `ext::COMMAND` makes git run a helper program.
    let names_a_helper = value.windows(2).any(|pair| pair == b"::");
    let is_listed =
        INERT.iter().any(|row| row.section == section && row.keys.contains(&key.as_str()));
    is_listed && !could_be_an_option && !names_a_helper
}

/// Whether an entry of a git directory that has this name can hold anything dangerous but a symlink.
pub(super) fn may_matter(entry: &Path) -> bool {
    is_named(entry, &GIT_DIR_ENTRIES.map(|(name, _)| name))
        || is_named(entry, &MARKERS)
        || is_named(entry, &HOLD_GIT_DIRS)
}

/// The rules for `path`, which is beneath `git_dir`, each with the path that it names.
pub(super) fn classify_within(
    git_dir: &Path,
    path: &Path,
    kind: Kind,
    is_git_dir: &dyn Fn(&Path) -> bool,
) -> Vec<(PathBuf, Danger)> {
    let entries = possible_entries(git_dir, path, is_git_dir);
    let hooks = entries.iter().copied().find(|entry| is_named(entry, &["hooks"]));
    let mut found = Vec::new();
    if kind == Kind::Symlink {
        found.push((hooks.unwrap_or(path).to_owned(), SYMLINK));
    }
    if let Some(hooks) = hooks {
        let is_sample = path.parent() == Some(hooks) && is_sample_hook(path);
        let is_template = if hooks == path { kind == Kind::Directory } else { is_sample };
        found.push((hooks.to_owned(), if is_template { HOOK_TEMPLATE } else { HOOK }));
    } else if entries.contains(&path) {
        for (name, danger) in GIT_DIR_ENTRIES {
            // A submodule may be called `config`.
            let is_submodule = danger.class == Class::Config && kind == Kind::Directory;
            if is_named(path, &[name]) && !is_submodule {
                found.push((path.to_owned(), danger));
            }
        }
        if is_named(path, &MARKERS) {
            found.push((path.to_owned(), MARKER));
        }
    }
    found
}

/// Those of `path` and its ancestors that could be an entry of a git directory, nearest first: the
/// entry of `git_dir` itself, and all that is beneath `modules` or `worktrees`, where a git directory
/// need not be complete yet.
fn possible_entries<'a>(
    git_dir: &Path,
    path: &'a Path,
    is_git_dir: &dyn Fn(&Path) -> bool,
) -> Vec<&'a Path> {
    let beneath: Vec<_> = path.ancestors().take_while(|part| *part != git_dir).collect();
    let Some(&own_entry) = beneath.last() else { return Vec::new() };
    if !is_named(own_entry, &HOLD_GIT_DIRS) {
        return vec![own_entry];
    }
    let holds_branch_names = |directory: &Path| {
        is_named(directory, &HOLD_BRANCH_NAMES) && directory.parent().is_some_and(is_git_dir)
    };
    let first_kept = beneath.iter().rposition(|part| holds_branch_names(part)).unwrap_or(0);
    beneath[first_kept..].to_vec()
}
