//! The interpreter that a program's `#!` line names, such as Node from nvm or Python in a venv.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// As much of a `#!` line as Linux reads.
const MAX_SHEBANG_BYTES: u64 = 256;

/// What a sandbox must be able to read, besides a script, in order to run it.
///
/// ```
/// use fumehood_agents::Interpreter;
///
/// let script = tempfile::NamedTempFile::new()?;
/// std::fs::write(&script, "#!/bin/sh\n")?;
/// let interpreter = Interpreter::of(script.path(), "".as_ref()).unwrap();
/// assert_eq!(interpreter.files()[0], std::path::Path::new("/bin/sh"));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Security
///
/// The script chooses it, so use this only for a program that your user installed. The rest of the
/// interpreter's directory is never among its files: that may be `~/bin`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interpreter {
    /// As found, before symlinks are followed. A grant of a symlink brings each one on the way.
    path: PathBuf,
}

impl Interpreter {
    /// `None` if `program` is not a script, or `search_path` does not have its interpreter.
    pub fn of(program: &Path, search_path: &OsStr) -> Option<Self> {
        let line = shebang(program)?;
        // Where a venv's path is long or may change, its scripts start Python through the shell.
        if line.trim() == "/bin/sh" && venv_of(program).is_some() {
            return Some(Self { path: program.with_file_name("python3") });
        }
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

    /// For the sandbox's `PATH`.
    pub fn directory(&self) -> Option<&Path> {
        self.path.parent()
    }

    /// The executable, and the libraries that were installed with it.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone()];
        let mut executables = files.clone();
        if let Some(venv) = venv_of(&self.path) {
            files.extend(["pyvenv.cfg", "lib", "lib64", "bin/python"].map(|name| venv.join(name)));
            // With `venv --copies` no symlink leads to the standard library.
            let settings = fs::read_to_string(venv.join("pyvenv.cfg")).unwrap_or_default();
            let base = settings.lines().find_map(|line| line.strip_prefix("executable = "));
            executables.extend(base.map(PathBuf::from));
            files.extend(base.map(PathBuf::from));
        }
        for real in executables.iter().filter_map(|path| path.canonicalize().ok()) {
            let prefix = prefix_of(&real).filter(|prefix| !is_users_own(prefix));
            files.extend(prefix.map(|prefix| prefix.join("lib")));
        }
        files.retain(|path| path.exists());
        files
    }
}

/// `PREFIX`, for `PREFIX/bin/NAME`.
fn prefix_of(executable: &Path) -> Option<&Path> {
    executable.parent().filter(|directory| directory.ends_with("bin"))?.parent()
}

fn venv_of(executable: &Path) -> Option<&Path> {
    prefix_of(executable).filter(|prefix| prefix.join("pyvenv.cfg").is_file())
}

/// `~/lib` and `~/.local/lib` belong to no one program.
fn is_users_own(prefix: &Path) -> bool {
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
