//! A repository that a command made lands, less whatever git would run on the host.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::guards::Judge;
use super::scan::Layer;
use super::tree::{Kind, Stamp, Tree};
use super::{Action, Change, Status};
use crate::git::config::{self, Setting};
use crate::git::{MAX_TEXT_BYTES, layout};
use crate::quarantine::is_inert;

const HOOKS: &str = "git runs hooks on the host";
const CONFIG: &str = "git's config can name programs that it runs on the host";
const POINTER: &str = "it tells git which config and hooks to use";
const REVIVES: &str = "it would make git use the config or hooks that are beside it";
const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];
/// A branch may be called `config` or `hooks/x`.
const HOLD_BRANCH_NAMES: [&str; 2] = ["logs", "refs"];
const MAX_KEYS_SHOWN: usize = 20;

pub(super) struct Repositories<'a> {
    pub host: &'a Tree,
    pub upper: &'a Tree,
    pub layer: &'a Layer,
    pub judge: &'a Judge<'a>,
    /// Relative `core.hooksPath` folders of the user's, which apply to new repositories too.
    pub user_hooks: &'a [PathBuf],
    pub known_git_dirs: RefCell<HashMap<PathBuf, bool>>,
}

impl Repositories<'_> {
    /// Withholds or cleans a change that git would act on.
    pub fn screen(&self, change: &mut Change) {
        let path = change.path.clone();
        let mut why = self.why_a_users_hook(change);
        if is_named(&path, &[".git"]) && change.kind() != Kind::Folder {
            why = why.or((!self.is_harmless_pointer(change)).then_some(POINTER));
        }
        let mut git_dirs = path.ancestors().skip(1).filter(|above| self.is_git_dir(above));
        why = why.or_else(|| git_dirs.find_map(|git_dir| self.screen_within(git_dir, change)));
        if let Some(why) = why {
            change.status = Status::Withheld(why);
        }
    }

    fn screen_within(&self, git_dir: &Path, change: &mut Change) -> Option<&'static str> {
        let path = change.path.clone();
        let is_new = change.action == Action::Add;
        let parent = path.parent()?;
        // Submodules and worktrees have their git directories beneath these, whole or not.
        let first = git_dir.join(path.strip_prefix(git_dir).ok()?.iter().next()?);
        let is_nested = is_named(&first, &["modules", "worktrees"]);
        let parts = path.ancestors().take_while(|part| *part != git_dir).filter(|part| {
            let names_a_branch = |above: &Path| {
                is_named(above, &HOLD_BRANCH_NAMES)
                    && above
                        .parent()
                        .is_some_and(|owner| owner.starts_with(git_dir) && self.is_git_dir(owner))
            };
            *part == first || (is_nested && !part.ancestors().skip(1).any(names_a_branch))
        });
        let parts: Vec<_> = parts.collect();
        if parts.iter().any(|part| self.judge.is_lifted(part)) {
            return None;
        }
        if change.staged.is_some_and(|staged| staged.kind == Kind::Link) {
            return Some(POINTER);
        }
        if let Some(hooks) = parts.iter().find(|part| is_named(part, &["hooks"])) {
            let is_harmless =
                if *hooks == path { change.kind() == Kind::Folder } else { is_sample(&path) };
            return (!is_new || !is_harmless).then_some(HOOKS);
        }
        if parts.first() != Some(&&*path) {
            return None;
        }
        if is_named(&path, &["commondir"])
            && !(is_new && self.is_plain_commondir(self.upper, &path))
        {
            return Some(POINTER);
        }
        if is_named(&path, &CONFIG_FILES) && change.kind() != Kind::Folder {
            return (!is_new || self.clean(change).is_none()).then_some(CONFIG);
        }
        let makes_it_one = is_new && is_named(&path, &["HEAD", "objects", "commondir"]);
        (makes_it_one && !self.is_inert_on_host(parent)).then_some(REVIVES)
    }

    /// `None` if git could not read it.
    fn clean(&self, change: &mut Change) -> Option<()> {
        let (inert, other) = self.settings(self.upper, &change.path)?;
        if !other.is_empty() {
            let keys = other.iter().map(|setting| format!("{}.{}", setting.section, setting.key));
            let keys = keys.collect::<BTreeSet<_>>().into_iter().take(MAX_KEYS_SHOWN).collect();
            change.cleaned = Some(config::write(&inert));
            if change.status == Status::Ready {
                change.status = Status::Cleaned(keys);
            }
        }
        Some(())
    }

    /// Whether the host's file is what cleaning the staged one gives: an earlier apply landed it.
    pub fn has_landed_cleaned(&self, change: &Change) -> bool {
        let landed = || {
            let (inert, _) = self.settings(self.upper, &change.path)?;
            Some(self.host.read(&change.path, MAX_TEXT_BYTES).ok()?? == config::write(&inert))
        };
        change.action == Action::Modify
            && is_named(&change.path, &CONFIG_FILES)
            && landed().unwrap_or(false)
    }

    /// The inert settings, and the others.
    fn settings(&self, tree: &Tree, file: &Path) -> Option<(Vec<Setting>, Vec<Setting>)> {
        let settings = config::parse(&tree.read(file, MAX_TEXT_BYTES).ok()??)?;
        Some(settings.into_iter().partition(|setting| {
            // Submodules need this one. Outside the workspace, a checkout would write there.
            let leads_inside = || self.folder_named(file, &setting.value).is_some();
            is_inert(setting) || (setting.is("core", "worktree") && leads_inside())
        }))
    }

    /// An earlier stage may have left a config or hooks in a folder that was no repository yet.
    fn is_inert_on_host(&self, folder: &Path) -> bool {
        let absent_or = |name: &str, is_inert: &dyn Fn(&Path) -> bool| {
            let path = folder.join(name);
            self.host.stamp(&path).is_ok_and(|stamp| stamp.is_none() || is_inert(&path))
        };
        let only_samples = |hooks: &Path| {
            self.host
                .list(hooks)
                .is_ok_and(|names| names.iter().all(|name| is_sample(name.as_ref())))
        };
        let only_inert =
            |file: &Path| self.settings(self.host, file).is_some_and(|(_, other)| other.is_empty());
        absent_or("hooks", &only_samples)
            && absent_or("commondir", &|file| self.is_plain_commondir(self.host, file))
            && CONFIG_FILES.iter().all(|name| absent_or(name, &only_inert))
    }

    fn is_plain_commondir(&self, tree: &Tree, file: &Path) -> bool {
        let holder = file.ancestors().nth(2).filter(|holder| holder.ends_with("worktrees"));
        holder.and_then(Path::parent).is_some_and(|owner| self.is_git_dir(owner))
            && tree
                .read(file, 16)
                .ok()
                .flatten()
                .is_some_and(|text| text.trim_ascii_end() == b"../..")
    }

    /// A new `.git` file that is empty, as uv's are, or names a git directory in the workspace.
    fn is_harmless_pointer(&self, change: &Change) -> bool {
        let text = self.upper.read(&change.path, 4096).ok().flatten();
        text.filter(|_| change.action == Action::Add).is_some_and(|text| {
            let line = text.strip_suffix(b"\n").unwrap_or(&text).strip_prefix(b"gitdir: ");
            let git_dir = line.and_then(|named| self.folder_named(&change.path, named));
            text.is_empty() || git_dir.is_some_and(|git_dir| self.is_git_dir(&git_dir))
        })
    }

    fn why_a_users_hook(&self, change: &Change) -> Option<&'static str> {
        let is_hook = |top: &Path, hooks: &PathBuf| {
            let hooks: PathBuf =
                top.join(hooks).components().filter(|part| *part != Component::CurDir).collect();
            let redirects = hooks.starts_with(&change.path) && change.kind() != Kind::Folder;
            (change.path.starts_with(&hooks) || redirects)
                && !self.judge.is_lifted(&hooks)
                && self.either(&top.join(".git")).next().is_some()
        };
        let mut tops = change.path.ancestors().skip(1);
        tops.any(|top| self.user_hooks.iter().any(|hooks| is_hook(top, hooks))).then_some(HOOKS)
    }

    /// The folder in the workspace that a path in `file` names, if only folders lead to it.
    fn folder_named(&self, file: &Path, named: &[u8]) -> Option<PathBuf> {
        // Git ends the path at these, so it would name another folder.
        if named.iter().any(|byte| matches!(byte, b'\0' | b'\n' | b'\r')) {
            return None;
        }
        let (mut reached, rest) = match layout::path_of(named) {
            named if named.is_absolute() => {
                (PathBuf::new(), named.strip_prefix(self.host.path()).ok()?)
            }
            named => (file.parent()?.to_owned(), named),
        };
        for component in rest.components() {
            match component {
                Component::ParentDir => reached.pop().then_some(())?,
                Component::Normal(name) => reached.push(name),
                _ => {}
            }
            self.either(&reached).map(Stamp::is_folder).reduce(|a, b| a && b)?.then_some(())?;
        }
        Some(reached)
    }

    /// Whether git could take this folder for one, whichever of the stage's changes land.
    pub fn is_git_dir(&self, folder: &Path) -> bool {
        let has = |name: &str| {
            // Some file systems ignore case.
            let spellings = [name.to_owned(), name.to_lowercase(), name.to_uppercase()];
            spellings.iter().any(|name| self.either(&folder.join(name)).next().is_some())
        };
        *self.known_git_dirs.borrow_mut().entry(folder.to_owned()).or_insert_with(|| {
            is_named(folder, &[".git"]) || (has("HEAD") && (has("objects") || has("commondir")))
        })
    }

    /// What the stage has at `path`, and what the host has.
    fn either(&self, path: &Path) -> impl Iterator<Item = Stamp> + use<> {
        self.layer.stamp(path).into_iter().chain(self.host.stamp(path).ok().flatten())
    }
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    path.file_name()
        .is_some_and(|name| names.iter().any(|listed| name.eq_ignore_ascii_case(listed)))
}

fn is_sample(hook: &Path) -> bool {
    hook.extension() == Some(OsStr::new("sample"))
}
