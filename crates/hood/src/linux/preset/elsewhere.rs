//! The preset's kind of rules, in directories besides the workspace. A narrower grant lifts them.

use std::path::Path;

use fumehood_sandbox::{Access, Rule};
use fumehood_workspace::settings::git::user_config;
use fumehood_workspace::survey::{self, Survey, SurveyError};

use super::Resolver;
use crate::Error;

impl Resolver<'_> {
    pub(super) fn rules_elsewhere(&self) -> Result<Vec<Rule>, Error> {
        let caller = &self.places.caller;
        let hide =
            |directory| Rule::preset(Access::Hide, directory, "only parts of it are granted");
        let hidden = self.locate(&self.policy.files.hide_ungranted);
        let mut rules: Vec<Rule> = hidden.into_iter().map(hide).collect();
        for named in self.locate(&self.policy.files.search) {
            let failed =
                |cause| Error::File { path: named.clone(), role: "a searched directory", cause };
            let top = named.join(".").canonicalize().map_err(failed)?;
            let depth = self.policy.files.search_depth.unwrap_or(survey::DEFAULT_DEPTH);
            let found = match Survey::new(&top, depth, &caller.home, &user_config(caller)?) {
                Ok(found) => found,
                Err(SurveyError::GitConfig(error)) => return Err(error.into()),
                Err(SurveyError::Unlisted(cause)) => return Err(failed(cause)),
            };
            // A narrower grant is the user's word on what it holds.
            let is_granted_apart = |path: &Path| {
                let is_narrower = |tree: &Path| tree != top && tree.starts_with(&top);
                self.granted.iter().any(|tree| is_narrower(tree) && path.starts_with(tree))
            };
            let found = found.rules.into_iter().chain(found.key_files);
            rules.extend(found.filter(|rule| !is_granted_apart(&rule.path)));
        }
        Ok(rules)
    }
}
