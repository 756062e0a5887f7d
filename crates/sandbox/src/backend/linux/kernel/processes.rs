//! Other processes, as `/proc` shows them.

use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use rustix::process::{Pid, Signal};

/// A process, at one moment.
#[derive(PartialEq, Eq)]
pub(crate) struct Snapshot {
    pub id: Pid,
    threads: Vec<Thread>,
}

#[derive(PartialEq, Eq)]
struct Thread {
    /// The letter that `ps` shows.
    state: char,
    /// It changes whenever the thread has run.
    context_switches: u64,
}

/// Every descendant of `top`, each after its parent.
pub(crate) fn descendants(top: Pid) -> Vec<Snapshot> {
    let mut found = Vec::new();
    let mut pending = children(top);
    while let Some(id) = pending.pop() {
        let threads = thread_directories(id).filter_map(|thread| read_thread(&thread)).collect();
        found.push(Snapshot { id, threads });
        pending.extend(children(id));
    }
    found
}

/// Whether `top` is its parent, or its parent's, and so on.
pub(crate) fn descends_from(id: Pid, top: Pid) -> bool {
    const PPID: usize = 4;
    // Far more than any real tree has. Ids that are used again could otherwise make a loop.
    const MOST_GENERATIONS: usize = 4096;
    let parent = |id: &Pid| Pid::from_raw(stat_field(*id, PPID)?.try_into().ok()?);
    iter::successors(parent(&id), parent).take(MOST_GENERATIONS).any(|ancestor| ancestor == top)
}

/// A field of `/proc/PID/stat` after the third, by its number in the man page.
pub(crate) fn stat_field(id: Pid, number: usize) -> Option<i64> {
    let stat = fs::read(directory(id).join("stat")).ok()?;
    // The second is a name that the process chose, in parentheses.
    let rest = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(rest).ok()?.split_whitespace().nth(number - 3)?.parse().ok()
}

/// The ids of every descendant of `top`.
pub(crate) fn descendant_ids(top: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    let mut pending = children(top);
    while let Some(id) = pending.pop() {
        found.push(id);
        pending.extend(children(id));
    }
    found
}

/// Whether the process has a POSIX timer that sends one of `signals`.
pub(crate) fn has_timer_for(id: Pid, signals: &[Signal]) -> io::Result<bool> {
    let timers = fs::read_to_string(directory(id).join("timers"))?;
    let mut sent = timers.lines().filter_map(|line| line.strip_prefix("signal: ")?.split_once('/'));
    Ok(sent.any(|(number, _)| signals.iter().any(|signal| number.parse() == Ok(signal.as_raw()))))
}

/// How many processes and threads the whole machine has.
pub(crate) fn count_on_machine() -> Option<u64> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

impl Snapshot {
    /// Whether every thread is stopped or has exited.
    pub fn is_stopped(&self) -> bool {
        self.threads.iter().all(|thread| "TtZX".contains(thread.state))
    }

    /// Whether no thread can run its own code before it meets a pending signal. One in an
    /// uninterruptible sleep, such as the parent of a stopped `vfork`, may never show as stopped.
    pub fn is_stopped_or_blocked(&self) -> bool {
        self.threads.iter().all(|thread| "TtZXD".contains(thread.state))
    }
}

fn directory(id: Pid) -> PathBuf {
    format!("/proc/{}", id.as_raw_nonzero()).into()
}

/// Empty for a process that has gone.
pub(crate) fn thread_directories(id: Pid) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory(id).join("task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The kernel lists children by the thread that made them.
pub(crate) fn children(id: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    for thread in thread_directories(id) {
        let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)));
    }
    children
}

fn read_thread(directory: &Path) -> Option<Thread> {
    // A process chooses its own name, which need not be UTF-8.
    let status = fs::read(directory.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name: &str| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    let count = |name| field(name)?.parse::<u64>().ok();
    Some(Thread {
        state: field("State:")?.chars().next()?,
        context_switches: count("voluntary_ctxt_switches:")?
            + count("nonvoluntary_ctxt_switches:")?,
    })
}
