//! What the Docker backend enforces, in words.

use bollard::models::ImageConfig;

use super::user::User;
use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::report;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::plan::{Kind, Plan};
use crate::spec::Container;

/// `abi` is the Landlock that shuts off the host's sockets, if one does.
pub(super) fn supervised(
    plan: &Plan,
    container: &Container,
    user: User,
    abi: Option<Abi>,
) -> Enforcement {
    let mut gaps = Vec::new();
    if abi.is_none() {
        gaps.push(Gap::routine(
            "sockets-in-grants",
            "before Linux 7.1, a host's unix socket in any granted directory can be connected to",
        ));
    }
    if plan.replaceable_symlinks().next().is_some() {
        gaps.push(Gap::routine(
            "replaceable-links",
            "a symlink that leads to a hidden or protected path can be replaced while a command runs",
        ));
    }
    gaps.extend(named_network(container));
    let system_calls = "Docker's seccomp profile, and a seccomp allow-list";
    report::enforcement(plan, abi, mechanisms(plan, container, user, system_calls), gaps)
}

pub(super) fn per_command(plan: &Plan, container: &Container, user: User) -> Enforcement {
    let mut gaps = vec![Gap::new(
        "container-per-command",
        "each command has a container of its own, with no terminal; its arguments and variables show \
         in `docker inspect`",
    )];
    let mut kinds = plan.entries.values().map(|entry| &entry.kind);
    if kinds.any(|kind| kind.shows_host() || matches!(kind, Kind::Mapped { .. })) {
        gaps.push(Gap::new(
            "unchecked-mounts",
            "nothing checks that a granted path is still the same when a command starts, or that a \
             hidden or protected one stays so",
        ));
    }
    gaps.extend(named_network(container));
    let system_calls = "Docker's seccomp profile";
    report::enforcement(plan, None, mechanisms(plan, container, user, system_calls), gaps)
}

/// Docker mounts these writable, with no limit on their size.
pub(super) fn volumes(image: &ImageConfig) -> Option<Gap> {
    let volumes = image.volumes.as_ref().filter(|volumes| !volumes.is_empty())?;
    Some(Gap::new(
        "image-volumes",
        format!("the image's volumes {volumes:?} can fill the daemon's disk"),
    ))
}

fn named_network(container: &Container) -> Option<Gap> {
    let detail = "commands can reach whatever the named Docker network can, with no host rules";
    container.network.as_ref().map(|_| Gap::new("named-network", detail))
}

fn mechanisms(
    plan: &Plan,
    container: &Container,
    User { uid, gid, .. }: User,
    system_calls: &str,
) -> Vec<Mechanism> {
    let network = match &container.network {
        Some(name) => format!("the Docker network {name:?}"),
        None => "only a loopback".to_owned(),
    };
    let runtime = match &container.runtime {
        Some(name) => format!("the runtime {name:?}"),
        None => "Docker's default runtime".to_owned(),
    };
    let mut mechanisms = vec![
        Mechanism::new("files", "a container with a read-only root"),
        Mechanism::new("network", network),
        Mechanism::new("processes", runtime),
        Mechanism::new("system calls", system_calls),
        Mechanism::new("privileges", format!("user {uid}:{gid}, no capabilities, no_new_privs")),
    ];
    if let Some(bytes) = plan.limits.memory {
        let by = format!("Docker's cgroup, {bytes} bytes and no swap");
        mechanisms.push(Mechanism::new("memory", by));
    }
    if let Some(count) = plan.limits.pids {
        mechanisms.push(Mechanism::new("pids", format!("Docker's cgroup, {count}")));
    }
    if let Some(cores) = plan.limits.cpus {
        mechanisms.push(Mechanism::new("cpus", format!("Docker's cgroup, {cores}")));
    }
    mechanisms
}
