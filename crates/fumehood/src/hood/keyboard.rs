//! Passes what the user types to the command's own terminal, and puts the user's terminal back.

use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use fumehood_sandbox::Terminal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::stdin;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::relay::write_all;

/// How often to look whether the job has come to the foreground, or the command wants single keys.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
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
    wants_raw: bool,
    paused: bool,
}

impl Keyboard {
    pub fn start(inner: Arc<Terminal>) -> io::Result<Self> {
        // In a pipeline a pager may need the keys, so they are taken only once the command shows
        // that it does, or a whole line is typed.
        let mode = Arc::new(Mutex::new(Mode {
            saved: None,
            wants_raw: io::stdout().is_terminal(),
            paused: false,
        }));
        let (stopped, running) = io::pipe()?;
        let keyboard = Self { mode: Arc::clone(&mode), _running: running };
        lock(&mode).apply();
        thread::Builder::new().name("fumehood-keyboard".into()).spawn(move || {
            let _ = pass_keys(&mode, &inner, &stopped);
        })?;
        Ok(keyboard)
    }

    /// Gives the terminal back, as before the process is suspended.
    pub fn pause(&self) {
        let mut mode = lock(&self.mode);
        mode.paused = true;
        if let Some(saved) = mode.saved.take() {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &saved);
        }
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
            tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp());
        if self.paused || in_background {
            return false;
        }
        if self.saved.is_some() {
            return true;
        }
        let Ok(saved) = tcgetattr(stdin()) else { return false };
        if !self.wants_raw {
            return saved.local_modes.contains(LINE_BY_LINE);
        }
        let mut raw = saved.clone();
        raw.make_raw();
        if !io::stdout().is_terminal() {
            // The rest of the pipeline still prints plain newlines.
            raw.output_modes = saved.output_modes;
        }
        self.saved = tcsetattr(stdin(), OptionalActions::Now, &raw).is_ok().then_some(saved);
        self.saved.is_some()
    }
}

fn pass_keys(mode: &Mutex<Mode>, inner: &Terminal, stopped: &PipeReader) -> Result<(), Errno> {
    let mut keys = [0; 4096];
    let at_first = tcgetattr(inner)?.local_modes;
    loop {
        let may_read = {
            let mut mode = lock(mode);
            mode.wants_raw |= tcgetattr(inner)?.local_modes != at_first;
            mode.apply()
        };
        let mut ready =
            [stopped.as_fd(), stdin()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match poll(&mut ready[..1 + usize::from(may_read)], Some(&TICK)) {
            Ok(_) if !ready[0].revents().is_empty() => return Ok(()),
            Ok(1..) if lock(mode).apply() => {}
            Ok(_) | Err(Errno::INTR) => continue,
            Err(errno) => return Err(errno),
        }
        let length = match rustix::io::read(stdin(), &mut keys) {
            Err(Errno::AGAIN | Errno::INTR) => continue,
            read => read?,
        };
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
