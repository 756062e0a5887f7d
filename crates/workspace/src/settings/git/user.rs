//! The user's own git config.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::SYSTEM_CONFIG;
use crate::git::config::{Applies, Config, ConfigError, EVERY_INCLUDE, Setting};
use crate::git::{self, layout};
use crate::settings::caller::Caller;

/// What is taken from the user's own config.
#[rustfmt::skip]
const CARRIED: &[(&str, &str)] = &[
    ("user", "name"), ("user", "email"), ("init", "defaultbranch"), ("core", "autocrlf"),
    ("core", "eol"), ("merge", "conflictstyle"), ("pull", "ff"), ("pull", "rebase"),
    ("push", "default"), ("rebase", "autostash"), ("safe", "directory"),
];

/// The user's system and global config, with every conditional include.
pub fn user_config(caller: &Caller) -> Result<Config, ConfigError> {
    read(caller, EVERY_INCLUDE)
}

/// The user's config as git would read it in `workspace`.
pub(super) fn config_in(caller: &Caller, workspace: &Path) -> Result<Config, ConfigError> {
    let git_dir = layout::git_dir(&workspace.join(".git"));
    read(caller, &|condition, file| {
        git_dir
            .as_ref()
            .is_some_and(|git_dir| matches_git_dir(condition, file, &caller.home, git_dir))
    })
}

pub(super) fn carried_settings(config: &Config) -> Vec<Setting> {
    let is_carried =
        |setting: &&Setting| CARRIED.iter().any(|(section, key)| setting.is(section, key));
    config.settings.iter().filter(is_carried).cloned().collect()
}

/// The contents of the user's global ignore file.
pub(super) fn ignores(caller: &Caller, config: &Config, workspace: &Path) -> Vec<u8> {
    let file = match config.last("core", "excludesfile") {
        Some(setting) => setting.path(&caller.home),
        None => caller.config_dir.join("git/ignore"),
    };
    // A file in the workspace could be a symlink to anything.
    if file.is_relative() || file.starts_with(workspace) {
        return Vec::new();
    }
    git::read(&file, git::MAX_TEXT_BYTES).unwrap_or_default()
}

fn read(caller: &Caller, applies: Applies<'_>) -> Result<Config, ConfigError> {
    let mut files = vec![PathBuf::from(SYSTEM_CONFIG)];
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
    Ok(config)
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
    let mut pattern = match pattern.split_once('/') {
        Some(("~", rest)) => beneath(home, rest),
        Some((".", rest)) => beneath(file.parent().unwrap_or(file), rest),
        Some(("", _)) => pattern.to_owned(),
        _ => format!("**/{pattern}"),
    };
    if pattern.ends_with('/') {
        pattern.push_str("**");
    }
    let glob = GlobBuilder::new(&pattern)
        .literal_separator(true)
        .case_insensitive(kind == "gitdir/i")
        .build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(git_dir))
}
