//! Accounts for a file denial, which the kernel does not report.

use std::path::{Path, PathBuf};

use fumehood_egress::{Decision, Target};
use fumehood_sandbox::{Intent, Verdict};

use crate::{Error, Policy, os};

impl Policy {
    /// The real path of the workspace on this host, if the preset has one.
    pub fn find_workspace(&self) -> Result<Option<PathBuf>, Error> {
        os::find_workspace(self)
    }

    /// Says whether a command may connect to a host, and by which rule.
    pub fn explain_host(&self, target: &Target) -> Result<Decision, Error> {
        self.check_backend()?;
        Ok(self.network_rules().decide(target))
    }

    /// Says whether a command may do this on this host, and by which rule, without starting a
    /// sandbox.
    pub fn explain(&self, intent: Intent, path: impl AsRef<Path>) -> Result<Verdict, Error> {
        os::explain(&os::with_optional_paths(self.clone())?, intent, path.as_ref())
    }
}
