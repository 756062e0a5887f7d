//! Passes what the user types to the command's own terminal, and puts the user's terminal back.

use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use fumehood_sandbox::Terminal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::relay::write_all;

/// How often to look whether the job has come to the foreground, or the command wants single keys.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const CTRL_Z: u8 = 0x1a;
const LINE_BY_LINE: LocalModes = LocalModes::ICANON.union(LocalModes::ECHO);

#[derive(Debug)]
pub(super) struct Keyboard {
    mode: Arc<Mutex<Mode>>,
    /// Closing it ends the thread.
    _running: PipeWriter,
}

#[derive(Debug)]
struct Mode {
    /// The user's own settings, while the terminal is raw.
    saved: Option<Termios>,
    keys: BorrowedFd<'static>,
    /// Whether the terminal is the command's standard input, and not only its `/dev/tty`.
    is_input: bool,
    wants_raw: bool,
    typed_ctrl_z: bool,
    paused: bool,
}

impl Keyboard {
    pub fn start(
        inner: Arc<Terminal>,
        keys: BorrowedFd<'static>,
        is_input: bool,
    ) -> io::Result<Self> {
        // In a pipeline another program may need the keys, so they are taken only once the command
        // changes its terminal's mode, as a password prompt does, or a line is typed for its input.
        let wants_raw = is_input && io::stdout().is_terminal();
        let mode =
            Mode { saved: None, keys, is_input, wants_raw, typed_ctrl_z: false, paused: false };
        let mode = Arc::new(Mutex::new(mode));
        let at_first = tcgetattr(&inner)?.local_modes;
        let (stopped, running) = io::pipe()?;
        let keyboard = Self { mode: Arc::clone(&mode), _running: running };
        lock(&mode).apply();
        thread::Builder::new().name("fumehood-keyboard".into()).spawn(move || {
            let _ = pass_keys(&mode, &inner, at_first, &stopped);
        })?;
        Ok(keyboard)
    }

    /// Gives the terminal back, as before the process is suspended.
    pub fn pause(&self) {
        let mut mode = lock(&self.mode);
        mode.paused = true;
        if let Some(saved) = mode.saved.take() {
            let _ = tcsetattr(mode.keys, OptionalActions::Now, &saved);
        }
    }

    /// Whether the user's last keys held Ctrl-Z.
    pub fn take_ctrl_z(&self) -> bool {
        std::mem::take(&mut lock(&self.mode).typed_ctrl_z)
    }

    pub fn resume(&self) {
        let mut mode = lock(&self.mode);
        mode.paused = false;
        mode.apply();
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.pause();
    }
}

impl Mode {
    /// Goes raw if it should, and returns whether keys may be read now.
    fn apply(&mut self) -> bool {
        // The call fails for a terminal that is not the controlling one, which has no background.
        let in_background =
            tcgetpgrp(self.keys).is_ok_and(|group| group != rustix::process::getpgrp());
        if self.paused || in_background {
            return false;
        }
        if self.saved.is_some() {
            return true;
        }
        let Ok(saved) = tcgetattr(self.keys) else { return false };
        if !self.wants_raw {
            return self.is_input && saved.local_modes.contains(LINE_BY_LINE);
        }
        // Another program has made it raw, and is the one to put it back.
        if !saved.local_modes.intersects(LINE_BY_LINE | LocalModes::ISIG) {
            return true;
        }
        let mut raw = saved.clone();
        raw.make_raw();
        if !self.is_input || !io::stdout().is_terminal() {
            // The rest of the pipeline still prints plain newlines.
            raw.output_modes = saved.output_modes;
        }
        if tcsetattr(self.keys, OptionalActions::Now, &raw).is_ok() {
            self.saved = Some(saved);
        }
        self.saved.is_some()
    }
}

fn pass_keys(
    mode: &Mutex<Mode>,
    inner: &Terminal,
    at_first: LocalModes,
    stopped: &PipeReader,
) -> Result<(), Errno> {
    let mut keys = [0; 4096];
    let source = lock(mode).keys;
    loop {
        let may_read = {
            let mut mode = lock(mode);
            mode.wants_raw |= tcgetattr(inner)?.local_modes != at_first;
            mode.apply()
        };
        let mut ready =
            [stopped.as_fd(), source].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match poll(&mut ready[..1 + usize::from(may_read)], Some(&TICK)) {
            Ok(_) if !ready[0].revents().is_empty() => return Ok(()),
            Ok(1..) if lock(mode).apply() => {}
            Ok(_) | Err(Errno::INTR) => continue,
            Err(errno) => return Err(errno),
        }
        let length = match rustix::io::read(source, &mut keys) {
            Err(Errno::AGAIN | Errno::INTR) => continue,
            read => read?,
        };
        lock(mode).typed_ctrl_z = keys[..length].contains(&CTRL_Z);
        let was_raw = std::mem::replace(&mut lock(mode).wants_raw, true);
        match length {
            0 if was_raw => return Ok(()),
            0 => write_all(inner.as_fd(), b"\x04")?,
            _ => write_all(inner.as_fd(), &keys[..length])?,
        }
    }
}

fn lock(mode: &Mutex<Mode>) -> MutexGuard<'_, Mode> {
    mode.lock().unwrap_or_else(PoisonError::into_inner)
}
