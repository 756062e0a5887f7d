//! Catching signals, so that a hood is ended or stopped before its caller is.

use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::{fs, io};

use fumehood_sandbox::{Outcome, Sandbox, SpawnError};
use rustix::process::{Signal, getpid, kill_process};
use tokio::signal::unix::{self, SignalKind};

use crate::{Command, Hood};

/// The signals that end a process by default, except SIGKILL, SIGPIPE and those that a crash raises.
const ENDING: [Signal; 15] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::ABORT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::TERM,
    Signal::STKFLT,
    Signal::XCPU,
    Signal::XFSZ,
    Signal::VTALARM,
    Signal::PROF,
    Signal::IO,
    Signal::POWER,
];
/// These too. The C library keeps the first few for itself.
const REAL_TIME: RangeInclusive<i32> = if cfg!(target_env = "musl") { 35..=64 } else { 34..=64 };
/// The signals that stop a process by default, except SIGSTOP.
pub(super) const STOPPING: [Signal; 3] = [Signal::TSTP, Signal::TTIN, Signal::TTOU];

/// Catches the signals that would end this process, so that it can end its hood first. A process that
/// dies of one leaves in place any protected name that a command created.
///
/// Tokio never removes a signal handler, so this is for a program that exits afterwards.
///
/// ```no_run
/// use fumehood_hood::{EndingSignals, Hood, Policy};
///
/// # async fn work() -> Result<(), Box<dyn std::error::Error>> {
/// let hood = Hood::start(Policy::workspace(".")).await?;
/// let mut signals = EndingSignals::catch_for(&hood)?;
/// let outcome = match signals.race(hood.command("make").status()).await {
///     Ok(status) => status?,
///     Err(signalled) => signalled,
/// };
/// drop(hood);
/// std::process::exit(outcome.shell_status().into())
/// # }
/// ```
#[derive(Debug)]
pub struct EndingSignals {
    signals: Signals,
    /// The sandbox to suspend before this process stops.
    sandbox: Weak<Sandbox>,
}

/// Signals that are being caught, by number.
#[derive(Debug)]
pub(super) struct Signals(Vec<(i32, unix::Signal)>);

impl EndingSignals {
    /// Catches them from now on, except those that the process ignores, as under `nohup`.
    pub fn catch() -> io::Result<Self> {
        Ok(Self { signals: Signals::catch(ending())?, sandbox: Weak::new() })
    }

    /// Like [`Self::catch`], and also those that would stop this process, as Ctrl-Z does.
    ///
    /// # Security
    ///
    /// A thread of this process guards the hood's hidden and protected paths. During [`Self::race`], such
    /// a signal therefore stops all of the hood's processes first.
    pub fn catch_for(hood: &Hood) -> io::Result<Self> {
        let signals = Signals::catch(ending().chain(STOPPING.map(Signal::as_raw)))?;
        Ok(Self { signals, sandbox: Arc::downgrade(&hood.shared.sandbox) })
    }

    /// Runs `work` until it is done or a signal comes.
    ///
    /// # Errors
    ///
    /// With [`Outcome::Signalled`], once `work` has been dropped.
    pub async fn race<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Outcome> {
        let mut work = std::pin::pin!(work);
        loop {
            let signal = tokio::select! {
                biased;
                signal = self.signals.next() => signal,
                done = &mut work => return Ok(done),
            };
            if !is_among(signal, &STOPPING) {
                return Err(Outcome::Signalled(signal));
            }
            if let Some(sandbox) = self.sandbox.upgrade() {
                suspend(&sandbox);
            }
        }
    }

    /// Runs [`Command::foreground`], which deals with the signals that come meanwhile.
    pub async fn foreground(&mut self, command: &mut Command) -> Result<Outcome, SpawnError> {
        // One that has come already would never reach the command.
        if let Err(signalled) = self.race(async {}).await {
            return Ok(signalled);
        }
        let mut running = std::pin::pin!(command.foreground());
        loop {
            tokio::select! {
                biased;
                _ = self.signals.next() => {}
                outcome = &mut running => return outcome,
            }
        }
    }
}

impl Signals {
    /// Catches them from now on, except those that the process ignores.
    pub fn catch(signals: impl IntoIterator<Item = i32>) -> io::Result<Self> {
        let ignored = ignored_signals()?;
        let mut caught = Vec::new();
        for signal in signals {
            if ignored & (1 << (signal - 1)) == 0 {
                caught.push((signal, unix::signal(SignalKind::from_raw(signal))?));
            }
        }
        Ok(Self(caught))
    }

    pub async fn next(&mut self) -> i32 {
        poll_fn(|context| {
            for (signal, stream) in &mut self.0 {
                if stream.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// Stops the sandbox and then this process, and returns when both go on. If the sandbox cannot be
/// stopped, that is an event, and neither stops.
pub(super) fn suspend(sandbox: &Sandbox) {
    let _ = sandbox.while_suspended(|| {
        let _ = kill_process(getpid(), Signal::STOP);
    });
}

pub(super) fn is_among(signal: i32, signals: &[Signal]) -> bool {
    signals.iter().any(|listed| listed.as_raw() == signal)
}

/// The number of each signal that would end this process.
pub(super) fn ending() -> impl Iterator<Item = i32> {
    ENDING.into_iter().map(Signal::as_raw).chain(REAL_TIME)
}

/// A mask with bit N-1 for signal N. Asking `sigaction` would take `unsafe`.
fn ignored_signals() -> io::Result<u64> {
    let status = fs::read("/proc/self/status")?;
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    Ok(mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0))
}
