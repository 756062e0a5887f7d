//! The modes that a case runs in, and which of them this host can offer.

use std::{fmt, fs};

use fumehood::Backend;
use fumehood::sandbox::{Limits, Sandbox, Spec};
use rustix::process::geteuid;

use crate::cases::{Broker, Case, Need};
use crate::differences;

const NOBODY: u32 = 65534;

#[derive(Clone, Copy)]
pub struct Mode {
    pub backend: Backend,
    as_root: bool,
    pub landlock_cap: Option<u32>,
    /// If not, the case runs under another program's seccomp listener.
    pub has_broker: bool,
}

/// Why each backend cannot start here, if it cannot.
pub struct Host {
    native: Option<String>,
    landlock: Option<String>,
    has_cgroups: bool,
    blocks_other_users: bool,
}

impl Mode {
    /// An older Landlock changes nothing about a refusal or a gap, and Docker hardly uses it.
    pub fn all_for(case: &'static Case) -> impl Iterator<Item = Self> {
        let backends = [Backend::Native, Backend::Landlock, Backend::Docker].into_iter();
        backends.filter(|backend| case.is_for(*backend)).flat_map(|backend| {
            let is_run_once = backend == Backend::Docker
                || matches!(case.needs, Need::Time | Need::NoCgroups | Need::SlowPrograms(_))
                || case.broker() != Broker::Usual
                || differences::of(backend, case).is_some();
            let caps: &[_] = match backend {
                _ if is_run_once => &[None],
                // Its namespaces already do what ABIs 4 and 6 add.
                Backend::Native => &[None, Some(2)],
                _ => &[None, Some(2), Some(4), Some(6)],
            };
            let with_cap = move |&landlock_cap| {
                [true, false].map(|as_root| Self {
                    backend,
                    as_root,
                    landlock_cap,
                    has_broker: true,
                })
            };
            let brokered =
                caps.iter().flat_map(with_cap).filter(|_| case.broker() != Broker::Without);
            // With neither mounts nor a broker, nothing in a workspace is withheld.
            let needs_none = case.broker() == Broker::Without
                || (case.broker() == Broker::Either && backend != Backend::Landlock);
            let without = [true, false].map(|as_root| Self {
                backend,
                as_root,
                landlock_cap: None,
                has_broker: false,
            });
            let skips_root = matches!(case.needs, Need::NoCgroups | Need::SlowPrograms(_));
            let all = brokered.chain(without.into_iter().filter(move |_| needs_none));
            // What an older Landlock lacks is the same for root.
            all.filter(move |mode| !(mode.as_root && (skips_root || mode.landlock_cap.is_some())))
        })
    }

    /// `None` for the harness's own.
    pub fn user_to_become(self) -> Result<Option<u32>, &'static str> {
        match (self.as_root, geteuid().is_root()) {
            (true, false) => Err("needs root"),
            (false, true) => Ok(Some(NOBODY)),
            _ => Ok(None),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let landlock = self.landlock_cap.map_or("newest".to_owned(), |abi| abi.to_string());
        let user = if self.as_root { "root" } else { "user" };
        match self.has_broker {
            true => write!(formatter, "{}::{user}::landlock_{landlock}", self.backend),
            false => write!(formatter, "{}::{user}::no_broker", self.backend),
        }
    }
}

impl Host {
    pub fn examine() -> Self {
        let start = |backend, limits| {
            let error = Sandbox::start(Spec::new().backend(backend).limits(limits)).err()?;
            error.to_string().lines().next().map(str::to_owned)
        };
        let mut limits = Limits::default();
        (limits.memory, limits.pids, limits.cpus) = (Some(64 << 20), Some(64), Some(1.0));
        let restriction =
            fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        Self {
            native: start(Backend::Native, Limits::default()),
            landlock: start(Backend::Landlock, Limits::default()),
            has_cgroups: start(Backend::Auto, limits).is_none(),
            blocks_other_users: restriction.is_ok_and(|value| value.trim() == "1"),
        }
    }

    pub fn lacks(&self, case: &Case, mode: Mode) -> Option<String> {
        let is_native = mode.backend == Backend::Native;
        let becomes_another = match mode.user_to_become() {
            Ok(user) => user.is_some(),
            Err(reason) => return Some(reason.to_owned()),
        };
        let can_delegate =
            self.has_cgroups && !(becomes_another && crate::harness::own_groups().is_empty());
        match if is_native { &self.native } else { &self.landlock } {
            Some(reason) => Some(reason.clone()),
            None if is_native && becomes_another && self.blocks_other_users => {
                Some("needs user namespaces for all users".to_owned())
            }
            None if case.needs == Need::Cgroups && !can_delegate => {
                Some("needs a delegated cgroup".to_owned())
            }
            None if case.needs == Need::NoCgroups && self.has_cgroups && !becomes_another => {
                Some("needs a user with no delegated cgroup".to_owned())
            }
            None => None,
        }
    }
}
