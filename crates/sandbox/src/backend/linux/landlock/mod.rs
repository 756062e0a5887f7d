//! The backend for hosts that block namespaces: Landlock, seccomp, and the init as a subreaper.

mod launch;
mod refusals;
mod report;
mod ruleset;
mod stand_ins;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::net::AddressFamily;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use self::ruleset::Ruleset;
use self::stand_ins::StandIns;
use crate::backend::{Scratch, Started, Supervisor};
use crate::cgroup::{Cgroup, Strikes};
use crate::control::Channel;
use crate::landlock::{self, Abi};
use crate::sys::Process;
use crate::{Plan, StartError, seccomp};

const TERMINAL_FLAGS: OpenptFlags =
    OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);

struct Subreaper {
    control: Channel,
    init: Process,
    cgroup: Cgroup,
    scratch: Scratch,
    /// The one terminal that commands can open again by name, as `/dev/stdout` does. A grant of all
    /// of `/dev/pts` would include the user's own.
    terminal: Mutex<Option<OwnedFd>>,
}

pub(crate) fn start(plan: &Plan) -> Result<Started, StartError> {
    let abi = Abi::detect(plan.landlock_cap)?;
    let cgroup = Cgroup::create(&plan.limits)?;
    let scratch = Scratch::create().map_err(StartError::during("make a folder in TMPDIR"))?;
    let stand_ins = StandIns::make(plan, scratch.path())
        .map_err(StartError::during("make its private folders"))?;

    let ruleset = Ruleset::of(plan, abi)?;
    for (path, rights) in &stand_ins.grants {
        ruleset.allow_path(path, None, *rights)?;
    }
    let terminal = openpt(TERMINAL_FLAGS).ok().filter(|master| {
        let other_side = unlockpt(master).and_then(|()| ioctl_tiocgptpeer(master, TERMINAL_FLAGS));
        let rights = landlock::READ_DEVICE | landlock::WRITE_ONE_FILE;
        other_side.is_ok_and(|other_side| ruleset.allow(other_side.as_fd(), rights).is_ok())
    });

    let (control, theirs) =
        Channel::pair().map_err(StartError::during("make its control socket"))?;
    let init = launch::init(theirs, ruleset.as_fd())?;
    let subreaper = Subreaper { control, init, cgroup, scratch, terminal: Mutex::new(terminal) };
    subreaper.cgroup.admit(subreaper.init.id)?;
    let filter = seccomp::refusing(&refusals::of_commands(abi, subreaper.init.id));
    subreaper.control.filter_commands(&filter).map_err(StartError::during("reach its init"))?;

    let mut enforcement = report::enforcement(plan, abi);
    enforcement.mechanisms.extend(subreaper.cgroup.mechanisms.iter().cloned());
    let mut started = Started::new(subreaper, enforcement, plan);
    stand_ins.point_at(&mut started.env, &mut started.current_dir);
    Ok(started)
}

impl Supervisor for Subreaper {
    fn control(&self) -> io::Result<&Channel> {
        Ok(&self.control)
    }

    fn open_terminal(&self) -> io::Result<OwnedFd> {
        let granted = self.terminal.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(granted.map_or_else(|| openpt(TERMINAL_FLAGS), Ok)?)
    }

    fn socket(&self, _: AddressFamily) -> io::Result<OwnedFd> {
        let why = "the landlock backend has no loopback of its own; use the native backend";
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }

    fn strikes(&self) -> Strikes {
        self.cgroup.strikes()
    }

    /// No namespace would end with the init, so it is never killed: it must end the others.
    fn kill(&self) {
        self.control.hang_up();
    }

    fn destroy(&self) {
        self.kill();
        self.init.wait();
        self.cgroup.remove();
        self.scratch.remove();
    }
}

impl Drop for Subreaper {
    fn drop(&mut self) {
        self.destroy();
    }
}
