//! Saves the ordinary files that commands left in a private home, which ends with the sandbox.

use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Intent, OpenFor, View};

use crate::Hood;

/// A sparse file can be far larger than the memory that holds it.
const MAX_BYTES: u64 = 16 << 30;
const MAX_NAMES: usize = 1_000_000;
/// Go's caches. Every other tool in the table keeps its own under a name that starts with a dot.
const CACHES: &str = "go/pkg";

impl Hood {
    /// Copies to `directory` the files that commands have left in the sandbox's private home, such as
    /// one that was moved there from the workspace. It makes the directory only if there are any,
    /// and returns their paths from the home. Call it before the hood ends.
    ///
    /// Names directly in the home that start with a dot are tools' own, and are left, unless the
    /// workspace has lost one of that name. A symlink to a file is saved as a copy, and other symlinks
    /// and empty directories are not saved.
    ///
    /// # Security
    ///
    /// The files are read with a command's view, and are as untrusted as the workspace.
    pub fn rescue_home(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        let Some(home) = &self.shared.private_home else { return Ok(Vec::new()) };
        let stand_in = self.variable("HOME").filter(|_| !self.shared.capabilities.mounts);
        let (view, inside) = (self.shared.sandbox.view(), stand_in.map_or(&**home, Path::new));
        let is_granted = |name: &Path| {
            let path = home.join(name);
            let verdict = self.shared.explain(Intent::Read, &path);
            // A symlink on the way to a grant is copied inside.
            (verdict.allowed && path.is_symlink())
                || verdict.rule.is_some_and(|(at, _)| at != *home && path.starts_with(at))
        };
        let (mut saved, mut room, mut seen) = (Vec::new(), MAX_BYTES, 0);
        let mut pending = vec![PathBuf::new()];
        while let Some(parent) = pending.pop() {
            let entries = match view.list(inside.join(&parent)) {
                // The sandbox has ended, or its backend cannot show files.
                Err(_) if seen == 0 => break,
                entries => entries?,
            };
            for entry in entries {
                let (name, is_directory) = entry?;
                let was_moved = |path: &PathBuf| path.ends_with(&name) && !path.exists();
                let is_a_tools = parent == Path::new("")
                    && name.as_encoded_bytes().starts_with(b".")
                    && !self.shared.dot_paths.iter().any(was_moved);
                let name = parent.join(name);
                seen += 1;
                if seen > MAX_NAMES {
                    return Err(io::Error::other("the home holds over a million names"));
                } else if is_a_tools || name == Path::new(CACHES) || is_granted(&name) {
                    continue;
                } else if is_directory {
                    pending.push(name);
                } else if copy(&view, &inside.join(&name), &directory.join(&name), &mut room)? {
                    saved.push(name);
                }
            }
        }
        saved.sort();
        Ok(saved)
    }
}

pub(super) fn dot_paths(workspace: &Path) -> Vec<PathBuf> {
    let entries = workspace.read_dir().into_iter().flatten().flatten();
    let dotted = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
    dotted.map(|entry| entry.path()).collect()
}

/// Returns whether it was a file.
fn copy(view: &View, from: &Path, to: &Path, room: &mut u64) -> io::Result<bool> {
    use io::ErrorKind::{PermissionDenied, StorageFull};
    let source = match view.open(from, OpenFor::Reading) {
        Ok(source) => source,
        Err(error) if error.kind() == PermissionDenied => return Err(error),
        // A pipe, a socket, or a symlink that leads to no file.
        Err(_) => return Ok(false),
    };
    let metadata = source.metadata()?;
    let too_much = || io::Error::new(StorageFull, "the home holds over 16 GiB");
    *room = room.checked_sub(metadata.len()).ok_or_else(too_much)?;
    DirBuilder::new().recursive(true).mode(0o700).create(to.parent().unwrap_or(to))?;
    let mode = 0o600 | metadata.permissions().mode() & 0o755;
    let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut source.take(metadata.len()), &mut target)?;
    Ok(true)
}
