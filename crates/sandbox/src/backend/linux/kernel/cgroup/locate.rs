//! Finds the group beneath which a sandbox's own can be made.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io, process};

use crate::backend::linux::kernel::mountinfo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    One,
    Two,
}

/// Makes the caller's own cgroup v2 group able to hold limited sandboxes, and returns it for
/// [`Limits::cgroup`](crate::Limits::cgroup).
///
/// A group that holds processes cannot give its children the memory controller, so this moves the
/// calling process into a child. It does so only when the process is alone in a group that it may
/// write, as under `systemd-run --user --scope -p Delegate=yes`; otherwise it returns `None`.
/// Once it has worked, later calls return the same group.
pub fn delegate_own_cgroup() -> Option<PathBuf> {
    static DELEGATED: Mutex<Option<PathBuf>> = Mutex::new(None);
    let mut delegated = DELEGATED.lock().unwrap_or_else(PoisonError::into_inner);
    *delegated = delegated.take().or_else(move_to_leaf);
    delegated.clone()
}

fn move_to_leaf() -> Option<PathBuf> {
    let (Version::Two, own) = own_group("pids").ok()? else { return None };
    let us = process::id().to_string();
    if fs::read_to_string(own.join("cgroup.procs")).ok()?.trim() != us {
        return None;
    }
    let leaf = own.join("caller");
    fs::create_dir_all(&leaf).ok()?;
    fs::write(leaf.join("cgroup.procs"), us).ok()?;
    Some(own)
}

/// The caller's group in the hierarchy that has `controller`.
pub(crate) fn own_group(controller: &str) -> io::Result<(Version, PathBuf)> {
    find(&fs::read_to_string("/proc/self/cgroup")?, &mountinfo::list()?, controller).ok_or_else(
        || io::Error::other(format!("no mounted cgroup has the {controller} controller")),
    )
}

fn find(
    memberships: &str,
    mounts: &[mountinfo::Mount],
    controller: &str,
) -> Option<(Version, PathBuf)> {
    let has_it = |list: &str| list.split(',').any(|name| name == controller);
    let mut groups = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (version, group) = match groups.clone().find(|(controllers, _)| has_it(controllers)) {
        Some((_, group)) => (Version::One, group),
        None => (Version::Two, groups.find(|(controllers, _)| controllers.is_empty())?.1),
    };
    let mut hierarchy = mounts.iter().filter(|mount| match version {
        Version::One => mount.kind == "cgroup" && has_it(&mount.options),
        Version::Two => mount.kind == "cgroup2",
    });
    hierarchy.find_map(|mount| {
        Some((version, mount.at.join(Path::new(group).strip_prefix(&mount.root).ok()?)))
    })
}

#[cfg(test)]
#[test]
fn each_controller_is_found_in_its_own_hierarchy() {
    let mount = |root: &str, at: &str, kind: &str, options: &str| mountinfo::Mount {
        root: root.into(),
        at: at.into(),
        kind: kind.into(),
        options: options.into(),
    };
    let mounts =
        [mount("/box", "/c/cpu", "cgroup", "rw,cpu,cpuacct"), mount("/", "/c/2", "cgroup2", "rw")];
    let memberships = "2:cpu,cpuacct:/box/a\n0::/user.slice/b:c\n";
    assert_eq!(find(memberships, &mounts, "cpu"), Some((Version::One, "/c/cpu/a".into())));
    assert_eq!(
        find(memberships, &mounts, "pids"),
        Some((Version::Two, "/c/2/user.slice/b:c".into()))
    );
    assert_eq!(find(memberships, &mounts[..1], "pids"), None);
}
