//! The rules for what lies around a workspace.

use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule, Spec};
use fumehood_workspace::settings::caches::CacheStore;

use super::{Places, Resolver};
use crate::{Policy, Preset};

/// In the home. Tools write in these, and in each other name there that starts with a dot.
const TOOLS_DIRECTORIES: [&str; 3] = [".local/share", ".local/state", "go"];

impl Places {
    /// The user's home, if the sandbox has an empty one in its place, whose files end with it.
    pub fn private_home(&self, policy: &Policy) -> Option<PathBuf> {
        let home = &self.caller.home;
        let read =
            policy.files.read.iter().filter_map(|path| self.locate(path).canonicalize().ok());
        let is_granted = read.chain(self.writable(policy)).any(|tree| tree == *home);
        // With no mounts, only that variable leads to it.
        let is_unreachable = !policy.capabilities().mounts && policy.env.set.contains_key("HOME");
        (policy.preset != Preset::Empty && policy.home.is_none() && !is_granted && !is_unreachable)
            .then(|| home.clone())
    }
}

impl Resolver<'_> {
    /// The directories on the way to a workspace in a private directory look like the user's, so that
    /// `mv notes ..` would lose the file. This makes it fail, as it does anyway with no mounts.
    pub(super) fn directories_above(&self, workspace: &Path) -> Option<Rule> {
        if !self.capabilities.mounts {
            return None;
        }
        let home = &self.places.caller.home;
        let is_private = |directory: &Path| match directory.strip_prefix(home) {
            Ok(name) => {
                let is_dotted = name.as_os_str().as_encoded_bytes().starts_with(b".");
                (is_dotted && name.iter().count() == 1)
                    || TOOLS_DIRECTORIES.iter().any(|tools| Path::new(tools).starts_with(name))
            }
            Err(_) => Spec::TEMPORARY_DIRECTORIES.iter().any(|own| directory == Path::new(own)),
        };
        let above = workspace.ancestors().skip(1).take_while(|directory| !is_private(directory));
        let outermost = above.last().filter(|it| it.parent().is_some_and(is_private))?;
        Some(Rule::preset(Access::Empty, outermost, "it only leads to the workspace"))
    }

    /// Even a grant of the home shows nothing that other runs have left.
    pub(super) fn other_runs_files(&self) -> [Rule; 2] {
        let caller = &self.places.caller;
        [CacheStore::of(caller).root().to_owned(), caller.state_directory()]
            .map(|path| Rule::preset(Access::Hide, path, "it holds what other sandboxes have left"))
    }
}
