//! Telling later whether one process still runs, although its id may have been used again.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::{fmt, fs, io};

/// A process, as it was once seen. Linux only.
///
/// To keep it between runs, store its `Display` form and give that to [`parse`](Self::parse).
///
/// ```
/// use fumehood_contain::{Liveness, ProcessPin};
///
/// let mut child = std::process::Command::new("sleep").arg("60").spawn()?;
/// let stored = ProcessPin::of(child.id()).unwrap().to_string();
/// let pin = ProcessPin::parse(&stored).unwrap();
/// assert_eq!(pin.liveness(), Liveness::Running);
/// child.kill()?;
/// child.wait()?;
/// assert_eq!(pin.liveness(), Liveness::Ended);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProcessPin {
    pid: u32,
    boot: String,
    start_time: String,
    namespace: u64,
}

/// What this process can tell of a pinned one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Liveness {
    /// It has not exited.
    Running,
    /// It has exited, or the machine has started again.
    Ended,
    /// It is in another PID namespace, or `/proc` is closed to the caller, as in many sandboxes.
    Unknown,
}

struct Stat {
    has_exited: bool,
    start_time: String,
}

impl ProcessPin {
    /// `None` if no such process can be seen.
    pub fn of(pid: u32) -> Option<Self> {
        let start_time = stat(pid).ok()?.start_time;
        Some(Self { pid, boot: boot()?, start_time, namespace: namespace()? })
    }

    /// The process's id, in the PID namespace in which it was pinned.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Looks now.
    pub fn liveness(&self) -> Liveness {
        if boot().is_some_and(|boot| boot != self.boot) {
            return Liveness::Ended;
        }
        if namespace() != Some(self.namespace) {
            return Liveness::Unknown;
        }
        match stat(self.pid) {
            Ok(now) if now.start_time == self.start_time && !now.has_exited => Liveness::Running,
            Err(error) if error.kind() != ErrorKind::NotFound => Liveness::Unknown,
            _ => Liveness::Ended,
        }
    }

    /// Reads the `Display` form back; `None` if it is damaged or from a later version.
    pub fn parse(text: &str) -> Option<Self> {
        let ["v1", pid, boot, start_time, namespace] = text.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (pid, namespace) = (pid.parse().ok()?, namespace.parse().ok()?);
        Some(Self { pid, boot: boot.into(), start_time: start_time.into(), namespace })
    }
}

impl fmt::Display for ProcessPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v1 {} {} {} {}", self.pid, self.boot, self.start_time, self.namespace)
    }
}

/// Process ids are used again, so the mark is the boot and the start time within it.
pub(crate) fn process_mark(pid: u32) -> Option<String> {
    Some(format!("{}:{}", boot()?, stat(pid).ok()?.start_time))
}

fn boot() -> Option<String> {
    Some(fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into())
}

/// The caller's PID namespace, if that is the one that `/proc` shows.
fn namespace() -> Option<u64> {
    let is_own = fs::read_link("/proc/self").ok()?.to_str()?.parse() == Ok(std::process::id());
    Some(fs::metadata("/proc/self/ns/pid").ok()?.ino()).filter(|_| is_own)
}

fn stat(pid: u32) -> io::Result<Stat> {
    let stat = fs::read(format!("/proc/{pid}/stat"))?;
    // The second field is a name that may hold anything. The state is the third, the start time the 22nd.
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let fields: Vec<_> =
        str::from_utf8(after_name).unwrap_or_default().split_whitespace().collect();
    let start_time = fields.get(19).ok_or(ErrorKind::InvalidData)?.to_string();
    Ok(Stat { has_exited: matches!(fields[0], "Z" | "X"), start_time })
}
