//! The paths of a workspace that applying a stage never writes.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Origin, Rule};
use globset::GlobMatcher;
use serde::{Deserialize, Serialize};

use super::Grants;
use super::stored_path::StoredPath;
use crate::globs;
use crate::nofollow::real_path;

const BY_USER: &str = "your policy hides or protects it";
const BY_PRESET: &str = "the preset hides or protects it";
const ON_THE_WAY: &str = "a protected path leads through it";

/// What the policies of all of a stage's runs hid or protected, relative to the workspace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Guards {
    by_user: BTreeSet<StoredPath>,
    by_preset: BTreeSet<StoredPath>,
    /// Each with the real path of the directory that it starts from.
    globs: BTreeSet<(StoredPath, String)>,
    /// Paths that the user made writable by name, which lifts the preset's rule for them.
    lifted: BTreeSet<StoredPath>,
}

/// [`Guards`] with their globs compiled.
pub(super) struct Judge<'a> {
    guards: &'a Guards,
    workspace: &'a Path,
    globs: Vec<(&'a Path, GlobMatcher)>,
}

impl Guards {
    pub fn add_policy(&mut self, grants: &Grants, workspace: &Path) {
        let real = |path: &Path| real_path(path, &mut Vec::new());
        self.globs.extend(
            grants.globs.iter().map(|(start, glob)| (StoredPath(real(start)), glob.clone())),
        );
        self.lifted.extend(grants.write.iter().filter_map(|path| relative(&real(path), workspace)));
    }

    pub fn add_rules(&mut self, rules: &[Rule], workspace: &Path) {
        for rule in
            rules.iter().filter(|rule| matches!(rule.access, Access::Hide | Access::Protect))
        {
            let guarded =
                if rule.origin == Origin::User { &mut self.by_user } else { &mut self.by_preset };
            let mut symlinks = Vec::new();
            let real = real_path(&rule.path, &mut symlinks);
            let real = if workspace.starts_with(&real) { workspace } else { &real };
            let paths = symlinks.iter().map(PathBuf::as_path).chain([real]);
            guarded.extend(paths.filter_map(|path| relative(path, workspace)));
        }
    }

    pub fn judge<'a>(&'a self, workspace: &'a Path) -> Result<Judge<'a>, globset::Error> {
        let compile = |(start, glob): &'a (StoredPath, String)| {
            Ok((&**start, globs::compile(glob)?.compile_matcher()))
        };
        let globs = self.globs.iter().map(compile).collect::<Result<_, globset::Error>>()?;
        Ok(Judge { guards: self, workspace, globs })
    }
}

impl Judge<'_> {
    /// Why `path` must stay as it is, if a policy of the user's hid or protected it.
    pub fn why_guarded_by_user(&self, path: &Path) -> Option<&'static str> {
        let is_guarded = |at: &Path| self.guards.by_user.contains(at) || self.matches_glob(at);
        path.ancestors().any(is_guarded).then_some(BY_USER)
    }

    /// Why `path` must stay as it is, if a survey found it. That includes what only a repository's
    /// config or a symlink makes dangerous.
    pub fn why_guarded_by_preset(&self, path: &Path) -> Option<&'static str> {
        let is_guarded = |at: &Path| self.guards.by_preset.contains(at) && !self.is_lifted(at);
        path.ancestors().any(is_guarded).then_some(BY_PRESET)
    }

    /// Why only a directory may be put at `path`: a symlink there would redirect a guarded path.
    pub fn why_only_a_directory(&self, path: &Path) -> Option<&'static str> {
        let leads_to = |guarded: &BTreeSet<StoredPath>| {
            let mut after = guarded.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
            after.next().is_some_and(|next| next.starts_with(path))
        };
        let full = self.workspace.join(path);
        let starts_glob = self.globs.iter().any(|(start, _)| start.starts_with(&full));
        (leads_to(&self.guards.by_user) || leads_to(&self.guards.by_preset) || starts_glob)
            .then_some(ON_THE_WAY)
    }

    pub fn is_lifted(&self, path: &Path) -> bool {
        self.guards.lifted.contains(path)
    }

    fn matches_glob(&self, path: &Path) -> bool {
        self.globs.iter().any(|(start, glob)| {
            self.workspace.join(path).strip_prefix(start).is_ok_and(|rest| glob.is_match(rest))
        })
    }
}

fn relative(path: &Path, workspace: &Path) -> Option<StoredPath> {
    Some(StoredPath(path.strip_prefix(workspace).ok()?.to_owned()))
}
