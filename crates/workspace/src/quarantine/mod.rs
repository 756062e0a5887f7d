//! Deals with protected names that appeared while a command ran. No mount can protect a name that
//! does not exist yet, and a placeholder file would break `git add`.

mod new_repository;
mod rename;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fumehood_sandbox::Plan;

pub use self::new_repository::is_inert;
use crate::git::layout;
use crate::survey::Survey;

/// A command may shut a folder again as soon as it is opened; the last sweep has no such race.
const MAX_PASSES: usize = 32;

/// What a sweep did.
pub enum Event {
    Moved { from: PathBuf, to: PathBuf },
    ConfigCleaned { path: PathBuf, keys: Vec<String>, original: PathBuf },
    NotMoved { path: PathBuf, cause: String },
}

pub struct Sweeper {
    plan: Arc<Plan>,
    workspace: Option<Survey>,
    /// `.git` entries and bare repositories made since the start. They can change at any time.
    new_dot_gits: BTreeSet<PathBuf>,
    new_bare: BTreeSet<PathBuf>,
    /// Links that no mount holds in place, and their text at the start.
    links: BTreeMap<PathBuf, PathBuf>,
}

/// One sweep's changes to the host, all of them inside what commands can write.
struct Sweep<'a> {
    plan: &'a Plan,
    events: Vec<Event>,
}

impl Sweeper {
    pub fn new(plan: Arc<Plan>, workspace: Option<Survey>) -> Self {
        let links = plan.replaceable_links();
        let links =
            links.filter_map(|link| Some((link.to_owned(), link.read_link().ok()?))).collect();
        Self { plan, workspace, new_dot_gits: BTreeSet::new(), new_bare: BTreeSet::new(), links }
    }

    pub fn sweep(&mut self) -> Vec<Event> {
        let mut sweep = Sweep { plan: &self.plan, events: Vec::new() };
        for (link, text) in &self.links {
            sweep.keep_link(link, text);
        }
        for path in self.plan.absent_protected_paths() {
            sweep.keep_absent(path);
        }
        let Some(workspace) = &mut self.workspace else { return sweep.events };
        for _ in 0..MAX_PASSES {
            let found = workspace.search.pass();
            for (path, _) in
                found.protected.iter().filter(|(path, _)| !workspace.names.contains(path))
            {
                sweep.move_aside(path);
            }
            self.new_dot_gits
                .extend(found.dot_gits.into_iter().filter(|path| !workspace.names.contains(path)));
            self.new_bare
                .extend(found.bare.into_iter().filter(|path| !workspace.git_dirs.contains(path)));
            let opened = found.shut.iter().filter(|(folder, _)| sweep.open_up(folder)).count();
            if opened == 0 {
                break;
            }
        }
        self.new_dot_gits.retain(|dot_git| sweep.check_dot_git(dot_git, workspace));
        self.new_bare.retain(|git_dir| git_dir.join("HEAD").symlink_metadata().is_ok());
        for git_dir in &self.new_bare {
            sweep.clean_repository(git_dir, &workspace.git_dirs);
        }
        for git_dir in &workspace.git_dirs {
            sweep.open_up(git_dir);
            for nested in layout::nested_git_dirs(git_dir)
                .iter()
                .filter(|nested| !workspace.git_dirs.contains(*nested))
            {
                sweep.clean_git_dir(nested);
            }
        }
        sweep.events
    }

    /// The name in this real path that a sweep would move aside, and why.
    pub fn would_move<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'static str)> {
        let workspace = self.workspace.as_ref()?;
        workspace.search.protected_part(path).filter(|(name, _)| !workspace.names.contains(*name))
    }
}
