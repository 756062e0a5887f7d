//! What the presets take from the calling process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io};

use fumehood_sandbox::Backend;

/// For a caller with no usable home of its own.
const STAND_IN_HOME: &str = "/home/fumehood";

/// Passed on by the `workspace` and `system` presets, with every `LC_` variable.
const HARMLESS_VARIABLES: &[&str] =
    &["USER", "LOGNAME", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"];
/// These too, except to a container, since they name the host's programs.
#[rustfmt::skip]
const PROGRAM_VARIABLES: &[&str] = &[
    "PATH", "SHELL", "EDITOR", "VISUAL", "PAGER",
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV",
    "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "RBENV_ROOT", "GOROOT", "GOPATH",
    "GOMODCACHE", "JAVA_HOME", "LOCALE_ARCHIVE",
];
const GIT_IDENTITY: [&str; 4] =
    ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];

pub struct Caller {
    variables: BTreeMap<OsString, OsString>,
    /// A real path, where it exists.
    pub home: PathBuf,
}

impl Caller {
    pub fn current() -> Self {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let home = home.map(|home| home.canonicalize().unwrap_or(home));
        // Service accounts have homes such as `/` and `/usr/sbin`, which a private folder must not cover.
        let is_system = |home: &PathBuf| {
            home.parent().is_none()
                || ["/bin", "/dev", "/etc", "/lib", "/proc", "/sbin", "/usr/bin", "/usr/sbin"]
                    .iter()
                    .any(|system| home.starts_with(system))
        };
        let home = home.filter(|home| !is_system(home)).unwrap_or_else(|| STAND_IN_HOME.into());
        Self { variables: env::vars_os().collect(), home }
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The folder that a variable names, or its default in the home.
    pub fn folder(&self, variable: &str, in_home: &str) -> PathBuf {
        let named = self.variable(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| self.home.join(in_home))
    }

    /// The policy file that the command line reads when none is named.
    pub fn default_policy(&self) -> PathBuf {
        self.folder("XDG_CONFIG_HOME", ".config").join("fumehood/policy.toml")
    }

    pub fn harmless_variables(
        &self,
        backend: Backend,
    ) -> impl Iterator<Item = (&OsString, &OsString)> {
        let is_harmless = move |name: &str| {
            HARMLESS_VARIABLES.contains(&name)
                || name.starts_with("LC_")
                || (backend != Backend::Docker && PROGRAM_VARIABLES.contains(&name))
        };
        let set = self.variables.iter().filter(|(_, value)| !value.is_empty());
        set.filter(move |(name, _)| name.to_str().is_some_and(is_harmless))
    }

    pub fn git_identity(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        GIT_IDENTITY.into_iter().filter_map(|name| Some((name, self.variable(name)?)))
    }

    /// Makes a path that the user wrote absolute.
    pub fn locate(&self, base: &Path, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => base.join(path),
        }
    }

    pub fn working_folder() -> io::Result<PathBuf> {
        env::current_dir()
    }
}
