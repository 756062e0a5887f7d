//! Puts the user's terminal back, also when a signal kills the caller.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, ptr};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

#[rustfmt::skip]
const LEFT_ALONE: [c_int; 13] = {
    use libc::*;
    [
        // By default these stop a process, resume it or do nothing.
        SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
        // A runtime's handler for a fault calls the one before it in order to die.
        SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP,
    ]
};

/// Null, or from `Box::into_raw`. Whoever takes it out owns it.
static FOR_THE_HANDLER: AtomicPtr<Settings> = AtomicPtr::new(ptr::null_mut());

/// A terminal's settings, which are put back when this is dropped or a signal kills the process.
///
/// The first one installs a handler, for good, for each signal that would kill the process, and the
/// signal still does. That leaves out SIGKILL, faults such as SIGSEGV, and signals that have or later
/// get another handler. Of several saved at once, a signal restores the first.
///
/// ```
/// use std::os::fd::AsFd;
///
/// let not_a_terminal = Box::leak(Box::new(std::fs::File::open("/dev/null")?));
/// assert!(fumehood_sandbox::SavedTerminal::new((*not_a_terminal).as_fd()).is_err());
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct SavedTerminal {
    settings: Settings,
    is_first: bool,
}

#[derive(Clone, Debug)]
struct Settings(BorrowedFd<'static>, Termios);

impl SavedTerminal {
    /// Saves the settings that `terminal` has now.
    pub fn new(terminal: BorrowedFd<'static>) -> io::Result<Self> {
        static HANDLERS: Once = Once::new();
        let settings = Settings(terminal, tcgetattr(terminal)?);
        HANDLERS.call_once(install_handlers);
        let copy = Box::into_raw(Box::new(settings.clone()));
        let (none, order) = (ptr::null_mut(), Ordering::SeqCst);
        let is_first = FOR_THE_HANDLER.compare_exchange(none, copy, order, order).is_ok();
        if !is_first {
            // SAFETY: it is from `Box::into_raw`, and was never shared.
            drop(unsafe { Box::from_raw(copy) });
        }
        Ok(Self { settings, is_first })
    }
}

impl Drop for SavedTerminal {
    fn drop(&mut self) {
        self.settings.restore();
        if let Some(copy) = self.is_first.then(take_from_the_handler).flatten() {
            // SAFETY: it is from `Box::into_raw`, and taking it out made it ours.
            drop(unsafe { Box::from_raw(copy) });
        }
    }
}

impl Settings {
    fn restore(&self) {
        let _ = tcsetattr(self.0, OptionalActions::Now, &self.1);
    }
}

fn take_from_the_handler() -> Option<*mut Settings> {
    Some(FOR_THE_HANDLER.swap(ptr::null_mut(), Ordering::SeqCst)).filter(|copy| !copy.is_null())
}

fn install_handlers() {
    // The kernel discards such signals for a container's first process, so none is fatal there.
    if std::process::id() == 1 {
        return;
    }
    let signals = (1..=libc::SIGRTMAX()).filter(|signal| !LEFT_ALONE.contains(signal));
    for signal in signals.filter(|signal| action_of(*signal) == Some(libc::SIG_DFL)) {
        // SAFETY: the handler makes only system calls and atomic operations. SIGKILL and SIGSTOP fail.
        unsafe { libc::signal(signal, own_action()) };
    }
}

fn own_action() -> libc::sighandler_t {
    static HANDLER: extern "C" fn(c_int) = restore_and_die;
    HANDLER as usize
}

fn action_of(signal: c_int) -> Option<libc::sighandler_t> {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: libc writes one `sigaction`, for which zero is valid too.
    unsafe {
        let is_known = libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) == 0;
        is_known.then_some(action.assume_init().sa_sigaction)
    }
}

extern "C" fn restore_and_die(signal: c_int) {
    // A later handler, such as tokio's, calls the one that it replaced, and means the process to live.
    if action_of(signal) != Some(own_action()) {
        return;
    }
    if let Some(copy) = take_from_the_handler() {
        // SAFETY: it is from `Box::into_raw`, and nothing frees it once it is taken out.
        unsafe { &*copy }.restore();
    }
    // SAFETY: plain numbers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
