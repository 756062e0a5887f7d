//! A command and its descendants, which may outlive it.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::running::Running;
use super::signaller::Signaller;
use crate::backend::Process;
use crate::outcome::Outcome;

/// A command and all that it started. While one is held, the command's [`Signaller`] works, and
/// dropping its child kills nothing.
#[derive(Clone)]
pub struct ProcessTree(pub(super) Arc<dyn Process>);

impl ProcessTree {
    /// The command's process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Signals it.
    pub fn signaller(&self) -> Signaller {
        Signaller(Arc::downgrade(&self.0))
    }

    /// How the command itself ended, if it has. It takes the news of a stop from the command's child.
    pub fn try_wait(&self) -> io::Result<Option<Outcome>> {
        Running(Arc::clone(&self.0)).try_wait()
    }

    /// Whether the last of its processes has ended, after waiting at most this long for that.
    pub fn is_gone_within(&self, time: Duration) -> bool {
        self.0.is_gone_within(time)
    }

    /// Waits for the command itself to end, while another task may wait for its child.
    #[cfg(feature = "tokio")]
    pub async fn command_ends(self) -> io::Result<()> {
        crate::backend::pipes_async::Readiness::new(self.0.readiness())?.peer_finishes().await
    }
}

impl fmt::Debug for ProcessTree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ProcessTree").field("id", &self.id()).finish_non_exhaustive()
    }
}
