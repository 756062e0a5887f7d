//! What every sandbox of a plugin's starts from.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use fumehood::egress::proxy;
use fumehood::{Command, Event, Hood, Policy, sandbox};

/// Names in the project that no plugin may read, at any depth.
const KEY_FILES: &str = "{.env,.env.*,.envrc,.dev.vars,.git-credentials,.netrc,.npmrc,.pgpass,.pypirc,\
    .vault-token,master.key,id_dsa,id_ecdsa,id_ed25519,id_rsa,.aws,.gnupg,.ssh}";

/// The options that limit a sandbox.
#[derive(clap::Args)]
pub struct Limits {
    /// Memory for each sandbox [default: 512MiB for a server, 2GiB for an install]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Processes and threads for each sandbox
    #[arg(long, value_name = "N", default_value_t = 256)]
    pids: u32,
    /// Run without memory and pid limits, where no cgroup is delegated. A plugin can then use up both
    #[arg(long, conflicts_with_all = ["memory", "pids"])]
    danger_no_limits: bool,
}

impl Limits {
    /// The system's programs, and nothing of the operator's. Call it once: it may move this process
    /// to another cgroup.
    pub fn policy(&self, default_memory: ByteSize) -> Policy {
        if self.danger_no_limits {
            return Policy::system();
        }
        let memory = self.memory.unwrap_or(default_memory).as_u64();
        let policy = Policy::system().memory(memory).pids(self.pids);
        match sandbox::delegate_own_cgroup() {
            Some(group) => policy.cgroup(group),
            None => policy,
        }
    }
}

/// Lets a server read the project, where key files look empty.
///
/// The `workspace` preset is for a project that commands write. It would also show the operator's
/// package caches and git identity, and leave visible a key file that git tracks.
pub fn grant_project(policy: Policy, project: &Path) -> Result<Policy> {
    let path = project.to_str().with_context(|| format!("the path {project:?} is not UTF-8"))?;
    // The project's own path may hold characters such as `[`, which must not act as a glob.
    let escaped = globset::escape(path).replace('\\', r"[\]");
    Ok(policy.read(project).hide(format!("{escaped}/**/{KEY_FILES}")))
}

/// Fails with the cause and the fix if this host cannot enforce `policy`.
pub async fn check(policy: &Policy) -> Result<()> {
    match Hood::start(policy.clone()).await {
        Err(error @ fumehood::Error::Sandbox(sandbox::StartError::Limit { .. })) => Err(error)
            .context("cannot limit plugins (delegate a cgroup, or add --danger-no-limits)"),
        started => started.map(drop).context("cannot confine plugins"),
    }
}

/// A command whose only variables are `PATH` and, if it has hosts, the proxy's.
pub fn command(hood: &Hood, program: &str) -> Command {
    // A relative entry would find a plugin's own `npm` in the working directory.
    let path = env::var_os("PATH").unwrap_or_default();
    let absolute: Vec<PathBuf> = env::split_paths(&path).filter(|it| it.is_absolute()).collect();
    let mut command = hood.command(program);
    command.env_clear().env("PATH", env::join_paths(absolute).unwrap_or_default());
    command
}

pub fn describe(event: &Event) -> String {
    match event {
        // Its own text goes on to name an option of `fumehood run`.
        Event::Network(proxy::Event::Denied(denial)) => {
            format!("denied {}: {}", denial.target, denial.reason)
        }
        _ => event.to_string(),
    }
}
