//! What a workspace holds at the start of a run.

mod repositories;
pub mod search;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use self::repositories::Repositories;
use self::search::Search;
use crate::classify::names;
use crate::git::config::Config;

/// The workspace as it was at the start, to tell what has appeared since.
pub struct Survey {
    pub search: Search,
    /// Protected names and `.git` entries.
    pub names: HashSet<PathBuf>,
    pub git_dirs: BTreeSet<PathBuf>,
    /// Relative `core.hooksPath` folders of the user's, which apply to new repositories too.
    pub user_hooks: Vec<PathBuf>,
    pub dot_gits: Vec<PathBuf>,
    /// For what is protected, or cannot be searched.
    pub rules: Vec<Rule>,
    /// For key files.
    pub hidden: Vec<Rule>,
}

impl Survey {
    pub fn new(top: &Path, depth: u8, home: &Path, user_config: &Config) -> io::Result<Self> {
        let mut search = Search::new(top, depth);
        let found = search.pass();
        let mut repositories = Repositories::new(home, user_config);
        found.dot_gits.iter().for_each(|dot_git| repositories.add_worktree(dot_git));
        found.bare.iter().for_each(|git_dir| repositories.add_git_dir(git_dir, None));
        if repositories.has_too_much_config() {
            return Err(io::Error::other(
                "its repositories have over 8 MiB of git config; remove some, or lower --search-depth",
            ));
        }
        let mut rules = repositories.rules;
        for (path, because) in &found.protected {
            rules.push(Rule::preset(Access::Protect, path, because));
        }
        // A command could open such a folder up again, and read what the search could not see.
        for (path, _) in found.shut {
            rules.push(Rule::preset(Access::Hide, path, "it could not be searched for keys"));
        }
        let hidden = found.hidden.into_iter();
        let hidden =
            hidden.map(|(path, because)| Rule::preset(Access::Hide, path, because)).collect();

        let protected = found.protected.into_iter().map(|(path, _)| path);
        let names = protected.chain(found.dot_gits.iter().cloned()).collect();
        let user_hooks = user_config.all("core", "hookspath").map(|folder| folder.path(home));
        let user_hooks = user_hooks
            .filter(|folder| folder.is_relative() && folder.file_name().is_some())
            .collect();
        let (git_dirs, dot_gits) = (repositories.git_dirs, found.dot_gits);
        Ok(Self { search, names, git_dirs, user_hooks, dot_gits, rules, hidden })
    }
}

pub fn home_rules(home: &Path, granted: &[PathBuf]) -> Vec<Rule> {
    let mut rules = vec![Rule::preset(Access::Private, home, "the sandbox has a home of its own")];
    for (access, names, because) in [
        (Access::Hide, names::HIDDEN_IN_HOME, "it holds the user's keys"),
        (
            Access::Protect,
            names::PROTECTED_IN_HOME,
            "the host runs it when the user logs in or runs git",
        ),
    ] {
        let paths = names.iter().map(|name| home.join(name));
        let reachable = paths.filter(|path| granted.iter().any(|tree| path.starts_with(tree)));
        rules.extend(reachable.map(|path| Rule::preset(access.clone(), path, because)));
    }
    rules
}
