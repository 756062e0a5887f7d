//! Finding and killing descendants. The process that calls these adopts orphans, so every process
//! that a command started stays its descendant, whatever session or group it moved to.

use core::ffi::CStr;
use core::fmt::{self, Write};

use crate::sys::{self, Fd, PidStack, Result};

/// A process can fork while the tree is being read, so killing is repeated this often until `wait4`
/// says that no child is left.
pub const KILL_AGAIN_MS: u64 = 5;

pub fn for_each_child(visit: impl FnMut(i32)) -> Result<()> {
    for_each_pid(&sys::open(c"/proc/thread-self/children", sys::O_RDONLY, 0)?, visit)
}

/// Sends SIGKILL to each child that is not `spared` and to all its descendants. Returns how many
/// processes that was.
///
/// Killing the children and waiting for their orphans would not do. A process that is traced stops
/// on its way out and keeps its children, and its tracer may be one of them.
pub fn kill_descendants(spared: &[i32]) -> Result<usize> {
    let mut pending = PidStack::new()?;
    for_each_child(|child| {
        if !spared.contains(&child) {
            pending.push(child);
        }
    })?;
    let mut killed = 0;
    while let Some(pid) = pending.pop() {
        sys::kill(pid, sys::SIGKILL);
        killed += 1;
        // This fails if it has gone. Its children are then ours, and the next round finds them.
        let _ = for_each_child_of(pid, |child| pending.push(child));
    }
    Ok(killed)
}

/// The kernel lists children by the thread that made them.
fn for_each_child_of(pid: i32, mut visit: impl FnMut(i32)) -> Result<()> {
    let threads = open(format_args!("/proc/{pid}/task"))?;
    threads.for_each_name(|name| {
        if let Some(thread) = name.to_str().ok().and_then(|name| name.parse::<i32>().ok())
            && let Ok(children) = open(format_args!("/proc/{pid}/task/{thread}/children"))
        {
            let _ = for_each_pid(&children, &mut visit);
        }
    })
}

/// Reads numbers that are each followed by a space.
fn for_each_pid(list: &Fd, mut visit: impl FnMut(i32)) -> Result<()> {
    let mut buffer = [0; 1024];
    let mut pid = 0;
    loop {
        let length = list.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        for &byte in &buffer[..length] {
            if byte.is_ascii_digit() {
                pid = pid * 10 + i32::from(byte - b'0');
            } else if pid != 0 {
                visit(core::mem::take(&mut pid));
            }
        }
    }
}

fn open(path: fmt::Arguments) -> Result<Fd> {
    let mut buffer = PathBuffer { bytes: [0; 64], length: 0 };
    buffer.write_fmt(path).map_err(|_| sys::EINVAL)?;
    let path = CStr::from_bytes_until_nul(&buffer.bytes).map_err(|_| sys::EINVAL)?;
    sys::open(path, sys::O_RDONLY, 0)
}

/// The init has no heap to format a path in.
struct PathBuffer {
    bytes: [u8; 64],
    length: usize,
}

impl Write for PathBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.length + text.len();
        self.bytes.get_mut(self.length..end).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}
