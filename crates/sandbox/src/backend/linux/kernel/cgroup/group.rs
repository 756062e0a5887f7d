//! Making and removing a sandbox's own cgroup.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, process};

use rustix::process::Pid;

use super::events::LimitEvents;
use super::limit::Limit;
use super::locate::{self, Version};
use crate::enforcement::Mechanism;
use crate::error::StartError;
use crate::spec::Limits;

const PREFIX: &str = "fumehood-";

/// The groups of one sandbox: one under v2, and one a controller under v1. Dropping it removes them,
/// which works once every process in them has ended.
#[derive(Debug, Default)]
pub(crate) struct Cgroup {
    directories: Vec<PathBuf>,
    memory_events: Option<PathBuf>,
    pid_events: Option<PathBuf>,
    pub mechanisms: Vec<Mechanism>,
}

impl Cgroup {
    /// A memory or pid limit that the caller's own group cannot hold is left out, for the caller to
    /// enforce. Any other is refused.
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
            let enforced = cgroup.enforce(limit, limits.cgroup.as_deref(), &name);
            if limits.cgroup.is_some() || matches!(limit, Limit::Cpus(_)) {
                enforced?;
            }
        }
        Ok(cgroup)
    }

    pub fn limits_memory(&self) -> bool {
        self.memory_events.is_some()
    }

    pub fn limits_pids(&self) -> bool {
        self.pid_events.is_some()
    }

    fn enforce(
        &mut self,
        limit: Limit,
        named: Option<&Path>,
        name: &str,
    ) -> Result<(), StartError> {
        let (limit_name, controller) = limit.names();
        let refusal = |version, cause: io::Error| StartError::Limit {
            limit: limit_name,
            cause: cause.to_string(),
            fix: fix(version, controller),
        };
        let (version, parent) = match named {
            Some(named) => (Version::Two, named.to_owned()),
            None => locate::own_group(controller).map_err(|cause| refusal(Version::Two, cause))?,
        };
        self.add(limit, version, &parent, name).map_err(|cause| refusal(version, cause))
    }

    fn add(&mut self, limit: Limit, version: Version, parent: &Path, name: &str) -> io::Result<()> {
        let (controls, controller) = limit.names();
        if version == Version::Two {
            pass_down(controller, parent)?;
        }
        let directory = parent.join(name);
        if !self.directories.contains(&directory) {
            remove_abandoned(parent);
            fs::create_dir(&directory).map_err(|error| about(&directory, &error))?;
            self.directories.push(directory.clone());
        }
        let settings = limit.settings(version);
        for (file, value) in &settings {
            let file = directory.join(file);
            // A kernel that does not count swap has no such file; with no swap it needs none.
            let about_swap =
                file.ends_with("memory.swap.max") || file.ends_with("memory.memsw.limit_in_bytes");
            if !about_swap || file.exists() || has_swap() {
                write(&file, value)?;
            }
        }
        match (limit, version) {
            (Limit::Memory(_), Version::One) => {
                self.memory_events = Some(directory.join("memory.oom_control"))
            }
            (Limit::Memory(_), Version::Two) => {
                self.memory_events = Some(directory.join("memory.events"))
            }
            (Limit::Pids(_), _) => self.pid_events = Some(directory.join("pids.events")),
            (Limit::Cpus(_), _) => {}
        }
        let number = if version == Version::One { 1 } else { 2 };
        let (file, value) = &settings[0];
        self.mechanisms
            .push(Mechanism { controls, by: format!("cgroup v{number}, {file} = {value}") });
        Ok(())
    }

    pub fn admit(&self, init: Pid) -> Result<(), StartError> {
        let admit = |directory: &PathBuf| {
            write(&directory.join("cgroup.procs"), &init.as_raw_nonzero().to_string())
        };
        self.directories.iter().try_for_each(admit).map_err(|cause| StartError::Limit {
            limit: self.mechanisms.first().map_or("memory", |mechanism| mechanism.controls),
            cause: cause.to_string(),
            fix: fix(Version::Two, ""),
        })
    }

    pub fn events(&self) -> LimitEvents {
        let open = |file: &Option<PathBuf>| File::open(file.as_ref()?).ok();
        LimitEvents::new(open(&self.memory_events), open(&self.pid_events))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for directory in &self.directories {
            let _ = fs::remove_dir(directory);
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
             systemd-run --user --scope -p Delegate=yes PROGRAM ...\n\
             (as root, without `--user`), or name one in the limits."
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

/// Never creates the file, so a directory that is no cgroup cannot pass for one.
fn write(file: &Path, value: &str) -> io::Result<()> {
    let opened = fs::OpenOptions::new().write(true).open(file);
    opened
        .and_then(|mut opened| io::Write::write_all(&mut opened, value.as_bytes()))
        .map_err(|error| about(file, &error))
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {path:?}: {error}"))
}
