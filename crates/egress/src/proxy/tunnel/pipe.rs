//! Moving a burst of bytes through a pipe, so that the kernel never copies them.

use std::io::ErrorKind;
use std::time::Duration;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::pump::Broken;
use crate::proxy::peer::Activity;

/// Pipes cost descriptors and count against the user's share of pipe memory, so the whole process
/// has few. A tunnel that finds none free goes on copying.
static PIPES: Semaphore = Semaphore::const_new(16);
const PIPE_BYTES: usize = 1 << 20;
const END_OF_BURST: Duration = Duration::from_millis(50);

/// Returns when `from` pauses or ends, with all that was read from it written.
pub(super) async fn splice_burst(
    from: &TcpStream,
    to: &TcpStream,
    activity: &Activity,
) -> Result<(), Broken> {
    let Ok(_permit) = PIPES.try_acquire() else { return Ok(()) };
    let Ok((read_end, write_end)) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK) else {
        return Ok(());
    };
    // The default size works too, more slowly.
    let _ = fcntl_setpipe_size(&write_end, PIPE_BYTES);
    let flags = SpliceFlags::MOVE | SpliceFlags::NONBLOCK;
    loop {
        let fill = || Ok(splice(from, None, &write_end, None, PIPE_BYTES, flags)?);
        let mut held = match timeout(END_OF_BURST, from.async_io(Interest::READABLE, fill)).await {
            Ok(Ok(0)) | Err(_) => return Ok(()),
            Ok(Ok(count)) => count,
            // A filter on this process's system calls may refuse splice; copying still works.
            Ok(Err(error))
                if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) =>
            {
                return Ok(());
            }
            Ok(Err(_)) => return Err(Broken::Source),
        };
        while held > 0 {
            let drain = || Ok(splice(&read_end, None, to, None, held, flags)?);
            let written = to.async_io(Interest::WRITABLE, drain).await;
            held -= written.ok().filter(|&count| count > 0).ok_or(Broken::Sink)?;
            activity.note();
        }
        // One download must not keep a single-threaded runtime from its other connections.
        tokio::task::yield_now().await;
    }
}
