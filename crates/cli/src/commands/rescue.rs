//! Keeps what a run left in its private home, and says where.

use std::path::PathBuf;
use std::process;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use fumehood::{Hood, UserDirectories};

use crate::say;

const MAX_NAMED: usize = 3;

/// It speaks even with `--quiet`, since the files are nowhere else.
pub(super) fn home(hood: &Hood) -> Result<()> {
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let name = format!("rescued/{seconds}-{}", process::id());
    let directory = UserDirectories::current().state().join(name);
    let saved = hood.rescue_home(&directory).with_context(|| {
        format!(
            "of what was left in the sandbox's home, some files are lost, and any others are in {directory:?}"
        )
    })?;
    let mut tops: Vec<_> = saved.iter().filter_map(|path| path.iter().next()).collect();
    tops.dedup();
    let in_home = |name| format!("{:?}", PathBuf::from("~").join(name));
    let mut names: Vec<_> = tops.iter().take(MAX_NAMED).map(in_home).collect();
    if tops.len() > MAX_NAMED {
        names.push(format!("{} more", tops.len() - MAX_NAMED));
    }
    if !names.is_empty() {
        say(format!(
            "{} went to the sandbox's home, and not to yours; find it in {directory:?}",
            names.join(", ")
        ));
    }
    Ok(())
}
