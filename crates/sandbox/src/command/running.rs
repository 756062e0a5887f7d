//! What the blocking and the async child share.

use std::sync::Arc;
use std::{fmt, io};

use super::signaller::Signaller;
use crate::backend::{Process, State};
use crate::outcome::Outcome;

pub(super) struct Running(pub Arc<dyn Process>);

impl Running {
    pub fn signaller(&self) -> Signaller {
        Signaller(Arc::downgrade(&self.0))
    }

    pub fn try_wait(&self) -> io::Result<Option<Outcome>> {
        loop {
            match self.0.next_state() {
                Ok(State::Ended(outcome)) => return Ok(Some(outcome)),
                Ok(State::Stopped) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Running").field("id", &self.0.id()).finish_non_exhaustive()
    }
}
