//! Keeps the control sockets and the undo store out of every sandbox's reach.
//!
//! The preset hides the state directory, but a grant by name beats a preset's rule, and only what
//! exists at the start can be hidden.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use fumehood_workspace::undo::Store;

use super::preset::Places;
use crate::{Error, Policy};

pub(super) const CONTROL: &str = "control";

pub(super) fn keep_out_of_reach(policy: &Policy, places: &Places) -> Result<(), Error> {
    let state = real_path(&places.caller.state_directory());
    let named = policy.files.read.iter().chain(&policy.files.sockets);
    let named = named.filter_map(|path| places.locate(path).canonicalize().ok());
    for path in named.chain(places.writable(policy)) {
        if path == state
            || [CONTROL, Store::NAME].iter().any(|own| path.starts_with(state.join(own)))
        {
            let cause = io::Error::other("it holds fumehood's control sockets or its undo store");
            return Err(Error::File { path, role: "a grant", cause });
        }
        if state.starts_with(&path) {
            // Where it cannot be made, no other run can make it either.
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(&state);
        }
    }
    Ok(())
}

/// For a path that need not exist.
fn real_path(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}
