//! A container for each command, through the Engine API alone: for a daemon on another machine or in
//! a virtual one, and for a runtime that passes no descriptors.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::AttachContainerOptions;
use rustix::net::{SendFlags, send};
use tokio::net::UnixDatagram;
use tokio::time::timeout;

use super::engine::Engine;
use super::failure::Failure;
use super::layout::{self, Layout};
use super::subreaper::Subreaper;
use super::user::User;
use super::{report, settings, streams};
use crate::backend::confinement::{Confinement, Edit, Names, OpenFor};
use crate::backend::job::{Job, Spawned};
use crate::backend::linux::kernel::cgroup::LimitEvents;
use crate::backend::linux::supervisor::{Channel, RunningCommand, Streams};
use crate::backend::linux::wire::Reply;
use crate::enforcement::Enforcement;
use crate::error::{SpawnError, StartError};
use crate::event::Reporter;
use crate::plan::{Kind, Plan};
use crate::spec::{Container, Limits, Origin};

const NO_INIT: &str =
    "with a container for each command, the sandbox can only run commands, with standard streams";
/// How long a command that was told to end waits for a stalled reader.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(2);

struct PerCommand {
    engine: Arc<Engine>,
    settings: ContainerCreateBody,
    limits: Limits,
    events: Arc<LimitEvents>,
    report: Reporter,
    /// `None` if the daemon cannot see this machine's files, and once the sandbox has ended.
    layout: Mutex<Option<Layout>>,
    containers: Arc<Containers>,
}

/// The ids of those that exist, or `None` once the sandbox has ended.
struct Containers(Mutex<Option<BTreeSet<String>>>);

pub(super) fn start(
    plan: &Plan,
    container: &Container,
    user: User,
    engine: Arc<Engine>,
    layout: Layout,
    report: Reporter,
) -> Result<(Arc<dyn Confinement>, Enforcement), StartError> {
    // The daemon looks for the sources of binds on its own machine, when a container is created.
    let trial = engine.create(settings::for_init(plan, container, user, &layout), &plan.limits);
    let layout = match trial {
        Ok(_) => Some(layout),
        Err(Failure::NoSource(source)) if layout.holds(&source) => None,
        Err(failure) => return Err(engine.explain(failure)),
    };
    check_grants(plan, user, layout.as_ref())?;
    let settings = match &layout {
        Some(Layout { mounts, pins, .. }) => {
            settings::confined(plan, container, user, mounts, pins)
        }
        None => {
            let private = layout::private_directories(plan);
            settings::confined(plan, container, user, &private, &BTreeMap::new())
        }
    };
    let sandbox = PerCommand {
        engine,
        settings,
        limits: plan.limits.clone(),
        events: Arc::default(),
        report,
        layout: Mutex::new(layout),
        containers: Arc::new(Containers(Mutex::new(Some(BTreeSet::new())))),
    };
    Ok((Arc::new(sandbox), report::per_command(plan, container, user)))
}

fn check_grants(plan: &Plan, user: User, layout: Option<&Layout>) -> Result<(), StartError> {
    for (path, entry) in plan.entries.iter() {
        let (cause, fix) = match entry.kind {
            Kind::Private | Kind::Hide(_) => continue,
            Kind::Generated(_) if entry.origin != Origin::User => continue,
            _ if layout.is_none() => (
                "the daemon cannot see this machine's files",
                "Grant nothing but the system. With Docker Desktop, set TMPDIR to a shared directory.",
            ),
            Kind::Socket(_) => (NO_INIT, "Remove that grant, or use a daemon on this machine."),
            Kind::Write(_) | Kind::Mapped { .. } if user.stands_in_for_root => (
                "commands do not run as root, and could not write root's files",
                "Run fumehood as another user.",
            ),
            _ => continue,
        };
        return Err(StartError::Docker {
            cause: format!("{path:?} cannot be granted: {cause}"),
            fix: fix.into(),
        });
    }
    Ok(())
}

impl PerCommand {
    fn settings_for(&self, job: &Job) -> Result<ContainerCreateBody, SpawnError> {
        let text = |text: &OsStr| {
            let text = text.to_str().filter(|text| !text.contains('\0'));
            text.map(str::to_owned)
                .ok_or(SpawnError::Invalid("the Engine API takes only UTF-8, with no NUL"))
        };
        let words = [&job.program].into_iter().chain(&job.arguments);
        let env =
            job.env.iter().map(|(name, value)| Ok(format!("{}={}", text(name)?, text(value)?)));
        let mut settings = ContainerCreateBody {
            entrypoint: Some(words.map(|word| text(word)).collect::<Result<_, _>>()?),
            env: Some(env.collect::<Result<_, SpawnError>>()?),
            working_dir: Some(text(job.current_dir.as_ref())?),
            open_stdin: Some(true),
            stdin_once: Some(true),
            ..self.settings.clone()
        };
        // A first process would ignore SIGTERM.
        if let Some(host) = &mut settings.host_config {
            host.init = Some(true);
        }
        Ok(settings)
    }
}

impl Confinement for PerCommand {
    fn spawn(&self, job: &Job) -> Result<Spawned, SpawnError> {
        if job.terminal.is_some() || !job.more_descriptors.is_empty() {
            return Err(SpawnError::Invalid(NO_INIT));
        }
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let mut streams = Streams::open(job, null.as_fd())?;
        let Ok([(_, input), (_, output), (_, errors)]) =
            <[_; 3]>::try_from(std::mem::take(&mut streams.theirs))
        else {
            return Err(SpawnError::Invalid(NO_INIT));
        };
        let (ours, theirs) = Channel::pair()?;
        rustix::io::ioctl_fionbio(&theirs, true).map_err(io::Error::from)?;
        let command =
            RunningCommand::new(ours, job, &self.events, self.events.counts(), &self.report);

        let failed = |failure| SpawnError::Io(io::Error::other(self.engine.explain(failure)));
        let created = self.engine.create(self.settings_for(job)?, &self.limits).map_err(failed)?;
        let (docker, id) = (self.engine.docker.clone(), created.id.clone());
        let every_stream = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attach = async move { Ok(docker.attach_container(&id, Some(every_stream)).await?) };
        let attached = self.engine.begin(attach).wait().map_err(failed)?;
        self.containers.lock().as_mut().ok_or(SpawnError::Ended)?.insert(created.id.clone());
        created.start().map_err(failed)?;

        let subreaper = Arc::new(Subreaper {
            docker: self.engine.docker.clone(),
            id: created.keep(),
            timeout: job.timeout,
            grace: job.grace,
            kill_on_close: job.kill_on_drop,
            limits: Arc::clone(&self.events),
        });
        let containers = Arc::clone(&self.containers);
        self.engine.begin(async move {
            let caller = UnixDatagram::from_std(theirs.into())
                .map_err(|error| Failure::Api(error.into()))?;
            let reply = attend(&subreaper, &caller, attached, input, [output, errors]).await;
            subreaper.remove_container().await;
            if let Some(ids) = containers.lock().as_mut() {
                ids.remove(&subreaper.id);
            }
            let _ = send(&caller, &reply.encode(), SendFlags::NOSIGNAL);
            Ok(())
        });
        Ok(streams.into_spawned(command))
    }

    fn open(&self, _: &Path, _: OpenFor) -> io::Result<File> {
        unsupported()
    }

    fn list(&self, _: &Path) -> io::Result<Names> {
        unsupported()
    }

    fn edit(&self, _: Edit<'_>) -> io::Result<()> {
        unsupported()
    }

    fn hide(&self, _: &Path, _: Option<Vec<u8>>) -> io::Result<bool> {
        unsupported()
    }

    fn open_terminal(&self) -> io::Result<OwnedFd> {
        unsupported()
    }

    fn listen(&self, _: SocketAddr) -> io::Result<TcpListener> {
        unsupported()
    }

    fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        unsupported()
    }

    fn while_suspended(&self, _: &mut dyn FnMut()) -> io::Result<()> {
        unsupported()
    }

    fn end(&self) {
        let ids = self.containers.lock().take();
        for id in ids.iter().flatten() {
            self.engine.remove(id);
        }
        *self.layout.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Containers {
    fn lock(&self) -> MutexGuard<'_, Option<BTreeSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Copies the command's streams until it has ended, and returns what to tell the caller.
async fn attend(
    subreaper: &Arc<Subreaper>,
    caller: &UnixDatagram,
    attached: AttachContainerResults,
    input: OwnedFd,
    outputs: [OwnedFd; 2],
) -> Reply {
    let feeding = tokio::spawn(streams::feed(input, attached.input));
    let signaller = Arc::clone(subreaper);
    let draining = tokio::spawn(async move {
        let drained = streams::drain(attached.output, outputs).await;
        if drained.is_err() {
            signaller.signal(libc::SIGPIPE as u64).await;
        }
        drained
    });
    let (ended, was_told_to_end) = subreaper.supervise(caller).await;
    feeding.abort();
    let patience = if was_told_to_end { LAST_OUTPUT_PATIENCE } else { Duration::MAX };
    match timeout(patience, draining).await {
        // Output that nobody reads is no failure, but output that was lost is.
        Ok(Ok(Err(lost))) if lost.kind() != io::ErrorKind::BrokenPipe => {
            Reply::Failed { errno: lost.raw_os_error().unwrap_or(libc::EIO) as u64 }
        }
        _ => ended,
    }
}

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, NO_INIT))
}
