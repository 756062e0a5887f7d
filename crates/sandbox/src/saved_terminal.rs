//! Puts the user's terminal back, also when a signal kills the caller.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, ptr};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

/// By default these stop a process, resume it or do nothing.
const NOT_FATAL: [c_int; 7] = {
    use libc::*;
    [SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH]
};

/// Null, or from `Box::into_raw`. Whoever takes it out owns it.
static FOR_THE_HANDLER: AtomicPtr<Settings> = AtomicPtr::new(ptr::null_mut());

/// A terminal's settings, which are put back when this is dropped or a signal kills the process.
///
/// It acts only on signals that would have killed the process anyway, and they still do. That leaves
/// out SIGKILL and those that already have a handler, as SIGSEGV and SIGBUS do in a Rust program. Of
/// several saved at once, a signal restores the first.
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
        HANDLERS.call_once(|| (1..=libc::SIGRTMAX()).for_each(handle_if_fatal));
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

fn handle_if_fatal(signal: c_int) {
    if NOT_FATAL.contains(&signal) || !has_default_action(signal) {
        return;
    }
    // SAFETY: `sigaction` is plain data, for which zero is valid.
    let mut action: libc::sigaction = unsafe { MaybeUninit::zeroed().assume_init() };
    action.sa_sigaction = restore_and_die as extern "C" fn(c_int) as usize;
    action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
    // SAFETY: the handler makes only system calls and atomic operations. SIGKILL and SIGSTOP fail.
    unsafe { libc::sigaction(signal, &raw const action, ptr::null_mut()) };
}

fn has_default_action(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: libc writes one `sigaction`, for which zero is valid too.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_DFL
    }
}

extern "C" fn restore_and_die(signal: c_int) {
    // The kernel resets the action when it calls this. A later handler, such as tokio's, also calls
    // the one that it replaced, and then the process is meant to live.
    if !has_default_action(signal) {
        return;
    }
    if let Some(copy) = take_from_the_handler() {
        // SAFETY: it is from `Box::into_raw`, and nothing frees it once it is taken out.
        unsafe { &*copy }.restore();
    }
    // SAFETY: a plain number.
    unsafe { libc::raise(signal) };
}
