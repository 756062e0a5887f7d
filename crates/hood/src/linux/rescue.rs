//! Saves the files that commands left in a private home, which ends with the sandbox.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Intent, OpenFor, Rule, Spec, View};

use crate::Hood;

/// A sparse file can be far larger than the memory that holds it.
const MAX_BYTES: u64 = 16 << 30;
const MAX_NAMES: usize = 1_000_000;
const MAX_LOST_NAMED: usize = 5;

/// What tools keep in a home for themselves, and make again. A name that ends in `history` is such too.
#[rustfmt::skip]
const TOOLS_OWN: &[&str] = &[
    ".cache", ".local/state", ".ccache", ".java/fonts", ".lesshst", ".pki/nssdb", ".viminfo", ".wget-hsts",
    ".gnupg/random_seed", ".gnupg/trustdb.gpg", ".ssh/known_hosts", ".ssh/known_hosts.old",
    ".cargo/.global-cache", ".cargo/.package-cache", ".cargo/.package-cache-mutate", ".cargo/git", ".cargo/registry",
    ".rustup/downloads", ".rustup/tmp", ".rustup/toolchains", ".rustup/update-hashes", ".config/go/telemetry", "go/pkg",
    ".gradle/.tmp", ".gradle/caches", ".gradle/daemon", ".gradle/jdks", ".gradle/native", ".gradle/notifications",
    ".gradle/workers", ".gradle/wrapper", ".m2/repository", ".m2/wrapper", ".nuget/packages",
    ".config/configstore", ".local/share/pnpm/store", ".node-gyp", ".npm", ".pnpm-state", ".yarn/berry",
    ".conda/environments.txt", ".conda/pkgs", ".local/share/mamba/pkgs", ".mamba/pkgs", ".mamba/proc",
    ".local/share/uv/python", ".local/share/virtualenv",
];

impl Hood {
    /// Copies to `directory` what commands have left in the sandbox's private home, such as a file that
    /// was moved there from the workspace. It makes the directory only if there is anything, and returns
    /// the paths from the home. Call it before the hood ends.
    ///
    /// The caches and histories of well-known tools are left, and so are pipes and sockets. If something
    /// cannot be copied, the rest still is, and the error names it.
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
            // A symlink on the way to a grant is copied inside too.
            self.shared.put_in_home.contains(&path)
                || (path.is_symlink() && view.read_link(inside.join(name)).is_ok())
                || verdict.rule.is_some_and(|(at, _)| at != *home && path.starts_with(at))
        };
        let (mut saved, mut room, mut seen) = (Vec::new(), MAX_BYTES, 0);
        let (mut pending, mut lost) = (vec![PathBuf::new()], Vec::new());
        while let Some(parent) = pending.pop() {
            let entries = match view.list(inside.join(&parent)) {
                // The sandbox has ended, or its backend cannot show files.
                Err(_) if seen == 0 => break,
                Err(cause) => {
                    lost.push((parent, cause));
                    continue;
                }
                Ok(entries) => entries,
            };
            let seen_before = seen;
            for entry in entries {
                let (name, is_directory) = entry?;
                let name = parent.join(name);
                seen += 1;
                if seen > MAX_NAMES {
                    return Err(io::Error::other("the home holds over a million names"));
                } else if is_a_tools(&name) || is_granted(&name) {
                    continue;
                } else if is_directory {
                    pending.push(name);
                } else {
                    match copy(&view, &inside.join(&name), &directory.join(&name), &mut room) {
                        Ok(is_saved) => saved.extend(is_saved.then_some(name)),
                        Err(cause) => lost.push((name, cause)),
                    }
                }
            }
            // Many tools make a directory for their settings, and put nothing in it.
            let first = parent.as_os_str().as_encoded_bytes().first();
            if seen == seen_before && first.is_some_and(|first| *first != b'.') {
                make_directory(&directory.join(&parent))?;
                saved.push(parent);
            }
        }
        saved.sort();
        if lost.is_empty() { Ok(saved) } else { Err(naming(&lost)) }
    }
}

fn naming(lost: &[(PathBuf, io::Error)]) -> io::Error {
    let named = lost.iter().take(MAX_LOST_NAMED).map(|(name, cause)| format!("{name:?}: {cause}"));
    let more = lost.len().checked_sub(MAX_LOST_NAMED).filter(|count| *count > 0);
    let all: Vec<_> = named.chain(more.map(|count| format!("and {count} more"))).collect();
    io::Error::new(lost[0].1.kind(), all.join("; "))
}

/// The generated files and the kept directories, which a plan with no mounts does not explain.
pub(super) fn put_in_home(spec: &Spec) -> HashSet<PathBuf> {
    let is_put = |rule: &&Rule| matches!(rule.access, Access::Generated(_) | Access::Mapped(_));
    spec.rules().iter().filter(is_put).map(|rule| rule.path.clone()).collect()
}

fn is_a_tools(name: &Path) -> bool {
    let text = name.as_os_str().as_encoded_bytes();
    TOOLS_OWN.iter().any(|own| name == Path::new(own))
        || (text.starts_with(b".") && text.ends_with(b"history") && !text.contains(&b'/'))
}

fn make_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Returns whether it was a file or a symlink.
fn copy(view: &View, from: &Path, to: &Path, room: &mut u64) -> io::Result<bool> {
    use io::ErrorKind::{PermissionDenied, StorageFull};
    let parent = to.parent().unwrap_or(to);
    if let Ok(text) = view.read_link(from) {
        return make_directory(parent).and_then(|()| symlink(text, to)).map(|()| true);
    }
    let source = match view.open(from, OpenFor::Reading) {
        Ok(source) => source,
        Err(error) if error.kind() == PermissionDenied => return Err(error),
        // A pipe or a socket.
        Err(_) => return Ok(false),
    };
    let metadata = source.metadata()?;
    let too_much = || io::Error::new(StorageFull, "the home holds over 16 GiB");
    *room = room.checked_sub(metadata.len()).ok_or_else(too_much)?;
    make_directory(parent)?;
    let mode = 0o600 | metadata.permissions().mode() & 0o755;
    let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut source.take(metadata.len()), &mut target)?;
    Ok(true)
}
