//! The crate's promises, on real files. They hold as root, as any user, and with no capabilities.
#![cfg(unix)]

mod paths;
mod private;
mod publishing;
mod reading;
mod removing;
mod symlinks;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use fumehood_contain::{Error, Refusal, RelPath, Root};

/// A root named `work`, beside a directory `work-outside` that holds a canary.
struct Scene {
    root: Root,
    inside: PathBuf,
    outside: PathBuf,
    _dir: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let base = dir.path().canonicalize().unwrap();
        let (inside, outside) = (base.join("work"), base.join("work-outside"));
        fs::create_dir(&inside).unwrap();
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("canary"), "canary").unwrap();
        Self { root: Root::open(&inside).unwrap(), inside, outside, _dir: dir }
    }

    fn file(&self, path: &str, text: &str) {
        let path = self.inside.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn symlink(&self, path: &str, target: impl AsRef<std::path::Path>) {
        symlink(target, self.inside.join(path)).unwrap();
    }

    fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.inside.join(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn mode(&self, path: &str) -> u32 {
        self.inside.join(path).metadata().unwrap().permissions().mode() & 0o7777
    }

    fn names(&self, path: &str) -> Vec<String> {
        self.root.list(&rel(path)).unwrap().iter().map(|entry| entry.name.to_string()).collect()
    }

    fn assert_outside_untouched(&self) {
        assert_eq!(fs::read_dir(&self.outside).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(self.outside.join("canary")).unwrap(), "canary");
    }
}

fn rel(path: &str) -> RelPath {
    RelPath::new(path).unwrap()
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> Refusal {
    let error = result.unwrap_err();
    error.refusal().unwrap_or_else(|| panic!("not a refusal: {error}"))
}
