//! What every sandbox of a plugin's starts from.

use anyhow::{Context, Result};
use bytesize::ByteSize;
use fumehood::egress::proxy;
use fumehood::{Event, Hood, Policy, sandbox};

use crate::log;

/// The options that limit a sandbox.
#[derive(clap::Args)]
pub struct Limits {
    /// Memory for each sandbox [default: 512MiB for a server, 2GiB for an install]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Processes and threads for each sandbox
    #[arg(long, value_name = "N", default_value_t = 256)]
    pids: u32,
    /// Run without memory and pid limits. A plugin can then use up both
    #[arg(long, conflicts_with_all = ["memory", "pids"])]
    danger_no_limits: bool,
}

impl Limits {
    /// The system's programs, and nothing of the operator's. Call it once: it may move this process
    /// to another cgroup.
    pub fn policy(&self, default_memory: ByteSize) -> Policy {
        let policy = Policy::system().fall_back().without_toolchains();
        if policy.has_fallen_back() {
            log::note(
                "using the landlock backend, since this host forbids namespaces; other programs here \
                 can reach a plugin's server",
            );
        }
        if self.danger_no_limits {
            return policy;
        }
        let memory = self.memory.unwrap_or(default_memory).as_u64();
        let policy = policy.memory(memory).pids(self.pids);
        match sandbox::delegate_own_cgroup() {
            Some(group) => policy.cgroup(group),
            None => policy,
        }
    }
}

/// Fails with the cause and the fix if this host cannot enforce `policy`.
pub async fn check(policy: &Policy) -> Result<()> {
    let hood = match Hood::start(policy.clone()).await {
        Err(error @ fumehood::Error::Sandbox(sandbox::StartError::Limit { .. })) => Err(error)
            .context("cannot limit plugins (delegate a cgroup, or add --danger-no-limits)"),
        started => started.context("cannot confine plugins"),
    }?;
    if hood.enforcement().gaps.iter().any(|gap| gap.name.starts_with("sampled-")) {
        log::note("no cgroup is delegated, so limits are sampled, and a plugin can overshoot them");
    }
    Ok(())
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
