//! Makes a stage ready for a hood.

use std::path::{Path, PathBuf};

use fumehood_sandbox::{Enforcement, Gap, Mechanism, Plan, Spec};

use super::Error;
use super::guards::real_path;
use super::scan::{self, Layer};
use super::store::{Manifest, Store};
use super::tree::Tree;
use crate::Policy;
use crate::git::layout;
use crate::preset::Places;

/// A stage that a hood has, and no one else can open.
pub(crate) struct InUse {
    store: Store,
    outside_git_dir: Option<PathBuf>,
}

impl InUse {
    /// `None` if the policy has no stage.
    pub fn begin(
        policy: &Policy,
        places: &Places,
        spec: &Spec,
    ) -> Result<Option<Self>, crate::Error> {
        let (Some(named), Some(workspace)) = (&policy.stage, places.workspace()) else {
            return Ok(None);
        };
        let folder = places.locate_for_host(policy, named).map_err(Error::io("use", named))?;
        let folder = real_path(&folder, &mut Vec::new());
        keep_apart(policy, places, &Plan::new(spec.clone())?, &folder, workspace)?;

        let store = Store::create(&folder)?;
        store.check_file_system()?;
        let tree = Tree::open(workspace).map_err(Error::io("open", workspace))?;
        let top = tree.stamp("".as_ref())?.ok_or_else(|| store.not_a_stage())?;
        let upper = store.upper()?;
        let mut manifest = match store.manifest()?.filter(|_| upper.is_some()) {
            Some(manifest) => resumable(manifest, &folder, workspace)?,
            None => Manifest::new(workspace, top.inode),
        };
        manifest.guards.add_policy(policy, places, workspace);
        manifest.guards.add_rules(spec.rules(), workspace);
        store.save_manifest(&manifest)?;

        let mut baseline = scan::baseline(&tree)?;
        if let Some(upper) = &upper {
            // This run sees the workspace as it is now, except where earlier runs have changed it.
            let layer = Layer::scan(upper)?;
            baseline.retain(|path, _| !layer.covers(path));
            baseline.extend(store.baseline()?.into_iter().filter(|(path, _)| layer.covers(path)));
        }
        store.save_baseline(baseline)?;
        if upper.is_none() {
            store.make_upper(top.mode)?;
        }
        Ok(Some(Self { store, outside_git_dir: layout::outside_git_dir(workspace) }))
    }

    pub fn describe(&self, enforcement: &mut Enforcement) {
        let by =
            format!("an overlay that keeps the workspace's changes in {:?}", self.store.folder);
        enforcement.mechanisms.push(Mechanism::new("files", by));
        enforcement.gaps.extend(self.outside_git_dir.iter().map(|git_dir| {
            let detail = format!(
                "the git directory {git_dir:?} is outside the staged workspace, so it is read-only"
            );
            Gap::new("git-directory-not-staged", detail)
        }));
    }
}

/// Commands must reach neither the stage nor the workspace except through the overlay.
fn keep_apart(
    policy: &Policy,
    places: &Places,
    plan: &Plan,
    folder: &Path,
    workspace: &Path,
) -> Result<(), Error> {
    let overlap = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
    let writable = places.writable(policy);
    if let Some(tree) = writable.iter().find(|tree| overlap(tree, folder)) {
        let why = format!("commands can write {tree:?}; name a folder that lies apart from it");
        return Err(Error::unusable(folder, why));
    }
    let home = policy.home.as_deref().map(|home| real_path(&places.locate(home), &mut Vec::new()));
    let grant =
        writable.iter().find(|tree| tree.starts_with(workspace) && plan.writes_through(tree));
    match grant.or(home.as_ref().filter(|home| overlap(home, workspace))) {
        Some(tree) => {
            let why = format!("changes to {tree:?} would bypass it; remove that grant");
            Err(Error::unusable(folder, why))
        }
        None => Ok(()),
    }
}

fn resumable(manifest: Manifest, folder: &Path, workspace: &Path) -> Result<Manifest, Error> {
    if *manifest.workspace != *workspace {
        let why = format!("it holds changes to {:?}; name another folder", &*manifest.workspace);
        return Err(Error::unusable(folder, why));
    }
    if manifest.applying {
        return Err(Error::unusable(folder, "it is partly applied; apply the rest or discard it"));
    }
    manifest.open_workspace(folder)?;
    Ok(manifest)
}
