//! The interpreter that an agent's `#!` line names, such as Node from nvm or Python in a venv.
//!
//! It is part of the agent's installation. The rest of its directory is not: that may be `~/bin`.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// As much of a `#!` line as Linux reads.
const MAX_SHEBANG_BYTES: u64 = 256;

pub struct Interpreter {
    /// As found, before symlinks are followed.
    path: PathBuf,
}

impl Interpreter {
    /// `None` if `program` is not a script, or `search_path` does not have its interpreter.
    pub fn of(program: &Path, search_path: &OsStr) -> Option<Self> {
        let line = shebang(program)?;
        let mut words = line.split_whitespace();
        let first = Path::new(words.next()?);
        if !first.ends_with("env") {
            return (first.is_absolute() && is_executable(first))
                .then(|| Self { path: first.into() });
        }
        let name = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
        let directories = env::split_paths(search_path).filter(|directory| directory.is_absolute());
        // A version manager's shim is a script, which would need all of that manager's files.
        let is_usable = |path: &PathBuf| is_executable(path) && shebang(path).is_none();
        directories.map(|directory| directory.join(name)).find(is_usable).map(|path| Self { path })
    }

    pub fn directory(&self) -> Option<&Path> {
        self.path.parent()
    }

    /// The executable, and the libraries that were installed with it.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone()];
        if let Some(venv) = prefix_of(&self.path).filter(|it| it.join("pyvenv.cfg").is_file()) {
            files.extend(["pyvenv.cfg", "lib", "lib64"].map(|name| venv.join(name)));
        }
        if let Ok(real) = self.path.canonicalize()
            && let Some(prefix) = prefix_of(&real)
            && !is_visitors_own(prefix)
        {
            files.push(prefix.join("lib"));
        }
        files.retain(|path| path.exists());
        files
    }
}

/// `PREFIX`, for `PREFIX/bin/NAME`.
fn prefix_of(executable: &Path) -> Option<&Path> {
    executable.parent().filter(|directory| directory.ends_with("bin"))?.parent()
}

/// `~/lib` and `~/.local/lib` belong to no one program.
fn is_visitors_own(prefix: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    prefix.ends_with(".local") || home.is_some_and(|home| home.starts_with(prefix))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The first line of a script, after its `#!`.
fn shebang(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let rest = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    rest.lines().next().map(str::to_owned)
}
