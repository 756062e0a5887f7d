//! Grants for the toolchains that the caller's `PATH` reaches, without their credential files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fumehood_sandbox::{Access, Capabilities, Rule};

use super::caller::Caller;

const TOOLCHAIN: &str = "a toolchain on PATH";
const UV_PYTHONS: &str = ".local/share/uv/python";

/// Version managers whose shims need their whole directory: its variable, and its default in the home.
const MANAGERS: &[(&str, &str)] = &[
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("HOMEBREW_PREFIX", ".linuxbrew"),
];
/// Where programs in `~/.local/bin` and in virtual environments lead. The rest of `share` has keys.
const BESIDE_LOCAL_BIN: &[&str] = &["lib", "share/uv/python", "share/uv/tools", "share/pipx/venvs"];
/// What a program in `PREFIX/bin` may need of `PREFIX`, which never includes `etc`.
const BESIDE_BIN: &[&str] = &["include", "lib", "lib64", "libexec", "pyvenv.cfg", "share"];
/// A marker in `PREFIX`, and what more that kind of toolchain needs.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str])] = &[
    ("pkg/tool", &["VERSION", "api", "go.env", "pkg", "src"]),
    ("bin/java", &["conf", "jmods", "release"]),
    ("bin/mvn", &["boot", "conf/logging"]),
    ("conda-meta", &[
        "aarch64-conda-linux-gnu", "compiler_compat", "condabin", "etc/fonts", "etc/profile.d", "go", "sbin",
        "ssl/cacert.pem", "ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf", "x86_64-conda-linux-gnu",
    ]),
];

/// The caller's toolchains, as one sandbox gets them.
#[derive(Debug)]
#[expect(clippy::exhaustive_structs, reason = "its fields are arguments")]
pub struct Toolchains<'a> {
    /// Whose toolchains they are.
    pub caller: &'a Caller,
    /// What the backend can do.
    pub capabilities: Capabilities,
    /// Trees in which an earlier command could have left symlinks.
    pub writable: &'a [PathBuf],
    /// Where the sandbox's home is kept between runs.
    pub kept_home: Option<&'a Path>,
}

impl Toolchains<'_> {
    /// Rules to read the programs on `PATH`, and what they need.
    pub fn programs(&self) -> Vec<Rule> {
        let (mut paths, mut bins) = (BTreeSet::new(), BTreeSet::new());
        let cargo = self.caller.directory("CARGO_HOME", ".cargo");
        let on_path: BTreeSet<_> =
            env::split_paths(self.caller.variable("PATH").unwrap_or_default()).collect();
        for directory in on_path.iter().filter(|directory| **directory != cargo.join("bin")) {
            self.add_programs(directory, &mut paths, &mut bins);
        }
        for bin in &bins {
            self.add_prefix(bin, &mut paths);
        }
        paths.extend([cargo.join("bin"), self.caller.directory("RUSTUP_HOME", ".rustup")]);
        paths.insert(self.uv_pythons());
        paths.retain(|path| !self.caller.home.starts_with(path));
        paths.into_iter().map(|path| Rule::preset(Access::Read, path, TOOLCHAIN)).collect()
    }

    /// The variables for the toolchains that tools would otherwise look for in the wrong place. With no
    /// mounts, a kept home has no symlinks to them, and an environment of uv's would reach its interpreter
    /// through a home that ends with the run. `XDG_DATA_HOME` is never passed on.
    pub fn homes(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let has_mounts = self.capabilities.mounts;
        let rustup = (!has_mounts && self.kept_home.is_some())
            .then(|| ("RUSTUP_HOME", self.caller.directory("RUSTUP_HOME", ".rustup")));
        let uv = Some(("UV_PYTHON_INSTALL_DIR", self.uv_pythons()))
            .filter(|(_, path)| !has_mounts || *path != self.caller.home.join(UV_PYTHONS));
        let needed = rustup.into_iter().chain(uv).filter(|(_, path)| path.is_dir());
        needed.map(|(name, path)| (name.into(), path.into()))
    }

    fn uv_pythons(&self) -> PathBuf {
        match self.caller.variable("UV_PYTHON_INSTALL_DIR") {
            Some(_) => self.caller.directory("UV_PYTHON_INSTALL_DIR", UV_PYTHONS),
            None => self.caller.directory("XDG_DATA_HOME", ".local/share").join("uv/python"),
        }
    }

    /// `bins` gets the real directories that the programs are in.
    fn add_programs(
        &self,
        directory: &Path,
        paths: &mut BTreeSet<PathBuf>,
        bins: &mut BTreeSet<PathBuf>,
    ) {
        let is_system = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"]
            .iter()
            .any(|system| directory == Path::new(system));
        if is_system || !directory.is_absolute() {
            return;
        }
        let mut managers =
            MANAGERS.iter().map(|(variable, default)| self.caller.directory(variable, default));
        if let Some(manager) = managers.find(|manager| directory.starts_with(manager)) {
            paths.insert(manager);
            return;
        }
        let Some(real) = self.trusted(directory) else { return };
        paths.insert(directory.to_owned());
        // Installers put symlinks to their programs in such directories, from `/opt` for one.
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && let Some(program) = self.program_elsewhere(&entry.path())
            {
                bins.extend(program.parent().map(Path::to_owned));
                paths.insert(entry.path());
            }
        }
        bins.insert(real);
    }

    /// The program that a symlink leads to, unless it is granted anyway or must not be.
    fn program_elsewhere(&self, symlink: &Path) -> Option<PathBuf> {
        let target = symlink.read_link().ok()?;
        let is_neighbour = target.iter().count() == 1;
        let stays_in_usr =
            target.starts_with("/usr") || (target.is_relative() && symlink.starts_with("/usr"));
        if is_neighbour || stays_in_usr {
            return None;
        }
        let program = self.trusted(symlink)?;
        let metadata = program.metadata().ok()?;
        (metadata.is_file() && metadata.mode() & 0o111 != 0).then_some(program)
    }

    /// For a directory `PREFIX/bin`, adds what its programs need of `PREFIX`.
    pub(super) fn add_prefix(&self, bin: &Path, paths: &mut BTreeSet<PathBuf>) {
        let Some(prefix) = bin.parent() else { return };
        if !bin.ends_with("bin")
            || prefix.starts_with("/usr")
            || self.caller.home.starts_with(prefix)
        {
            return;
        }
        paths.insert(bin.to_owned());
        let mut names =
            if prefix.ends_with(".local") { BESIDE_LOCAL_BIN } else { BESIDE_BIN }.to_vec();
        for (marker, more) in KINDS {
            if prefix.join(marker).exists() {
                names.extend(*more);
            }
        }
        for path in names.into_iter().map(|name| prefix.join(name)) {
            // The prefix may be a project that an earlier run wrote, so a symlink out of it is not followed.
            if path.canonicalize().is_ok_and(|real| real.starts_with(prefix) && real != prefix) {
                paths.insert(path);
            }
        }
    }

    /// The real path, unless it is, or is named from, somewhere that commands write.
    pub(super) fn trusted(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let is_writable =
            self.writable.iter().any(|tree| real.starts_with(tree) || path.starts_with(tree));
        (!is_writable && !self.caller.home.starts_with(&real) && real != Path::new("/tmp"))
            .then_some(real)
    }
}
