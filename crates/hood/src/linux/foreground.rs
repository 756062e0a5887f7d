//! Running a command as if it were the caller: its signals, its terminal's size, and Ctrl-Z.

use std::io;
use std::time::Duration;

use fumehood_sandbox::{Outcome, SpawnError, Stdio};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

use super::signals::Signals;
use super::spawn::{callers_terminal, copy_size};
use crate::{Child, Command};

/// These ask for an end, and go to all of the command's processes.
const ENDING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
/// These go to its first process alone.
const FOR_THE_PROGRAM: [Signal; 2] = [Signal::USR1, Signal::USR2];
const WITH_A_TERMINAL: [Signal; 2] = [Signal::WINCH, Signal::TSTP];
/// How long a run that must end waits for a stream that takes no more output.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) async fn foreground(command: &Command) -> Result<Outcome, SpawnError> {
    let foreground = Foreground::new(callers_terminal().is_some())?;
    let mut child = command.start([Stdio::Inherit, Stdio::Inherit, Stdio::Inherit], true)?;
    Ok(foreground.run(&mut child).await?)
}

struct Foreground {
    signals: Signals,
    was_terminated: bool,
}

impl Foreground {
    /// Catches the signals that it passes on, from now on.
    fn new(has_terminal: bool) -> io::Result<Self> {
        let mut signals = [&ENDING[..], &FOR_THE_PROGRAM].concat();
        if has_terminal {
            signals.extend(WITH_A_TERMINAL);
        }
        Ok(Self {
            signals: Signals::catch(signals.into_iter().map(Signal::as_raw))?,
            was_terminated: false,
        })
    }

    async fn run(mut self, child: &mut Child) -> io::Result<Outcome> {
        loop {
            tokio::select! {
                state = child.inner.wait_or_suspended() => match state? {
                    Some(outcome) => return self.finish(child, outcome).await,
                    None => suspend_with(child).await?,
                },
                signal = self.signals.next() => self.forward(signal, child)?,
            }
        }
    }

    fn forward(&mut self, signal: i32, child: &Child) -> io::Result<()> {
        let signaller = child.signaller();
        if signal == Signal::TERM.as_raw() {
            self.was_terminated = true;
            signaller.terminate()
        } else if signal == Signal::WINCH.as_raw() {
            if let Some(terminal) = &child.connections.terminal {
                copy_size(terminal);
            }
            Ok(())
        } else if is_among(signal, &FOR_THE_PROGRAM) {
            signaller.signal(signal)
        } else {
            signaller.signal_group(signal)
        }
    }

    /// Waits for the last output to be read, however slowly. If the wait is given up, the outcome is
    /// never a success.
    async fn finish(mut self, child: &mut Child, outcome: Outcome) -> io::Result<Outcome> {
        child.quarantine_new_names().await;
        // A timeout or SIGTERM must end the run even if nobody reads.
        let must_end = outcome == Outcome::TimedOut || self.was_terminated;
        if must_end {
            for relay in &child.connections.relays {
                relay.make_room();
            }
        }
        let told_to_end = async {
            loop {
                let signal = self.signals.next().await;
                if is_among(signal, &ENDING) {
                    return signal;
                }
            }
        };
        tokio::select! {
            biased;
            outcome = child.wait() => outcome,
            signal = told_to_end => Ok(Outcome::Signalled(signal)),
            () = tokio::time::sleep(LAST_OUTPUT_PATIENCE), if must_end => {
                Ok(if outcome.success() { Outcome::Signalled(Signal::TERM.as_raw()) } else { outcome })
            }
        }
    }
}

/// Whether a command in the foreground is sent this signal in place of its caller.
pub(super) fn is_forwarded(signal: i32) -> bool {
    is_among(signal, &ENDING) || is_among(signal, &FOR_THE_PROGRAM)
}

fn is_among(signal: i32, signals: &[Signal]) -> bool {
    signals.iter().any(|listed| listed.as_raw() == signal)
}

/// Suspends the caller too, so that its shell takes the terminal back, and resumes the command with it.
async fn suspend_with(child: &Child) -> io::Result<()> {
    let Some(terminal) = &child.connections.terminal else { return Ok(()) };
    child.connections.flush().await?;
    child.connections.keyboard.iter().for_each(super::keyboard::Keyboard::pause);
    // A raw terminal did not send Ctrl-Z to the rest of the job, such as a wrapper script. Only the
    // user's own key may stop those, and not a command that stops itself.
    if child.connections.keyboard.as_ref().is_some_and(super::keyboard::Keyboard::take_ctrl_z) {
        kill_current_process_group(Signal::STOP)?;
    } else {
        kill_process(getpid(), Signal::STOP)?;
    }
    child.connections.keyboard.iter().for_each(super::keyboard::Keyboard::resume);
    copy_size(terminal);
    child.signaller().signal_group(Signal::CONT.as_raw())
}
