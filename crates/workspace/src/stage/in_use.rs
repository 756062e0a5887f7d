//! Makes a stage ready for a hood.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Enforcement, Gap, Mechanism, Origin, Plan, Rule};

use super::scan::{self, Layer};
use super::store::{Manifest, Store};
use super::tree::{Kind, Tree};
use super::{Error, git_index};
use crate::git::layout;
use crate::nofollow::real_path;
use crate::overlay;

/// What a run's policy says about files. Every path is absolute.
#[derive(Debug)]
#[expect(clippy::exhaustive_structs, reason = "its fields are arguments")]
pub struct Grants {
    /// The real paths of the trees that commands can write.
    pub writable: Vec<PathBuf>,
    /// The paths that the user made writable by name.
    pub write: Vec<PathBuf>,
    /// The kept home.
    pub home: Option<PathBuf>,
    /// The globs that the user hides or protects, each with the directory that it starts from.
    pub globs: Vec<(PathBuf, String)>,
}

/// A stage that a hood has, and no one else can open.
#[derive(Debug)]
pub struct InUse {
    store: Store,
    workspace: PathBuf,
    /// The guarded paths at which earlier runs have left nothing, or another kind of file than the host's.
    displaced: HashSet<PathBuf>,
    /// Those at which they made a file before the host did.
    made_first: HashSet<PathBuf>,
    outside_git_dir: Option<PathBuf>,
}

impl InUse {
    /// Makes or resumes the stage in `directory`, for a sandbox whose `plan` is made from `rules`.
    pub fn begin(
        directory: &Path,
        workspace: &Path,
        grants: &Grants,
        rules: &[Rule],
        plan: &Plan,
    ) -> Result<Self, Error> {
        let directory = real_path(directory, &mut Vec::new());
        keep_apart(grants, plan, &directory, workspace)?;

        let store = Store::create(&directory)?;
        store.check_file_system()?;
        let tree = Tree::open(workspace).map_err(Error::io("open", workspace))?;
        let top = tree.stamp("".as_ref())?.ok_or_else(|| store.not_a_stage())?;
        let upper = store.upper()?;
        let mut manifest = match store.manifest()?.filter(|_| upper.is_some()) {
            Some(manifest) => resumable(manifest, &directory, workspace)?,
            None => Manifest::new(workspace, top.inode),
        };
        manifest.guards.add_policy(grants, workspace);
        manifest.guards.add_rules(rules, workspace);

        let mut baseline = scan::baseline(&tree)?;
        let (mut displaced, mut made_first) = (HashSet::new(), HashSet::new());
        if let Some(upper) = &upper {
            // This run sees the workspace as it is now, except where earlier runs have changed it.
            let layer = Layer::scan(upper)?;
            let earlier = store.baseline()?;
            // One that took the place of the host's, in a run that was granted it, may hold its keys.
            let is_a_commands_own = |name: &Path| {
                layer.stamp(name).is_some_and(|staged| staged.kind == Kind::File)
                    && !earlier.contains_key(name)
                    && upper.file(name).is_ok_and(|file| overlay::is_new(&file))
            };
            for rule in rules.iter().filter(|rule| guards(rule)) {
                let real = real_path(&rule.path, &mut Vec::new());
                let Ok(name) = real.strip_prefix(workspace) else { continue };
                let Some(hosts) = baseline.get(name) else { continue };
                if layer.displaces(name, hosts.kind) {
                    displaced.insert(rule.path.clone());
                } else if is_a_commands_own(name) {
                    made_first.insert(rule.path.clone());
                }
            }
            baseline.retain(|path, _| !layer.overrides(path));
            baseline.extend(earlier.into_iter().filter(|(path, _)| layer.overrides(path)));
        }
        manifest.indexes = git_index::record(&tree, &baseline, manifest.indexes);
        store.save_manifest(&manifest)?;
        store.save_baseline(baseline)?;
        if upper.is_none() {
            store.make_upper(top.mode)?;
        }
        let outside_git_dir = layout::outside_git_dir(workspace);
        Ok(Self { store, workspace: workspace.to_owned(), displaced, made_first, outside_git_dir })
    }

    /// The real path of the tree whose changes it keeps.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Whether a rule hides or protects a file of the host's where earlier runs have left nothing, another
    /// kind of file, or one of their own. Commands cannot reach the host's, and a mount would fail or hide theirs.
    pub fn has_no_place_for(&self, rule: &Rule) -> bool {
        let is_own = rule.origin != Origin::User && self.made_first.contains(&rule.path);
        guards(rule) && (is_own || self.displaced.contains(&rule.path))
    }

    /// Adds the overlay, and what it leaves out, to a sandbox's report.
    pub fn describe(&self, enforcement: &mut Enforcement) {
        let by =
            format!("an overlay that keeps the workspace's changes in {:?}", self.store.directory);
        enforcement.mechanisms.push(Mechanism::new("files", by));
        enforcement.gaps.extend(self.outside_git_dir.iter().map(|git_dir| {
            let detail = format!(
                "the git directory {git_dir:?} is outside the staged workspace, so it is read-only"
            );
            Gap::new("git-directory-not-staged", detail)
        }));
    }
}

fn guards(rule: &Rule) -> bool {
    matches!(rule.access, Access::Hide | Access::Mask(_) | Access::Protect)
}

/// Commands must reach neither the stage nor the workspace except through the overlay.
fn keep_apart(
    grants: &Grants,
    plan: &Plan,
    directory: &Path,
    workspace: &Path,
) -> Result<(), Error> {
    let overlap = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
    let writable = &grants.writable;
    if let Some(tree) = writable.iter().find(|tree| overlap(tree, directory)) {
        let why = format!("commands can write {tree:?}; name a directory that lies apart from it");
        return Err(Error::unusable(directory, why));
    }
    let home = grants.home.as_deref().map(|home| real_path(home, &mut Vec::new()));
    let grant =
        writable.iter().find(|tree| tree.starts_with(workspace) && plan.writes_through(tree));
    match grant.or(home.as_ref().filter(|home| overlap(home, workspace))) {
        Some(tree) => {
            let why = format!("changes to {tree:?} would bypass it; remove that grant");
            Err(Error::unusable(directory, why))
        }
        None => Ok(()),
    }
}

fn resumable(manifest: Manifest, directory: &Path, workspace: &Path) -> Result<Manifest, Error> {
    if *manifest.workspace != *workspace {
        let why = format!("it holds changes to {:?}; name another directory", &*manifest.workspace);
        return Err(Error::unusable(directory, why));
    }
    if manifest.applying {
        return Err(Error::unusable(directory, "it is partly applied; apply it again"));
    }
    manifest.open_workspace(directory)?;
    Ok(manifest)
}
