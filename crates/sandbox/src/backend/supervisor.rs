//! What a backend gives the rest of the crate.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::net::AddressFamily;

use crate::cgroup::Strikes;
use crate::command::Job;
use crate::control::{Channel, Opening};
use crate::native::Watch;
use crate::wire::Request;
use crate::worker::Worker;
use crate::{Enforcement, Plan, SpawnError};

/// What the caller keeps open inside every sandbox.
pub(crate) const FIRST_FILES: [(&CStr, OFlags); 3] =
    [(c"/", OFlags::PATH), (c"/proc/self/mountinfo", OFlags::RDONLY), (c"/dev/null", OFlags::RDWR)];

/// Owns a sandbox's processes. The defaults ask the init. Dropping it does as [`Self::destroy`].
pub(crate) trait Supervisor: Send + Sync {
    /// The socket to the init, or why there is none.
    fn control(&self) -> io::Result<&Channel>;

    /// The socket that takes the command's orders and reports its end, and its process id.
    fn spawn(&self, job: &Job<'_>) -> Result<(Channel, u32), SpawnError> {
        job.start_under(self.control()?)
    }

    /// The master side of a new pseudo-terminal.
    fn open_terminal(&self) -> io::Result<OwnedFd> {
        let flags = (OFlags::RDWR | OFlags::NOCTTY).bits().into();
        self.control()?.borrow(Request::Open { flags, mode: 0, path: c"/dev/pts/ptmx" })
    }

    /// A TCP socket on the sandbox's own loopback.
    fn socket(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        self.control()?.borrow(Request::TcpSocket { family: family.as_raw().into() })
    }

    fn strikes(&self) -> Strikes;

    /// Makes every process end, without waiting for that.
    fn kill(&self);

    /// Returns once no process can act. Nothing may be left if the caller then exits.
    fn end(&self) {
        self.destroy();
    }

    /// Returns once nothing is left of the sandbox. It can be called again.
    fn destroy(&self);
}

/// A sandbox that is ready for commands.
pub(crate) struct Started {
    pub supervisor: Box<dyn Supervisor>,
    pub enforcement: Enforcement,
    /// The mounts that the host can undo by replacing a file.
    pub watch: Watch,
    /// The [`FIRST_FILES`], if the backend has already asked for them.
    pub opening: Option<Opening<3>>,
    /// A thread that the backend has finished with.
    pub worker: Option<Worker>,
    pub env: BTreeMap<OsString, OsString>,
    pub current_dir: PathBuf,
}

impl Started {
    /// With nothing to watch, and the plan's own variables and working folder.
    pub fn new(
        supervisor: impl Supervisor + 'static,
        enforcement: Enforcement,
        plan: &Plan,
    ) -> Self {
        Self {
            supervisor: Box::new(supervisor),
            enforcement,
            watch: Watch::default(),
            opening: None,
            worker: None,
            env: plan.env.clone(),
            current_dir: plan.current_dir.clone(),
        }
    }
}
