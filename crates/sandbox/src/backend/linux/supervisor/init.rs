//! A handle on a sandbox's init.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::fs::{MemfdFlags, OFlags, memfd_create};
use rustix::process::{Pid, Signal, pidfd_send_signal};
use seccompiler::BpfProgram;

use super::channel::{Channel, nonsense};
use crate::backend::linux::wire::Request;
use crate::event::{Event, Reporter};

pub(crate) struct Init {
    pub control: Channel,
    /// As the caller's `/proc` knows it, if that does.
    pub id: Option<Pid>,
    /// Its pidfd, if it is the first process of a PID namespace and so takes the others with it. Any
    /// other init must be left to end the others itself.
    pub(super) leads_namespace: Option<OwnedFd>,
    pub(super) reporter: Reporter,
    was_killed: AtomicBool,
    /// Held while the sandbox is suspended.
    suspension: Mutex<()>,
}

impl Init {
    pub fn new(
        control: Channel,
        id: Option<Pid>,
        leads_namespace: Option<OwnedFd>,
        reporter: Reporter,
    ) -> Self {
        let (was_killed, suspension) = Default::default();
        Self { control, id, leads_namespace, reporter, was_killed, suspension }
    }

    /// Opens a path as a command would.
    pub fn open(&self, path: &CStr, flags: OFlags, mode: u64) -> io::Result<OwnedFd> {
        self.ask_for_descriptor(Request::Open { flags: flags.bits().into(), mode, path })
    }

    pub fn ask_for_descriptor(&self, request: Request<'_>) -> io::Result<OwnedFd> {
        self.control.ask(request, &[])?.ok_or_else(nonsense)
    }

    /// Has the init load these, which every later command then inherits.
    pub fn load_filters(&self, filters: &[BpfProgram]) -> io::Result<()> {
        filters.iter().try_for_each(|filter| self.send_filter(Request::Seccomp, filter))
    }

    /// Has every later command load this for itself. With `listens`, each then passes out a listener.
    pub fn set_command_filter(&self, filter: &BpfProgram, listens: bool) -> io::Result<()> {
        self.send_filter(Request::CommandFilter { listens }, filter)
    }

    fn send_filter(&self, request: Request<'_>, filter: &BpfProgram) -> io::Result<()> {
        let mut bytes = Vec::new();
        for instruction in filter {
            bytes.extend(instruction.code.to_ne_bytes());
            bytes.extend([instruction.jt, instruction.jf]);
            bytes.extend(instruction.k.to_ne_bytes());
        }
        self.control.ask(request, &[memory_file(&bytes)?.as_fd()]).map(drop)
    }

    /// Like [`Self::load_filters`], for a Landlock ruleset.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    pub fn restrict(&self, ruleset: BorrowedFd<'_>) -> io::Result<()> {
        self.control.ask(Request::Landlock, &[ruleset]).map(drop)
    }

    pub fn report(&self, event: Event) {
        (self.reporter)(event);
    }

    /// Makes every process end, without waiting for that.
    pub fn kill(&self) {
        self.was_killed.store(true, Ordering::SeqCst);
        // The init takes this as the caller's death.
        self.control.shutdown_writing();
        if let Some(pidfd) = &self.leads_namespace {
            let _ = pidfd_send_signal(pidfd, Signal::KILL);
        }
    }

    pub fn is_ending(&self) -> bool {
        self.was_killed.load(Ordering::SeqCst) || self.control.peer_finishes(Duration::ZERO)
    }

    /// Blocks while another thread has the sandbox suspended.
    pub fn lock_suspension(&self) -> MutexGuard<'_, ()> {
        self.suspension.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For what is too long for a message.
pub(super) fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(c"fumehood", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    Ok(file)
}
