//! The broker's thread, and the caller's handle on it.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::{io, thread};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::{AtFlags, OFlags, RenameFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::files::{self, Files, Pending, Record, Request, Surroundings};
use super::listener::{Answer, Call, Listener};
use super::network::{Network, SocketCall};
use super::operation::{Name, New, Operation};
use super::process::Process;
use super::signals;
use crate::backend::confinement::{Edit, StrandedPaths};
use crate::event::{Event, Reporter};
use crate::guard::Denial;
use crate::plan::Plan;

/// How often pending work is looked at while no call arrives.
const PENDING_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(crate) struct Broker {
    files: Files,
    /// Where no namespace gives the sandbox one.
    pub network: Option<Arc<Network>>,
    /// Held while a call is judged and made, so that there is one at a time.
    pending: Mutex<Pending>,
    /// Held by the thread until it has reported what it refused.
    reporting: Mutex<()>,
    /// Those that the thread has yet to take over.
    arrivals: Mutex<Vec<Command>>,
    wake: OwnedFd,
    is_ending: AtomicBool,
    report: Reporter,
}

/// One command's part in the broker.
pub(crate) struct Brokered {
    broker: Arc<Broker>,
    record: Arc<Record>,
}

struct Command {
    listener: Listener,
    record: Arc<Record>,
}

impl Broker {
    /// `root` is the sandbox's. The thread runs until [`Self::end`].
    pub fn start(
        plan: &Plan,
        surroundings: Surroundings,
        root: OwnedFd,
        init: Option<Pid>,
        report: Reporter,
    ) -> io::Result<(Arc<Self>, thread::JoinHandle<()>)> {
        let files = Files::new(plan, surroundings, root, init)?;
        let network = |init| Arc::new(Network::new(init, plan.confines_sockets));
        let broker = Arc::new(Self {
            network: files.among_others.map(network),
            files,
            pending: Mutex::default(),
            reporting: Mutex::default(),
            arrivals: Mutex::default(),
            wake: eventfd(0, EventfdFlags::CLOEXEC)?,
            is_ending: AtomicBool::new(false),
            report,
        });
        let (served, (started, start)) = (Arc::clone(&broker), mpsc::channel());
        let thread = thread::Builder::new().name("fumehood-broker".into()).spawn(move || {
            let dropped = served.drop_capabilities();
            if started.send(dropped).is_ok() && dropped.is_ok() {
                served.serve();
            }
        })?;
        start.recv().map_err(io::Error::other)??;
        Ok((broker, thread))
    }

    /// Serves the calls that arrive on a new command's listener.
    pub fn adopt(self: &Arc<Self>, listener: OwnedFd) -> Brokered {
        let record = Arc::<Record>::default();
        let command = Command { listener: Listener::new(listener), record: Arc::clone(&record) };
        lock(&self.arrivals).push(command);
        self.wake();
        Brokered { broker: Arc::clone(self), record }
    }

    /// Opens a file as for a command. `None` means that the init is to, as the kernel would have.
    pub fn open(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<Option<OwnedFd>> {
        // A command's filter would not send this one here, and no file waits to be given its name.
        let may_change = flags.intersects(OFlags::RWMODE | OFlags::CREATE | OFlags::TRUNC);
        if !may_change && !self.files.brokers_reads && lock(&self.pending).is_empty() {
            return Ok(None);
        }
        match self.for_the_caller(&Operation::Open { name: Name::new(path, true), flags, mode })? {
            Answer::Descriptor { file, .. } => Ok(Some(file)),
            _ => Ok(None),
        }
    }

    /// Like [`Self::open`]. It returns whether it made the change.
    pub fn edit(&self, edit: Edit<'_>) -> io::Result<bool> {
        let entry = |path| Name::new(path, false);
        let operation = match edit {
            Edit::MakeDirectory(path) => {
                Operation::Make { name: entry(path), new: New::Directory { mode: 0o777 } }
            }
            Edit::RemoveFile(path) => {
                Operation::Remove { name: entry(path), flags: AtFlags::empty() }
            }
            Edit::RemoveDirectory(path) => {
                Operation::Remove { name: entry(path), flags: AtFlags::REMOVEDIR }
            }
            Edit::Rename { from, to } => {
                Operation::Rename { from: entry(from), to: entry(to), flags: RenameFlags::empty() }
            }
        };
        Ok(matches!(self.for_the_caller(&operation)?, Answer::Done))
    }

    /// From now on, commands can open what is beneath this real path for reading.
    pub fn allow_reading(&self, path: &Path) {
        lock(&self.files.late_reads).push(path.to_owned());
    }

    pub fn stranded(&self) -> StrandedPaths {
        let resolver = self.files.resolver(None);
        StrandedPaths {
            moved_out: self.files.moved_out.remaining(&resolver),
            made_beside: self.files.made_beside.remaining(&resolver),
        }
    }

    /// Call it once the sandbox's processes have gone.
    pub fn end(&self) {
        self.is_ending.store(true, Ordering::SeqCst);
        self.wake();
    }

    fn wake(&self) {
        let _ = rustix::io::write(&self.wake, &1_u64.to_ne_bytes());
    }

    fn serve(&self) {
        let mut commands = Vec::<Command>::new();
        while !self.is_ending.load(Ordering::SeqCst) {
            let timeout = (!lock(&self.pending).is_empty()).then_some(&PENDING_INTERVAL);
            let listeners = commands.iter().map(|it| PollFd::new(&it.listener, PollFlags::IN));
            let mut polled: Vec<_> = listeners.collect();
            polled.push(PollFd::new(&self.wake, PollFlags::IN));
            let outcome = poll(&mut polled, timeout);
            let _reporting = lock(&self.reporting);
            match outcome {
                Ok(0) => self.report(self.settle()),
                Ok(_) | Err(Errno::INTR) => {}
                // Every trapped call now fails.
                Err(_) => break,
            }
            let ready: Vec<_> = polled.iter().map(PollFd::revents).collect();
            let mut ready = ready.into_iter();
            commands.retain(|command| match ready.next() {
                Some(events) if events.contains(PollFlags::IN) => {
                    if let Some(call) = command.listener.receive() {
                        self.answer(&call, &command.record);
                    }
                    true
                }
                // Anything else means that the last of its processes has gone.
                events => events.is_some_and(|events| events.is_empty()),
            });
            if ready.next().is_some_and(|events| !events.is_empty()) {
                let _ = rustix::io::read(&self.wake, &mut [0; 8]);
                commands.append(&mut lock(&self.arrivals));
            }
        }
        self.report(self.settle());
        self.files.trees.shared.remove_all();
    }

    fn answer(&self, call: &Call, record: &Arc<Record>) {
        let process = Process::new(call.thread);
        if let Some(answer) = self.in_place_of_namespaces(call, &process, record) {
            return call.answer(answer);
        }
        let (answer, denials) = match Operation::decode(call, &process) {
            Ok(Some(operation)) => self.perform(&operation, Some((call, &process)), record),
            Ok(None) => (Ok(Answer::Continue), Vec::new()),
            // Where reads are not brokered, mounts stop all that the broker would.
            Err(_) if !self.files.brokers_reads => (Ok(Answer::Continue), Vec::new()),
            Err(errno) => (Err(errno), Vec::new()),
        };
        // First, so that whoever waits for the command has them when it ends.
        self.report(denials);
        call.answer(answer);
    }

    /// `None` unless it is a socket call or a signal, and the sandbox has no namespaces for those.
    fn in_place_of_namespaces(
        &self,
        call: &Call,
        process: &Process,
        record: &Arc<Record>,
    ) -> Option<Result<Answer>> {
        let (network, init) = self.network.as_ref().zip(self.files.among_others)?;
        let perform = &|operation: &Operation| {
            let (answer, denials) = self.perform(operation, Some((call, process)), record);
            self.report(denials);
            answer
        };
        let socket_call = SocketCall { network, files: &self.files, call, process, perform };
        socket_call.answer().or_else(|| signals::answer(call, init))
    }

    fn perform(
        &self,
        operation: &Operation,
        origin: Option<(&Call, &Process)>,
        record: &Arc<Record>,
    ) -> (Result<Answer>, Vec<Denial>) {
        let (files, pending, mut denials) = (&self.files, &mut *lock(&self.pending), Vec::new());
        files::settle(files, pending, &mut denials);
        // Before, so that no writer finds a reader that was killed. After, since this may be the other end.
        pending.fifos.answer_those_ready();
        let mut request = Request { files, pending, origin, record, denials: &mut denials };
        let answer = match files::perform(&mut request, operation) {
            Ok(Answer::Continue) if !files::can_continue(files, operation) => Err(Errno::ACCESS),
            answer => answer,
        };
        pending.fifos.answer_those_ready();
        (answer, denials)
    }

    fn for_the_caller(&self, operation: &Operation) -> io::Result<Answer> {
        let (answer, denials) =
            self.unprivileged(|| self.perform(operation, None, &Arc::default()))?;
        let last = denials.last().cloned();
        self.report(denials);
        answer.map_err(|errno| match last {
            Some(denial) if errno == Errno::ACCESS => io::Error::new(errno.kind(), denial),
            _ => errno.into(),
        })
    }

    fn settle(&self) -> Vec<Denial> {
        let (pending, mut denials) = (&mut *lock(&self.pending), Vec::new());
        pending.fifos.answer_those_ready();
        files::settle(&self.files, pending, &mut denials);
        denials
    }

    /// `pending` must not be held, since a callback may use the sandbox.
    fn report(&self, denials: Vec<Denial>) {
        for denial in denials {
            (self.report)(Event::Refused(denial));
        }
    }

    /// Capabilities belong to a thread, and the caller's own must keep its.
    fn unprivileged<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        thread::scope(|scope| {
            let work = || self.drop_capabilities().map(|()| work());
            let done = thread::Builder::new().spawn_scoped(scope, work)?.join();
            Ok(done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
        })
    }

    /// Commands have none, so the broker must not do more for them.
    fn drop_capabilities(&self) -> Result<()> {
        let kept = match self.files.stand_in {
            // Only to look at another user's processes and paths.
            Some(_) => CapabilitySet::SYS_PTRACE | CapabilitySet::DAC_READ_SEARCH,
            None => CapabilitySet::empty(),
        };
        let kept = kept & capabilities(None)?.permitted;
        let inheritable = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })
    }
}

impl Brokered {
    /// Judges what the command has left, and says whether it was told of a write that was then refused.
    pub fn was_misled(&self) -> bool {
        let Self { broker, record } = self;
        if !lock(&broker.pending).is_empty() {
            match broker.unprivileged(|| broker.settle()) {
                Ok(denials) => broker.report(denials),
                Err(_) => return true,
            }
        }
        let was_misled = !record.misled().is_empty();
        if was_misled {
            // The thread may have judged the file first, and the reason must come before the failure.
            drop(lock(&broker.reporting));
        }
        was_misled
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
