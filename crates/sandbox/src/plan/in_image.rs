//! What a plan becomes in a container, whose image supplies the programs.

use std::path::{Path, PathBuf};

use super::entry::{Entries, Entry, Kind};
use super::host::FileKind;
use super::resolved::Plan;
use crate::enforcement::Gap;
use crate::error::PlanError;
use crate::spec::{Access, Container, Origin, Rule};

/// The runtime's time to make a mount grows with the number of mounts.
const MAX_MOUNTS: usize = 1000;
const LEAST_MEMORY: u64 = 6 << 20;
/// Whoever connects to one of these owns the host.
const ENGINE_SOCKETS: [&str; 3] =
    ["/var/run/docker.sock", "/run/docker.sock", "/run/containerd/containerd.sock"];

/// Whether a rule brings in the host's programs or caches, which would not suit the image.
pub(super) fn is_left_to_the_image(rule: &Rule) -> bool {
    rule.origin != Origin::User && matches!(rule.access, Access::Read | Access::CopyOnWrite { .. })
}

/// Leaves one entry for each mount that Docker is to make. `hidden` is what the user asked to hide.
pub(super) fn adapt(plan: &mut Plan, hidden: &[PathBuf]) -> Result<(), PlanError> {
    let container = plan.container.as_ref().ok_or(PlanError::NoImage)?;
    check_settings(plan, container)?;
    check_engine_sockets(plan, container)?;
    if let Some(path) = hidden.iter().find(|path| plan.entries.matching(path).is_none()) {
        let why = "it is not the host's, and the image's files are all shown";
        return Err(plan.refusal(format!("hide {path:?}"), why));
    }

    let mut mounts = Entries::default();
    let mut gaps = Vec::new();
    for (path, entry) in plan.entries.iter() {
        let refuse = |what: &str, why| Err(plan.refusal(format!("{what} {path:?}"), why));
        let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        match &entry.kind {
            Kind::Symlink(_) if entry.origin == Origin::User => {
                if let Some(target) = unguarded_target(&plan.entries, path) {
                    mounts.insert(path.clone(), target.clone());
                } else if let Ok(real) = path.canonicalize() {
                    let detail =
                        format!("the container has no symlink {path:?}; use {real:?} there");
                    gaps.push(Gap::new("missing-link", detail));
                }
            }
            Kind::Symlink(_) | Kind::Proc | Kind::Terminals => {}
            _ if is_device && entry.origin != Origin::User => {}
            _ if is_device => return refuse("grant", "it passes no devices"),
            Kind::CopyOnWrite { .. } => return refuse("stage changes to", "it makes no overlays"),
            // These would switch off the network's name service.
            Kind::Generated(_) if container.network.is_some() && is_name_service(path) => {}
            _ if path.to_str().is_none() => {
                return refuse("mount", "the Engine API takes only UTF-8 paths");
            }
            _ => drop(mounts.insert(path.clone(), entry.clone())),
        }
    }
    let nested = nested_mounts(plan, &mounts)?;
    mounts.extend(nested);
    if mounts.len() > MAX_MOUNTS {
        return Err(PlanError::TooManyPaths { count: mounts.len(), most: MAX_MOUNTS });
    }
    plan.entries = mounts;
    plan.gaps.extend(gaps);
    Ok(())
}

fn check_settings(plan: &Plan, container: &Container) -> Result<(), PlanError> {
    if let Some(name) = &container.network
        && (name == "host" || name.starts_with("container:"))
    {
        return Err(
            plan.refusal(format!("join the network {name:?}"), "it is not the sandbox's own")
        );
    }
    if let Some(cgroup) = &plan.limits.cgroup {
        return Err(plan.refusal(format!("use the cgroup {cgroup:?}"), "the daemon makes its own"));
    }
    if plan.limits.memory.is_some_and(|bytes| bytes < LEAST_MEMORY) {
        return Err(PlanError::Limit { limit: "memory", range: "at least 6 MiB under Docker" });
    }
    Ok(())
}

fn check_engine_sockets(plan: &Plan, container: &Container) -> Result<(), PlanError> {
    let address = container.daemon_address();
    for socket in ENGINE_SOCKETS.into_iter().chain(address.strip_prefix("unix://")) {
        let Ok(socket) = Path::new(socket).canonicalize() else { continue };
        let matching = plan.entries.matching(&socket).map(|(at, _)| at);
        for (path, entry) in plan.entries.iter() {
            let grant = match &entry.kind {
                Kind::Mapped { from, .. } if socket.starts_with(from) => from,
                Kind::Mapped { .. } | Kind::Hide(_) | Kind::Private => continue,
                _ if matching == Some(path) => path,
                _ => continue,
            };
            let why = "the daemon's socket is never mounted";
            return Err(plan.refusal(format!("grant {grant:?}"), why));
        }
    }
    Ok(())
}

/// Docker makes no symlinks, so a grant that was named by one is mounted in the symlink's place too. That
/// second mount would lack any guards.
fn unguarded_target<'a>(entries: &'a Entries, symlink: &Path) -> Option<&'a Entry> {
    let target = symlink.canonicalize().ok().filter(|_| symlink.to_str().is_some())?;
    let entry = entries.get(&target).filter(|_| !entries.has_any_beneath(&target))?;
    matches!(entry.kind, Kind::Read(_) | Kind::Write(_)).then_some(entry)
}

fn is_name_service(path: &Path) -> bool {
    ["/etc/hosts", "/etc/nsswitch.conf"].iter().any(|name| path == Path::new(name))
}

/// Docker leaves the mounts inside a read-only bind writable, so each is bound by itself.
fn nested_mounts(plan: &Plan, entries: &Entries) -> Result<Vec<(PathBuf, Entry)>, PlanError> {
    let unreadable = |cause| PlanError::Unreachable { path: "/proc/self/mountinfo".into(), cause };
    let mut nested = Vec::new();
    for path in plan.host.mount_points().map_err(unreadable)? {
        let Some((_, outer)) = entries.matching(&path).filter(|(at, _)| *at != path) else {
            continue;
        };
        let kind = match outer.kind {
            Kind::Write(_) => Kind::Write,
            Kind::Read(_) | Kind::Protect(_) => Kind::Read,
            _ => continue,
        };
        if let Ok(identity) = plan.host.identify(&path)
            && matches!(identity.kind, FileKind::Directory | FileKind::Regular)
            && path.to_str().is_some()
        {
            nested.push((path, Entry { kind: kind(identity), origin: outer.origin }));
        }
    }
    Ok(nested)
}
