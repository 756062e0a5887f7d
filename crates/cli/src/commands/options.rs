//! The options that make a policy. Flags add to the policy file.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::Result;
use fumehood::{Backend, Bytes, Policy, Preset, Time, Upstream};

use super::secret_options::SecretOptions;

const BACKEND: &str = "Backend";
const FILES: &str = "Files";
const ENVIRONMENT: &str = "Environment";
const NETWORK: &str = "Network";
const LIMITS: &str = "Limits";
const OUTPUT: &str = "Output";

#[derive(clap::Args)]
pub struct Options {
    /// The policy file [default: fumehood/policy.toml in your config folder, if it exists]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The grants to start from: workspace, system or empty [default: workspace]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,

    /// native, landlock, docker, or auto for native where it works and else landlock [default: native]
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

    /// The writable folder [default: this git repository, or else this folder]
    #[arg(long, value_name = "DIR", help_heading = FILES)]
    workspace: Option<PathBuf>,
    /// Keep the sandbox's home and package caches here between runs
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
    /// How many folders deep to look for names to hide and protect [default: 4]
    #[arg(long, value_name = "N", help_heading = FILES)]
    search_depth: Option<u8>,

    /// Pass a variable on, or set it
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = ENVIRONMENT)]
    env: Vec<String>,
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
    #[arg(long, value_name = "PORT", help_heading = NETWORK)]
    publish: Vec<u16>,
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
    /// A delegated cgroup v2 folder for these limits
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
    pub fn policy(&self) -> Result<Policy> {
        let file = self.policy.clone().or_else(default_file);
        let mut policy = file.map(Policy::load).transpose()?.unwrap_or_default().start_here();

        // A path on the command line starts from here; one in a file, from the workspace.
        type AddPath = fn(Policy, PathBuf) -> Policy;
        let paths: [(&[PathBuf], AddPath); 9] = [
            (self.workspace.as_slice(), Policy::workspace_dir),
            (self.home.as_slice(), Policy::home),
            (self.stage.as_slice(), Policy::stage),
            (&self.read, Policy::read),
            (&self.write, Policy::write),
            (&self.socket, Policy::socket),
            (&self.extra_ca, Policy::extra_ca),
            (self.cgroup.as_slice(), Policy::cgroup),
            (self.audit.as_slice(), Policy::audit),
        ];
        for (paths, add) in paths {
            policy = paths
                .iter()
                .try_fold(policy, |policy, path| absolute(path).map(|path| add(policy, path)))?;
        }
        for (patterns, add) in
            [(&self.hide, Policy::hide as AddPath), (&self.protect, Policy::protect)]
        {
            for pattern in patterns {
                let is_glob = pattern.to_string_lossy().contains(['*', '?', '[', '{']);
                let from_here = !is_glob || pattern.starts_with(".") || pattern.starts_with("..");
                policy = add(policy, if from_here { absolute(pattern)? } else { pattern.clone() });
            }
        }
        for variable in &self.env {
            policy = match variable.split_once('=') {
                Some((name, value)) => policy.env(name, value),
                None => policy.pass_env(variable),
            };
        }
        policy = self.secrets.add_to(policy);
        policy = self.allow.iter().fold(policy, Policy::allow);
        policy = self.allow_private.iter().fold(policy, Policy::allow_private);
        policy = self.deny.iter().fold(policy, Policy::deny);
        policy = self.publish.iter().copied().fold(policy, Policy::publish);
        policy = self.preset.into_iter().fold(policy, Policy::preset);
        policy = self.backend.into_iter().fold(policy, Policy::backend);
        policy = self.image.iter().fold(policy, Policy::image);
        policy = self.docker_runtime.iter().fold(policy, Policy::docker_runtime);
        policy = self.docker_network.iter().fold(policy, Policy::docker_network);
        policy = self.search_depth.into_iter().fold(policy, Policy::search_depth);
        policy = self.upstream.into_iter().fold(policy, Policy::upstream);
        policy = self.timeout.map(Into::into).into_iter().fold(policy, Policy::timeout);
        policy = self.grace.map(Into::into).into_iter().fold(policy, Policy::grace);
        policy = self.memory.map(Into::into).into_iter().fold(policy, Policy::memory);
        policy = self.pids.into_iter().fold(policy, Policy::pids);
        policy = self.cpus.into_iter().fold(policy, Policy::cpus);
        policy = self.danger_cap_landlock.into_iter().fold(policy, Policy::danger_cap_landlock);
        policy = if self.redact { policy.redact() } else { policy };
        policy = if self.quiet { policy.quiet() } else { policy };
        policy.validate()?;
        Ok(policy)
    }
}

/// Never one from the workspace: a repository must not grant itself anything.
fn default_file() -> Option<PathBuf> {
    let named =
        env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = named
        .or_else(|| Some(env::home_dir().filter(|home| home.is_absolute())?.join(".config")))?;
    Some(folder.join("fumehood/policy.toml")).filter(|file| file.symlink_metadata().is_ok())
}

/// A shell leaves the `~` of `--read=~/data` as it is, and the policy expands it.
pub(super) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if path.starts_with("~") { Ok(path.to_owned()) } else { path::absolute(path) }
}
