//! Keeps what a run left in its private home or moved to a temporary directory, and says where.

use std::path::Path;
use std::process;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use fumehood::{Hood, UserDirectories};

use crate::{advice, say};

/// It speaks even with `--quiet`, since the files are nowhere else.
pub(super) fn all(hood: &Hood) -> Result<()> {
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let name = format!("rescued/{seconds}-{}", process::id());
    let directory = UserDirectories::current().state().join(name);
    let (moved, home) = (moved(hood, &directory.with_extension("moved")), home(hood, &directory));
    if let (Err(error), Err(_)) = (&moved, &home) {
        say(advice::describe(error));
    }
    home.and(moved)
}

fn home(hood: &Hood, directory: &Path) -> Result<()> {
    let saved = hood
        .rescue_home(directory)
        .with_context(|| lost("left in the sandbox's home", directory))?;
    let tops = saved.iter().filter_map(|path| path.iter().next());
    let mut tops: Vec<_> = tops.map(|name| Path::new("~").join(name)).collect();
    tops.dedup();
    if !tops.is_empty() {
        let names = advice::first_paths(&tops);
        say(format!(
            "{names} went to the sandbox's home, and not to yours; find it in {directory:?}"
        ));
    }
    Ok(())
}

fn moved(hood: &Hood, directory: &Path) -> Result<()> {
    let saved = hood
        .rescue_moved(directory)
        .with_context(|| lost("moved to a temporary directory", directory))?;
    if !saved.is_empty() {
        let names = advice::first_paths(&saved);
        say(format!(
            "files went to a directory that ends with the sandbox; find {names} in {directory:?}"
        ));
    }
    Ok(())
}

fn lost(how: &str, directory: &Path) -> String {
    format!("of what was {how}, some files are lost, and any others are in {directory:?}")
}
