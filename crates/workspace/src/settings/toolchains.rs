//! Grants for the toolchains that the caller's `PATH` reaches, without their credential files.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fumehood_sandbox::{Access, Backend, Rule};

use super::caller::Caller;
use crate::git;

const TOOLCHAIN: &str = "a toolchain on PATH";
const CACHE: &str = "a package cache";

/// Version managers whose shims need their whole folder: its variable, and its default in the home.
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

pub struct Toolchains<'a> {
    pub caller: &'a Caller,
    pub backend: Backend,
    /// Trees in which an earlier command could have left links.
    pub writable: &'a [PathBuf],
    pub kept_home: Option<&'a Path>,
}

impl Toolchains<'_> {
    pub fn programs(&self) -> Vec<Rule> {
        if self.backend == Backend::Docker {
            return Vec::new();
        }
        let (mut paths, mut bins) = (BTreeSet::new(), BTreeSet::new());
        let cargo = self.caller.folder("CARGO_HOME", ".cargo");
        let on_path: BTreeSet<_> =
            env::split_paths(self.caller.variable("PATH").unwrap_or_default()).collect();
        for folder in on_path.iter().filter(|folder| **folder != cargo.join("bin")) {
            self.add_programs(folder, &mut paths, &mut bins);
        }
        bins.iter().for_each(|bin| self.add_prefix(bin, &mut paths));
        paths.extend([cargo.join("bin"), self.caller.folder("RUSTUP_HOME", ".rustup")]);
        paths.insert(self.caller.home.join(".local/share/uv/python"));
        paths.retain(|path| !self.caller.home.starts_with(path));
        paths.into_iter().map(|path| Rule::preset(Access::Read, path, TOOLCHAIN)).collect()
    }

    /// With Landlock alone, a kept home has no links to the toolchains, so they must be named.
    pub fn homes(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let is_needed = self.backend == Backend::Landlock && self.kept_home.is_some();
        let rustup = self.caller.folder("RUSTUP_HOME", ".rustup");
        (is_needed && rustup.is_dir()).then(|| ("RUSTUP_HOME".into(), rustup.into())).into_iter()
    }

    pub fn caches(&self) -> Vec<Rule> {
        if self.backend == Backend::Docker {
            return Vec::new();
        }
        let (mut rules, cargo) = (Vec::new(), self.caller.folder("CARGO_HOME", ".cargo"));
        if cargo.is_dir() {
            // Cargo takes a lock in its home.
            rules.extend(
                (!cargo.starts_with(&self.caller.home))
                    .then(|| Rule::preset(Access::Private, &cargo, CACHE)),
            );
            rules.extend(cargo_config(&cargo, self.backend));
            rules.extend(self.cache(cargo.join("registry"), "cargo-registry", Some("src")));
            rules.extend(self.cache(cargo.join("git"), "cargo-git", Some("checkouts")));
        }
        let go = self.caller.variable("GOMODCACHE").map(PathBuf::from);
        let go = go.unwrap_or_else(|| self.caller.folder("GOPATH", "go").join("pkg/mod"));
        rules.extend(self.cache(go, "go-modules", None));
        rules
    }

    /// `bins` gets the real folders that the programs are in.
    fn add_programs(
        &self,
        folder: &Path,
        paths: &mut BTreeSet<PathBuf>,
        bins: &mut BTreeSet<PathBuf>,
    ) {
        let is_system = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"]
            .iter()
            .any(|system| folder == Path::new(system));
        if is_system || !folder.is_absolute() {
            return;
        }
        let mut managers =
            MANAGERS.iter().map(|(variable, default)| self.caller.folder(variable, default));
        if let Some(manager) = managers.find(|manager| folder.starts_with(manager)) {
            paths.insert(manager);
            return;
        }
        let Some(real) = self.trusted(folder) else { return };
        paths.insert(folder.to_owned());
        // Installers link their programs into such folders, from `/opt` for one.
        let links = fs::read_dir(&real).into_iter().flatten().flatten();
        for link in links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            // One that names its neighbour leads only where that does.
            let leaves = |to: &PathBuf| {
                to.iter().count() > 1
                    && !to.starts_with("/usr")
                    && (to.is_absolute() || !real.starts_with("/usr"))
            };
            let target = link
                .path()
                .read_link()
                .ok()
                .filter(leaves)
                .and_then(|_| self.trusted(&link.path()));
            let is_program = |to: &PathBuf| {
                to.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
            };
            if let Some(program) = target.filter(is_program) {
                bins.extend(program.parent().map(Path::to_owned));
                paths.insert(link.path());
            }
        }
        bins.insert(real);
    }

    fn add_prefix(&self, bin: &Path, paths: &mut BTreeSet<PathBuf>) {
        let is_prefix =
            |prefix: &&Path| !prefix.starts_with("/usr") && !self.caller.home.starts_with(prefix);
        let Some(prefix) =
            bin.parent().filter(is_prefix).filter(|_| bin.file_name() == Some(OsStr::new("bin")))
        else {
            return;
        };
        paths.insert(bin.to_owned());
        let beside = if prefix.ends_with(".local") { BESIDE_LOCAL_BIN } else { BESIDE_BIN };
        let kinds = KINDS.iter().filter(|(marker, _)| prefix.join(marker).exists());
        let names = beside.iter().chain(kinds.flat_map(|(_, more)| *more));
        // The prefix may be a project that an earlier run wrote, so a link in it earns nothing.
        let stays_inside = |path: &Path| {
            path.canonicalize().is_ok_and(|real| real.starts_with(prefix) && real != prefix)
        };
        paths.extend(names.map(|name| prefix.join(name)).filter(|path| {
            path.symlink_metadata().is_ok_and(|found| {
                (!found.is_symlink() && path.parent() == Some(prefix)) || stays_inside(path)
            })
        }));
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
    fn cache(&self, folder: PathBuf, name: &str, unpacked: Option<&str>) -> Vec<Rule> {
        let Ok(metadata) = folder.metadata() else { return Vec::new() };
        if self.backend == Backend::Landlock && unpacked.is_some() {
            // The stand-in for cargo's home links to these, and has room to unpack beside them.
            let kept = fs::read_dir(&folder).into_iter().flatten().flatten();
            let kept = kept
                .filter(|entry| Some(entry.file_name().as_os_str()) != unpacked.map(OsStr::new));
            let kept = kept.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            return kept.map(|entry| Rule::preset(Access::Read, entry.path(), CACHE)).collect();
        }
        if metadata.uid() == rustix::process::geteuid().as_raw() {
            let keep_in = self.kept_home.map(|home| home.join(".cache/fumehood").join(name));
            return vec![Rule::preset(Access::CopyOnWrite { keep_in }, folder, CACHE)];
        }
        let unpacked = unpacked.map(|name| folder.join(name)).filter(|path| path.is_dir());
        let unpacked = unpacked.map(|path| Rule::preset(Access::Private, path, CACHE));
        unpacked.into_iter().chain([Rule::preset(Access::Read, folder, CACHE)]).collect()
    }
}

fn cargo_config(cargo: &Path, backend: Backend) -> Option<Rule> {
    let path = cargo.join("config.toml");
    let mut config: toml::Table = toml::from_slice(&git::read(&path, git::MAX_TEXT_BYTES)?).ok()?;
    let (written, because) = (config.clone(), "cargo's settings, without its tokens");
    remove_secrets(&mut config);
    // Cargo also finds the host's file from a workspace in the home, and stops if it cannot read it.
    if backend == Backend::Landlock && config == written {
        return Some(Rule::preset(Access::Read, path, because));
    }
    Some(Rule::preset(Access::Generated(toml::to_string(&config).ok()?.into()), path, because))
}

fn remove_secrets(table: &mut toml::Table) {
    table.retain(|key, value| {
        if let toml::Value::Table(inner) = value {
            remove_secrets(inner);
        }
        let authority = value.as_str().and_then(|url| url.split_once("://")?.1.split('/').next());
        let has_password =
            authority.and_then(|text| text.rsplit_once('@')).is_some_and(|(user, _)| user != "git");
        !CARGO_KEYS_WITH_SECRETS.contains(&key) && !has_password
    });
}
