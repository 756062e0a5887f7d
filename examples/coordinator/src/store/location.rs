//! Where the store lives.

use std::env;
use std::path::{Path, PathBuf};

use fumehood::contain::{Existing, RelPath, Root};
use serde_json::{Value, json};

use super::FILE;
use crate::error::{Error, Result};

/// In the usual directory, it says where the store is instead.
const POINTER: &str = "location.json";
const MAX_POINTER_BYTES: u64 = 64 << 10;

/// `$COORDINATOR_HOME`, else `coordinator` in the user's state directory.
pub fn directory() -> Result<PathBuf> {
    match variable("COORDINATOR_HOME") {
        Some(directory) if directory.is_absolute() => Ok(directory),
        Some(_) => Err(Error::Usage("COORDINATOR_HOME must be an absolute path".into())),
        None => shared_directory(),
    }
}

/// Clients do not all pass on `XDG_STATE_HOME`, so processes with and without it must meet. A store
/// that exists is used, and one that is made in that directory leaves a pointer in the usual one.
fn shared_directory() -> Result<PathBuf> {
    let has_store = |directory: &PathBuf| directory.join(FILE).symlink_metadata().is_ok();
    let usual = home()?.join(".local/state/coordinator");
    let pointed = read_pointer(&usual)?.filter(|directory| directory.is_dir());
    let Some(chosen) = xdg_directory()?.filter(|chosen| *chosen != usual) else {
        return Ok(pointed.unwrap_or(usual));
    };
    if let Some(pointed) = pointed {
        return Ok(if has_store(&chosen) { chosen } else { pointed });
    }
    if has_store(&usual) && !has_store(&chosen) {
        return Ok(usual);
    }
    if repository_of(&chosen).is_none() {
        Root::private(&chosen)?;
        // The variable may be set because the home cannot be written.
        let _ = write_pointer(&usual, &chosen);
    }
    Ok(chosen)
}

fn xdg_directory() -> Result<Option<PathBuf>> {
    let state = variable("XDG_STATE_HOME").filter(|state| state.is_absolute());
    let Some(directory) = state.map(|state| state.join("coordinator")) else { return Ok(None) };
    Ok(Some(match directory.strip_prefix(env::home_dir().unwrap_or_default()) {
        Ok(in_home) => home()?.join(in_home),
        Err(_) => directory,
    }))
}

fn read_pointer(usual: &Path) -> Result<Option<PathBuf>> {
    if usual.join(POINTER).symlink_metadata().is_err() {
        return Ok(None);
    }
    let text = Root::private(usual)?.read_to_string(&RelPath::new(POINTER)?, MAX_POINTER_BYTES)?;
    let pointer: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    match pointer["directory"].as_str().map(PathBuf::from) {
        Some(directory) if pointer["version"] == 1 && directory.is_absolute() => {
            Ok(Some(directory))
        }
        _ => Err(Error::Data(format!(
            "{:?} is damaged, or from a later release; delete it, and run `coordinator doctor` with \
             XDG_STATE_HOME set",
            usual.join(POINTER)
        ))),
    }
}

fn write_pointer(usual: &Path, chosen: &Path) -> Result<()> {
    let Some(chosen) = chosen.to_str() else { return Ok(()) };
    let pointer = json!({ "version": 1, "directory": chosen }).to_string() + "\n";
    Ok(Root::private(usual)?.write(&RelPath::new(POINTER)?, pointer, Existing::Replace)?)
}

/// The real home directory: some systems reach it through a symlink of their own.
pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().map(|home| home.canonicalize().unwrap_or(home));
    home.filter(|home| home.is_absolute())
        .ok_or_else(|| Error::Usage("there is no home directory; set HOME".into()))
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The git checkout that holds `path`, if any. An empty `.git` is none: Codex's sandbox makes one in
/// each directory that it may write, for as long as a command runs.
pub fn repository_of(path: &Path) -> Option<&Path> {
    let is_empty = |git: &Path| match git.read_dir() {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => git.metadata().is_ok_and(|file| file.is_file() && file.len() == 0),
    };
    path.ancestors().find(|directory| {
        let git = directory.join(".git");
        !is_empty(&git) && git.symlink_metadata().is_ok()
    })
}
