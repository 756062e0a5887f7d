//! The policy files in the user's config directory. None is ever read from the workspace: a repository
//! must not grant itself anything.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};
use fumehood::Policy;

pub(super) fn default() -> Option<PathBuf> {
    Some(directory()?.join("policy.toml")).filter(|file| file.symlink_metadata().is_ok())
}

pub(super) fn profile(name: &str) -> Result<PathBuf> {
    let name = name.strip_suffix(".toml").unwrap_or(name);
    ensure!(
        !name.is_empty() && !name.contains('/') && !name.starts_with('.'),
        "{name:?} is not the name of a profile; --policy takes a path"
    );
    let profiles = directory().context("there is no config directory; set HOME")?.join("profiles");
    let file = profiles.join(format!("{name}.toml"));
    if file.symlink_metadata().is_ok() {
        return Ok(file);
    }
    let files = fs::read_dir(&profiles).into_iter().flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
        .collect();
    names.sort();
    bail!("there is no profile {name:?}; write {file:?}, or use one of {names:?}")
}

/// The file that is saved for the policy's project, if it has a project and there is one.
#[cfg(target_os = "linux")]
pub(super) fn saved(policy: &Policy) -> Option<PathBuf> {
    let workspace = policy.find_workspace().ok()??;
    let file = fumehood::UserDirectories::current().saved_policy(&workspace);
    file.symlink_metadata().is_ok().then_some(file)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn saved(_: &Policy) -> Option<PathBuf> {
    None
}

fn directory() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.config_dir().join("fumehood")).filter(|path| path.is_absolute())
}
