//! The directories that hold a tool's caches beside its other files, and that a variable can move.

use std::path::{Path, PathBuf};
use std::{env, iter};

use fumehood_sandbox::{Access, Rule};

use super::{BECAUSE, Caches, table};
use crate::nofollow::real_path;
use crate::settings::caller::Caller;
use crate::settings::carry::Carried;
use crate::settings::toolchains::Toolchains;

const CARGO: (&str, &str) = ("CARGO_HOME", ".cargo");
const GRADLE: (&str, &str) = ("GRADLE_USER_HOME", ".gradle");
const GO: (&str, &str) = ("GOPATH", "go");
const CREDENTIALS: [&str; 2] = ["credentials", "credentials.toml"];

/// One of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct ToolHome {
    /// Its name in the home, if no variable moves it.
    pub default: &'static str,
    /// Its path, as the variable has it.
    pub named: PathBuf,
    /// Its real path, whether or not it exists.
    pub path: PathBuf,
}

impl ToolHome {
    /// Those of a caller.
    pub fn all(caller: &Caller) -> [Self; 3] {
        [CARGO, GRADLE, GO].map(|tool| Self::new(caller, tool))
    }

    /// Tools take locks in these, so a sandbox has private ones on every backend.
    pub(crate) fn with_locks(caller: &Caller) -> [Self; 2] {
        [CARGO, GRADLE].map(|tool| Self::new(caller, tool))
    }

    fn new(caller: &Caller, (variable, default): (&'static str, &'static str)) -> Self {
        let named = caller.directory(variable, default);
        Self { default, path: real_path(&named, &mut Vec::new()), named }
    }
}

impl Caches<'_> {
    /// Gives tools a place for their locks, where the sandbox's home is none.
    pub(super) fn add_tool_homes(&self, rules: &mut Vec<Rule>) {
        let caller = self.toolchains.caller;
        let is_read_only = |path: &Path| {
            let mut ways = self.present.iter().filter(|rule| rule.access == Access::Empty);
            let is_in_home = |path: &Path| path.starts_with(&caller.home);
            ways.any(|way| path.starts_with(&way.path) && is_in_home(path) == is_in_home(&way.path))
                && !self.granted.iter().any(|tree| path.starts_with(tree))
        };
        for ToolHome { named, path, .. } in ToolHome::with_locks(caller) {
            if path.starts_with(self.workspace) {
                // CI jobs keep it there. Its other files are the project's own.
                let because = "it holds a registry's tokens";
                rules.extend(
                    CREDENTIALS.map(|name| Rule::preset(Access::Hide, path.join(name), because)),
                );
            } else if path.is_dir() && (!path.starts_with(&caller.home) || is_read_only(&path)) {
                rules.push(Rule::preset(Access::Private, named, BECAUSE));
            }
        }
        // It may be a symlink to a directory beside the project.
        let cache = caller.home.join(".cache");
        if is_read_only(&real_path(&cache, &mut Vec::new())) {
            rules.push(Rule::preset(Access::Private, cache, BECAUSE));
        }
    }

    /// With no mounts, a variable would lead its tool past the sandbox's home, to the host's directory. The
    /// backend points one at a stand-in if it has the real path of a private directory.
    pub(super) fn lead_to_stand_ins(&self, carried: &mut Carried) {
        let caller = self.toolchains.caller;
        let cargo = ToolHome::new(caller, CARGO);
        if caller.variable(CARGO.0).is_some()
            && let Some(own) = self.own_directory(&cargo.path, carried)
        {
            carried.variables.push((CARGO.0.into(), own.into()));
        }
        let has_moved = self.lead_to_go_path(carried);
        if (!has_moved || caller.variable("GOMODCACHE").is_some())
            && let Some(modules) = table::go_modules(caller).filter(|path| path.is_absolute())
            && let Some(own) = self.own_directory(&real_path(&modules, &mut Vec::new()), carried)
        {
            carried.variables.push(("GOMODCACHE".into(), own.into()));
        }
    }

    /// Returns whether Go will write in a directory of the sandbox's.
    fn lead_to_go_path(&self, carried: &mut Carried) -> bool {
        let caller = self.toolchains.caller;
        let first = ToolHome::new(caller, GO).path;
        // Without modules, a project's import path is its path from there.
        let sources = first.join("src");
        if self.workspace.starts_with(&sources) {
            carried.rules.push(Rule::preset(
                Access::Empty,
                sources,
                "it only leads to the workspace",
            ));
        }
        let Some(list) = caller.variable(GO.0) else { return true };
        // Debian's packages of Go's libraries are in such a one.
        let is_shown = |rule: &Rule| rule.access == Access::Read && first.starts_with(&rule.path);
        if self.present.iter().any(is_shown) {
            return false;
        }
        let Some(own) = self.own_directory(&first, carried) else { return false };
        let list = env::join_paths(iter::once(own).chain(env::split_paths(list).skip(1)));
        carried.variables.extend(list.map(|list| (GO.0.into(), list)));
        true
    }

    /// What a variable must say for its tool to get the sandbox's own directory in place of this one.
    /// `None` if the host's must stay.
    fn own_directory(&self, real: &Path, carried: &mut Carried) -> Option<PathBuf> {
        let Toolchains { caller, kept_home, .. } = self.toolchains;
        if caller.home.starts_with(real) || self.granted.iter().any(|tree| real.starts_with(tree)) {
            return None;
        }
        let is_there = |rule: &Rule| {
            rule.path.file_name() == real.file_name()
                && real_path(&rule.path, &mut Vec::new()) == real
        };
        if !self.present.iter().chain(&carried.rules).any(is_there) {
            if let Some((kept, name)) = kept_home.zip(real.strip_prefix(&caller.home).ok()) {
                return Some(kept.join(name));
            }
            carried.rules.push(Rule::preset(Access::Private, real, BECAUSE));
        }
        Some(real.to_owned())
    }
}
