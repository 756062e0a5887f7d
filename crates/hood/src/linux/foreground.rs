//! Running a command as if it were the caller: its signals, its terminal's size, and Ctrl-Z.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fumehood_sandbox::{Outcome, SpawnError, Stdio};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

use super::keyboard::Keyboard;
use super::signals::{self, STOPPING, Signals, is_among, suspend};
use super::spawn::{Connections, copy_size};
use crate::{Child, Command};

/// These go to the command's process group, as they would from a terminal.
const FOR_THE_GROUP: [Signal; 3] = [Signal::INT, Signal::HUP, Signal::QUIT];
/// These go to its first process alone.
const FOR_THE_PROGRAM: [Signal; 2] = [Signal::USR1, Signal::USR2];
/// How long a run that is being suspended waits for its output, whose reader may be stopped too.
const SUSPENDING_PATIENCE: Duration = Duration::from_millis(200);
/// How long a run that must end waits for a stream that takes no more output.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) async fn foreground(command: &Command) -> Result<Outcome, SpawnError> {
    let of_a_terminal = STOPPING.into_iter().chain([Signal::WINCH]).map(Signal::as_raw);
    let signals = Signals::catch(signals::ending().chain(of_a_terminal))?;
    let foreground = Foreground { signals, was_terminated: false, was_asked_to_stop: false };
    command.shared.guards.before_foreground_command();
    let mut child = command.start([Stdio::Inherit, Stdio::Inherit, Stdio::Inherit], true)?;
    Ok(foreground.run(&mut child).await?)
}

struct Foreground {
    signals: Signals,
    was_terminated: bool,
    /// Whether SIGTSTP has been passed on since the command last stopped.
    was_asked_to_stop: bool,
}

impl Foreground {
    async fn run(mut self, child: &mut Child) -> io::Result<Outcome> {
        loop {
            tokio::select! {
                state = child.inner.wait_or_suspended() => match state? {
                    Some(outcome) => return self.finish(child, outcome).await,
                    None => self.follow_stop(child).await?,
                },
                signal = self.signals.next() => {
                    if !self.forward(signal, child)? {
                        child.signaller().kill()?;
                        let killed = child.inner.wait().await?;
                        self.was_terminated = true;
                        self.finish(child, killed).await?;
                        return Ok(Outcome::Signalled(signal));
                    }
                }
            }
        }
    }

    /// Returns false for a signal that is meant for the caller alone.
    fn forward(&mut self, signal: i32, child: &Child) -> io::Result<bool> {
        let signaller = child.signaller();
        if signal == Signal::TERM.as_raw() {
            self.was_terminated = true;
            signaller.terminate()?;
        } else if signal == Signal::WINCH.as_raw() {
            if let Some(terminal) = &child.connections.terminal {
                copy_size(terminal);
            }
        } else if signal == Signal::TSTP.as_raw() {
            self.was_asked_to_stop = true;
            signaller.signal_group(signal)?;
        } else if is_among(signal, &STOPPING) {
            // Another program of this background job wants the terminal, which is then not raw.
            suspend(&child.shared.sandbox);
        } else if is_among(signal, &FOR_THE_PROGRAM) {
            signaller.signal(signal)?;
        } else if is_among(signal, &FOR_THE_GROUP) {
            signaller.signal_group(signal)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The command has stopped. Only the user can stop the caller with it, since the caller guards it.
    async fn follow_stop(&mut self, child: &Child) -> io::Result<()> {
        let Connections { keyboard, terminal, .. } = &child.connections;
        let typed_ctrl_z = keyboard.as_ref().is_some_and(Keyboard::take_ctrl_z);
        if typed_ctrl_z || std::mem::take(&mut self.was_asked_to_stop) {
            // Whatever is left stays in the relay, and a failure is reported at the end.
            let _ = tokio::time::timeout(SUSPENDING_PATIENCE, child.connections.flush()).await;
            // A failure is an event, and the command then simply goes on.
            let _ = child
                .shared
                .sandbox
                .while_suspended(|| stop_caller(keyboard.as_ref(), typed_ctrl_z));
        } else if terminal.is_none() {
            // It stopped itself, and may be waiting for another process to continue it.
            return Ok(());
        }
        if let Some(terminal) = terminal {
            copy_size(terminal);
        }
        child.signaller().signal_group(Signal::CONT.as_raw())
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
        let sandbox = Arc::clone(&child.shared.sandbox);
        let told_to_end = async {
            loop {
                let signal = self.signals.next().await;
                if is_among(signal, &STOPPING) {
                    suspend(&sandbox);
                } else if signal != Signal::WINCH.as_raw() && !is_among(signal, &FOR_THE_PROGRAM) {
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

/// Gives the terminal back to the caller's shell, and returns when that continues the caller.
fn stop_caller(keyboard: Option<&Keyboard>, typed_ctrl_z: bool) {
    if let Some(keyboard) = keyboard {
        keyboard.pause();
    }
    // A raw terminal did not send Ctrl-Z to the rest of the job, such as a wrapper script.
    let _ = if typed_ctrl_z {
        kill_current_process_group(Signal::STOP)
    } else {
        kill_process(getpid(), Signal::STOP)
    };
    if let Some(keyboard) = keyboard {
        keyboard.resume();
    }
}
