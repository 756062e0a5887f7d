//! What can be claimed: one file, or a directory and all beneath it.

use std::fmt;
use std::path::Path;

use fumehood::contain::RelPath;

use crate::error::{Error, Result};
use crate::screen::without_tokens;

#[derive(Clone, PartialEq)]
pub struct Resource {
    /// Absolute and canonical, so that claims made from nested workspaces compare equal. It is for comparing
    /// and showing, never for opening: tokens in it are redacted.
    pub path: String,
    pub tree: bool,
}

impl Resource {
    /// Reads `file:PATH` or `file:PATH/**`, where `PATH` is absolute or relative to the workspace.
    pub fn parse(text: &str, workspace: &Path) -> Result<Self> {
        let invalid = |why: &str| Error::Data(format!("bad resource: {why}"));
        let path = text.strip_prefix("file:").ok_or_else(|| invalid("write it as file:PATH"))?;
        let (path, tree) =
            path.strip_suffix("/**").map_or((path, false), |directory| (directory, true));
        if path.contains(['*', '?']) {
            return Err(invalid("the only glob is a trailing /**, as in file:src/** or file:./**"));
        }
        let real = locate(workspace, Path::new(path))?;
        if !tree && (path.ends_with('/') || Path::new(&real).is_dir()) {
            return Err(invalid("that is a directory; end it with /** to mean everything in it"));
        }
        Ok(Self { path: without_tokens(&real), tree })
    }

    /// The file that `path` really names, in any workspace or none.
    pub fn anywhere(path: &Path) -> Result<Self> {
        Ok(Self { path: without_tokens(&real_path(path)?), tree: false })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    fn contains(&self, other: &Self) -> bool {
        self.path == other.path || self.tree && Path::new(&other.path).starts_with(&self.path)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "file:{}{}", self.path, if self.tree { "/**" } else { "" })
    }
}

/// Where `path` really leads, whether or not anything is there.
pub fn real_path(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    locate(path.ancestors().last().unwrap_or(&path), &path)
}

fn locate(base: &Path, path: &Path) -> Result<String> {
    let inside = RelPath::resolve(base, path)?;
    let real = if inside.is_root() { base.to_owned() } else { base.join(inside) };
    Ok(real.to_string_lossy().into_owned())
}
