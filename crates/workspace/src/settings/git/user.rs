//! The user's own git config.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::SYSTEM_CONFIG;
use crate::git::config::{Applies, Config, ConfigError, EVERY_INCLUDE, PLAIN_INCLUDES, Setting};
use crate::git::{self, layout};
use crate::settings::caller::Caller;

/// The user's system and global config and what their variables set, with every conditional include.
pub fn user_config(caller: &Caller) -> Result<Config, ConfigError> {
    read(caller, EVERY_INCLUDE)
}

/// The user's config as git would read it in `workspace`.
pub(super) fn config_in(caller: &Caller, workspace: &Path) -> Result<Config, ConfigError> {
    let git_dir = layout::git_dir(&workspace.join(".git"));
    let Some(git_dir) = git_dir else { return read(caller, PLAIN_INCLUDES) };
    read(caller, &|condition, file| {
        let text = String::from_utf8_lossy(condition);
        if let Some(pattern) = text.strip_prefix("onbranch:") {
            is_on_branch(pattern, &git_dir)
        } else if let Some(pattern) = text.strip_prefix("hasconfig:remote.*.url:") {
            has_remote(pattern, &caller.home, &git_dir)
        } else {
            matches_git_dir(condition, file, &caller.home, &git_dir)
        }
    })
}

/// The user's global ignore or attributes file: the one that `core.KEY` names, or else `name`.
pub(super) fn global_file(caller: &Caller, config: &Config, key: &str, name: &str) -> PathBuf {
    match config.last("core", key) {
        Some(setting) => setting.path(&caller.home),
        None => caller.config_dir.join("git").join(name),
    }
}

/// The contents of a [`global_file`].
pub(super) fn contents(file: &Path, workspace: &Path) -> Vec<u8> {
    // A file in the workspace could be a symlink to anything.
    if file.is_relative() || file.starts_with(workspace) {
        return Vec::new();
    }
    git::read(file, git::MAX_TEXT_BYTES).unwrap_or_default()
}

fn read(caller: &Caller, applies: Applies<'_>) -> Result<Config, ConfigError> {
    let mut files =
        vec![PathBuf::from(caller.variable("GIT_CONFIG_SYSTEM").unwrap_or(SYSTEM_CONFIG.as_ref()))];
    match caller.variable("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file.into()),
        None => {
            files.extend([caller.config_dir.join("git/config"), caller.home.join(".gitconfig")])
        }
    }
    let mut config = Config::default();
    for file in files {
        config.add(&file, &caller.home, applies)?;
    }
    config.settings.extend(in_variables(caller));
    Ok(config)
}

/// The settings that `GIT_CONFIG_COUNT` numbers.
pub(super) fn in_variables(caller: &Caller) -> impl Iterator<Item = Setting> {
    let count = caller.variable("GIT_CONFIG_COUNT").and_then(|it| it.to_str()?.parse().ok());
    (0..count.unwrap_or(0_usize)).map_while(|number| {
        let name = caller.variable(&format!("GIT_CONFIG_KEY_{number}"))?.to_str()?;
        let value = caller.variable(&format!("GIT_CONFIG_VALUE_{number}"))?;
        let (section, rest) = name.split_once('.')?;
        let (subsection, key) = match rest.rsplit_once('.') {
            Some((subsection, key)) => (Some(subsection.as_bytes()), key),
            None => (None, rest),
        };
        Some(Setting::new(&section.to_lowercase(), subsection, &key.to_lowercase(), value))
    })
}

fn is_on_branch(pattern: &str, git_dir: &Path) -> bool {
    let head = git::read(&git_dir.join("HEAD"), git::MAX_TEXT_BYTES).unwrap_or_default();
    let head = String::from_utf8_lossy(&head);
    let branch = head.trim_end().strip_prefix("ref: refs/heads/");
    branch.is_some_and(|branch| matches(pattern.to_owned(), false, branch.as_ref()))
}

fn has_remote(pattern: &str, home: &Path, git_dir: &Path) -> bool {
    let mut config = Config::default();
    // One that cannot be read has already refused the run.
    let _ = config.add(&layout::common_dir(git_dir).join("config"), home, PLAIN_INCLUDES);
    let mut urls = config.settings.iter().filter(|it| it.section == "remote" && it.key == "url");
    urls.any(|url| matches(pattern.to_owned(), false, layout::path_of(&url.value)))
}

/// The `gitdir:` conditions, with which people keep a work and a private identity.
fn matches_git_dir(condition: &[u8], file: &Path, home: &Path, git_dir: &Path) -> bool {
    let condition = String::from_utf8_lossy(condition);
    let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
        return false;
    };
    let beneath = |directory: &Path, rest: &str| {
        format!("{}/{rest}", globset::escape(&directory.to_string_lossy()))
    };
    let pattern = match pattern.split_once('/') {
        Some(("~", rest)) => beneath(home, rest),
        Some((".", rest)) => beneath(file.parent().unwrap_or(file), rest),
        Some(("", _)) => pattern.to_owned(),
        _ => format!("**/{pattern}"),
    };
    matches(pattern, kind == "gitdir/i", git_dir)
}

fn matches(mut pattern: String, ignores_case: bool, text: &Path) -> bool {
    if pattern.ends_with('/') {
        pattern.push_str("**");
    }
    let glob =
        GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(ignores_case).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
