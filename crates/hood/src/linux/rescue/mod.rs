//! Saves the files that commands left in a private home, or moved to a temporary directory. Both end with
//! the sandbox.

mod copy;
mod tool_files;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Intent, StrandedPaths, View};

use self::copy::{Choice, Rescue};
pub(crate) use self::tool_files::ToolFiles;
use crate::Hood;

/// The user's home or a tool's, for which the sandbox has a private directory.
#[derive(Clone, Copy)]
struct Home<'a> {
    on_host: &'a Path,
    inside: &'a Path,
}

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
        let view = self.shared.sandbox.view();
        let mut rescue = Rescue::new(&view, directory);
        if let Some(home) = self.private_home() {
            self.save_home(&mut rescue, &view, home, "".as_ref())?;
        }
        rescue.finish()
    }

    /// Like [`Self::rescue_home`], for the sandbox's other private directories. It copies what commands have
    /// left in a tool's home that is not in the user's, such as `CARGO_HOME`. With a broker it also copies
    /// what they have moved from the host's directories to a temporary one, such as `/tmp`, or made beside a
    /// workspace that is directly in one. It returns the paths from the root.
    pub fn rescue_moved(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        let view = self.shared.sandbox.view();
        let mut rescue = Rescue::new(&view, directory);
        for home in self.private_tool_homes() {
            self.save_home(&mut rescue, &view, home, from_root(home.on_host))?;
        }
        let StrandedPaths { mut moved_out, mut made_beside, .. } = self.shared.sandbox.stranded();
        let homes: Vec<_> = self.private_tool_homes().chain(self.private_home()).collect();
        moved_out.retain(|path| !homes.iter().any(|home| self.goes_with(*home, path)));
        made_beside.retain(|path| !homes.iter().any(|home| path.starts_with(home.inside)));

        let mut paths: Vec<_> = moved_out.iter().chain(&made_beside).collect();
        paths.sort();
        paths.dedup_by(|path, above| path.starts_with(above));
        for path in paths {
            if view.read_link(path).is_err() && view.list(path).is_ok() {
                rescue.save_tree(path, from_root(path), |_| Choice::Save)?;
            } else {
                rescue.save_file(path, from_root(path).to_owned());
            }
        }
        // A file that a command made and then locked is a test's scratch, and must not fail the run.
        let is_only_made = |name: &Path| {
            let path = Path::new("/").join(name);
            let is_in = |list: &[PathBuf]| {
                path.ancestors().any(|at| list.binary_search_by(|it| it.as_path().cmp(at)).is_ok())
            };
            let next = moved_out.get(moved_out.partition_point(|moved| *moved < path));
            is_in(&made_beside)
                && !is_in(&moved_out)
                && !next.is_some_and(|it| it.starts_with(&path))
        };
        rescue.lost.retain(|(name, cause)| {
            cause.kind() != ErrorKind::PermissionDenied || !is_only_made(name)
        });
        rescue.finish()
    }

    fn save_home(
        &self,
        rescue: &mut Rescue<'_>,
        view: &View,
        home: Home<'_>,
        top: &Path,
    ) -> io::Result<()> {
        let (Home { on_host, inside }, tool_files) = (home, &self.shared.tool_files);
        // The sandbox has ended, or its backend cannot show files.
        if view.list(inside).is_err_and(|error| error.kind() != ErrorKind::PermissionDenied) {
            return Ok(());
        }
        let is_granted = |name: &Path, path: &Path| {
            let verdict = self.shared.explain(Intent::Read, path);
            let is_beneath =
                |at: &Path| at != on_host && at.starts_with(on_host) && path.starts_with(at);
            // A symlink on the way to a grant is copied inside too.
            (path.is_symlink() && view.read_link(inside.join(name)).is_ok())
                || verdict.rule.is_some_and(|(at, _)| is_beneath(&at))
        };
        rescue.save_tree(inside, top, |name| {
            let path = on_host.join(name);
            if name.as_os_str().is_empty() {
                Choice::SaveUnlessEmpty
            } else if tool_files.includes(&path) || is_granted(name, &path) {
                Choice::Leave
            } else if tool_files.may_leave_empty(&path) {
                Choice::SaveUnlessEmpty
            } else {
                Choice::Save
            }
        })
    }

    fn private_home(&self) -> Option<Home<'_>> {
        Some(self.home(self.shared.private_home.as_deref()?))
    }

    /// Those that are not saved with the private home.
    fn private_tool_homes(&self) -> impl Iterator<Item = Home<'_>> {
        let all = self.shared.tool_files.private_homes.iter().map(|path| self.home(path));
        all.filter(|it| self.private_home().is_none_or(|home| !self.goes_with(home, it.inside)))
    }

    /// Whether saving a home saves this path of the sandbox's.
    fn goes_with(&self, home: Home<'_>, path: &Path) -> bool {
        let is_left = |name: &Path| {
            !name.as_os_str().is_empty()
                && self.shared.tool_files.includes(&home.on_host.join(name))
        };
        path.strip_prefix(home.inside).is_ok_and(|name| !name.ancestors().any(is_left))
    }

    fn home<'a>(&'a self, on_host: &'a Path) -> Home<'a> {
        Home { on_host, inside: self.shared.sandbox.private_directory(on_host) }
    }
}

fn from_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
