//! Turns a policy and its preset into the sandbox's rules, for this host and this moment.

mod elsewhere;
mod places;
mod runtimes;
mod settings;
mod surroundings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, mem};

use fumehood_sandbox::{Access, Brokering, Capabilities, Gap, Limits, Origin, Rule, Spec};
use fumehood_workspace::git::config::ConfigError;
use fumehood_workspace::git::layout;
use fumehood_workspace::globs;
use fumehood_workspace::guard::WorkspaceGuard;
use fumehood_workspace::settings::carry::Carried;
use fumehood_workspace::settings::git::{GitSettings, user_config};
use fumehood_workspace::settings::toolchains::Toolchains;
use fumehood_workspace::survey::{self, Survey, SurveyError};

pub(crate) use self::places::Places;
use self::places::Workspace;
pub(crate) use self::settings::make_kept_caches;
use crate::{Error, Policy, Preset};

/// A policy with its paths found.
pub(crate) struct Resolved {
    /// Without the environment, from which secrets must first be removed.
    pub spec: Spec,
    pub env: BTreeMap<OsString, OsString>,
    pub gaps: Vec<Gap>,
    /// With no broker it only finds new key files, and the survey is left for the quarantine.
    pub guard: Option<Arc<WorkspaceGuard>>,
    pub survey: Option<Survey>,
    /// The user's settings, until they join the rest.
    carried: Carried,
}

/// What every step of [`resolve`] starts from.
struct Resolver<'a> {
    policy: &'a Policy,
    places: &'a Places,
    capabilities: Capabilities,
    kept_home: Option<PathBuf>,
    /// The real paths of the trees that commands can write.
    writable: Vec<PathBuf>,
    /// Those, and the real paths of the trees that the user lets them read.
    granted: Vec<PathBuf>,
}

/// Reads the host, and changes nothing on it.
pub(crate) fn resolve(policy: &Policy, places: &Places) -> Result<Resolved, Error> {
    let resolver = Resolver::new(policy, places)?;
    let mut resolved = Resolved {
        spec: resolver.empty_spec(),
        env: BTreeMap::new(),
        gaps: Vec::new(),
        guard: None,
        survey: None,
        carried: Carried::default(),
    };
    if policy.preset != Preset::Empty {
        resolver.add_system(&mut resolved);
    }
    let hidden = user_rules(Access::Hide, resolver.expand(&policy.files.hide)?);
    match &places.workspace {
        Some(workspace) => resolver.add_workspace(&mut resolved, workspace, hidden)?,
        None => resolved.spec.extend(hidden),
    }
    resolved.spec.extend(resolver.rules_elsewhere()?);
    resolver.add_carried(&mut resolved);
    resolver.add_user_grants(&mut resolved)?;
    if policy.preset != Preset::Empty && !resolver.capabilities.image {
        runtimes::add_limits(&policy.limits, &mut resolved.env);
    }
    resolved.spec.extend(resolver.other_runs_files());
    resolved.spec.extend(resolver.own_files());
    Ok(resolved)
}

impl<'a> Resolver<'a> {
    fn new(policy: &'a Policy, places: &'a Places) -> Result<Self, Error> {
        let kept_home = policy.home.as_deref().map(|home| places.locate(home));
        if let Some(path) = kept_home.as_ref().and_then(|home| home.canonicalize().ok())
            && places.caller.home.starts_with(&path)
        {
            let cause =
                io::Error::other("it holds your own home; name a directory for the sandbox alone");
            return Err(Error::File { path, role: "the kept home", cause });
        }
        let writable = places.writable(policy);
        let readable =
            policy.files.read.iter().filter_map(|path| places.locate(path).canonicalize().ok());
        let granted = readable.chain(writable.clone()).collect();
        let capabilities = policy.capabilities();
        Ok(Self { policy, places, capabilities, kept_home, writable, granted })
    }

    /// Everything but the rules and the variables.
    fn empty_spec(&self) -> Spec {
        let mut spec =
            Spec::new().backend(self.policy.requested_backend().resolve()).limits(self.limits());
        if let Some(container) = self.policy.container() {
            spec = spec.container(container);
        }
        if let Some(directory) = self.start_directory() {
            spec = spec.current_dir(directory);
        }
        if let Some(abi) = self.policy.context.landlock_cap {
            spec = spec.danger_cap_landlock(abi);
        }
        spec
    }

    /// What the `system` and `workspace` presets share.
    fn add_system(&self, Resolved { spec, env, carried, .. }: &mut Resolved) {
        let caller = &self.places.caller;
        *spec = mem::take(spec).system(&caller.home);
        if let Some(toolchains) = self.toolchains() {
            spec.extend(toolchains.programs());
            env.extend(toolchains.homes());
            env.extend(caller.program_variables());
        }
        spec.extend([Rule::preset(
            Access::Private,
            &caller.home,
            "the sandbox has a home of its own",
        )]);
        let mut in_home = survey::home_rules(&caller.home, &self.granted);
        self.carrier().show_settings_in(&mut in_home, carried);
        spec.extend(in_home);
        env.extend(caller.harmless_variables());
        env.insert("HOME".into(), caller.home.clone().into());
    }

    /// `hidden` are the user's own rules, which git must be told of too.
    fn add_workspace(
        &self,
        resolved: &mut Resolved,
        workspace: &Workspace,
        mut hidden: Vec<Rule>,
    ) -> Result<(), Error> {
        let Resolved { spec, env, gaps, carried, .. } = resolved;
        let caller = &self.places.caller;
        let top = &workspace.real;
        gaps.extend(check_owner(top)?);
        spec.extend(self.workspace_grants(workspace));
        spec.extend(self.directories_above(top));

        let depth = self.policy.files.search_depth.unwrap_or(survey::DEFAULT_DEPTH);
        let mut survey = match Survey::new(top, depth, &caller.home, &user_config(caller)?) {
            Ok(survey) => survey,
            Err(SurveyError::GitConfig(error)) => return Err(error.into()),
            Err(SurveyError::Unlisted(cause)) => {
                return Err(Error::Workspace { path: top.clone(), cause });
            }
        };
        let mut rules = mem::take(&mut survey.rules);
        hidden.append(&mut survey.key_files);
        // The preset does not hide a file that the user has granted by name.
        hidden.retain(|rule| rule.origin == Origin::User || !self.granted.contains(&rule.path));

        let brokering = match self.policy.stage {
            Some(_) => Brokering::Unavailable("a stage is judged when it is applied"),
            None => spec.brokering(),
        };
        let git =
            GitSettings::new(&self.carrier(), carried, top, brokering, hidden, &survey.dot_gits)?;
        rules.extend(git.rules);
        env.extend(git.variables);
        env.extend(caller.git_identity());
        if self.policy.stage.is_some() {
            // Or `git status` would stage a new index, which conflicts as soon as the host's changes.
            env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        }
        gaps.extend(git.gaps);
        self.add_tools(resolved, top, &survey.environments);

        let Resolved { spec, gaps, .. } = resolved;
        let grants = self.places.grants(self.policy);
        if let Brokering::Unavailable(why) = brokering {
            // The plan lifts a rule for a path that exists.
            rules.retain(|rule| {
                rule.access != Access::Protect || !grants.write.contains(&rule.path)
            });
            gaps.extend(self.policy.stage.is_none().then(|| no_broker(why)));
            // Only root can mount in a container.
            if self.capabilities.overlays {
                let finder =
                    WorkspaceGuard::new(survey.clone(), caller, grants, &mut rules.clone());
                resolved.guard = Some(Arc::new(finder));
            }
            resolved.survey = Some(survey);
        } else {
            let guard = Arc::new(WorkspaceGuard::new(survey, caller, grants, &mut rules));
            let state = caller.state_directory();
            gaps.extend(check_state(&state));
            rules.push(Rule::preset(Access::Protect, state, "it records which commits are yours"));
            *spec = mem::take(spec).guard(Arc::clone(&guard) as _);
            resolved.guard = Some(guard);
        }
        spec.extend(rules);
        Ok(())
    }

    /// A stage keeps only what is in the workspace, so a git directory outside it is then read-only.
    fn workspace_grants(&self, workspace: &Workspace) -> Vec<Rule> {
        let keep_in = self.policy.stage.as_deref().map(|stage| self.places.locate(stage));
        let mut rules = Vec::new();
        if let Some(git_dir) = layout::outside_git_dir(&workspace.real) {
            let access = if keep_in.is_some() { Access::Read } else { Access::Write };
            rules.push(Rule::preset(access, git_dir, "the workspace's git directory"));
        }
        rules.push(match keep_in {
            Some(_) => Rule::user(Access::CopyOnWrite { keep_in }, &workspace.named),
            None => Rule::preset(Access::Write, &workspace.named, "the workspace"),
        });
        rules
    }

    fn add_user_grants(&self, Resolved { spec, env, .. }: &mut Resolved) -> Result<(), Error> {
        let Policy { files, env: variables, .. } = self.policy;
        let caller = &self.places.caller;
        if let Some(directory) = &self.kept_home {
            spec.extend([Rule::user(Access::Mapped(directory.clone()), &caller.home)]);
            env.insert("HOME".into(), caller.home.clone().into());
        }
        spec.extend(user_rules(Access::Read, self.locate(&files.read)));
        let mut writable = self.locate(&files.write);
        // What is made there is writable as part of the workspace, so the grant only lifts a rule.
        writable.retain(|path| self.places.absent_in_workspace(path).is_none());
        spec.extend(user_rules(Access::Write, writable));
        spec.extend(user_rules(Access::Protect, self.expand(&files.protect)?));
        spec.extend(user_rules(Access::Socket, self.locate(&files.sockets)));

        for name in &variables.pass {
            if let Some(value) = caller.variable(name) {
                env.insert(name.into(), value.into());
            }
        }
        for (name, value) in &variables.set {
            env.insert(name.into(), value.into());
        }
        Ok(())
    }

    /// A command must not grant the next run anything, or rewrite the record of this one.
    fn own_files(&self) -> Vec<Rule> {
        // As the user's own rules, these are refused where they would otherwise be a gap.
        let must_hold = !self.capabilities.mounts;
        let protect = |file: PathBuf, because| {
            if must_hold {
                Rule::user(Access::Protect, file)
            } else {
                Rule::preset(Access::Protect, file, because)
            }
        };
        let mut rules = Vec::new();
        for file in &self.policy.context.sources {
            rules.push(protect(file.clone(), "it is the policy file"));
        }
        rules.push(protect(self.places.caller.default_policy(), "it is the policy file"));
        for directory in [self.places.caller.profiles(), self.places.caller.saved_policies()] {
            rules.push(protect(directory, "it holds policy files"));
        }
        if let Some(file) = &self.policy.output.audit {
            rules.push(protect(self.places.locate(file), "it is the audit log"));
        }
        rules
    }

    /// `None` if the sandbox does not get the host's toolchains. A container has its image's.
    fn toolchains(&self) -> Option<Toolchains<'_>> {
        if self.policy.files.toolchains == Some(false) || self.capabilities.image {
            return None;
        }
        Some(Toolchains {
            caller: &self.places.caller,
            capabilities: self.capabilities,
            writable: &self.writable,
            kept_home: self.kept_home.as_deref(),
        })
    }

    fn start_directory(&self) -> Option<PathBuf> {
        let Self { policy, places, .. } = self;
        let here = &places.working_directory;
        let may_start_here = policy.context.start_here || policy.workspace.is_none();
        if let Some(named) = &policy.current_dir {
            Some(places.locate(named))
        } else if may_start_here && self.granted.iter().any(|tree| here.starts_with(tree)) {
            Some(here.clone())
        } else if policy.preset == Preset::System {
            Some(places.caller.home.clone())
        } else {
            places.workspace().map(Path::to_owned)
        }
    }

    fn limits(&self) -> Limits {
        let wanted = &self.policy.limits;
        let mut limits = Limits::default();
        limits.timeout = wanted.timeout.map(Into::into);
        limits.grace = wanted.grace.map_or(limits.grace, Into::into);
        limits.memory = wanted.memory.map(Into::into);
        limits.pids = wanted.pids;
        limits.cpus = wanted.cpus;
        limits.cgroup = wanted.cgroup.as_deref().map(|directory| self.places.locate(directory));
        limits
    }

    fn locate(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.places.locate(path)).collect()
    }

    fn expand(&self, patterns: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        globs::expand(patterns, |path| self.places.locate(path))
            .map_err(|error| Error::Glob(error.to_string()))
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        match error {
            ConfigError::TooLarge => Self::TooMuchGitConfig,
            other => Self::GitConfig(other.to_string()),
        }
    }
}

fn user_rules(access: Access, paths: Vec<PathBuf>) -> Vec<Rule> {
    paths.into_iter().map(|path| Rule::user(access.clone(), path)).collect()
}

fn no_broker(why: &str) -> Gap {
    let detail = format!(
        "changes cannot be judged as they are made ({why}), so new start-up files and hooks are \
         quarantined afterwards, and git's config is read-only"
    );
    Gap::new("no-broker", detail)
}

fn check_state(directory: &Path) -> Option<Gap> {
    let nearest = directory.ancestors().find(|path| path.exists())?;
    let cause = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).err()?;
    let detail = format!(
        "a later run will take the commits made in this one for yours, since {directory:?} cannot be \
         written ({cause})"
    );
    Some(Gap::routine("unrecorded-commits", detail))
}

/// Root has no capabilities in the sandbox, so another user's workspace is as closed to it as to anyone.
fn check_owner(top: &Path) -> Result<Option<Gap>, Error> {
    const WHY: &str =
        "it is another user's, and root has no special rights in the sandbox; run as its owner";
    let Ok(stat) = rustix::fs::stat(top) else { return Ok(None) };
    if !rustix::process::geteuid().is_root() || stat.st_uid == 0 || stat.st_gid == 0 {
        return Ok(None);
    }
    let rights_of_others = stat.st_mode & 0o7;
    match rights_of_others {
        0o7 => Ok(None),
        0o5 => Ok(Some(Gap::new("foreign-workspace", format!("{top:?} cannot be written: {WHY}")))),
        _ => Err(Error::File {
            path: top.to_owned(),
            role: "the workspace",
            cause: io::Error::other(WHY),
        }),
    }
}
