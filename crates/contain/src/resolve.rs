//! The canonical spelling of a path, for comparing with rules.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use crate::error::IoContext;
use crate::path::{MAX_PATH_BYTES, refuse_input};
use crate::{Error, Refusal, RelPath};

/// As many as Linux follows.
const MAX_SYMLINKS: usize = 40;

impl RelPath {
    /// Where `path` really leads, relative to the directory `base`; refused if that is outside it.
    ///
    /// `path` is absolute or relative to `base`, and need not exist. `..` and symlinks, dangling ones
    /// too, are resolved, so every such spelling of a place gives the same answer.
    ///
    /// # Security
    ///
    /// The answer is a name, true when it was computed. Use it through a [`Root`](crate::Root),
    /// which refuses it if a symlink has been created since.
    ///
    /// ```
    /// use fumehood_contain::{Refusal, RelPath};
    ///
    /// let base = tempfile::tempdir()?;
    /// assert_eq!(RelPath::resolve(&base, "src/../new.rs")?, RelPath::new("new.rs")?);
    /// assert_eq!(RelPath::resolve(&base, "../x").unwrap_err().refusal(), Some(Refusal::Outside));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resolve(base: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<Self, Error> {
        let (base, path) = (base.as_ref(), path.as_ref());
        let refuse = |reason| refuse_input(path.as_os_str(), reason);
        match path.as_os_str().as_encoded_bytes() {
            [] => return Err(refuse(Refusal::Empty)),
            bytes if bytes.len() > MAX_PATH_BYTES => return Err(refuse(Refusal::TooLong)),
            bytes if bytes.contains(&0) => return Err(refuse(Refusal::BadCharacter)),
            _ => {}
        }
        let mut real_base = PathBuf::new();
        follow(&mut real_base, &std::path::absolute(base).context("resolve", base)?, base, &mut 0)?;
        let mut real = real_base.clone();
        follow(&mut real, path, path, &mut 0)?;
        match real.strip_prefix(&real_base) {
            Ok(inside) => Self::new(Path::new(".").join(inside)),
            Err(_) => Err(refuse(Refusal::Outside)),
        }
    }
}

/// Extends `real`, which holds no symlink, by `tail`. Errors name `asked`.
fn follow(
    real: &mut PathBuf,
    tail: &Path,
    asked: &Path,
    symlinks: &mut usize,
) -> Result<(), Error> {
    for component in tail.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                if is_symlink(real).context("resolve", asked)? {
                    *symlinks += 1;
                    if *symlinks > MAX_SYMLINKS {
                        return Err(Error::refused(asked, Refusal::SymlinkLoop));
                    }
                    let target = real.read_link().context("resolve", asked)?;
                    real.pop();
                    follow(real, &target, asked, symlinks)?;
                }
            }
        }
    }
    Ok(())
}

fn is_symlink(path: &Path) -> std::io::Result<bool> {
    match path.symlink_metadata() {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(false),
        found => Ok(found?.is_symlink()),
    }
}
