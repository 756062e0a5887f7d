//! Grants for the toolchains that the caller's `PATH` reaches, without their credential files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fumehood_sandbox::{Access, Capabilities, Rule};

use super::caller::Caller;
use crate::git;

const TOOLCHAIN: &str = "a toolchain on PATH";
const CACHE: &str = "a package cache";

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
const KINDS: &[(&str, &[&str])] = &[
    ("pkg/tool", &["VERSION", "api", "go.env", "pkg", "src"]),
    ("bin/java", &["conf", "jmods", "release"]),
];
const CARGO_KEYS_WITH_SECRETS: &[&str] = &["token", "secret-key", "env", "proxy"];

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
        paths.insert(self.caller.home.join(".local/share/uv/python"));
        paths.retain(|path| !self.caller.home.starts_with(path));
        paths.into_iter().map(|path| Rule::preset(Access::Read, path, TOOLCHAIN)).collect()
    }

    /// With no mounts, a kept home has no symlinks to the toolchains, so they must be named.
    pub fn homes(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let is_needed = !self.capabilities.mounts && self.kept_home.is_some();
        let rustup = self.caller.directory("RUSTUP_HOME", ".rustup");
        (is_needed && rustup.is_dir()).then(|| ("RUSTUP_HOME".into(), rustup.into())).into_iter()
    }

    /// Rules for the package caches, whose changes stay in the sandbox.
    pub fn caches(&self) -> Vec<Rule> {
        let (mut rules, cargo) = (Vec::new(), self.caller.directory("CARGO_HOME", ".cargo"));
        if cargo.is_dir() {
            // Cargo takes a lock in its home.
            if !cargo.starts_with(&self.caller.home) {
                rules.push(Rule::preset(Access::Private, &cargo, CACHE));
            }
            rules.extend(cargo_config(&cargo, self.capabilities));
            rules.extend(self.cache(cargo.join("registry"), "cargo-registry", Some("src")));
            rules.extend(self.cache(cargo.join("git"), "cargo-git", Some("checkouts")));
        }
        let go = self.caller.variable("GOMODCACHE").map(PathBuf::from);
        let go = go.unwrap_or_else(|| self.caller.directory("GOPATH", "go").join("pkg/mod"));
        rules.extend(self.cache(go, "go-modules", None));
        rules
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
    fn add_prefix(&self, bin: &Path, paths: &mut BTreeSet<PathBuf>) {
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
    fn trusted(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let is_writable =
            self.writable.iter().any(|tree| real.starts_with(tree) || path.starts_with(tree));
        (!is_writable && !self.caller.home.starts_with(&real) && real != Path::new("/tmp"))
            .then_some(real)
    }

    /// An overlay cannot change another user's files. There, only `unpacked` becomes writable.
    fn cache(&self, directory: PathBuf, name: &str, unpacked: Option<&str>) -> Vec<Rule> {
        let Ok(metadata) = directory.metadata() else { return Vec::new() };
        if !self.capabilities.mounts && unpacked.is_some() {
            // The stand-in for cargo's home has symlinks to these, and has room to unpack beside them.
            let mut rules = Vec::new();
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let is_unpacked = unpacked.is_some_and(|name| entry.file_name() == name);
                if !is_unpacked && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    rules.push(Rule::preset(Access::Read, entry.path(), CACHE));
                }
            }
            return rules;
        }
        if metadata.uid() == rustix::process::geteuid().as_raw() {
            let keep_in = self.kept_home.map(|home| home.join(".cache/fumehood").join(name));
            return vec![Rule::preset(Access::CopyOnWrite { keep_in }, directory, CACHE)];
        }
        let unpacked = unpacked.map(|name| directory.join(name)).filter(|path| path.is_dir());
        let unpacked = unpacked.map(|path| Rule::preset(Access::Private, path, CACHE));
        unpacked.into_iter().chain([Rule::preset(Access::Read, directory, CACHE)]).collect()
    }
}

fn cargo_config(cargo: &Path, capabilities: Capabilities) -> Option<Rule> {
    let path = cargo.join("config.toml");
    let mut config: toml::Table = toml::from_slice(&git::read(&path, git::MAX_TEXT_BYTES)?).ok()?;
    let (written, because) = (config.clone(), "cargo's settings, without its tokens");
    remove_secrets(&mut config);
    // Cargo also finds the host's file from a workspace in the home, and stops if it cannot read it.
    if !capabilities.mounts && config == written {
        return Some(Rule::preset(Access::Read, path, because));
    }
    Some(Rule::preset(Access::Generated(toml::to_string(&config).ok()?.into()), path, because))
}

fn remove_secrets(table: &mut toml::Table) {
    table.retain(|key, value| {
        if let toml::Value::Table(inner) = value {
            remove_secrets(inner);
        }
        !CARGO_KEYS_WITH_SECRETS.contains(&key) && !value.as_str().is_some_and(has_credentials)
    });
}

/// Whether a URL names any user but `git`. A token can stand in a user's place.
fn has_credentials(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or(rest);
    authority.rsplit_once('@').is_some_and(|(user, _)| user != "git")
}
