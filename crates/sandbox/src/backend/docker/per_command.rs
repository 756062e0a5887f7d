//! A container for each command, through the Engine API alone: for a daemon on another machine or in
//! a virtual one, and for a runtime that passes no descriptors.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error::{DockerContainerWaitError, RequestTimeoutError};
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{AttachContainerOptions, KillContainerOptions};
use futures_util::StreamExt;
use rustix::net::{SendFlags, send};
use tokio::net::UnixDatagram;
use tokio::time::{Instant, sleep_until, timeout};

use super::engine::{self, Engine, Failure};
use super::layout::{self, Layout, Source};
use super::{User, report, settings, streams};
use crate::backend::{Started, Supervisor};
use crate::cgroup::Strikes;
use crate::command::Job;
use crate::control::Channel;
use crate::plan::Kind;
use crate::wire::{HEADER_BYTES, Order, Reply};
use crate::{Container, Origin, Plan, SpawnError, StartError};

const NO_INIT: &str = "descriptors cannot cross to this Docker daemon's containers, so it can only \
                       run commands, with standard streams";
/// How long a command that was cut short waits for a stalled reader.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(2);

struct OneShot {
    engine: Arc<Engine>,
    settings: ContainerCreateBody,
    layout: Option<Layout>,
    state: Arc<State>,
}

struct State {
    /// The containers that exist, or `None` once the sandbox has ended.
    live: Mutex<Option<BTreeSet<String>>>,
    killed_for_memory: AtomicU64,
}

/// Does for one container what a shepherd in the init does for a process.
struct Shepherd {
    docker: Docker,
    id: String,
    timeout: Option<Duration>,
    grace: Duration,
    kill_on_close: bool,
    state: Arc<State>,
}

/// `layout` is `None` if the daemon cannot see this machine's files.
pub(super) fn start(
    plan: &Plan,
    container: &Container,
    user: User,
    engine: Arc<Engine>,
    layout: Option<Layout>,
) -> Result<Started, StartError> {
    for (path, entry) in plan.entries.iter() {
        let (cause, fix) = match entry.kind {
            Kind::Private | Kind::Hide(_) => continue,
            Kind::Generated(_) if entry.origin != Origin::User => continue,
            _ if layout.is_none() => (
                "the daemon cannot see this machine's files",
                "Use `--preset system` with no grants. With Docker Desktop, set TMPDIR to a shared folder.",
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
    let settings = match &layout {
        Some(Layout { mounts, pins, .. }) => {
            settings::confined(plan, container, user, mounts, pins)
        }
        None => {
            let private: BTreeMap<_, Source> = layout::private_folders(plan);
            settings::confined(plan, container, user, &private, &BTreeMap::new())
        }
    };
    let state =
        Arc::new(State { live: Mutex::new(Some(BTreeSet::new())), killed_for_memory: 0.into() });
    Ok(Started::new(
        OneShot { engine, settings, layout, state },
        report::one_shot(plan, user),
        plan,
    ))
}

impl OneShot {
    fn settings_for(
        &self,
        Job { command, .. }: &Job<'_>,
    ) -> Result<ContainerCreateBody, SpawnError> {
        let text = |text: &OsStr| {
            let text = text.to_str().filter(|text| !text.contains('\0'));
            text.map(str::to_owned)
                .ok_or(SpawnError::Invalid("the Engine API takes only UTF-8, with no NUL"))
        };
        let words = [&command.program].into_iter().chain(&command.arguments);
        let env =
            command.env.iter().map(|(name, value)| Ok(format!("{}={}", text(name)?, text(value)?)));
        let mut settings = ContainerCreateBody {
            entrypoint: Some(words.map(|word| text(word)).collect::<Result<_, _>>()?),
            env: Some(env.collect::<Result<_, SpawnError>>()?),
            working_dir: Some(text(command.current_dir.as_ref())?),
            open_stdin: Some(true),
            stdin_once: Some(true),
            ..self.settings.clone()
        };
        // A first process would ignore SIGTERM.
        settings.host_config.iter_mut().for_each(|host| host.init = Some(true));
        Ok(settings)
    }
}

impl Supervisor for OneShot {
    fn control(&self) -> io::Result<&Channel> {
        Err(io::Error::new(io::ErrorKind::Unsupported, NO_INIT))
    }

    fn spawn(&self, job: &Job<'_>) -> Result<(Channel, u32), SpawnError> {
        let [(0, input), (1, output), (2, errors)] = job.placed else {
            return Err(SpawnError::Invalid(NO_INIT));
        };
        let (input, outputs) = (
            input.try_clone_to_owned()?,
            [output.try_clone_to_owned()?, errors.try_clone_to_owned()?],
        );
        let (ours, theirs) = Channel::pair()?;
        rustix::io::ioctl_fionbio(&theirs, true).map_err(io::Error::from)?;
        let failed = |failure| SpawnError::Io(io::Error::other(self.engine.explain(failure)));

        let created = self.engine.create(self.settings_for(job)?).map_err(failed)?;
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
        self.state.live().as_mut().ok_or(SpawnError::Ended)?.insert(created.id.clone());
        created.start().map_err(failed)?;

        let shepherd = Shepherd {
            docker: self.engine.docker.clone(),
            id: created.keep(),
            timeout: job.command.timeout,
            grace: job.command.grace,
            kill_on_close: job.kill_on_close,
            state: Arc::clone(&self.state),
        };
        self.engine.begin(async move {
            let feeding = tokio::spawn(streams::feed(input, attached.input));
            let (docker, id) = (shepherd.docker.clone(), shepherd.id.clone());
            let draining = tokio::spawn(async move {
                if streams::drain(attached.output, outputs).await.is_err() {
                    signal(&docker, &id, libc::SIGPIPE as u64).await;
                }
            });
            let caller = UnixDatagram::from_std(theirs.into())
                .map_err(|error| Failure::Api(error.into()))?;
            let (reply, was_cut_short) = shepherd.supervise(&caller).await;
            feeding.abort();
            let _ =
                timeout(if was_cut_short { LAST_OUTPUT_PATIENCE } else { Duration::MAX }, draining)
                    .await;
            shepherd.finish().await;
            let _ = send(&caller, &reply.encode(), SendFlags::NOSIGNAL);
            Ok(())
        });
        Ok((ours, 1))
    }

    fn strikes(&self) -> Strikes {
        Strikes { memory: self.state.killed_for_memory.load(Ordering::Relaxed), pids: 0 }
    }

    fn kill(&self) {
        let live = self.state.live().take();
        live.iter().flatten().for_each(|id| self.engine.remove(id));
    }

    fn destroy(&self) {
        self.kill();
        self.layout.iter().for_each(|layout| layout.scratch.remove());
    }
}

impl Drop for OneShot {
    fn drop(&mut self) {
        self.destroy();
    }
}

impl State {
    fn live(&self) -> MutexGuard<'_, Option<BTreeSet<String>>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shepherd {
    /// How the command ended, and whether it was told to.
    async fn supervise(&self, caller: &UnixDatagram) -> (Reply, bool) {
        const KILL: u64 = libc::SIGKILL as u64;
        let after = |time: Duration| Instant::now().checked_add(time);
        let mut deadline = self.timeout.and_then(after);
        let (mut timed_out, mut is_ending, mut is_heard) = (false, false, true);
        let mut sent = Vec::new();
        let ended = loop {
            let mut waits = self.docker.wait_container(&self.id, None);
            let order = tokio::select! {
                ended = waits.next() => match ended {
                    Some(Ok(ended)) => break Some(ended.status_code),
                    Some(Err(DockerContainerWaitError { code, .. })) => break Some(code),
                    Some(Err(RequestTimeoutError)) => continue,
                    _ => break None,
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    timed_out |= !is_ending;
                    deadline = None;
                    Some(if is_ending { Order::Kill } else { Order::Terminate })
                }
                order = next_order(caller), if is_heard => {
                    is_heard = order.is_some();
                    order.or(self.kill_on_close.then_some(Order::Kill))
                }
            };
            let number = match order {
                Some(Order::Signal(number) | Order::SignalGroup(number)) => number,
                Some(Order::Terminate) if !is_ending => {
                    (is_ending, deadline) = (true, after(self.grace));
                    libc::SIGTERM as u64
                }
                Some(Order::Kill) => KILL,
                _ => continue,
            };
            sent.push(number);
            signal(&self.docker, &self.id, number).await;
        };
        // The API reports a signal as a shell does, so only one that was sent from here is known.
        let wait_status = match ended.map(|code| code as u64 & 0xff) {
            Some(code) if sent.contains(&code.wrapping_sub(128)) => code - 128,
            Some(code) => code << 8,
            None => KILL,
        };
        (Reply::Ended { wait_status, timed_out }, ended.is_none() || !sent.is_empty())
    }

    async fn finish(&self) {
        let found = self.docker.inspect_container(&self.id, None).await;
        if found.is_ok_and(|found| found.state.and_then(|state| state.oom_killed) == Some(true)) {
            self.state.killed_for_memory.fetch_add(1, Ordering::Relaxed);
        }
        engine::remove(&self.docker, &self.id).await;
        self.state.live().as_mut().map(|live| live.remove(&self.id));
    }
}

/// `None` once the caller has closed its end.
async fn next_order(caller: &UnixDatagram) -> Option<Order> {
    let mut message = [0; HEADER_BYTES];
    let length = caller.recv(&mut message).await.ok()?;
    Order::decode(&message[..length])
}

async fn signal(docker: &Docker, id: &str, number: u64) {
    let options = KillContainerOptions { signal: number.to_string() };
    let _ = docker.kill_container(id, Some(options)).await;
}
