//! Where an agent is installed, and what of the installation the sandbox must see.

use std::path::{Path, PathBuf};
use std::{env, io};

use fumehood_hood::Policy;

use crate::Agent;

/// Programs that Codex starts from its own directory.
const CODEX_COMPANIONS: &[&str] = &["codex-code-mode-host", "codex-exec-server"];

/// An agent's executable. It is only ever run inside a sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    path: PathBuf,
    installation: Vec<PathBuf>,
}

/// Why an agent's executable cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    /// No directory of `PATH` has it.
    #[error("{0} is not on PATH; install it, or give the program's path")]
    NotOnPath(Agent),
    /// The path leads to no file.
    #[error("cannot use {0:?} as the agent's program: {1}")]
    Unusable(PathBuf, io::Error),
}

impl Program {
    /// Looks for the agent in the absolute directories of `PATH`, so never in the working directory.
    ///
    /// # Errors
    ///
    /// If it is in none of them.
    pub fn find(agent: Agent) -> Result<Self, ProgramError> {
        let directories = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&directories)
            .filter(|directory| directory.is_absolute())
            .find_map(|directory| Self::at(directory.join(agent.name())).ok())
            .ok_or(ProgramError::NotOnPath(agent))
    }

    /// The executable at this path of the host's, or where its symlinks lead.
    ///
    /// # Errors
    ///
    /// If that is not a file.
    pub fn at(path: impl AsRef<Path>) -> Result<Self, ProgramError> {
        let unusable = |error| ProgramError::Unusable(path.as_ref().into(), error);
        let path = path.as_ref().canonicalize().map_err(unusable)?;
        if !path.is_file() {
            return Err(unusable(io::Error::other("it is not a file")));
        }
        Ok(Self { installation: installation_of(&path), path })
    }

    /// A program that the sandbox has already, as in a Docker image. Nothing is granted for it.
    pub fn inside(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), installation: Vec::new() }
    }

    /// What is run.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files and directories that a sandbox must be able to read in order to run it.
    pub fn installation(&self) -> &[PathBuf] {
        &self.installation
    }

    pub(crate) fn grant_installation(&self, mut policy: Policy) -> Policy {
        for path in &self.installation {
            policy = policy.read(path);
        }
        policy
    }
}

/// Never simply the executable's directory, which may be `~/Downloads` or hold the user's sign-in.
fn installation_of(program: &Path) -> Vec<PathBuf> {
    let npm_packages = program.ancestors().filter(|it| it.ends_with("node_modules")).last();
    let codex_package =
        program.ancestors().nth(2).filter(|it| it.join("codex-package.json").is_file());
    if let Some(directory) = npm_packages.or(codex_package) {
        return vec![directory.into()];
    }
    let companions = CODEX_COMPANIONS.iter().map(|name| program.with_file_name(name));
    companions.filter(|path| path.is_file()).chain([program.into()]).collect()
}
