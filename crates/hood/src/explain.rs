//! Accounts for a file denial, which the kernel does not report.

use std::path::{Path, PathBuf};

use fumehood_egress::{Decision, Target};
use fumehood_sandbox::{Access, Intent, Plan, Rule, Verdict};

use crate::preset::{self, Places, Resolved};
use crate::{Error, Policy};

impl Policy {
    /// The real path of the workspace on this host, if the preset has one.
    pub fn find_workspace(&self) -> Result<Option<PathBuf>, Error> {
        Ok(Places::new(self)?.workspace().map(Path::to_owned))
    }

    /// Says whether a command may connect to a host, and by which rule.
    pub fn explain_host(&self, target: &Target) -> Result<Decision, Error> {
        self.check_backend()?;
        Ok(self.network_rules().decide(target))
    }

    /// Says whether a command may do this on this host, and by which rule, without starting a
    /// sandbox.
    pub fn explain(&self, intent: Intent, path: impl AsRef<Path>) -> Result<Verdict, Error> {
        let places = Places::new(self)?;
        let mut policy = self.clone();
        // A home that a run would make has nothing in it yet, like the private one.
        policy.home.take_if(|home| !places.locate(home).exists());
        let Resolved { spec, survey, .. } = preset::resolve(&policy, &places)?;
        let verdict = Plan::new(spec.clone())?.explain(intent, &path);
        // No rule names a start-up file that does not exist yet, but it would be quarantined.
        match survey.and_then(|survey| survey.start_up_name_in(&verdict.path)) {
            Some((name, because)) if verdict.allowed => {
                Ok(Plan::new(spec.rule(Rule::preset(Access::Protect, name, because)))?
                    .explain(intent, path))
            }
            _ => Ok(verdict),
        }
    }
}
