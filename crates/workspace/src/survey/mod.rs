//! Finds what is dangerous in a workspace at the start of a run, and makes the rules that guard it.

mod repositories;
mod search;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use self::repositories::Repositories;
pub(crate) use self::search::Search;
use crate::classify::{self, Class, Classifier, Danger, Kind};
use crate::git::config::{Config, ConfigError};
use crate::git::layout;

/// The depth that stands for no limit.
const NO_LIMIT: u8 = u8::MAX;
/// How many directories deep a survey looks, unless the policy says otherwise: all the way.
pub const DEFAULT_DEPTH: u8 = NO_LIMIT;

/// A workspace as it was at the start of a run.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The rules that protect start-up files and what git runs, and hide the credentials in git's
    /// config and what cannot be searched.
    pub rules: Vec<Rule>,
    /// The rules that hide key files. [`GitSettings`](crate::settings::git::GitSettings) decides
    /// which of them are needed.
    pub key_files: Vec<Rule>,
    /// Every directory, symlink or file that is called `.git`.
    pub dot_gits: HashSet<PathBuf>,
    /// What may be Python's virtual environments.
    pub environments: Vec<PathBuf>,
    pub(crate) start_up_files: HashSet<PathBuf>,
    /// The paths that `rules` protect, whether or not they exist.
    pub(crate) protected: Vec<PathBuf>,
    /// Real paths.
    pub(crate) git_dirs: BTreeSet<PathBuf>,
    /// The user's relative `core.hooksPath` values, which apply to new repositories too.
    pub(crate) user_hooks: Vec<PathBuf>,
    /// What the name alone does not show to be dangerous: git's files, what its configs name, and the
    /// start-up files that are symlinks.
    pub(crate) named: Vec<(PathBuf, Danger)>,
    pub(crate) named_work_trees: Vec<PathBuf>,
    /// The hooks and scripts that any config names by a relative path.
    pub(crate) relative_hooks: Vec<PathBuf>,
    pub(crate) search: Search,
}

/// Why it is not known what is dangerous in a workspace.
#[derive(Debug, thiserror::Error)]
#[expect(clippy::exhaustive_enums, reason = "the hood words each for its caller")]
pub enum SurveyError {
    /// A git config cannot be read whole.
    #[error(transparent)]
    GitConfig(#[from] ConfigError),
    /// The workspace's own directory cannot be listed.
    #[error("cannot search the workspace: {0}")]
    Unlisted(io::Error),
}

impl Survey {
    /// Searches the workspace at the real path `top`, and changes nothing. `user_config` has every
    /// conditional include, since any may come to apply.
    pub fn new(
        top: &Path,
        depth: u8,
        home: &Path,
        user_config: &Config,
    ) -> Result<Self, SurveyError> {
        let mut search = Search::new(top, depth);
        let found = search.pass();

        let mut repositories = Repositories::new(home, user_config);
        let mut dot_gits = HashSet::new();
        let mut pending = found.dot_gits;
        while let Some(dot_git) = pending.pop() {
            if dot_git.starts_with(top) && dot_gits.insert(dot_git.clone()) {
                repositories.add_work_tree(&dot_git)?;
                pending.extend(layout::linked_dot_gits(&dot_git, |_| {}));
            }
        }
        for git_dir in &found.bare {
            repositories.add_git_dir(git_dir, None)?;
        }
        let Repositories {
            mut rules, mut named, named_work_trees, relative_hooks, git_dirs, ..
        } = repositories;
        let dangerous = named.iter().chain(&found.start_up_files);
        rules.extend(dangerous.map(|(path, danger)| rule(path, *danger)));
        named.extend(found.start_up_files.iter().filter(|(path, _)| path.is_symlink()).cloned());
        let protected = rules.iter().filter(|rule| rule.access == Access::Protect);
        let protected = protected.map(|rule| rule.path.clone()).collect();
        // A command could make such a directory readable again, and find what the search could not.
        for (directory, errno) in found.unlisted {
            if directory == top {
                return Err(SurveyError::Unlisted(errno.into()));
            }
            rules.push(Rule::preset(Access::Hide, directory, "it could not be searched for keys"));
        }

        let user_hooks = user_config
            .all("core", "hookspath")
            .map(|setting| setting.path(home))
            .filter(|hooks| hooks.is_relative() && hooks.file_name().is_some())
            .collect();
        Ok(Self {
            rules,
            key_files: found.key_files.iter().map(|(path, danger)| rule(path, *danger)).collect(),
            dot_gits,
            environments: found.environments,
            protected,
            start_up_files: found.start_up_files.into_iter().map(|(path, _)| path).collect(),
            git_dirs,
            user_hooks,
            named,
            named_work_trees,
            relative_hooks: relative_hooks.into_iter().collect(),
            search,
        })
    }

    /// The start-up file or directory in this real path that the search would find if it existed,
    /// and why it is protected.
    pub fn start_up_name_in(&self, path: &Path) -> Option<(PathBuf, &'static str)> {
        let top = &self.search.top;
        let findings = Classifier::by_names().classify(path.strip_prefix(top).ok()?, Kind::File);
        let outermost = findings.into_iter().rev().find(|finding| {
            let depth = finding.at.iter().count() - 1;
            finding.danger.class == Class::StartUp
                && !finding.in_dependencies
                && self.search.reaches(depth)
        })?;
        Some((top.join(outermost.at), outermost.danger.because))
    }
}

/// The rules for the user's own keys and start-up files, where they lie in a `granted` tree.
pub fn home_rules(home: &Path, granted: &[PathBuf]) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (danger, names) in classify::IN_HOME {
        for path in names.iter().map(|name| home.join(name)) {
            if granted.iter().any(|tree| path.starts_with(tree)) {
                rules.push(rule(path, danger));
            }
        }
    }
    rules
}

/// Keys are hidden, and all else that is dangerous is protected.
fn rule(path: impl Into<PathBuf>, danger: Danger) -> Rule {
    let access = if danger.class == Class::Key { Access::Hide } else { Access::Protect };
    Rule::preset(access, path, danger.because)
}
