//! The options that make a policy. Flags add to the policy file.

use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use fumehood::{Backend, Bytes, Policy, Preset, Published, Time, Upstream};

use super::policy_files;
use super::secret_options::SecretOptions;

const BACKEND: &str = "Backend";
const FILES: &str = "Files";
const ENVIRONMENT: &str = "Environment";
const NETWORK: &str = "Network";
const LIMITS: &str = "Limits";
const OUTPUT: &str = "Output";

#[derive(clap::Args)]
pub struct Options {
    /// The policy file [default: fumehood/policy.toml in your config directory, if it exists]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Add the policy file fumehood/profiles/NAME.toml in your config directory (repeatable)
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// The grants to start from: workspace, system or empty [default: workspace]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,

    /// native, landlock, docker or auto [default: native, or landlock where the host forbids namespaces]
    #[arg(long, value_name = "NAME", help_heading = BACKEND)]
    backend: Option<Backend>,
    /// The Docker image, which supplies the programs
    #[arg(long, value_name = "NAME", help_heading = BACKEND)]
    image: Option<String>,
    /// A Docker runtime, such as runsc
    #[arg(long, value_name = "NAME", help_heading = BACKEND)]
    docker_runtime: Option<String>,
    /// A Docker network to join, in place of host rules
    #[arg(long, value_name = "NAME", help_heading = BACKEND)]
    docker_network: Option<String>,
    /// Give each command a container, for a remote daemon or a runtime such as runsc. It is weaker
    #[arg(long, help_heading = BACKEND)]
    danger_container_per_command: bool,

    /// The writable directory [default: this git repository, or else this directory]
    #[arg(long, value_name = "DIR", help_heading = FILES)]
    workspace: Option<PathBuf>,
    /// Keep the sandbox's whole home here between runs
    #[arg(long, value_name = "DIR", help_heading = FILES)]
    home: Option<PathBuf>,
    /// Keep changes to the workspace here, for `fumehood stage` to show, apply or discard
    #[arg(long, value_name = "DIR", help_heading = FILES)]
    stage: Option<PathBuf>,
    /// Let the command read this, even if the preset hides it
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    read: Vec<PathBuf>,
    /// Let the command change this, even if the preset protects it
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    write: Vec<PathBuf>,
    /// Show this path, or what this glob matches in the workspace, as empty
    #[arg(long, value_name = "GLOB", help_heading = FILES)]
    hide: Vec<PathBuf>,
    /// Keep this path, or what this glob matches in the workspace, read-only
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    protect: Vec<PathBuf>,
    /// Let the command connect to this unix socket
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    socket: Vec<PathBuf>,
    /// How many directories deep to look for names to hide and protect [default: no limit]
    #[arg(long, value_name = "N", help_heading = FILES)]
    search_depth: Option<u8>,
    /// Grant only the system's programs, and not the toolchains on PATH or their caches
    #[arg(long, help_heading = FILES)]
    no_toolchains: bool,
    /// Do not use or add to this project's kept package and build caches
    #[arg(long, help_heading = FILES)]
    fresh: bool,
    /// Keep what the command changes, for `fumehood changes` and `undo` [default for agent --tools all]
    #[arg(long, help_heading = FILES)]
    undo: bool,
    /// Keep nothing for `fumehood undo`
    #[arg(long, conflicts_with = "undo", help_heading = FILES)]
    no_undo: bool,
    /// The most to keep for that; a change that needs more is refused [default: 4GiB]
    #[arg(long, value_name = "SIZE", help_heading = FILES)]
    undo_limit: Option<Bytes>,

    /// Pass a variable on, or set it
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = ENVIRONMENT)]
    env: Vec<String>,
    /// Set the variables of a dotenv file, without the secrets that --secret or --env does not name
    #[arg(long, value_name = "FILE", help_heading = ENVIRONMENT)]
    env_file: Vec<PathBuf>,
    #[command(flatten)]
    secrets: SecretOptions,

    /// Allow a public host (ports 443 and 80 unless given), *.DOMAIN, or 127.0.0.1:PORT of this machine
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    allow: Vec<String>,
    /// Allow a host whose address is not public
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    allow_private: Vec<String>,
    /// Refuse a host, whatever else allows it
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    deny: Vec<String>,
    /// Put a port of the sandbox on this machine's loopback
    #[arg(long, value_name = "[HOST_PORT:]PORT", help_heading = NETWORK)]
    publish: Vec<Published>,
    /// A company proxy: environment, none or danger-resolving [default: environment]
    #[arg(long, value_name = "MODE", help_heading = NETWORK)]
    upstream: Option<Upstream>,
    /// Trust the certificates in this PEM file too
    #[arg(long, value_name = "FILE", help_heading = NETWORK)]
    extra_ca: Vec<PathBuf>,

    /// End the command after this long, such as 30s or 15m
    #[arg(long, value_name = "TIME", help_heading = LIMITS)]
    timeout: Option<Time>,
    /// The time between SIGTERM and SIGKILL [default: 5s]
    #[arg(long, value_name = "TIME", help_heading = LIMITS)]
    grace: Option<Time>,
    /// The most memory, such as 512MiB
    #[arg(long, value_name = "SIZE", help_heading = LIMITS)]
    memory: Option<Bytes>,
    /// The most processes and threads
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pids: Option<u32>,
    /// The most processor time, in cores
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    cpus: Option<f64>,
    /// A delegated cgroup v2 directory for these limits
    #[arg(long, value_name = "DIR", help_heading = LIMITS)]
    cgroup: Option<PathBuf>,

    /// Redact recognisable tokens from the output; secrets always are
    #[arg(long, help_heading = OUTPUT)]
    redact: bool,
    /// Append every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    audit: Option<PathBuf>,
    /// Do not print denials and gaps
    #[arg(long, short, help_heading = OUTPUT)]
    quiet: bool,

    /// Use no Landlock feature past this ABI, to test what older kernels get
    #[arg(long, value_name = "ABI", hide = true)]
    danger_cap_landlock: Option<u32>,
}

impl Options {
    /// The policy of these options alone.
    pub fn policy(&self) -> Result<Policy> {
        self.policy_with(None)
    }

    /// With what is saved for the project too, unless `--policy` names a whole one. It is for the
    /// user's own work, and not for a sandbox that is meant to have less.
    pub fn everyday_policy(&self) -> Result<Policy> {
        let policy = self.policy()?;
        match self.policy.is_none().then(|| policy_files::saved(&policy)).flatten() {
            Some(saved) => self.policy_with(Some(saved)),
            None => Ok(policy),
        }
    }

    /// Like what is saved, `fumehood allow` does not reach a run whose whole policy was named.
    #[cfg(target_os = "linux")]
    pub(super) fn everyday_grants(&self) -> super::control::Grants {
        use super::control::Grants;
        if self.policy.is_none() { Grants::Taken } else { Grants::Refused }
    }

    fn policy_with(&self, saved: Option<PathBuf>) -> Result<Policy> {
        let mut files = Vec::from_iter(self.policy.clone().or_else(policy_files::default));
        files.extend(saved);
        self.policy_from(files)
    }

    /// For a program that the user's everyday grants are not meant for: only what is named here.
    #[cfg(target_os = "linux")]
    pub fn named_policy(&self, default: Preset) -> Result<Policy> {
        let policy = self.policy_from(Vec::from_iter(self.policy.clone()))?;
        let names_none = self.policy.is_none() && self.preset.is_none() && self.workspace.is_none();
        Ok(if names_none { policy.preset(default) } else { policy })
    }

    fn policy_from(&self, mut files: Vec<PathBuf>) -> Result<Policy> {
        for name in &self.profile {
            files.push(policy_files::profile(name)?);
        }
        let mut policy = Policy::load_all(files)?;
        policy = policy.start_here().fall_back();
        policy = self.add_backend(policy);
        policy = self.add_files(policy)?;
        policy = self.add_environment(policy)?;
        policy = self.add_network(policy)?;
        policy = self.add_limits(policy)?;
        policy = self.add_output(policy)?;
        policy.validate()?;
        Ok(policy)
    }

    fn add_backend(&self, mut policy: Policy) -> Policy {
        if let Some(backend) = self.backend {
            policy = policy.backend(backend);
        }
        if let Some(name) = &self.image {
            policy = policy.image(name);
        }
        if let Some(name) = &self.docker_runtime {
            policy = policy.docker_runtime(name);
        }
        if let Some(name) = &self.docker_network {
            policy = policy.docker_network(name);
        }
        if self.danger_container_per_command {
            policy = policy.danger_container_per_command();
        }
        if let Some(abi) = self.danger_cap_landlock {
            policy = policy.danger_cap_landlock(abi);
        }
        policy
    }

    fn add_files(&self, mut policy: Policy) -> Result<Policy> {
        if let Some(preset) = self.preset {
            policy = policy.preset(preset);
        }
        if let Some(path) = &self.workspace {
            policy = policy.workspace_dir(absolute(path)?);
        }
        if let Some(path) = &self.home {
            policy = policy.home(absolute(path)?);
        }
        if let Some(path) = &self.stage {
            policy = policy.stage(absolute(path)?);
        }
        for path in &self.read {
            policy = policy.read(absolute(path)?);
        }
        for path in &self.write {
            policy = policy.write(absolute(path)?);
        }
        for pattern in &self.hide {
            policy = policy.hide(locate_pattern(pattern)?);
        }
        for pattern in &self.protect {
            policy = policy.protect(locate_pattern(pattern)?);
        }
        for path in &self.socket {
            policy = policy.socket(absolute(path)?);
        }
        if let Some(depth) = self.search_depth {
            policy = policy.search_depth(depth);
        }
        if self.no_toolchains {
            policy = policy.without_toolchains();
        }
        if self.fresh {
            policy = policy.fresh();
        }
        if self.undo {
            policy = policy.undo();
        }
        if self.no_undo {
            policy = policy.no_undo();
        }
        if let Some(bytes) = self.undo_limit {
            policy = policy.undo_limit(bytes.into());
        }
        Ok(policy)
    }

    fn add_environment(&self, mut policy: Policy) -> Result<Policy> {
        for path in &self.env_file {
            policy = policy.env_file(absolute(path)?);
        }
        for variable in &self.env {
            policy = match variable.split_once('=') {
                Some((name, value)) => policy.env(name, value),
                None => policy.pass_env(variable),
            };
        }
        Ok(self.secrets.add_to(policy))
    }

    fn add_network(&self, mut policy: Policy) -> Result<Policy> {
        for hosts in &self.allow {
            policy = policy.allow(hosts);
        }
        for hosts in &self.allow_private {
            policy = policy.allow_private(hosts);
        }
        for hosts in &self.deny {
            policy = policy.deny(hosts);
        }
        for port in &self.publish {
            policy = policy.publish_as(*port);
        }
        if let Some(upstream) = self.upstream {
            policy = policy.upstream(upstream);
        }
        for path in &self.extra_ca {
            policy = policy.extra_ca(absolute(path)?);
        }
        Ok(policy)
    }

    fn add_limits(&self, mut policy: Policy) -> Result<Policy> {
        if let Some(time) = self.timeout {
            policy = policy.timeout(time.into());
        }
        if let Some(time) = self.grace {
            policy = policy.grace(time.into());
        }
        if let Some(bytes) = self.memory {
            policy = policy.memory(bytes.into());
        }
        if let Some(count) = self.pids {
            policy = policy.pids(count);
        }
        if let Some(cores) = self.cpus {
            policy = policy.cpus(cores);
        }
        if let Some(path) = &self.cgroup {
            policy = policy.cgroup(absolute(path)?);
        }
        Ok(policy)
    }

    fn add_output(&self, mut policy: Policy) -> Result<Policy> {
        if self.redact {
            policy = policy.redact();
        }
        if let Some(path) = &self.audit {
            policy = policy.audit(absolute(path)?);
        }
        if self.quiet {
            policy = policy.quiet();
        }
        Ok(policy)
    }
}

/// A glob starts from the workspace, unless it starts with `.` or `..`.
fn locate_pattern(pattern: &Path) -> io::Result<PathBuf> {
    let is_glob = pattern.to_string_lossy().contains(['*', '?', '[', '{']);
    let is_from_here = !is_glob || pattern.starts_with(".") || pattern.starts_with("..");
    if is_from_here { absolute(pattern) } else { Ok(pattern.to_owned()) }
}

/// A path in a flag starts from the working directory, where one in a file starts from the workspace.
/// A shell leaves the `~` of `--read=~/data` as it is, and the policy expands it.
pub(super) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if path.starts_with("~") { Ok(path.to_owned()) } else { path::absolute(path) }
}
