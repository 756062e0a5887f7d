//! Reading a command's output until the command, and not its last descendant, has ended.

use std::io::{self, PipeReader, Read};

use crate::backend::{Process, pipes};
use crate::capture::{Captured, Output};
use crate::outcome::Outcome;

/// One of a command's output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "there is no third")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

pub(super) const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];
pub(super) const CHUNK_BYTES: usize = 32 * 1024;

/// Both streams, each under the cap.
pub(super) struct Capture([Captured; 2]);

impl Capture {
    pub fn new(cap: usize) -> Self {
        Self(STREAMS.map(|_| Captured::with_cap(cap)))
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        self.0[stream as usize].push(bytes);
    }

    pub fn into_output(self, outcome: Outcome) -> Output {
        let [stdout, stderr] = self.0;
        Output::new(outcome, stdout, stderr)
    }
}

/// Takes what an ended command left in the pipes. A server that it started in the background may still
/// write to them, and would die of SIGPIPE if they were closed, so its subreaper takes them over.
pub(super) fn finish(
    process: &dyn Process,
    open: [Option<PipeReader>; 2],
    sink: &mut impl FnMut(Stream, &[u8]),
) -> io::Result<()> {
    let mut still_open = Vec::new();
    for (stream, pipe) in STREAMS.into_iter().zip(open) {
        let Some(pipe) = pipe else { continue };
        let mut rest = Vec::new();
        (&pipe).take(pipes::unread_bytes(&pipe)?).read_to_end(&mut rest)?;
        if !rest.is_empty() {
            sink(stream, &rest);
        }
        still_open.push(pipe);
    }
    if still_open.is_empty() { Ok(()) } else { process.discard(still_open) }
}
