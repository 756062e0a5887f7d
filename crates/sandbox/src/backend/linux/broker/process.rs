//! What the broker reads of a process that waits in a call.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags, major, minor};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::listener::Call;
use super::pinned::Pinned;
use crate::backend::linux::kernel::sys::errno;
use crate::backend::linux::kernel::{processes, sys};

const PATH_MAX: usize = libc::PATH_MAX as usize;
/// Most paths fit, and a read that is no longer than it must be is faster.
const FIRST_READ_BYTES: usize = 256;

/// One thread of a command. Nothing that it gives can be trusted: it is a request, to be judged.
pub(super) struct Process {
    thread: Pid,
    status: OnceCell<Result<Status>>,
}

/// From `/proc/PID/status`.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub umask: u32,
    /// The process, as the caller's `/proc` knows it.
    pub id: Pid,
    /// The process and the thread, as the sandbox's does.
    pub ids_inside: (u32, u32),
}

impl Process {
    pub fn new(thread: Pid) -> Self {
        Self { thread, status: OnceCell::new() }
    }

    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if length == 0 || self.read(address, &mut bytes)? == length {
            Ok(bytes)
        } else {
            Err(Errno::FAULT)
        }
    }

    /// Puts the results of `call` at their addresses.
    pub fn write(&self, call: &Call, results: &[(u64, &[u8])]) -> Result<()> {
        let memory = File::options().write(true).open(self.entry("mem")).map_err(errno)?;
        // That file stays this process's, whoever gets its id next.
        call.is_waiting()?;
        let write = |(address, bytes): &(u64, &[u8])| memory.write_all_at(bytes, *address);
        results.iter().try_for_each(write).map_err(|_| Errno::FAULT)
    }

    /// A C string of less than `PATH_MAX` bytes.
    pub fn string(&self, address: u64) -> Result<OsString> {
        for length in [FIRST_READ_BYTES, PATH_MAX] {
            let mut bytes = vec![0; length];
            let read = self.read(address, &mut bytes)?;
            if let Some(end) = bytes[..read].iter().position(|byte| *byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes));
            }
            if read < length {
                return Err(Errno::FAULT);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The path of the directory that a relative path starts from.
    pub fn directory(&self, descriptor: RawFd) -> Result<PathBuf> {
        let path =
            fs::read_link(self.link_to(descriptor)).map_err(errno).map_err(bad_descriptor)?;
        if path.is_absolute() { Ok(path) } else { Err(Errno::NOTDIR) }
    }

    /// An `O_PATH` descriptor of the file that this one is open to.
    pub fn pin(&self, descriptor: RawFd) -> Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        rustix::fs::open(self.link_to(descriptor), flags, Mode::empty()).map_err(bad_descriptor)
    }

    /// Whether this descriptor is open for writing, to this file.
    pub fn writes_through(&self, descriptor: RawFd, file: &Pinned) -> bool {
        let info = fs::read_to_string(self.entry(&format!("fdinfo/{descriptor}")));
        matches!(access_mode(&info.unwrap_or_default(), file), Some(libc::O_WRONLY | libc::O_RDWR))
    }

    /// The open file itself, as a socket needs. Some containers refuse this.
    pub fn duplicate(&self, descriptor: RawFd) -> Result<OwnedFd> {
        let process = pidfd_open(self.status()?.id, PidfdFlags::empty())?;
        pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
    }

    pub fn status(&self) -> Result<Status> {
        *self.status.get_or_init(|| {
            let mut file = File::open(self.entry("status")).map_err(errno)?;
            let (mut text, mut part) = (Vec::new(), [0; 4096]);
            // It lists the user's groups, of which there can be hundreds.
            loop {
                let length = file.read(&mut part).map_err(errno)?;
                text.extend_from_slice(&part[..length]);
                if length < part.len() {
                    return Status::parse(&String::from_utf8_lossy(&text)).ok_or(Errno::SRCH);
                }
            }
        })
    }

    /// The number of its controlling terminal, if that is a pseudo-terminal.
    pub fn pseudo_terminal(&self) -> Option<u32> {
        const TTY_NR: usize = 7;
        const PSEUDO_TERMINAL_MAJOR: u32 = 136;
        let device = processes::stat_field(self.thread, TTY_NR)? as u32 as u64;
        (major(device) == PSEUDO_TERMINAL_MAJOR).then(|| minor(device))
    }

    /// The path of one of its entries in the caller's `/proc`.
    pub fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.thread.as_raw_nonzero())
    }

    fn link_to(&self, descriptor: RawFd) -> String {
        match descriptor {
            libc::AT_FDCWD => self.entry("cwd"),
            _ => self.entry(&format!("fd/{descriptor}")),
        }
    }

    /// It stops short where the process's memory does.
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<usize> {
        match sys::read_memory(self.thread, address, buffer) {
            // Older container runtimes refuse that call, and allow this file.
            Err(Errno::PERM | Errno::NOSYS) => {
                let memory = File::open(self.entry("mem")).map_err(errno)?;
                memory.read_at(buffer, address).map_err(|_| Errno::FAULT)
            }
            read => read,
        }
    }
}

impl Status {
    fn parse(text: &str) -> Option<Self> {
        let field = |name| field(text, name);
        let number = |name| field(name)?.parse::<u32>().ok();
        Some(Self {
            umask: u32::from_str_radix(field("Umask:")?, 8).ok()?,
            id: Pid::from_raw(number("Tgid:")? as i32)?,
            ids_inside: (number("NStgid:")?, number("NSpid:")?),
        })
    }
}

/// What a descriptor with this `fdinfo` is open for. `None` if it is not to `file`, or has `O_PATH`. One
/// read gives the flags, the mount and the inode, so they are of the same open file.
pub(super) fn access_mode(info: &str, file: &Pinned) -> Option<i32> {
    let number = |name, radix| u64::from_str_radix(field(info, name)?, radix).ok();
    let flags = number("flags:", 8)? as i32;
    let is_same =
        (number("mnt_id:", 10)?, number("ino:", 10)?) == (file.stat.stx_mnt_id, file.stat.stx_ino);
    (is_same && flags & libc::O_PATH == 0).then_some(flags & (libc::O_WRONLY | libc::O_RDWR))
}

/// The last word of the line that starts with `name`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next_back()
}

fn bad_descriptor(errno: Errno) -> Errno {
    if errno == Errno::NOENT { Errno::BADF } else { errno }
}
