//! Running a command as if it were the caller: its signals, its terminal's size, and Ctrl-Z.

use std::future::poll_fn;
use std::io::Read;
use std::task::Poll;
use std::time::Duration;
use std::{fs, io};

use fumehood_sandbox::Outcome;
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};
use tokio::signal::unix::{self, SignalKind};

use super::Child;
use super::command::copy_size;

const ENDING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
const FOR_THE_PROGRAM: [Signal; 2] = [Signal::USR1, Signal::USR2];
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(2);
const WITH_A_TERMINAL: [Signal; 2] = [Signal::WINCH, Signal::TSTP];

pub(super) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Catches them from now on, except those that the caller ignores, as under `nohup`.
    pub fn catch(has_terminal: bool) -> io::Result<Self> {
        let mut status = String::with_capacity(4096);
        fs::File::open("/proc/self/status")?.read_to_string(&mut status)?;
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let wanted = ENDING
            .into_iter()
            .chain(FOR_THE_PROGRAM)
            .chain(WITH_A_TERMINAL.into_iter().filter(|_| has_terminal));
        let wanted = wanted.filter(|signal| ignored.unwrap_or(0) >> (signal.as_raw() - 1) & 1 == 0);
        let catch =
            |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        wanted.map(catch).collect::<io::Result<_>>().map(Self)
    }

    pub async fn forward_until_end(mut self, child: &mut Child) -> io::Result<Outcome> {
        let signaller = child.signaller();
        loop {
            let signal = tokio::select! {
                state = child.inner.wait_or_suspended() => {
                    match state? {
                        Some(outcome) => return self.finish(child, outcome).await,
                        None => suspend_with(child).await?,
                    }
                    continue;
                }
                signal = self.next() => signal,
            };
            match signal {
                Signal::TERM => signaller.terminate()?,
                Signal::WINCH => child.terminal.iter().for_each(|terminal| copy_size(terminal)),
                _ if FOR_THE_PROGRAM.contains(&signal) => signaller.signal(signal.as_raw())?,
                _ => signaller.signal_group(signal.as_raw())?,
            }
        }
    }

    /// Waits for the last output to be read, unless the user or the clock has had enough.
    async fn finish(mut self, child: &mut Child, outcome: Outcome) -> io::Result<Outcome> {
        let was_cut_short = matches!(outcome, Outcome::TimedOut | Outcome::Signalled(_));
        let told_to_end = async { while !ENDING.contains(&self.next().await) {} };
        tokio::select! {
            biased;
            outcome = child.wait() => outcome,
            () = told_to_end => Ok(outcome),
            () = tokio::time::sleep(LAST_OUTPUT_PATIENCE), if was_cut_short => Ok(outcome),
        }
    }

    async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            let mut caught = self.0.iter_mut();
            let caught = caught.find_map(|(signal, stream)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            });
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Suspends the caller too, so that its shell takes the terminal back, and resumes the command with it.
async fn suspend_with(child: &Child) -> io::Result<()> {
    let Some(terminal) = &child.terminal else { return Ok(()) };
    child.flush().await;
    child.keyboard.iter().for_each(super::keyboard::Keyboard::pause);
    // A raw terminal did not send Ctrl-Z to the rest of the job, such as a wrapper script. Only the
    // user's own key may stop those, and not a command that stops itself.
    if child.keyboard.as_ref().is_some_and(super::keyboard::Keyboard::take_ctrl_z) {
        kill_current_process_group(Signal::STOP)?;
    } else {
        kill_process(getpid(), Signal::STOP)?;
    }
    child.keyboard.iter().for_each(super::keyboard::Keyboard::resume);
    copy_size(terminal);
    child.signaller().signal_group(Signal::CONT.as_raw())
}
