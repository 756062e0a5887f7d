//! What a plan becomes in a container, whose image supplies the programs.

use std::path::{Path, PathBuf};

use super::{Entries, Entry, Identity, Kind, Plan, unkept};
use crate::{Access, Backend, Gap, Origin, PlanError, Rule, mounts};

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
pub(super) fn lower(plan: &mut Plan, hidden: &[PathBuf]) -> Result<(), PlanError> {
    let refuse = |what: String, why| Err(unkept(Backend::Docker, what, why));
    let Some(container) = &plan.container else { return Err(PlanError::NoImage) };
    if let Some(name) =
        container.network.as_ref().filter(|name| *name == "host" || name.starts_with("container:"))
    {
        return refuse(format!("join the network {name:?}"), "it is not the sandbox's own");
    }
    if let Some(folder) = &plan.limits.cgroup {
        return refuse(format!("use the cgroup {folder:?}"), "the daemon makes its own");
    }
    if plan.limits.memory.is_some_and(|bytes| bytes < LEAST_MEMORY) {
        return Err(PlanError::Limit { limit: "memory", range: "at least 6 MiB under Docker" });
    }
    if let Some(path) = hidden.iter().find(|path| plan.entries.covering(path).is_none()) {
        return refuse(
            format!("hide {path:?}"),
            "it is not the host's, and the image's files are all shown",
        );
    }
    let address = container.daemon_address();
    for socket in ENGINE_SOCKETS.into_iter().chain(address.strip_prefix("unix://")) {
        let Ok(socket) = Path::new(socket).canonicalize() else { continue };
        if let Some(grant) = plan.entries.iter().find_map(|(path, entry)| match &entry.kind {
            Kind::Mapped { from, .. } => socket.starts_with(from).then_some(from),
            Kind::Hide(_) | Kind::Private => None,
            _ => plan.entries.covering(&socket).filter(|(at, _)| at == path).map(|_| path),
        }) {
            return refuse(format!("grant {grant:?}"), "the daemon's socket is never mounted");
        }
    }

    let mut kept = Entries::default();
    for (path, entry) in plan.entries.iter() {
        let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        match &entry.kind {
            Kind::Link(_) if entry.origin == Origin::User => {
                if let Some(target) = unguarded_target(&plan.entries, path) {
                    kept.insert(path.clone(), target.clone());
                } else if let Ok(real) = path.canonicalize() {
                    let detail = format!("the container has no link {path:?}; use {real:?} there");
                    plan.gaps.push(Gap::new("missing-link", detail));
                }
            }
            Kind::Link(_) | Kind::Proc | Kind::Terminals => continue,
            _ if is_device && entry.origin != Origin::User => continue,
            _ if is_device => return refuse(format!("grant {path:?}"), "it passes no devices"),
            Kind::CopyOnWrite { .. } => {
                return refuse(format!("stage changes to {path:?}"), "it makes no overlays");
            }
            // These would switch off the network's name service.
            Kind::Generated(_) if container.network.is_some() && is_name_service(path) => continue,
            _ if path.to_str().is_none() => {
                return refuse(format!("mount {path:?}"), "the Engine API takes only UTF-8 paths");
            }
            _ => kept.insert(path.clone(), entry.clone()),
        }
    }
    for (path, entry) in mounts_within(&kept) {
        kept.insert(path, entry);
    }
    if kept.len() > MAX_MOUNTS {
        return Err(PlanError::TooManyPaths { count: kept.len(), most: MAX_MOUNTS });
    }
    plan.entries = kept;
    Ok(())
}

/// Docker makes no links, so a grant that was named by one is mounted in the link's place too. That
/// second mount would lack any guards.
fn unguarded_target<'a>(entries: &'a Entries, link: &Path) -> Option<&'a Entry> {
    let target = link.canonicalize().ok().filter(|_| link.to_str().is_some())?;
    let entry = entries.get(&target).filter(|_| !entries.has_any_beneath(&target))?;
    matches!(entry.kind, Kind::Read(_) | Kind::Write(_)).then_some(entry)
}

fn is_name_service(path: &Path) -> bool {
    ["/etc/hosts", "/etc/nsswitch.conf"].iter().any(|name| path == Path::new(name))
}

/// Docker leaves the mounts inside a read-only bind writable, so each is bound by itself.
fn mounts_within(entries: &Entries) -> Vec<(PathBuf, Entry)> {
    let within = mounts::list().unwrap_or_default().into_iter().filter_map(|mount| {
        let (_, outer) = entries.covering(&mount.at).filter(|(at, _)| *at != mount.at)?;
        let kind = match outer.kind {
            Kind::Write(_) => Kind::Write,
            Kind::Read(_) | Kind::Protect(_) => Kind::Read,
            _ => return None,
        };
        let identity = Identity::of(mount.at.to_str()?.as_ref()).ok()?;
        let is_plain = identity.is_folder() || identity.kind.is_file();
        is_plain.then_some((mount.at, Entry { kind: kind(identity), origin: outer.origin }))
    });
    within.collect()
}
