//! Checks a workspace that somebody who is not trusted has chosen within a ceiling's.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use fumehood_sandbox::{Access, Intent, Plan};
use fumehood_workspace::classify::{Classifier, Kind};
use fumehood_workspace::git::layout;
use fumehood_workspace::settings::git::user_config;
use fumehood_workspace::survey::{self, Survey};

use super::preset::Places;
use crate::{Error, Policy};

/// Whether the real path `inner`, as a workspace, gains nothing that the ceiling withholds.
pub(crate) fn stands_alone(ceiling: &Policy, inner: &Path) -> bool {
    let is_writable = |path: &Path| ceiling.explain(Intent::Write, path).is_ok_and(|it| it.allowed);
    is_writable(inner)
        && layout::outside_git_dir(inner).is_none_or(|git_dir| is_writable(&git_dir))
        && keeps_its_rules(ceiling, inner) == Some(true)
}

/// A repository above it may run a script in it, which a search from there would not know.
fn keeps_its_rules(ceiling: &Policy, inner: &Path) -> Option<bool> {
    let places = Places::new(ceiling).ok()?;
    let (outer, config) = (places.workspace()?, user_config(&places.caller).ok()?);
    let depth = ceiling.files.search_depth.unwrap_or(survey::DEFAULT_DEPTH);
    let rules = |top| Some(Survey::new(top, depth, &places.caller.home, &config).ok()?.rules);
    let (from_outer, from_inner) = (rules(outer)?, rules(inner)?);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let guarded =
        from_outer.iter().filter(|it| matches!(it.access, Access::Protect | Access::Hide));
    let mut within = guarded.map(|rule| real(&rule.path)).filter(|path| path.starts_with(inner));
    // As a symlink, a name is classified by all that it could come to hold.
    let by_name = Classifier::by_names().classify(inner.strip_prefix(outer).ok()?, Kind::Symlink);
    let kept: HashSet<_> = from_inner.iter().map(|it| real(&it.path)).collect();
    Some(by_name.is_empty() && within.all(|path| kept.contains(&path)))
}

/// Another session may have put a symlink in its place since. The plan holds the very directory.
pub(super) fn check_unchanged(policy: &Policy, places: &Places, plan: &Plan) -> Result<(), Error> {
    let checked = policy.workspace.as_ref().filter(|_| policy.context.is_workspace_checked);
    match checked {
        Some(path) if places.workspace() != Some(path) || !plan.grants_directory(path) => {
            let cause = io::Error::other("it was replaced while the sandbox was starting");
            Err(Error::Workspace { path: path.clone(), cause })
        }
        _ => Ok(()),
    }
}
