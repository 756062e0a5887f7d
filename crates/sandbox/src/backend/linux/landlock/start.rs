//! Starts the init, confined, from memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ::landlock::AccessFs;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, ptsname, unlockpt};
use rustix::thread::{CapabilitySet, capabilities};

use super::stand_ins::StandIns;
use super::{refusals, report, ruleset};
use crate::backend::accounts;
use crate::backend::confinement::Started;
use crate::backend::linux::broker::{SharedDirectory, Surroundings};
use crate::backend::linux::confine;
use crate::backend::linux::kernel::landlock::{self, Abi, Ruleset};
use crate::backend::linux::kernel::{diagnosis, processes, seccomp};
use crate::backend::linux::limits::Limiter;
use crate::backend::linux::own_files::INIT_PROGRAM;
use crate::backend::linux::pre_exec::{self, ChildProcess, Program, Shortfalls, Step};
use crate::backend::linux::scratch::Scratch;
use crate::backend::linux::supervisor::{Channel, Init, Parts, Supervised, Terminals};
use crate::error::StartError;
use crate::event::Reporter;
use crate::plan::{Entry, Kind, Plan};
use crate::spec::Spec;

const SHM: &str = "/dev/shm";

pub(crate) fn start(plan: &Plan, report: Reporter) -> Result<Started, StartError> {
    let abi = Abi::detect(plan.landlock_cap)?;
    let mut limiter = Limiter::create(&plan.limits)?;
    let scratch =
        Scratch::create(project(plan)).map_err(StartError::during("make a directory in TMPDIR"))?;
    let stand_ins = StandIns::make(plan, scratch.path())
        .map_err(StartError::during("make its private directories"))?;

    let mut ruleset = ruleset::of(plan, abi)?;
    for (path, rights) in &stand_ins.grants {
        ruleset::allow_path(&mut ruleset, path, None, *rights)?;
    }
    let terminal = grant_a_terminal(&mut ruleset).ok();
    let mut own: Vec<_> = stand_ins.grants.iter().map(|(path, _)| path.clone()).collect();
    own.extend(terminal.as_ref().and_then(name_of_terminal));
    let shared = shared_directories(plan);
    for SharedDirectory { path, .. } in shared.iter().filter(|it| it.path != Path::new(SHM)) {
        // So that what commands build there runs. The broker still opens every file that is read.
        ruleset::allow_path(&mut ruleset, path, None, AccessFs::Execute | AccessFs::ReadFile)?;
    }
    let off_limits = Some(scratch.path().into());
    let surroundings = Surroundings { own, shared: shared.clone(), off_limits, stand_in: None };
    let ruleset =
        ruleset.into_descriptor().map_err(StartError::during("make its Landlock ruleset"))?;

    let (control, theirs) =
        Channel::pair_for_child().map_err(StartError::during("make its control socket"))?;
    let (process, shortfalls) = launch(limiter.process_cap(), &ruleset, theirs)?;
    let limits = limiter.admit(process.id)?;
    let init = Init::new(control, Some(process.id), None, report);
    // These name the init's process id, which is known only now. No command has run yet.
    let filters = seccomp::compile(&refusals::all(plan, abi, process.id));
    init.load_filters(&filters).map_err(StartError::during("reach its init"))?;

    let mut enforcement = report::enforcement(plan, abi, &shared, shortfalls);
    limiter.describe(&mut enforcement);
    let parts = Parts {
        init,
        namespaces: None,
        limits,
        terminals: Terminals::Hosts { granted: Mutex::new(terminal) },
        surroundings,
        mount_later: None,
        inspects_opens: refusals::inspects_opens(abi),
        // Dropped in this order: the others can be removed only once the processes have gone.
        resources: Box::new((process, limiter, scratch)),
    };
    let (mut env, mut current_dir) = (plan.env.clone(), plan.current_dir.clone());
    stand_ins.point_at(&mut env, &mut current_dir);
    Ok(Started {
        confinement: Arc::new(Supervised::new(plan, parts)?),
        enforcement,
        env,
        current_dir,
        stand_ins: stand_ins.places,
    })
}

/// The outermost writable tree that holds the working directory.
fn project(plan: &Plan) -> Option<&Path> {
    let holds_it = |(path, entry): &(&PathBuf, &Entry)| {
        matches!(entry.kind, Kind::Write(_)) && plan.current_dir.starts_with(path)
    };
    plan.entries.iter().find(holds_it).map(|(path, _)| path.as_path())
}

fn shared_directories(plan: &Plan) -> Vec<SharedDirectory> {
    let is_private = |path: &&Path| {
        plan.displaced.get(*path).is_some_and(|entry| entry.kind == Kind::Private)
            && plan.entries.matching(path).is_none()
            && path.canonicalize().is_ok_and(|real| real == *path)
    };
    let paths = Spec::TEMPORARY_DIRECTORIES.map(Path::new).into_iter().filter(is_private);
    let share = |path: &Path| {
        // Names in `/dev/shm` are mostly random, and a container has none of the user's other programs.
        let has_users_names = path != Path::new(SHM) && !diagnosis::is_in_container();
        let uid = rustix::process::geteuid().as_raw();
        let words = || vec![uid.to_string(), accounts::user_name(uid)];
        let users_words = if has_users_names { words() } else { Vec::new() };
        SharedDirectory { path: path.to_owned(), users_words }
    };
    paths.filter(|_| plan.is_brokered()).map(share).collect()
}

/// The master side of a new pseudo-terminal, whose other side commands may open by name.
fn grant_a_terminal(ruleset: &mut Ruleset) -> io::Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let other_side = ioctl_tiocgptpeer(&master, flags)?;
    ruleset.allow(other_side.as_fd(), landlock::READ_DEVICE | landlock::WRITE_ONE_FILE)?;
    Ok(master)
}

fn name_of_terminal(master: &OwnedFd) -> Option<PathBuf> {
    Some(ptsname(master, Vec::new()).ok()?.into_string().ok()?.into())
}

fn launch(
    process_cap: Option<u64>,
    ruleset: &OwnedFd,
    control: OwnedFd,
) -> Result<(ChildProcess, Shortfalls), StartError> {
    let program = program().map_err(StartError::during("load its init"))?;
    let mut steps = vec![Step::RaiseOomScore];
    if let Some(cap) = process_cap {
        // With no user namespace, the limit counts the user's other processes too.
        let others = processes::count_on_machine().unwrap_or(0);
        steps.push(Step::LimitProcesses(others + cap));
    }
    // Others cannot do this, and with `no_new_privs` nobody gains anything from that set.
    if capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SETPCAP)) {
        steps.push(Step::EmptyBoundingSet);
    }
    let program = Program::File(program.as_fd());
    steps.extend(confine::and_execute(ruleset.as_fd(), control.as_fd(), program));
    pre_exec::run(0, &steps).map_err(|failure| StartError::Setup {
        step: failure.step(),
        cause: failure.errno().into(),
    })
}

fn program() -> io::Result<OwnedFd> {
    let create = |flags| memfd_create(c"fumehood-init", MemfdFlags::CLOEXEC | flags);
    let mut file = File::from(match create(MemfdFlags::EXEC) {
        // Before Linux 6.3 there is no such flag, and every such file can be executed.
        Err(Errno::INVAL) => create(MemfdFlags::empty())?,
        Err(Errno::ACCESS) => {
            return Err(io::Error::other(
                "`vm.memfd_noexec = 2` forbids running a program from memory; set it to 1, or use \
                 the native backend",
            ));
        }
        created => created?,
    });
    file.write_all(INIT_PROGRAM)?;
    // The child puts the control socket at descriptor 0 before it executes this.
    Ok(fcntl_dupfd_cloexec(file, 3)?)
}
