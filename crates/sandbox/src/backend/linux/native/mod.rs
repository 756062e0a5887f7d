//! The native backend: namespaces, a new root, Landlock and seccomp. It enforces; it decides nothing.

mod handover;
mod kept_changes;
mod launch;
mod mounting;
#[path = "../pre_exec/perform.rs"]
mod perform;
mod read_grant;
mod report;
mod root;
#[path = "../pre_exec/step.rs"]
mod step;
#[path = "../monitor/guards.rs"]
mod watch;

use std::io;
use std::time::Duration;

use rustix::thread::ThreadNameSpaceType;

pub(crate) use self::launch::Launch;
use self::launch::Launched;
#[cfg(feature = "docker")]
pub(crate) use self::root::{EMPTY_FILE, EMPTY_FOLDER, SCRATCH};
use self::root::{Remainder, Root};
use self::step::{Node, Step};
pub(crate) use self::watch::Watch;
use crate::backend::{FIRST_FILES, Started, Supervisor};
use crate::cgroup::{Cgroup, Strikes};
use crate::control::Channel;
use crate::landlock::Abi;
use crate::sys::Process;
use crate::{Contents, Plan, StartError, seccomp};

/// How long the init gets to end every process by itself, before it is killed with them.
const ENDING_PATIENCE: Duration = Duration::from_secs(2);

/// The first process of a PID namespace, which takes the others with it when it ends.
struct Namespaced {
    control: Channel,
    init: Process,
    cgroup: Cgroup,
    _locks: Vec<kept_changes::Lock>,
}

pub(crate) fn start(launch: Launch, plan: &Plan) -> Result<Started, StartError> {
    let cgroup = Cgroup::create(&plan.limits)?;
    let abi = Abi::detect(plan.landlock_cap)?;
    let (mounting, Remainder { files, seals, locks }) = Root::compile(plan, abi)?;
    launch.proceed(mounting);

    // The child is mounting, so all that needs no init is done now.
    let opening = Some(launch.control.begin_opening(FIRST_FILES));
    let mut watch = Watch::new(plan);
    let confine = [
        Step::EnterRoot,
        Step::DropPrivileges,
        Step::Landlock,
        Step::Seccomp(seccomp::filter()),
        Step::ExecuteInit,
    ];
    let write =
        |(at, contents): (_, Contents)| Step::Make { at, node: Node::File(contents.into_made()) };
    let Launched { init, control, worker, lacks_overlays } =
        launch.finish(files.into_iter().map(write).collect(), seals.into_iter().chain(confine))?;

    cgroup.admit(init.id)?;
    let mut enforcement = report::enforcement(plan, abi, lacks_overlays);
    enforcement.mechanisms.extend(cgroup.mechanisms.iter().cloned());
    let handle = init.handle.try_clone().map_err(StartError::during("watch its mounts"))?;
    watch.entrance = Some((handle, ThreadNameSpaceType::USER | ThreadNameSpaceType::MOUNT));
    let supervisor = Namespaced { control, init, cgroup, _locks: locks };
    let started = Started::new(supervisor, enforcement, plan);
    Ok(Started { watch, opening, worker: Some(worker), ..started })
}

impl Supervisor for Namespaced {
    fn control(&self) -> io::Result<&Channel> {
        Ok(&self.control)
    }

    fn strikes(&self) -> Strikes {
        self.cgroup.strikes()
    }

    fn kill(&self) {
        self.init.kill();
    }

    /// This does not wait for the kernel to take the namespaces apart.
    fn end(&self) {
        if !self.control.end_everything(ENDING_PATIENCE) || self.cgroup.is_used() {
            self.destroy();
        }
    }

    fn destroy(&self) {
        self.init.kill();
        self.init.wait();
        self.cgroup.remove();
    }
}
