//! The interpreters and toolchains that a project names, which need not be on `PATH`.
//!
//! A project is not trusted, so it only chooses among the installations of the user's tool managers.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Gap, Rule};

use super::carry::{Carried, Carrier};
use super::toolchains::Toolchains;
use crate::git;

const BECAUSE: &str = "a toolchain that the project names";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A manager's variable and its default in the home, the files that it reads in a project, and what
/// it then needs of its directory. The first of those holds its installations.
type Manager = (&'static str, &'static str, &'static [&'static str], &'static [&'static str]);

#[rustfmt::skip]
const MANAGERS: &[Manager] = &[
    ("PYENV_ROOT", ".pyenv", &[".python-version"], &["versions"]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[".python-version", "uv.lock"], &[""]),
    ("RYE_HOME", ".rye", &[], &["py"]),
    ("PDM_PYTHON_INSTALL_ROOT", ".local/share/pdm/python", &[], &[""]),
    ("HOMEBREW_PREFIX", ".linuxbrew", &[], &["Cellar"]),
    ("RBENV_ROOT", ".rbenv", &[".ruby-version"], &["versions"]),
    ("NVM_DIR", ".nvm", &[".nvmrc"], &["versions", "alias", "nvm.sh", "nvm-exec"]),
    ("FNM_DIR", ".local/share/fnm", &[".nvmrc", ".node-version"], &["node-versions", "aliases"]),
    ("ASDF_DATA_DIR", ".asdf", &[".tool-versions"], &["installs"]),
    ("MISE_DATA_DIR", ".local/share/mise", &[".tool-versions", "mise.toml", ".mise.toml"], &["installs"]),
];
#[rustfmt::skip]
const CONDA_ROOTS: [&str; 7] = [
    ".conda", ".local/share/mamba", "anaconda3", "mambaforge", "micromamba", "miniconda3", "miniforge3",
];
/// Tools look for these in every directory above the project too.
#[rustfmt::skip]
const INHERITED: [&str; 7] = [
    ".node-version", ".nvmrc", ".python-version", ".ruby-version", ".tool-versions", "rust-toolchain",
    "rust-toolchain.toml",
];
/// What conda keeps beside an environment's programs, where people also put keys.
const CONDA_SETTINGS: [&str; 2] = ["etc/conda/activate.d", "etc/conda/deactivate.d"];

impl Toolchains<'_> {
    /// Adds what the project in `directories` and its virtual `environments` name. `present` are the
    /// sandbox's rules so far. Returns a gap for each environment whose interpreter is not granted.
    pub fn add_project(
        &self,
        carrier: &Carrier<'_>,
        directories: &[&Path],
        environments: &[PathBuf],
        present: &[Rule],
        carried: &mut Carried,
    ) -> Vec<Gap> {
        let (mut paths, mut gaps) = (BTreeSet::new(), Vec::new());
        let mut conda =
            BTreeSet::from_iter(self.caller.variable("CONDA_PREFIX").map(PathBuf::from));
        for directory in directories {
            for (variable, default, files, needed) in MANAGERS {
                if files.iter().any(|name| directory.join(name).exists()) {
                    let manager = self.caller.directory(variable, default);
                    paths.extend(needed.iter().map(|name| manager.join(name)));
                }
            }
            conda.extend(self.named_conda_environment(directory));
        }
        for environment in environments {
            if let Err(prefix) = self.add_interpreter(carrier, environment, present, &mut paths) {
                // uv removes an environment whose interpreter it cannot find.
                let because = "its interpreter is not granted";
                carried.rules.push(Rule::preset(Access::Protect, environment, because));
                gaps.push(ungranted(environment, &prefix));
            }
        }
        for prefix in conda.iter().filter_map(|prefix| self.trusted(prefix)) {
            self.add_prefix(&prefix.join("bin"), &mut paths);
            add_conda_settings(carrier, &prefix, carried);
        }
        let above = directories.iter().take(1).flat_map(|top| top.ancestors().skip(1));
        for directory in above.take_while(|it| it.starts_with(&self.caller.home)) {
            for file in INHERITED.map(|name| directory.join(name)).iter().filter(|it| it.is_file())
            {
                carrier.add_without_keys(file, carried);
            }
        }
        paths.retain(|path| self.trusted(path).is_some());
        carried
            .rules
            .extend(paths.into_iter().map(|path| Rule::preset(Access::Read, path, BECAUSE)));
        gaps
    }

    /// Fails with the prefix of an interpreter that no manager installed.
    fn add_interpreter(
        &self,
        carrier: &Carrier<'_>,
        environment: &Path,
        present: &[Rule],
        paths: &mut BTreeSet<PathBuf>,
    ) -> Result<(), PathBuf> {
        let Some(named) = self.interpreter_of(environment) else { return Ok(()) };
        let Some(real) = self.trusted(&named).filter(|real| is_python(real)) else { return Ok(()) };
        let (Some(bin), Some(prefix)) = (real.parent(), real.ancestors().nth(2)) else {
            return Ok(());
        };
        let shows_it = |rule: &Rule| {
            rule.access == Access::Read
                && rule.path.canonicalize().is_ok_and(|it| real.starts_with(it))
        };
        if self.is_managed(&real) {
            self.add_prefix(bin, paths);
        } else if !real.starts_with("/usr")
            && !carrier.is_granted(&real)
            && !present.iter().any(shows_it)
        {
            return Err(prefix.to_owned());
        }
        // It grants that one file, and each symlink on the way.
        paths.insert(named);
        Ok(())
    }

    /// The first path outside the project on the way to a virtual environment's interpreter.
    fn interpreter_of(&self, environment: &Path) -> Option<PathBuf> {
        let settings = git::read(&environment.join("pyvenv.cfg"), MAX_FILE_BYTES)?;
        let mut path = environment.join("bin/python");
        // `python` leads to `python3`, which leads out.
        for _ in 0..4 {
            let Ok(target) = path.read_link() else { break };
            path = path.parent()?.join(&target);
            if target.is_absolute() && !self.writable.iter().any(|tree| path.starts_with(tree)) {
                return Some(path);
            }
        }
        // A copy of the interpreter still needs the original's library.
        let settings = String::from_utf8(settings).ok()?;
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        let (_, home) = pairs.find(|(key, _)| key.trim() == "home")?;
        Some(Path::new(home.trim()).join("python3")).filter(|path| path.is_absolute())
    }

    fn is_managed(&self, real: &Path) -> bool {
        let managers = MANAGERS
            .iter()
            .map(|(name, default, _, needed)| self.caller.directory(name, default).join(needed[0]));
        let mut roots = managers.chain(self.conda_roots()).filter_map(|root| self.trusted(&root));
        roots.any(|root| real.starts_with(root))
    }

    fn conda_roots(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.caller.variable("MAMBA_ROOT_PREFIX").map(PathBuf::from);
        let program = self.caller.variable("CONDA_EXE").map(Path::new);
        let installed = program.and_then(|program| program.ancestors().nth(2)).map(Path::to_owned);
        named
            .into_iter()
            .chain(installed)
            .chain(CONDA_ROOTS.map(|name| self.caller.home.join(name)))
    }

    fn named_conda_environment(&self, directory: &Path) -> Option<PathBuf> {
        let read = |name| git::read(&directory.join(name), MAX_FILE_BYTES);
        let file = String::from_utf8(read("environment.yml").or_else(|| read("environment.yaml"))?)
            .ok()?;
        let file: serde_json::Value =
            serde_saphyr::from_str(file.trim_start_matches('\u{feff}')).ok()?;
        let name =
            file["name"].as_str().filter(|name| !name.contains('/') && !name.starts_with('.'))?;
        let mut environments = self.conda_roots().map(|root| root.join("envs").join(name));
        environments.find(|prefix| prefix.join("conda-meta").is_dir())
    }
}

fn add_conda_settings(carrier: &Carrier<'_>, prefix: &Path, carried: &mut Carried) {
    for name in CONDA_SETTINGS {
        carrier.add_without_keys(&prefix.join(name), carried);
    }
    let records = prefix.join("conda-meta");
    // The history has each command as it was typed, and the state has the environment's variables.
    for (name, blank) in [("history", ""), ("state", "{}")] {
        let contents = git::read(&records.join(name), git::MAX_TEXT_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&contents);
        if carrier.keys.plain(&text).is_none_or(|shown| shown != text) {
            let access = Access::Mask(blank.into());
            carried.rules.push(Rule::preset(access, records.join(name), "it may hold a key"));
        }
    }
    carried.rules.push(Rule::preset(Access::Read, records, BECAUSE));
}

fn is_python(real: &Path) -> bool {
    let name = real.file_name().unwrap_or_default().as_encoded_bytes();
    (name.starts_with(b"python") || name.starts_with(b"pypy"))
        && real.parent().is_some_and(|directory| directory.ends_with("bin"))
        && real.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0)
}

fn ungranted(environment: &Path, prefix: &Path) -> Gap {
    let detail = format!(
        "{environment:?} is read-only and cannot run: its interpreter is neither on PATH nor a tool \
         manager's; if you installed it, grant its directory for reading"
    );
    let mut gap = Gap::new("interpreter-not-granted", detail);
    gap.paths.push(prefix.display().to_string());
    gap
}
