//! Where a policy's paths start from.

use std::path::{Path, PathBuf};
use std::{env, io};

use fumehood_workspace::git::layout;
use fumehood_workspace::guard::Grants;
use fumehood_workspace::settings::caller::Caller;
use fumehood_workspace::settings::keys::Keys;

use crate::{Error, Policy, Preset};

pub(crate) struct Places {
    pub caller: Caller,
    /// The secrets that the user's settings may refer to. None, until a proxy has placeholders for them.
    pub(super) keys: Keys,
    pub(super) working_directory: PathBuf,
    pub(super) workspace: Option<Workspace>,
}

pub(super) struct Workspace {
    /// As the user wrote it, made absolute.
    pub named: PathBuf,
    pub real: PathBuf,
}

impl Places {
    /// Checks the policy, and finds its workspace for this process.
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let working_directory =
            env::current_dir().map_err(|cause| Error::Workspace { path: ".".into(), cause })?;
        Self::of(policy, Caller::current(), working_directory)
    }

    pub(super) fn of(
        policy: &Policy,
        caller: Caller,
        working_directory: PathBuf,
    ) -> Result<Self, Error> {
        policy.validate()?;
        policy.check_backend()?;
        let keys = Keys::default();
        let named = match &policy.workspace {
            Some(named) => caller.locate(&working_directory, named),
            None if policy.preset == Preset::Workspace => {
                default_workspace(&working_directory, &caller.home)?
            }
            None => return Ok(Self { caller, keys, working_directory, workspace: None }),
        };
        // The dot makes this fail for what is not a directory.
        match named.join(".").canonicalize() {
            Ok(real) => Ok(Self {
                caller,
                keys,
                working_directory,
                workspace: Some(Workspace { named, real }),
            }),
            Err(cause) => Err(Error::Workspace { path: named, cause }),
        }
    }

    /// The workspace's real path.
    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_ref().map(|workspace| workspace.real.as_path())
    }

    /// Makes one of the policy's paths absolute.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.caller.locate(self.workspace().unwrap_or(&self.working_directory), path)
    }

    /// For a path that the host itself opens: refuses a symlink that an earlier command could have left.
    pub fn locate_for_host(&self, policy: &Policy, path: &Path) -> io::Result<PathBuf> {
        let path = self.locate(path);
        let writable = self.writable(policy);
        for symlink in path.ancestors().filter(|above| above.is_symlink()) {
            if let Some(directory) = symlink.parent().and_then(|parent| parent.canonicalize().ok())
                && writable.iter().any(|tree| directory.starts_with(tree))
            {
                return Err(io::Error::other(format!(
                    "{symlink:?} is a symlink that a command could have made"
                )));
            }
        }
        Ok(path)
    }

    /// The real paths that the user granted by name.
    pub fn grants(&self, policy: &Policy) -> Grants {
        let real = |paths: &[PathBuf]| {
            let located = paths.iter().map(|path| self.locate(path));
            located
                .filter_map(|it| it.canonicalize().ok().or_else(|| self.absent_in_workspace(&it)))
                .collect()
        };
        Grants { write: real(&policy.files.write), read: real(&policy.files.read) }
    }

    pub(super) fn absent_in_workspace(&self, path: &Path) -> Option<PathBuf> {
        Grants::absent_in(self.workspace()?, path)
    }

    /// The real paths of the host's trees that commands can write.
    pub fn writable(&self, policy: &Policy) -> Vec<PathBuf> {
        let named = policy.files.write.iter().chain(&policy.home);
        let mut trees: Vec<_> =
            named.filter_map(|path| self.locate(path).canonicalize().ok()).collect();
        trees.extend(self.workspace().map(Path::to_owned));
        trees
    }
}

/// The repository that holds the working directory, or else that directory; never the whole home.
fn default_workspace(working_directory: &Path, home: &Path) -> Result<PathBuf, Error> {
    if home.starts_with(working_directory) {
        return Err(Error::WorkspaceTooWide { path: working_directory.to_owned() });
    }
    let repository =
        layout::enclosing_worktree(working_directory).filter(|top| !home.starts_with(top));
    Ok(repository.unwrap_or(working_directory).to_owned())
}
