//! What the presets take from the calling process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use etcetera::base_strategy::{BaseStrategy, Xdg};

/// For a caller with no usable home of its own.
const STAND_IN_HOME: &str = "/home/fumehood";
/// Service accounts have their homes in these, and the sandbox's private home must not be mounted over them.
const SYSTEM_DIRECTORIES: &[&str] =
    &["/bin", "/dev", "/etc", "/lib", "/proc", "/sbin", "/usr/bin", "/usr/sbin"];

/// Passed on by the `workspace` and `system` presets, with every `LC_` variable.
const HARMLESS_VARIABLES: &[&str] =
    &["USER", "LOGNAME", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"];
/// Passed on only where the sandbox has the host's toolchains.
#[rustfmt::skip]
const PROGRAM_VARIABLES: &[&str] = &[
    "PATH", "SHELL", "EDITOR", "VISUAL", "PAGER",
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV",
    "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "RBENV_ROOT", "GOROOT", "GOPATH",
    "GOMODCACHE", "JAVA_HOME", "LOCALE_ARCHIVE", "GRADLE_USER_HOME", "MISE_DATA_DIR", "FNM_DIR",
    "SDKMAN_DIR", "UV_PYTHON_INSTALL_DIR", "CONDA_DEFAULT_ENV", "CONDA_EXE", "MAMBA_EXE",
    "MAMBA_ROOT_PREFIX",
];
#[rustfmt::skip]
const GIT_IDENTITY: [&str; 7] = [
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE", "EMAIL",
];

/// The process that starts a sandbox.
#[derive(Clone)]
pub struct Caller {
    variables: BTreeMap<OsString, OsString>,
    /// Its user's home; a real path, where it exists.
    pub home: PathBuf,
    /// Its user's XDG config directory.
    pub(crate) config_dir: PathBuf,
}

impl Caller {
    /// This process.
    pub fn current() -> Self {
        let home = usable_home().unwrap_or_else(|| STAND_IN_HOME.into());
        let mut caller = Self::new(home, env::vars_os());
        if let Some(config_dir) = config_dir() {
            caller.config_dir = config_dir;
        }
        caller
    }

    /// A caller with this home and these variables, whose settings are in `.config` there.
    pub fn new(home: PathBuf, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { variables: variables.into_iter().collect(), config_dir: home.join(".config"), home }
    }

    /// One of its variables.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The directory that a variable names, or its default in the home.
    pub(crate) fn directory(&self, variable: &str, in_home: &str) -> PathBuf {
        let named = self.variable(variable).and_then(|value| match variable {
            // Go writes only in the first of its list.
            "GOPATH" => env::split_paths(value).next(),
            _ => Some(value.into()),
        });
        named.filter(|path| path.is_absolute()).unwrap_or_else(|| self.home.join(in_home))
    }

    /// The policy file that the command line reads when none is named.
    pub fn default_policy(&self) -> PathBuf {
        self.config_dir.join("fumehood/policy.toml")
    }

    /// The directory of the policies that `--profile` names.
    pub fn profiles(&self) -> PathBuf {
        self.config_dir.join("fumehood/profiles")
    }

    /// The directory of the policies that are saved for projects.
    pub fn saved_policies(&self) -> PathBuf {
        self.config_dir.join("fumehood/projects")
    }

    /// The directory of what fumehood keeps between runs, besides caches.
    pub fn state_directory(&self) -> PathBuf {
        self.directory("XDG_STATE_HOME", ".local/state").join("fumehood")
    }

    /// The real path of a program on its `PATH`.
    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        let directories = env::split_paths(self.variable("PATH")?);
        let mut paths = directories.filter(|it| it.is_absolute()).map(|it| it.join(name));
        paths.find(|path| path.is_file())?.canonicalize().ok()
    }

    /// All of its variables that are text, and not empty.
    pub(crate) fn text_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.variables.iter().filter(|(_, value)| !value.is_empty());
        all.filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }

    /// Its variables that say nothing secret and name no program.
    pub fn harmless_variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables_where(|name| HARMLESS_VARIABLES.contains(&name) || name.starts_with("LC_"))
    }

    /// Its variables that name the host's programs and toolchains.
    pub fn program_variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables_where(|name| PROGRAM_VARIABLES.contains(&name))
    }

    /// Its variables that name the author of a commit.
    pub fn git_identity(&self) -> impl Iterator<Item = (OsString, OsString)> {
        GIT_IDENTITY.into_iter().filter_map(|name| Some((name.into(), self.variable(name)?.into())))
    }

    /// Makes a path that the user wrote absolute.
    pub fn locate(&self, base: &Path, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => base.join(path),
        }
    }

    /// Leaves out those that are empty.
    fn variables_where(
        &self,
        is_wanted: fn(&str) -> bool,
    ) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables
            .iter()
            .filter(move |(name, value)| name.to_str().is_some_and(is_wanted) && !value.is_empty())
            .map(|(name, value)| (name.clone(), value.clone()))
    }
}

/// Its variables may hold keys.
impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Caller").field("home", &self.home).finish_non_exhaustive()
    }
}

fn usable_home() -> Option<PathBuf> {
    let home = env::home_dir().filter(|home| home.is_absolute())?;
    let home = home.canonicalize().unwrap_or(home);
    let is_system =
        home.parent().is_none() || SYSTEM_DIRECTORIES.iter().any(|system| home.starts_with(system));
    (!is_system).then_some(home)
}

fn config_dir() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.config_dir()).filter(|directory| directory.is_absolute())
}
