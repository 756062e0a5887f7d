//! Opens of named pipes, each of which waits for the other end. The broker must not wait, so it opens
//! without blocking and holds back the answer.

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, SpliceFlags, pipe_with, tee};

use crate::backend::linux::broker::listener::{Answer, Call};
use crate::backend::linux::broker::pinned::Pinned;

const MOST_WAITING: usize = 256;

#[derive(Default)]
pub(in crate::backend::linux::broker) struct Fifos {
    /// The kernel refuses a writer until there is a reader.
    writers: Vec<Waiting<Pinned>>,
    /// These are open already, so that a writer finds them.
    readers: Vec<Waiting<OwnedFd>>,
}

struct Waiting<File> {
    call: Call,
    flags: OFlags,
    file: File,
}

impl Fifos {
    /// [`Self::answer_those_ready`] gives the answer.
    pub(super) fn open_later(
        &mut self,
        call: &Call,
        fifo: Pinned,
        flags: OFlags,
    ) -> Result<Answer> {
        if self.writers.len() + self.readers.len() == MOST_WAITING {
            return Err(Errno::NFILE);
        }
        let call = call.clone();
        if flags & OFlags::RWMODE == OFlags::RDONLY {
            self.readers.push(Waiting { call, flags, file: fifo.open(flags | OFlags::NONBLOCK)? });
        } else {
            self.writers.push(Waiting { call, flags, file: fifo });
        }
        Ok(Answer::Later)
    }

    /// Also forgets those whose command has been killed.
    pub fn answer_those_ready(&mut self) {
        self.readers.retain(|reader| reader.call.is_waiting().is_ok());
        self.writers.retain(|Waiting { call, flags, file }| {
            match call.is_waiting().and_then(|()| file.open(*flags | OFlags::NONBLOCK)) {
                Err(Errno::NXIO) => return true,
                opened => answer(call, opened, *flags),
            }
            false
        });
        for reader in self.readers.extract_if(.., |it| has_had_a_writer(&it.file) == Ok(true)) {
            answer(&reader.call, Ok(reader.file), reader.flags);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.writers.is_empty() && self.readers.is_empty()
    }
}

/// Takes back the `O_NONBLOCK` that the broker added.
pub(super) fn as_asked(flags: OFlags) -> impl FnOnce(OwnedFd) -> Result<OwnedFd> {
    move |file| fcntl_setfl(&file, flags).map(|()| file)
}

fn answer(call: &Call, opened: Result<OwnedFd>, flags: OFlags) {
    call.answer(opened.and_then(as_asked(flags)).map(|file| Answer::opened(file, flags)));
}

fn has_had_a_writer(reader: &OwnedFd) -> Result<bool> {
    // This takes nothing out, and finds the end of the file only while there is no writer.
    let (_output, input) = pipe_with(PipeFlags::CLOEXEC)?;
    let has_one = tee(reader, input, 1, SpliceFlags::NONBLOCK) != Ok(0);
    // One that has come and gone leaves a hang-up.
    let mut events = [PollFd::new(reader, PollFlags::IN)];
    Ok(has_one || poll(&mut events, Some(&Timespec::default()))? > 0)
}
