//! Enforces a sandbox's limits: by a cgroup where the host delegates one, and otherwise by sampling.

mod sampler;
mod usage;

use rustix::process::Pid;

use self::sampler::{INTERVAL, Sampled, Sampler};
use super::kernel::cgroup::{Cgroup, LimitEvents};
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::error::StartError;
use crate::spec::Limits;

/// The kernel's cap stays this far above a sampled limit, so that a sample meets the limit first and
/// the failure is named.
const HEADROOM_PROCESSES: u64 = 64;

/// Drop it once the sandbox's processes have gone.
pub(super) struct Limiter {
    cgroup: Cgroup,
    sampled: Sampled,
    sampler: Option<Sampler>,
}

impl Limiter {
    pub fn create(limits: &Limits) -> Result<Self, StartError> {
        let cgroup = Cgroup::create(limits)?;
        let sampled = Sampled {
            memory: limits.memory.filter(|_| !cgroup.limits_memory()),
            pids: limits.pids.filter(|_| !cgroup.limits_pids()).map(u64::from),
        };
        Ok(Self { cgroup, sampled, sampler: None })
    }

    /// The cap on processes for the kernel to keep, unless a cgroup does.
    pub fn process_cap(&self) -> Option<u64> {
        let above_limit = self.sampled.pids.map_or(0, |pids| pids + HEADROOM_PROCESSES);
        (!self.cgroup.limits_pids()).then(|| above_limit.max(Limits::DEFAULT_PIDS.into()))
    }

    /// The most that a file system in memory may hold, since no sample counts it.
    pub fn uncounted_bytes(&self) -> u64 {
        self.sampled.memory.unwrap_or(u64::MAX)
    }

    /// Puts the init, and all that it starts from now on, under the limits.
    pub fn admit(&mut self, init: Pid) -> Result<LimitEvents, StartError> {
        self.cgroup.admit(init)?;
        let events = self.cgroup.events();
        if self.sampled.memory.is_some() || self.sampled.pids.is_some() {
            let sampler = Sampler::start(init, self.sampled, events.tally());
            self.sampler = Some(sampler.map_err(StartError::during("watch its limits"))?);
        }
        Ok(events)
    }

    pub fn describe(&self, enforcement: &mut Enforcement) {
        let Enforcement { mechanisms, gaps, .. } = enforcement;
        mechanisms.extend(self.cgroup.mechanisms.iter().cloned());
        let sampling = format!("a sample every {} ms", INTERVAL.as_millis());
        if let Some(bytes) = self.sampled.memory {
            let by = format!("{sampling}, which kills the largest process above {bytes} bytes");
            mechanisms.push(Mechanism::new("memory", by));
            gaps.push(Gap::routine(
                "sampled-memory",
                "with no cgroup, commands can overshoot the memory limit by what they touch between \
                 two samples (some tens of MiB a core, and more with hundreds of processes); the \
                 kernel's buffers and unmapped files in memory are not counted",
            ));
        }
        if let Some((pids, cap)) = self.sampled.pids.zip(self.process_cap()) {
            let by = format!("{sampling}, which kills the largest command above {pids} threads");
            mechanisms.push(Mechanism::new("pids", by));
            let detail = format!(
                "with no cgroup, commands can overshoot the pid limit by what they start between two \
                 samples; for any user but root, the kernel stops them at about {cap}"
            );
            gaps.push(Gap::routine("sampled-pids", detail));
        }
    }
}
