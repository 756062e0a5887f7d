//! Turns a policy and its preset into the sandbox's rules, for this host and this moment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Backend, Gap, Limits, Rule, Spec};

use fumehood_workspace::git::layout;
use fumehood_workspace::globs;
use fumehood_workspace::settings::caller::Caller;
use fumehood_workspace::settings::git as git_settings;
use fumehood_workspace::settings::git::GitSettings;
use fumehood_workspace::settings::toolchains::Toolchains;
use fumehood_workspace::survey::search;
use fumehood_workspace::survey::{Survey, home_rules};

use crate::{Error, Policy, Preset};

/// A policy with its paths found.
pub(crate) struct Resolved {
    /// Without the environment, from which secrets must first be removed.
    pub spec: Spec,
    pub env: BTreeMap<OsString, OsString>,
    pub gaps: Vec<Gap>,
    pub workspace: Option<Survey>,
}

/// Where a policy's paths start from.
pub(crate) struct Places {
    pub caller: Caller,
    working_folder: PathBuf,
    /// As the user spelled it, and its real path.
    workspace: Option<(PathBuf, PathBuf)>,
}

impl Places {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        policy.validate()?;
        policy.check_backend()?;
        let caller = Caller::current();
        let unusable = |path: &Path, cause| Error::Workspace { path: path.to_owned(), cause };
        let working_folder =
            Caller::working_folder().map_err(|cause| unusable(".".as_ref(), cause))?;
        let is_too_wide = |folder: &Path| caller.home.starts_with(folder);
        let spelled = match (&policy.workspace, policy.preset) {
            (Some(named), _) => Some(caller.locate(&working_folder, named)),
            (None, Preset::Workspace) if is_too_wide(&working_folder) => {
                return Err(Error::WorkspaceTooWide { path: working_folder });
            }
            (None, Preset::Workspace) => {
                let repository =
                    layout::enclosing_worktree(&working_folder).filter(|top| !is_too_wide(top));
                Some(repository.unwrap_or(&working_folder).to_owned())
            }
            (None, _) => None,
        };
        let workspace = spelled.map(|spelled| match spelled.join(".").canonicalize() {
            Ok(real) => Ok((spelled, real)),
            Err(cause) => Err(unusable(&spelled, cause)),
        });
        Ok(Self { workspace: workspace.transpose()?, working_folder, caller })
    }

    pub fn locate(&self, path: &Path) -> PathBuf {
        self.caller.locate(self.workspace().unwrap_or(&self.working_folder), path)
    }

    /// For a path that the host itself opens: refuses a link that an earlier command could have left.
    pub fn locate_for_host(&self, policy: &Policy, path: &Path) -> std::io::Result<PathBuf> {
        let (path, writable) = (self.locate(path), self.writable(policy));
        let in_writable_tree = |link: &Path| {
            let folder = link.parent().and_then(|folder| folder.canonicalize().ok());
            folder.is_some_and(|folder| writable.iter().any(|tree| folder.starts_with(tree)))
        };
        match path.ancestors().find(|above| above.is_symlink() && in_writable_tree(above)) {
            Some(link) => Err(std::io::Error::other(format!(
                "{link:?} is a link that a command could have made"
            ))),
            None => Ok(path),
        }
    }

    /// The real paths of the host's trees that commands can write.
    pub fn writable(&self, policy: &Policy) -> Vec<PathBuf> {
        let named = policy.files.write.iter().chain(&policy.home);
        let named = named.filter_map(|path| self.locate(path).canonicalize().ok());
        named.chain(self.workspace().map(Path::to_owned)).collect()
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_ref().map(|(_, real)| real.as_path())
    }
}

/// Reads the host, and changes nothing on it.
pub(crate) fn resolve(policy: &Policy, places: &Places) -> Result<Resolved, Error> {
    let Places { caller, .. } = places;
    let located =
        |paths: &[PathBuf]| paths.iter().map(|path| places.locate(path)).collect::<Vec<_>>();
    let (read, write) = (located(&policy.files.read), located(&policy.files.write));
    let kept_home = policy.home.as_deref().map(|home| places.locate(home));
    let real = |path: &PathBuf| path.canonicalize().ok();
    let writable = places.writable(policy);
    let granted: Vec<_> = read.iter().filter_map(real).chain(writable.iter().cloned()).collect();

    if let Some(path) =
        kept_home.as_ref().and_then(real).filter(|kept| caller.home.starts_with(kept))
    {
        let cause =
            std::io::Error::other("it holds your own home; name a folder for the sandbox alone");
        return Err(Error::File { path, role: "the kept home", cause });
    }

    let backend = policy.backend.resolve();
    let spec = Spec::new().backend(backend).limits(limits(policy, places));
    let mut spec = policy.container().into_iter().fold(spec, Spec::container);
    let mut env = BTreeMap::new();
    let mut hidden: Vec<_> = globs::expand(&policy.files.hide, |path| places.locate(path))
        .map_err(Error::Glob)?
        .into_iter()
        .map(|path| Rule::user(Access::Hide, path))
        .collect();
    let (mut workspace, mut gaps) = (None, Vec::new());
    let toolchains =
        Toolchains { caller, backend, writable: &writable, kept_home: kept_home.as_deref() };
    if policy.preset != Preset::Empty {
        spec = spec.system(&caller.home);
        spec.extend(toolchains.programs());
        spec.extend(home_rules(&caller.home, &granted));
        env.extend(toolchains.homes());
        env.extend(
            caller.harmless_variables(backend).map(|(name, value)| (name.clone(), value.clone())),
        );
    }
    if let Some((spelled, top)) = &places.workspace {
        let stage = policy.stage.as_deref().map(|folder| places.locate(folder));
        spec.extend(workspace_rules(spelled, top, stage));
        // Or `git status` would stage a new index, which conflicts as soon as the host's changes.
        env.extend(policy.stage.iter().map(|_| ("GIT_OPTIONAL_LOCKS".into(), "0".into())));
        spec.extend(toolchains.caches());
        env.extend(caller.git_identity().map(|(name, value)| (name.into(), value.into())));
        env.insert("GIT_CONFIG_SYSTEM".into(), git_settings::CONFIG_FILE.into());
        let user_config = git_settings::user_config(caller, &|_, _| true);
        let mut git = GitSettings::new(caller, &user_config, top, backend);
        let depth = policy.files.search_depth.unwrap_or(search::DEFAULT_DEPTH);
        let survey = Survey::new(top, depth, &caller.home, &user_config)
            .map_err(|cause| Error::File { path: top.clone(), role: "the workspace", cause })?;
        spec.extend(survey.rules.iter().cloned());
        hidden.extend(survey.hidden.iter().cloned());
        // A file that the user has granted by name is not hidden, so git need not be told of it.
        hidden.retain(|rule| {
            rule.origin == fumehood_sandbox::Origin::User || !granted.contains(&rule.path)
        });
        git.hide(
            std::mem::take(&mut hidden),
            &survey.dot_gits.iter().filter_map(|path| path.parent()).collect(),
            top,
        );
        workspace = Some(survey);
        env.extend(git.variables());
        let (rules, git_gaps) = git.finish();
        spec.extend(rules);
        gaps = git_gaps;
        gaps.extend(foreign_owner(top)?);
    }
    if policy.preset != Preset::Empty || kept_home.is_some() {
        env.insert("HOME".into(), caller.home.clone().into());
    }
    spec.extend(hidden);
    spec.extend(kept_home.map(|folder| Rule::user(Access::Mapped(folder), &caller.home)));
    for (access, paths) in [
        (Access::Read, read),
        (Access::Write, write),
        (
            Access::Protect,
            globs::expand(&policy.files.protect, |path| places.locate(path))
                .map_err(Error::Glob)?,
        ),
        (Access::Socket, located(&policy.files.sockets)),
    ] {
        spec.extend(paths.into_iter().map(|path| Rule::user(access.clone(), path)));
    }
    spec.extend(own_files(policy, places));

    let passed = policy
        .env
        .pass
        .iter()
        .filter_map(|name| Some((name.into(), caller.variable(name)?.into())));
    env.extend(
        passed.chain(policy.env.set.iter().map(|(name, value)| (name.into(), value.into()))),
    );

    let here = Some(&places.working_folder).filter(|here| {
        (policy.context.start_here || policy.workspace.is_none())
            && granted.iter().any(|tree| here.starts_with(tree))
    });
    let start = policy.current_dir.as_deref().map(|folder| places.locate(folder));
    let default_start =
        places.workspace().or((policy.preset == Preset::System).then_some(&caller.home));
    if let Some(start) = start.as_deref().or(here.map(PathBuf::as_path)).or(default_start) {
        spec = spec.current_dir(start);
    }
    if let Some(abi) = policy.context.landlock_cap {
        spec = spec.danger_cap_landlock(abi);
    }
    Ok(Resolved { spec, env, gaps, workspace })
}

/// A stage keeps only what is in the workspace, so a git directory outside it is then read-only.
fn workspace_rules(spelled: &Path, top: &Path, stage: Option<PathBuf>) -> Vec<Rule> {
    let (workspace, git_access) = match stage {
        None => (Rule::preset(Access::Write, spelled, "the workspace"), Access::Write),
        keep_in => (Rule::user(Access::CopyOnWrite { keep_in }, spelled), Access::Read),
    };
    let git_dir = layout::outside_git_dir(top)
        .map(|folder| Rule::preset(git_access, folder, "the workspace's git directory"));
    git_dir.into_iter().chain([workspace]).collect()
}

/// Root has no capabilities in the sandbox, so another user's workspace is as closed to it as to anyone.
fn foreign_owner(top: &Path) -> Result<Option<Gap>, Error> {
    const WHY: &str =
        "it is another user's, and root has no special rights in the sandbox; run as its owner";
    let stat = rustix::fs::stat(top).ok().filter(|stat| {
        rustix::process::geteuid().is_root() && stat.st_uid != 0 && stat.st_gid != 0
    });
    match stat.map(|stat| stat.st_mode & 0o7) {
        None | Some(0o7) => Ok(None),
        Some(0o5) => {
            Ok(Some(Gap::new("foreign-workspace", format!("{top:?} cannot be written: {WHY}"))))
        }
        Some(_) => Err(Error::File {
            path: top.to_owned(),
            role: "the workspace",
            cause: std::io::Error::other(WHY),
        }),
    }
}

/// A command must not grant the next run anything, or rewrite the record of this one.
fn own_files(policy: &Policy, places: &Places) -> impl Iterator<Item = Rule> {
    let audit = policy.output.audit.as_deref().map(|file| places.locate(file));
    // As the user's own rules, these are refused where they would otherwise be a gap.
    let must_hold = policy.backend.resolve() == Backend::Landlock;
    let protect = move |file: PathBuf, because| {
        if must_hold {
            Rule::user(Access::Protect, file)
        } else {
            Rule::preset(Access::Protect, file, because)
        }
    };
    let policies =
        policy.context.source.clone().into_iter().chain([places.caller.default_policy()]);
    let policies = policies.map(move |file| protect(file, "it is the policy file"));
    policies.chain(audit.map(|file| protect(file, "it is the audit log")))
}

fn limits(policy: &Policy, places: &Places) -> Limits {
    let mut limits = Limits::default();
    limits.timeout = policy.limits.timeout.map(Into::into);
    limits.grace = policy.limits.grace.map_or(limits.grace, Into::into);
    limits.memory = policy.limits.memory.map(Into::into);
    (limits.pids, limits.cpus) = (policy.limits.pids, policy.limits.cpus);
    limits.cgroup = policy.limits.cgroup.as_deref().map(|folder| places.locate(folder));
    limits
}
