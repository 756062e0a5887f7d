//! The part of a stage that the user asks to apply.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::repositories::Repositories;
use super::{Action, Change, Error, Status};

/// Paths relative to the workspace.
pub(super) struct Selection(HashSet<PathBuf>);

impl Selection {
    pub fn everything() -> Self {
        Self(HashSet::from([PathBuf::new()]))
    }

    /// Each path is relative to `workspace`, or absolute.
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>, workspace: &Path) -> Self {
        let relative = |path: &Path| {
            let parts = path.strip_prefix(workspace).unwrap_or(path).components();
            parts.filter(|part| *part != Component::CurDir).collect()
        };
        Self(paths.into_iter().map(|path| relative(path.as_ref())).collect())
    }

    /// A user who names this very path has asked for its change, whatever else is left out.
    pub fn names_exactly(&self, path: &Path) -> bool {
        self.0.contains(path)
    }

    /// Marks the changes that are neither beneath a named path nor needed by one that is.
    pub fn leave_out_the_rest(
        &self,
        changes: &mut [Change],
        repositories: &Repositories<'_>,
    ) -> Result<(), Error> {
        if self.names_exactly("".as_ref()) {
            return Ok(());
        }
        let is_named = |path: &Path| path.ancestors().any(|above| self.0.contains(above));
        let named = || changes.iter().filter(|change| is_named(&change.path));
        let reached: HashSet<_> = named().flat_map(|change| change.path.ancestors()).collect();
        if let Some(path) = self.0.iter().filter(|path| !reached.contains(path.as_path())).min() {
            return Err(Error::NoChange { path: path.clone() });
        }
        // A ref or an index without its objects would corrupt the repository.
        let object_stores: HashSet<_> = named()
            .filter_map(|change| repositories.git_dir_of(&change.path))
            .map(|git_dir| super::repositories::common_dir(git_dir).join("objects"))
            .collect();
        let new_directories: HashSet<_> = changes
            .iter()
            .filter(|change| change.action == Action::Add && reached.contains(&*change.path))
            .map(|change| change.path.clone())
            .collect();
        for change in changes {
            let is_needed = new_directories.contains(&change.path)
                || change.path.ancestors().any(|above| object_stores.contains(above));
            if !is_named(&change.path)
                && !is_needed
                && !matches!(change.status, Status::Withheld(_))
            {
                change.status = Status::NotNamed;
            }
        }
        Ok(())
    }
}
