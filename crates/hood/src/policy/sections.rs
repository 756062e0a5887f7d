//! The tables of the policy file. Their doc comments are the schema's descriptions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use fumehood_egress::{HostPattern, RequestRule};
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::de::value::Error;
use serde::{Deserialize, Serialize};

use super::{Bytes, Published, Time};

/// The grants that a policy starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Preset {
    /// All of `system`, package caches, git's identity, and a writable workspace whose key files are
    /// hidden and whose git hooks and start-up files are protected.
    #[default]
    Workspace,
    /// System programs, toolchains from `PATH`, a private home and `/tmp`, and harmless variables.
    System,
    /// Nothing.
    Empty,
}

/// Whether connections go through a company's proxy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Upstream {
    /// Through the one that the caller's `https_proxy` and like variables name, if they do.
    #[default]
    Environment,
    /// Directly.
    None,
    /// Like `environment`, but that proxy resolves names, so only it can keep an allowed name from
    /// leading to a private address.
    DangerResolving,
}

/// What the `docker` backend runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Docker {
    /// An image that the daemon already has. It supplies the programs.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<String>,
    /// A runtime that the daemon knows, such as `runsc`.
    #[serde(skip_serializing_if = "is_default")]
    pub runtime: Option<String>,
    /// A Docker network to join, in place of host rules.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<String>,
    /// A container for each command, where descriptors cannot cross to the daemon. It is weaker.
    #[serde(skip_serializing_if = "is_default")]
    pub danger_container_per_command: bool,
}

/// Files beyond the preset's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Files {
    /// Files and directories to read and execute.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<PathBuf>,
    /// Files and directories to change.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<PathBuf>,
    /// Paths or globs to show as empty.
    #[serde(skip_serializing_if = "is_default")]
    pub hide: Vec<PathBuf>,
    /// Directories to show as empty, but for what is granted beneath them.
    #[serde(skip_serializing_if = "is_default")]
    pub hide_ungranted: Vec<PathBuf>,
    /// Paths or globs to keep read-only.
    #[serde(skip_serializing_if = "is_default")]
    pub protect: Vec<PathBuf>,
    /// Granted directories in which key files are hidden and start-up files protected, as they are
    /// found at the start.
    #[serde(skip_serializing_if = "is_default")]
    pub search: Vec<PathBuf>,
    /// The host's unix sockets to connect to.
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: Vec<PathBuf>,
    /// How many directories deep the preset looks for names to hide and protect. The default is 4.
    #[serde(skip_serializing_if = "is_default")]
    pub search_depth: Option<u8>,
    /// Whether the preset grants the toolchains on `PATH` and their caches. The default is true.
    #[serde(skip_serializing_if = "is_default")]
    pub toolchains: Option<bool>,
    /// Whether the project's package and build caches are kept between runs, in the user's cache
    /// directory. The default is true on the command line, and false in the library.
    #[serde(skip_serializing_if = "is_default")]
    pub caches: Option<bool>,
    /// Whether what commands change is kept, for `fumehood undo`. The default is true for
    /// `fumehood agent --tools all`, and otherwise false.
    #[serde(skip_serializing_if = "is_default")]
    pub undo: Option<bool>,
    /// How much one run may keep for that. The default is 4GiB.
    #[serde(skip_serializing_if = "is_default")]
    pub undo_limit: Option<Bytes>,
}

/// Rules that apply where they can, and do not stop a run where they cannot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Optional {
    /// Like `files.read`, for paths that exist.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<PathBuf>,
    /// Like `files.write`, for paths that exist.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<PathBuf>,
    /// Like `files.sockets`, for paths that exist.
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: Vec<PathBuf>,
    /// Like `env.files`, for paths that exist.
    #[serde(skip_serializing_if = "is_default")]
    pub env_files: Vec<PathBuf>,
    /// Like `network.publish`, for ports that are free.
    #[serde(skip_serializing_if = "is_default")]
    pub publish: Vec<Published>,
    /// The names of the `secrets` that are left out when they have no value.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
}

/// Variables beyond the preset's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Env {
    /// The caller's variables to pass on.
    #[serde(skip_serializing_if = "is_default")]
    pub pass: Vec<String>,
    /// Variables to set.
    #[serde(skip_serializing_if = "is_default")]
    pub set: BTreeMap<String, String>,
    /// Dotenv files. Their settings are set, and their secrets are left out unless `secrets` or
    /// `env.pass` names them.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<PathBuf>,
}

/// What can be reached. An empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Network {
    /// Hosts with public addresses, and ports of the host's loopback.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Vec<HostPattern>,
    /// Hosts with any address.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_private: Vec<HostPattern>,
    /// Hosts that are refused, whatever else allows them.
    #[serde(skip_serializing_if = "is_default")]
    pub deny: Vec<HostPattern>,
    /// The only methods and paths that the hosts named here may receive.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Vec<RequestRule>,
    /// Ports of the sandbox's loopback to put on the host's, each as `PORT` or `"HOST_PORT:PORT"`.
    #[serde(skip_serializing_if = "is_default")]
    pub publish: Vec<Published>,
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: Upstream,
    /// PEM files with more CAs to trust.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_ca: Vec<PathBuf>,
}

/// How much can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// For each command.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Time>,
    /// Between SIGTERM and SIGKILL. The default is 5s.
    #[serde(skip_serializing_if = "is_default")]
    pub grace: Option<Time>,
    /// For the whole sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Bytes>,
    /// Processes and threads, for the whole sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub pids: Option<u32>,
    /// Processor time in cores, for the whole sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub cpus: Option<f64>,
    /// A delegated cgroup v2 directory to use in place of the caller's own group.
    #[serde(skip_serializing_if = "is_default")]
    pub cgroup: Option<PathBuf>,
}

/// What comes out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Output {
    /// Redact recognisable tokens too. Secrets always are.
    #[serde(skip_serializing_if = "is_default")]
    pub redact: bool,
    /// A file to append events to, as JSON Lines.
    #[serde(skip_serializing_if = "is_default")]
    pub audit: Option<PathBuf>,
    /// Print no denials and gaps on the command line.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: bool,
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(name.into_deserializer())
    }
}

impl FromStr for Upstream {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(name.into_deserializer())
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
