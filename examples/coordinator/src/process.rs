//! The process that a session follows. Only Linux can tell; elsewhere a session ends by going quiet.

#[cfg(target_os = "linux")]
pub use self::linux::{is_running, of_client, own, program};

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::path::PathBuf;

    use fumehood::contain::{Liveness, ProcessPin};

    pub fn own() -> Option<String> {
        Some(ProcessPin::of(std::process::id())?.to_string())
    }

    /// The client that started this hook or server. It made new pipes for that, so an ancestor that
    /// has one of them as its own input or output is only a shell or a wrapper on the way.
    pub fn of_client() -> Option<String> {
        let ours = [0, 1].map(|descriptor| pipe(std::process::id(), descriptor));
        let is_wrapper = |pid| {
            ours.iter()
                .zip(0..)
                .any(|(own, descriptor)| own.is_some() && *own == pipe(pid, descriptor))
        };
        let mut pid = std::os::unix::process::parent_id();
        while is_wrapper(pid) {
            pid = parent_of(pid)?;
        }
        Some(ProcessPin::of(pid)?.to_string())
    }

    /// `None` if that cannot be told from here.
    pub fn is_running(process: &str) -> Option<bool> {
        match ProcessPin::parse(process)?.liveness() {
            Liveness::Running => Some(true),
            Liveness::Ended => Some(false),
            _ => None,
        }
    }

    pub fn program(process: &str) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", ProcessPin::parse(process)?.pid())).ok()
    }

    fn pipe(pid: u32, descriptor: u8) -> Option<String> {
        let target = fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?;
        let target = target.into_os_string().into_string().ok()?;
        (target.starts_with("pipe:") || target.starts_with("socket:")).then_some(target)
    }

    fn parent_of(pid: u32) -> Option<u32> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    }
}

#[cfg(not(target_os = "linux"))]
pub use self::elsewhere::{is_running, own as of_client, own, program};

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    pub fn own() -> Option<String> {
        None
    }

    pub fn is_running(_: &str) -> Option<bool> {
        None
    }

    pub fn program(_: &str) -> Option<std::path::PathBuf> {
        None
    }
}
