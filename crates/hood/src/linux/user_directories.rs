//! Where the command line keeps a user's policies and state.

use std::path::{Path, PathBuf};

use fumehood_workspace::settings::caches::project_name;
use fumehood_workspace::settings::caller::Caller;

/// The user's directories for fumehood. No preset lets a command change the policies or see the state.
#[derive(Debug)]
pub struct UserDirectories(Caller);

impl UserDirectories {
    /// Those of this process, by its `HOME` and XDG variables.
    pub fn current() -> Self {
        Self(Caller::current())
    }

    /// The policy file for the project at this real path, which need not exist.
    pub fn saved_policy(&self, workspace: &Path) -> PathBuf {
        self.0.saved_policies().join(project_name(workspace) + ".toml")
    }

    /// The directory of running sandboxes' control sockets, and how the names of those for the
    /// project at this real path begin.
    pub fn control_sockets(&self, workspace: &Path) -> (PathBuf, String) {
        let name = project_name(workspace);
        // A socket's path is short, so this is only the digest.
        let digest = name.rsplit('-').next().unwrap_or(&name);
        (self.state().join(super::own_state::CONTROL), format!("{digest}."))
    }

    /// The directory of agents' homes and rescued files.
    pub fn state(&self) -> PathBuf {
        self.0.state_directory()
    }
}
