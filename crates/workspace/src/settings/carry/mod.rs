//! Carries the user's, the system's and the project's settings inside, without their credentials.

mod files;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Capabilities, Gap, Rule};

use super::caller::Caller;
use super::keys::Keys;
use super::tools::TOOLS;
use crate::first_few;

const MAX_SOURCES_NAMED: usize = 4;
const MAX_KEYS_NAMED: usize = 6;

/// One sandbox, as far as it decides which settings can be carried, and how.
#[derive(Debug)]
#[expect(clippy::exhaustive_structs, reason = "its fields are arguments")]
pub struct Carrier<'a> {
    /// Whose settings they are.
    pub caller: &'a Caller,
    /// What the backend can do.
    pub capabilities: Capabilities,
    /// The secrets that settings may refer to.
    pub keys: &'a Keys,
    /// The real paths of the trees that commands can write.
    pub writable: &'a [PathBuf],
    /// Those, and the real paths of what the user lets them read.
    pub granted: &'a [PathBuf],
    /// The sockets that they may connect to.
    pub sockets: Vec<PathBuf>,
    /// The sandbox's home, if that is kept between runs.
    pub kept_home: Option<&'a Path>,
}

/// What a sandbox gets, and what it goes without.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Carried {
    /// The generated files, and the grants of those that need no change.
    pub rules: Vec<Rule>,
    /// The variables.
    pub variables: Vec<(OsString, OsString)>,
    /// By their source, the keys that were left out, or why all were.
    left_out: BTreeMap<String, BTreeSet<String>>,
}

impl Carrier<'_> {
    /// Adds the files and the variables of every tool in the table. `is_given` says whether the user
    /// passes or sets a variable by name.
    pub fn add_tools(
        &self,
        workspace: &Path,
        carried: &mut Carried,
        is_given: &dyn Fn(&str) -> bool,
    ) {
        for tool in TOOLS {
            self.add_files(tool, carried);
            self.add_files_above(tool, workspace, carried);
            if !self.capabilities.image {
                self.add_variables(tool, carried, is_given);
            }
        }
        self.lead_to_the_home(workspace, carried);
        self.keep_pnpms_store_in_the_home(carried);
    }

    /// Whether commands can read the host's own file already.
    pub(super) fn is_granted(&self, real: &Path) -> bool {
        self.granted.iter().any(|tree| real.starts_with(tree))
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|tree| path.starts_with(tree))
    }

    pub(super) fn name_of(&self, path: &Path) -> String {
        let in_home = path.strip_prefix(&self.caller.home).map(|rest| Path::new("~").join(rest));
        format!("{:?}", in_home.as_deref().unwrap_or(path))
    }
}

impl Carried {
    /// Names what was left out, if anything was.
    pub fn gap(&self) -> Option<Gap> {
        let describe = |(source, keys): (&String, &BTreeSet<String>)| {
            format!("{source} ({})", first_few(keys.iter().cloned(), MAX_KEYS_NAMED, ", "))
        };
        let sources = first_few(self.left_out.iter().map(describe), MAX_SOURCES_NAMED, "; ");
        let detail = format!(
            "these settings do not apply inside: {sources}; to use one as it is, grant its file or \
             pass its variable"
        );
        (!self.left_out.is_empty()).then(|| Gap::new("settings-left-out", detail))
    }

    pub(super) fn leave_out(
        &mut self,
        source: String,
        keys: impl IntoIterator<Item: Into<String>>,
    ) {
        for key in keys {
            self.left_out.entry(source.clone()).or_default().insert(key.into());
        }
    }
}
