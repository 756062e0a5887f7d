//! The caller's own deadline for a command. Timeouts are the subreaper's job, but that runs inside the
//! sandbox. If it has not reported the end in good time, the caller ends the whole sandbox.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use super::channel::Channel;
use super::init::Init;
use crate::event::Event;

/// How long killed processes get to be gone. One with much memory can take seconds.
const MARGIN: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(100);

/// Ends the sandbox unless the subreaper on `channel` finishes within `time` and then `grace`.
/// `overran` is set first.
pub(super) fn start(
    init: Weak<Init>,
    channel: Arc<Channel>,
    time: Duration,
    grace: Duration,
    overran: Option<Arc<AtomicBool>>,
) -> io::Result<()> {
    let watch = move || {
        if channel.peer_finishes(time) {
            return;
        }
        // Counting ticks leaves out the time for which the sandbox, or the caller, was stopped.
        for _ in 0..grace.saturating_add(MARGIN).as_millis() / TICK.as_millis() {
            if channel.peer_finishes(TICK) {
                return;
            }
            let Some(init) = init.upgrade() else { return };
            drop(init.lock_suspension());
        }
        let Some(init) = init.upgrade() else { return };
        if let Some(overran) = overran {
            overran.store(true, Ordering::SeqCst);
        }
        init.report(Event::Unresponsive);
        init.kill();
        // Whoever waits for the command gets its outcome, even if the init is stuck too.
        channel.peer_finishes(MARGIN);
        channel.hang_up();
    };
    thread::Builder::new().name("fumehood-deadline".into()).spawn(watch).map(drop)
}
