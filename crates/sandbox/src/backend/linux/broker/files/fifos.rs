//! Opens of named pipes, each of which waits on a thread of its own.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::fs::OFlags;
use rustix::io::{Errno, Result, retry_on_intr};

use crate::backend::linux::broker::listener::{Answer, Call};
use crate::backend::linux::broker::pinned::Pinned;

const MOST_WAITING: usize = 256;

#[derive(Default)]
pub(in crate::backend::linux::broker) struct Fifos(Vec<Waiting>);

struct Waiting {
    call: Call,
    fifo: Arc<Pinned>,
    thread: JoinHandle<()>,
}

impl Fifos {
    pub(super) fn open_later(
        &mut self,
        call: &Call,
        fifo: Pinned,
        flags: OFlags,
    ) -> Result<Answer> {
        // A busy broker has had no pause in which to do this.
        self.0.retain(|waiting| !waiting.thread.is_finished());
        if self.0.len() == MOST_WAITING {
            return Err(Errno::NFILE);
        }
        let fifo = Arc::new(fifo);
        let (answered, opened) = (call.clone(), Arc::clone(&fifo));
        let open = move || {
            let file = retry_on_intr(|| opened.open(flags));
            answered.answer(file.map(|file| Answer::opened(file, flags)));
        };
        let thread = thread::Builder::new().spawn(open).map_err(|_| Errno::NOMEM)?;
        self.0.push(Waiting { call: call.clone(), fifo, thread });
        Ok(Answer::Later)
    }

    /// Ends the wait of each thread whose command has been killed.
    pub fn release_abandoned(&mut self) {
        self.0.retain(|waiting| !waiting.thread.is_finished());
        for Waiting { call, fifo, .. } in &self.0 {
            if call.is_waiting().is_err() {
                // That is both ends at once.
                drop(fifo.open(OFlags::RDWR));
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
