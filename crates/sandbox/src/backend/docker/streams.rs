//! Copies a command's standard streams to and from an attached container. The descriptors are the
//! caller's and may be files, so they are neither made non-blocking nor given to the runtime.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use bollard::container::LogOutput;
use futures_util::{Stream, StreamExt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::spawn_blocking;

const CHUNK_BYTES: usize = 64 * 1024;
/// How long the wait for input goes on after the command has ended.
const INPUT_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub(super) async fn feed(input: OwnedFd, mut container: impl AsyncWrite + Unpin) -> io::Result<()> {
    let (input, mut chunk) = (Arc::new(input), vec![0; CHUNK_BYTES]);
    loop {
        let watched = Arc::clone(&input);
        let wait = move || poll(&mut [PollFd::new(&watched, PollFlags::IN)], Some(&INPUT_WAIT));
        if spawn_blocking(wait).await?.unwrap_or(0) == 0 {
            continue;
        }
        match rustix::io::read(&input, &mut chunk) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => return container.shutdown().await,
            Ok(length) => container.write_all(&chunk[..length]).await?,
        }
    }
}

/// Fails if the output cannot be written.
pub(super) async fn drain<E>(
    mut container: impl Stream<Item = Result<LogOutput, E>> + Unpin,
    outputs: [OwnedFd; 2],
) -> io::Result<()> {
    let outputs = Arc::new(outputs);
    while let Some(chunk) = container.next().await.and_then(Result::ok) {
        let (outputs, stream) =
            (Arc::clone(&outputs), usize::from(matches!(chunk, LogOutput::StdErr { .. })));
        spawn_blocking(move || write_all(&outputs[stream], &chunk.into_bytes())).await??;
    }
    Ok(())
}

fn write_all(output: &OwnedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(output, bytes) {
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(output, PollFlags::OUT)], None);
            }
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
