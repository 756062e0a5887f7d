//! Saves the files that commands left in a private home, or moved to a temporary directory. Both end with
//! the sandbox.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Intent, OpenFor, Rule, Spec, View};
use fumehood_workspace::first_few;
use fumehood_workspace::settings::caches;
use fumehood_workspace::settings::caller::Caller;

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
    ".cargo/git", ".cargo/registry",
    ".rustup/downloads", ".rustup/tmp", ".rustup/toolchains", ".rustup/update-hashes", ".config/go/telemetry", "go/pkg",
    ".gradle/.tmp", ".gradle/caches", ".gradle/daemon", ".gradle/jdks", ".gradle/native", ".gradle/notifications",
    ".gradle/workers", ".gradle/wrapper", ".m2/repository", ".m2/wrapper", ".nuget/packages",
    ".config/configstore", ".local/share/pnpm/store", ".node-gyp", ".npm", ".pnpm-state", ".yarn/berry",
    ".conda/environments.txt", ".conda/pkgs", ".local/share/mamba/pkgs", ".mamba/pkgs", ".mamba/proc",
    ".local/share/uv/python", ".local/share/virtualenv",
];
/// In Cargo's home, wherever that is.
const CARGOS_OWN: [&str; 3] = [".global-cache", ".package-cache", ".package-cache-mutate"];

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
        let Some((home, inside)) = self.private_home() else { return Ok(Vec::new()) };
        let view = self.shared.sandbox.view();
        // The sandbox has ended, or its backend cannot show files.
        if view.list(inside).is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied) {
            return Ok(Vec::new());
        }
        let is_granted = |name: &Path| {
            let path = home.join(name);
            let verdict = self.shared.explain(Intent::Read, &path);
            // A symlink on the way to a grant is copied inside too.
            self.shared.put_in_home.contains(&path)
                || (path.is_symlink() && view.read_link(inside.join(name)).is_ok())
                || verdict.rule.is_some_and(|(at, _)| at != *home && path.starts_with(at))
        };
        // The sandbox may have made it, for a cache that was never used.
        let only_leads_there = |name: &Path| {
            let path = home.join(name);
            !is_dotted(name)
                && self.shared.put_in_home.iter().any(|put| put.starts_with(&path))
                && view.list(inside.join(name)).is_ok_and(|mut names| names.next().is_none())
        };
        let is_left = |name: &Path| is_a_tools(name) || is_granted(name) || only_leads_there(name);
        let mut rescue = Rescue::new(&view, inside, directory);
        rescue.save_tree(PathBuf::new(), is_left)?;
        rescue.finish()
    }

    /// Like [`Self::rescue_home`], for what commands have moved from the host's directories to a temporary
    /// one, such as `/tmp`, or made beside a workspace that is directly in one. It returns the paths from the
    /// root. Only a broker records these.
    pub fn rescue_moved(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        let (view, root) = (self.shared.sandbox.view(), Path::new("/"));
        let goes_with_the_home = |path: &Path| {
            let name = self.private_home().and_then(|(_, inside)| path.strip_prefix(inside).ok());
            name.is_some_and(|name| !name.ancestors().skip(1).any(is_a_tools))
        };
        let mut moved = self.shared.sandbox.moved_out();
        moved.retain(|path| !goes_with_the_home(path));
        moved.dedup_by(|path, above| path.starts_with(above));
        let mut rescue = Rescue::new(&view, root, directory);
        for path in &moved {
            let name = path.strip_prefix(root).unwrap_or(path).to_owned();
            if view.read_link(path).is_err() && view.list(path).is_ok() {
                rescue.save_tree(name, |_| false)?;
            } else {
                rescue.save_file(name);
            }
        }
        rescue.finish()
    }

    /// The user's home, and where commands have the private one.
    fn private_home(&self) -> Option<(&Path, &Path)> {
        let home = self.shared.private_home.as_deref()?;
        let stand_in = self.variable("HOME").filter(|_| !self.shared.capabilities.mounts);
        Some((home, stand_in.map_or(home, Path::new)))
    }
}

/// Copies names from a directory of the sandbox's to one of the host's.
struct Rescue<'a> {
    view: &'a View,
    from: &'a Path,
    to: &'a Path,
    saved: Vec<PathBuf>,
    lost: Vec<(PathBuf, io::Error)>,
    bytes_left: u64,
    names_seen: usize,
}

impl<'a> Rescue<'a> {
    fn new(view: &'a View, from: &'a Path, to: &'a Path) -> Self {
        let (saved, lost) = Default::default();
        Self { view, from, to, saved, lost, bytes_left: MAX_BYTES, names_seen: 0 }
    }

    fn save_tree(&mut self, top: PathBuf, is_left: impl Fn(&Path) -> bool) -> io::Result<()> {
        let mut pending = vec![top];
        while let Some(parent) = pending.pop() {
            let entries = match self.view.list(self.from.join(&parent)) {
                Ok(entries) => entries,
                Err(cause) => {
                    self.lost.push((parent, cause));
                    continue;
                }
            };
            let seen_before = self.names_seen;
            for entry in entries {
                let (name, is_directory) = entry?;
                let name = parent.join(name);
                self.names_seen += 1;
                if self.names_seen > MAX_NAMES {
                    return Err(io::Error::other("there are over a million names"));
                } else if is_left(&name) {
                    continue;
                } else if is_directory {
                    pending.push(name);
                } else {
                    self.save_file(name);
                }
            }
            // Many tools make a directory for their settings, and put nothing in it.
            if self.names_seen == seen_before && parent != Path::new("") && !is_dotted(&parent) {
                make_directory(&self.to.join(&parent))?;
                self.saved.push(parent);
            }
        }
        Ok(())
    }

    fn save_file(&mut self, name: PathBuf) {
        match copy(self.view, &self.from.join(&name), &self.to.join(&name), &mut self.bytes_left) {
            Ok(is_saved) => self.saved.extend(is_saved.then_some(name)),
            Err(cause) => self.lost.push((name, cause)),
        }
    }

    fn finish(self) -> io::Result<Vec<PathBuf>> {
        let Self { mut saved, lost, .. } = self;
        saved.sort();
        let Some((_, first)) = lost.first() else { return Ok(saved) };
        let named = lost.iter().map(|(name, cause)| format!("{name:?}: {cause}"));
        Err(io::Error::new(first.kind(), first_few(named, MAX_LOST_NAMED, "; ")))
    }
}

/// The generated files and the kept directories, which a plan with no mounts does not explain, and the
/// caches, which variables may have moved.
pub(super) fn put_in_home(spec: &Spec, caller: &Caller) -> HashSet<PathBuf> {
    let is_put = |rule: &&Rule| matches!(rule.access, Access::Generated(_) | Access::Mapped(_));
    let put = spec.rules().iter().filter(is_put).map(|rule| rule.path.clone());
    put.chain(caches::locations(caller)).collect()
}

fn is_a_tools(name: &Path) -> bool {
    let text = name.as_os_str().as_encoded_bytes();
    TOOLS_OWN.iter().any(|own| name == Path::new(own))
        || CARGOS_OWN.iter().any(|own| name.ends_with(own))
        || (is_dotted(name) && text.ends_with(b"history") && !text.contains(&b'/'))
}

fn is_dotted(name: &Path) -> bool {
    name.as_os_str().as_encoded_bytes().starts_with(b".")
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
        // A pipe, a socket, or a name that has gone.
        Err(_) => return Ok(false),
    };
    let metadata = source.metadata()?;
    let too_much = || io::Error::new(StorageFull, "there are over 16 GiB");
    *room = room.checked_sub(metadata.len()).ok_or_else(too_much)?;
    make_directory(parent)?;
    let mode = 0o600 | metadata.permissions().mode() & 0o755;
    let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut source.take(metadata.len()), &mut target)?;
    Ok(true)
}
