//! Memory, pid and CPU limits. A sandbox's group is always a child of the caller's own or of one that
//! the caller names, so it never escapes the limits that the caller is under.

mod locate;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{fs, io, process};

use locate::Version;
pub use locate::delegate_own_cgroup;
use rustix::process::Pid;

use crate::{Limits, Mechanism, StartError};

const PREFIX: &str = "fumehood-";
pub(crate) const CPU_PERIOD_MICROSECONDS: f64 = 100_000.0;
/// The init, and the first command's shepherd.
pub(crate) const OWN_PROCESSES: u32 = 2;

/// The groups of one sandbox: one under v2, and one a controller under v1.
#[derive(Debug, Default)]
pub(crate) struct Cgroup {
    folders: Vec<PathBuf>,
    memory_events: Option<PathBuf>,
    pid_events: Option<PathBuf>,
    last_strikes: Mutex<Strikes>,
    pub mechanisms: Vec<Mechanism>,
}

/// How often each limit has struck.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Strikes {
    pub memory: u64,
    pub pids: u64,
}

#[derive(Clone, Copy)]
enum Limit {
    Memory(u64),
    Pids(u32),
    Cpus(f64),
}

impl Cgroup {
    pub fn create(limits: &Limits) -> Result<Self, StartError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("{PREFIX}{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let wanted = [
            limits.memory.map(Limit::Memory),
            limits.pids.map(Limit::Pids),
            limits.cpus.map(Limit::Cpus),
        ];
        let mut cgroup = Self::default();
        for limit in wanted.into_iter().flatten() {
            let (limit_name, controller) = limit.names();
            let parent = match &limits.cgroup {
                Some(named) => Ok((Version::Two, named.clone())),
                None => locate::own_group(controller),
            };
            let version = parent.as_ref().map_or(Version::Two, |(version, _)| *version);
            parent.and_then(|(_, parent)| cgroup.add(limit, version, &parent, &name)).map_err(
                |cause| {
                    let fix = fix(version, controller);
                    StartError::Limit { limit: limit_name, cause: cause.to_string(), fix }
                },
            )?;
        }
        Ok(cgroup)
    }

    fn add(&mut self, limit: Limit, version: Version, parent: &Path, name: &str) -> io::Result<()> {
        let (controls, controller) = limit.names();
        if version == Version::Two {
            pass_down(controller, parent)?;
        }
        let folder = parent.join(name);
        if !self.folders.contains(&folder) {
            remove_abandoned(parent);
            fs::create_dir(&folder).map_err(|error| about(&folder, &error))?;
            self.folders.push(folder.clone());
        }
        let settings = limit.settings(version);
        for (file, value) in &settings {
            let file = folder.join(file);
            // A kernel that does not count swap has no such file; with no swap it needs none.
            let about_swap =
                file.ends_with("memory.swap.max") || file.ends_with("memory.memsw.limit_in_bytes");
            if !about_swap || file.exists() || has_swap() {
                write(&file, value)?;
            }
        }
        match (limit, version) {
            (Limit::Memory(_), Version::One) => {
                self.memory_events = Some(folder.join("memory.oom_control"))
            }
            (Limit::Memory(_), Version::Two) => {
                self.memory_events = Some(folder.join("memory.events"))
            }
            (Limit::Pids(_), _) => self.pid_events = Some(folder.join("pids.events")),
            (Limit::Cpus(_), _) => {}
        }
        let number = if version == Version::One { 1 } else { 2 };
        let (file, value) = &settings[0];
        self.mechanisms
            .push(Mechanism { controls, by: format!("cgroup v{number}, {file} = {value}") });
        Ok(())
    }

    pub fn admit(&self, init: Pid) -> Result<(), StartError> {
        let admit = |folder: &PathBuf| {
            write(&folder.join("cgroup.procs"), &init.as_raw_nonzero().to_string())
        };
        self.folders.iter().try_for_each(admit).map_err(|cause| StartError::Limit {
            limit: self.mechanisms[0].controls,
            cause: cause.to_string(),
            fix: fix(Version::Two, ""),
        })
    }

    /// The last counts are remembered, for commands that are waited for after the groups are gone.
    pub fn strikes(&self) -> Strikes {
        let text = |file: &Option<PathBuf>| fs::read_to_string(file.as_ref()?).ok();
        let mut last = self.last_strikes.lock().unwrap_or_else(PoisonError::into_inner);
        *last = last.updated(text(&self.memory_events), text(&self.pid_events));
        *last
    }

    pub fn is_used(&self) -> bool {
        !self.folders.is_empty()
    }

    /// Works once every process in the groups has ended.
    pub fn remove(&self) {
        self.strikes();
        for folder in &self.folders {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Strikes {
    /// With the counts in a group's event files, where those could be read.
    pub fn updated(self, memory_events: Option<String>, pid_events: Option<String>) -> Self {
        let count = |text: Option<String>, key: &str| {
            text?.lines().find_map(|line| line.strip_prefix(key)?.parse().ok())
        };
        Self {
            memory: count(memory_events, "oom_kill ").unwrap_or(self.memory),
            pids: count(pid_events, "max ").unwrap_or(self.pids),
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

impl Limit {
    /// The limit's name, and its controller's.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Memory(_) => ("memory", "memory"),
            Self::Pids(_) => ("pids", "pids"),
            Self::Cpus(_) => ("cpus", "cpu"),
        }
    }

    fn settings(self, version: Version) -> Vec<(&'static str, String)> {
        let quota = |cores: f64| (cores * CPU_PERIOD_MICROSECONDS).round();
        match (self, version) {
            (Self::Memory(bytes), Version::One) => vec![
                ("memory.limit_in_bytes", bytes.to_string()),
                ("memory.memsw.limit_in_bytes", bytes.to_string()),
                ("memory.oom_control", "0".to_owned()),
            ],
            (Self::Memory(bytes), Version::Two) => {
                vec![("memory.max", bytes.to_string()), ("memory.swap.max", "0".to_owned())]
            }
            (Self::Pids(count), _) => vec![("pids.max", (count + OWN_PROCESSES).to_string())],
            (Self::Cpus(cores), Version::One) => {
                vec![("cpu.cfs_quota_us", quota(cores).to_string())]
            }
            (Self::Cpus(cores), Version::Two) => {
                vec![("cpu.max", format!("{} {CPU_PERIOD_MICROSECONDS}", quota(cores)))]
            }
        }
    }
}

/// Lets the children of a cgroup v2 group use `controller`.
fn pass_down(controller: &str, group: &Path) -> io::Result<()> {
    let refused = |why: &str| io::Error::other(format!("{group:?} {why}"));
    let read = |file| {
        let text = fs::read_to_string(group.join(file));
        text.map_err(|error| refused(&format!("is no usable cgroup v2 group: {error}")))
    };
    if !read("cgroup.controllers")?.split_whitespace().any(|name| name == controller) {
        return Err(refused(&format!("was not given the {controller} controller")));
    }
    // The kernel would accept `pids` and `cpu` there, and from then on let no child of the group
    // hold a process. Only the root, which has no type, is exempt.
    if group.join("cgroup.type").exists() && !read("cgroup.procs")?.is_empty() {
        return Err(refused("holds processes, so its children can have no limits"));
    }
    write(&group.join("cgroup.subtree_control"), &format!("+{controller}"))
}

fn fix(version: Version, controller: &str) -> String {
    match version {
        Version::Two => "Run in a delegated cgroup:\n  \
             systemd-run --user --scope -p Delegate=yes fumehood run ...\n\
             (as root, without `--user`), or name one with `--cgroup` or `limits.cgroup`."
            .to_owned(),
        Version::One => {
            let own = locate::own_group(controller).map(|(_, own)| own).unwrap_or_default();
            let group = own.join("delegated");
            format!(
                "Give this shell a cgroup of its own:\n  \
                 sudo install -d -o \"$USER\" {group:?} && echo $$ | sudo tee {:?}",
                group.join("cgroup.procs")
            )
        }
    }
}

/// Removes the groups of callers that were killed before they could. One that is in use stays.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
        if owner.is_some_and(|(pid, _)| !Path::new("/proc").join(pid).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

fn has_swap() -> bool {
    fs::read_to_string("/proc/swaps").is_ok_and(|table| table.lines().count() > 1)
}

/// Never creates the file, so a folder that is no cgroup cannot pass for one.
fn write(file: &Path, value: &str) -> io::Result<()> {
    let opened = fs::OpenOptions::new().write(true).open(file);
    opened
        .and_then(|mut opened| io::Write::write_all(&mut opened, value.as_bytes()))
        .map_err(|error| about(file, &error))
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {path:?}: {error}"))
}
