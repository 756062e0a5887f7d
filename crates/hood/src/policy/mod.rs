//! What a sandbox is granted. A policy holds names and hosts, never a secret's value.

mod backend;
pub mod dotenv;
mod everyday;
mod file;
mod layers;
mod narrow;
mod port;
mod secrets;
mod sections;
mod undo;
mod units;

use std::path::{Path, PathBuf};
use std::time::Duration;

use fumehood_egress::{ParseError, Rules};
use fumehood_sandbox::{Backend, Gap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::file::PolicyError;
pub(crate) use self::file::fix_for;
pub use self::port::Published;
pub(crate) use self::secrets::{
    AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, SecretUse,
};
pub(crate) use self::sections::{Docker, Env, Files, Limits, Network, Optional, Output};
pub use self::sections::{Preset, Upstream};
pub use self::units::{Bytes, Time};

/// What a [`Hood`](crate::Hood) may read, write, reach and use.
///
/// Relative paths start from the workspace, or from the caller's working directory if there is none,
/// and `~` is the caller's home. A method that is given something invalid does not fail: starting
/// the sandbox does, as does [`Policy::validate`].
///
/// ```
/// use fumehood_hood::Policy;
///
/// let policy = Policy::workspace("./repo").allow("api.example.com").hide("**/*.pem");
/// assert_eq!(Policy::from_toml(&policy.to_toml()?)?, policy);
/// # Ok::<(), fumehood_hood::PolicyError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "What a fumehood sandbox may read, write, reach and use.")]
#[must_use]
pub struct Policy {
    version: file::Version,
    /// The grants to start from.
    #[serde(default)]
    pub(crate) preset: Preset,
    /// What confines commands. `auto` is `native` where the host allows it, and else `landlock`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", extend("enum" = ["native", "landlock", "docker", "auto"]))]
    backend: Option<Backend>,
    /// The writable directory. By default, the git repository that holds the working directory, or else
    /// the working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<PathBuf>,
    /// A directory that keeps the sandbox's home and package caches between runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<PathBuf>,
    /// A directory outside the workspace that keeps commands' changes to the workspace, until
    /// `fumehood stage apply` applies them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stage: Option<PathBuf>,
    /// Where commands start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) current_dir: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) files: Files,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) env: Env,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) network: Network,
    /// Keys that the proxy adds to requests, by the name of their variable.
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) secrets: std::collections::BTreeMap<String, SecretUse>,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) limits: Limits,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) output: Output,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) docker: Docker,
    #[serde(default, skip_serializing_if = "sections::is_default")]
    pub(crate) optional: Optional,
    #[serde(skip)]
    pub(crate) context: Context,
}

/// What belongs to one use of a policy, and not to its file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Context {
    /// The files that it was read from.
    pub sources: Vec<PathBuf>,
    pub explains_denials: bool,
    pub expects_grants: bool,
    pub undo_by_default: bool,
    /// The user's own hooks and instructions.
    pub read_without_keys: Vec<PathBuf>,
    /// What the start went without, for the report.
    pub gaps: Vec<Gap>,
    /// The secrets of a ceiling that a narrower policy has no use for.
    pub withheld_secrets: Vec<String>,
    /// Whether the workspace is a real path that was checked against a ceiling.
    pub is_workspace_checked: bool,
    pub start_here: bool,
    pub falls_back: bool,
    pub landlock_cap: Option<u32>,
    first_mistake: Option<ParseError>,
}

impl Policy {
    /// Ordinary development work in `directory`: see [`Preset::Workspace`].
    pub fn workspace(directory: impl Into<PathBuf>) -> Self {
        Self::default().workspace_dir(directory)
    }

    /// Programs can run, but have no project: see [`Preset::System`].
    pub fn system() -> Self {
        Self::default().preset(Preset::System)
    }

    /// Nothing is granted.
    pub fn empty() -> Self {
        Self::default().preset(Preset::Empty)
    }

    /// Changes the preset.
    pub fn preset(self, preset: Preset) -> Self {
        Self { preset, ..self }
    }

    /// Changes the workspace.
    pub fn workspace_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(directory.into()), ..self }
    }

    /// Keeps the sandbox's home and package caches in `directory`, which is made if absent.
    pub fn home(self, directory: impl Into<PathBuf>) -> Self {
        Self { home: Some(directory.into()), ..self }
    }

    /// Makes the workspace copy-on-write, and keeps the changes in `directory` until they are applied
    /// or discarded: see the `stage` module. The directory lies outside all that commands can write,
    /// and is made if absent.
    pub fn stage(self, directory: impl Into<PathBuf>) -> Self {
        Self { stage: Some(directory.into()), ..self }
    }

    /// Where commands start. It must be granted; it grants nothing.
    pub fn current_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { current_dir: Some(directory.into()), ..self }
    }

    /// Starts commands in the caller's working directory if that is in the workspace or in a grant,
    /// as the command line does.
    pub fn start_here(self) -> Self {
        self.with(|policy| policy.context.start_here = true)
    }

    /// Lets commands read and execute a file or directory. It also shows one that the preset hides.
    pub fn read(self, path: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.read.push(path.into()))
    }

    /// Lets commands change a file or directory, also one that the preset hides or protects.
    pub fn write(self, path: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.write.push(path.into()))
    }

    /// Shows a path, or whatever a glob matches at the start, as empty. A glob with no `/` matches
    /// names at any depth.
    pub fn hide(self, path_or_glob: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.hide.push(path_or_glob.into()))
    }

    /// Hides a directory as a preset would: unlike with [`hide`](Self::hide), what is granted beneath it
    /// still shows.
    pub fn hide_ungranted(self, directory: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.hide_ungranted.push(directory.into()))
    }

    /// Makes a path, or what a glob matches at the start, read-only. A path that is absent cannot be
    /// made; on a host with no broker, it is quarantined.
    pub fn protect(self, path: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.protect.push(path.into()))
    }

    /// Searches a granted directory as the workspace is searched, under any preset: hides its key files
    /// and the credentials in git's config, and protects its start-up files and git hooks. It grants
    /// nothing, and leaves alone what a narrower grant names.
    ///
    /// # Security
    ///
    /// Only names that exist at the start are found. Git still shows what it tracks.
    pub fn search(self, directory: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.search.push(directory.into()))
    }

    /// Lets commands connect to a unix socket of the host's.
    pub fn socket(self, path: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.files.sockets.push(path.into()))
    }

    /// How many directories deep the preset looks for names to hide and protect. By default, or
    /// with 255, there is no limit.
    pub fn search_depth(self, directories: u8) -> Self {
        self.with(|policy| policy.files.search_depth = Some(directories))
    }

    /// Leaves out the host's toolchains: the directories on `PATH`, package caches, and the variables
    /// that name them. Commands then have only the system's programs.
    pub fn without_toolchains(self) -> Self {
        self.with(|policy| policy.files.toolchains = Some(false))
    }

    /// Passes on one of the caller's variables, if it is set.
    pub fn pass_env(self, name: impl Into<String>) -> Self {
        self.with(|policy| policy.env.pass.push(name.into()))
    }

    /// Sets a variable.
    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|policy| drop(policy.env.set.insert(name.into(), value.into())))
    }

    /// Lets commands reach `HOST` on ports 443 and 80, or `HOST:PORT`. `*.example.com` means its
    /// subdomains, and `127.0.0.1:PORT` puts that port of the host on the sandbox's loopback.
    pub fn allow(self, hosts: impl AsRef<str>) -> Self {
        self.parsed(hosts, |policy, hosts| policy.network.allow.push(hosts))
    }

    /// Like [`Self::allow`], for a host whose address is not public.
    pub fn allow_private(self, hosts: impl AsRef<str>) -> Self {
        self.parsed(hosts, |policy, hosts| policy.network.allow_private.push(hosts))
    }

    /// Refuses hosts, whatever else allows them.
    pub fn deny(self, hosts: impl AsRef<str>) -> Self {
        self.parsed(hosts, |policy, hosts| policy.network.deny.push(hosts))
    }

    /// Limits an allowed host to requests such as `GET,HEAD api.example.com/repos/**`.
    pub fn request(self, rule: impl AsRef<str>) -> Self {
        self.parsed(rule, |policy, rule| policy.network.requests.push(rule))
    }

    /// Puts a port of the sandbox's loopback on the host's.
    pub fn publish(self, port: u16) -> Self {
        self.publish_as(port.into())
    }

    /// Like [`Self::publish`], where the host's port may be another.
    pub fn publish_as(self, port: Published) -> Self {
        self.with(|policy| policy.network.publish.push(port))
    }

    /// Whether connections go through a company's proxy.
    pub fn upstream(self, upstream: Upstream) -> Self {
        self.with(|policy| policy.network.upstream = upstream)
    }

    /// Trusts the certificates in a PEM file too, in the proxy and in the sandbox.
    pub fn extra_ca(self, file: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.network.extra_ca.push(file.into()))
    }

    /// The time that each command gets, unless it sets its own.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|policy| policy.limits.timeout = Some(timeout.into()))
    }

    /// The time between SIGTERM and SIGKILL; 5 seconds by default.
    pub fn grace(self, grace: Duration) -> Self {
        self.with(|policy| policy.limits.grace = Some(grace.into()))
    }

    /// Bytes of memory for the whole sandbox.
    pub fn memory(self, bytes: u64) -> Self {
        self.with(|policy| policy.limits.memory = Some(bytes.into()))
    }

    /// Processes and threads for the whole sandbox.
    pub fn pids(self, count: u32) -> Self {
        self.with(|policy| policy.limits.pids = Some(count))
    }

    /// Processor time for the whole sandbox, in cores.
    pub fn cpus(self, cores: f64) -> Self {
        self.with(|policy| policy.limits.cpus = Some(cores))
    }

    /// A delegated cgroup v2 directory for the limits, in place of the caller's own group.
    pub fn cgroup(self, directory: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.limits.cgroup = Some(directory.into()))
    }

    /// Redacts recognisable tokens from output and file reads. Secrets always are.
    pub fn redact(self) -> Self {
        self.with(|policy| policy.output.redact = true)
    }

    /// Appends every event to this file as JSON Lines. Commands cannot change it.
    pub fn audit(self, file: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.output.audit = Some(file.into()))
    }

    /// Asks the command line not to print denials and gaps.
    pub fn quiet(self) -> Self {
        self.with(|policy| policy.output.quiet = true)
    }

    /// Uses no Landlock feature past this ABI, to test what users of older kernels get.
    pub fn danger_cap_landlock(self, abi: u32) -> Self {
        self.with(|policy| policy.context.landlock_cap = Some(abi))
    }

    /// The preset that it starts from.
    pub fn requested_preset(&self) -> Preset {
        self.preset
    }

    /// The directory that [`Self::home`] named.
    pub fn kept_home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// Whether [`Self::quiet`] is set.
    pub fn is_quiet(&self) -> bool {
        self.output.quiet
    }

    /// Whether it sets a limit that needs a cgroup, and names none.
    pub fn needs_own_cgroup(&self) -> bool {
        let Limits { memory, pids, cpus, cgroup, .. } = &self.limits;
        (memory.is_some() || pids.is_some() || cpus.is_some())
            && cgroup.is_none()
            && self.capabilities().uses_callers_cgroup
    }

    /// Its host rules.
    pub fn network_rules(&self) -> Rules {
        let mut rules = Rules::new();
        rules.allow.clone_from(&self.network.allow);
        rules.allow_private.clone_from(&self.network.allow_private);
        rules.deny.clone_from(&self.network.deny);
        rules.requests.clone_from(&self.network.requests);
        rules
    }

    /// Checks all that does not depend on the host.
    pub fn validate(&self) -> Result<(), PolicyError> {
        if let Some(mistake) = &self.context.first_mistake {
            return Err(mistake.clone().into());
        }
        self.validate_secrets()?;
        if self.preset != Preset::Workspace && self.workspace.is_some() {
            return Err(PolicyError::NeedsWorkspacePreset);
        }
        let published = || self.network.publish.iter().chain(&self.optional.publish);
        for allowed in self.network_rules().loopback_ports() {
            if published().any(|port| [port.host, port.inside].contains(&allowed.port())) {
                return Err(PolicyError::PublishedAndAllowed(allowed.port()));
            }
        }
        let Files { read, write, hide, hide_ungranted, protect, search, sockets, .. } = &self.files;
        let Optional { read: may_read, write: may_write, .. } = &self.optional;
        let mut paths =
            [read, write, hide, hide_ungranted, protect, search, sockets, may_read, may_write]
                .into_iter()
                .flatten();
        let is_empty = |path: &PathBuf| path == Path::new("");
        let conflict = if paths.any(is_empty)
            || self.workspace.iter().chain(&self.home).chain(&self.stage).any(is_empty)
        {
            "a path is empty; write `.` for the directory itself"
        } else if self.preset != Preset::Workspace && self.files.search_depth.is_some() {
            "only the `workspace` preset searches; remove `search_depth`"
        } else if self.preset != Preset::Workspace && self.stage.is_some() {
            "only the `workspace` preset has a workspace to stage"
        } else if self.files.undo == Some(true) && self.preset != Preset::Workspace {
            "only the `workspace` preset has a project whose changes can be undone"
        } else if self.files.undo == Some(true) && self.stage.is_some() {
            "a stage leaves the workspace as it is, so there is nothing to undo; use one of the two"
        } else if self.limits.cpus.is_some_and(|cores| !cores.is_finite()) {
            "`cpus` is a number of cores, such as 1.5"
        } else if published().any(|port| port.host == 0 || port.inside == 0) {
            "port 0 cannot be published; name the port that the server inside listens on"
        } else if self.optional.secrets.iter().any(|name| !self.secrets.contains_key(name)) {
            "`optional.secrets` names a secret that has no table; give it its hosts under `secrets`"
        } else if self.env.pass.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            "`env.pass` takes names alone; put a value under `env.set`"
        } else {
            return Ok(self.network_rules().validate()?);
        };
        Err(PolicyError::Conflict(conflict))
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn parsed<T>(self, text: impl AsRef<str>, add: impl FnOnce(&mut Self, T)) -> Self
    where
        T: std::str::FromStr<Err = ParseError>,
    {
        self.with(|policy| match text.as_ref().parse() {
            Ok(value) => add(policy, value),
            Err(mistake) => drop(policy.context.first_mistake.get_or_insert(mistake)),
        })
    }
}
