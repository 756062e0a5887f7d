//! What the Docker backend enforces, in words.

use bollard::models::ImageConfig;

use super::User;
use crate::landlock::Abi;
use crate::plan::Kind;
use crate::{Backend, Enforcement, Gap, Plan};

/// `abi` is the Landlock that shuts off the host's sockets, if one does.
pub(super) fn supervised(plan: &Plan, user: User, abi: Option<Abi>) -> Enforcement {
    let gaps = [
        (
            abi.is_none(),
            "sockets-in-grants",
            "before Linux 7.1, a host's unix socket in any granted folder can be connected to",
            true,
        ),
        (
            plan.replaceable_links().next().is_some(),
            "replaceable-links",
            "a link that leads to a hidden or protected path can be replaced while a command runs",
            true,
        ),
    ];
    enforcement(plan, user, abi, "Docker's seccomp profile, and a seccomp allow-list", gaps)
}

pub(super) fn one_shot(plan: &Plan, user: User) -> Enforcement {
    let has_grants = plan
        .entries
        .values()
        .any(|entry| entry.kind.shows_host() || matches!(entry.kind, Kind::Mapped { .. }));
    let gaps = [
        (
            true,
            "container-per-command",
            "descriptors cannot cross to this daemon's containers, so each command has its own, with \
             no terminal; its arguments and variables show in `docker inspect`",
            false,
        ),
        (
            has_grants,
            "unchecked-mounts",
            "nothing checks that a granted path is still the same when a command starts, or that a \
             hidden or protected one stays covered",
            false,
        ),
    ];
    enforcement(plan, user, None, "Docker's seccomp profile", gaps)
}

/// Docker mounts these writable, with no limit on their size.
pub(super) fn volumes(image: &ImageConfig) -> Option<Gap> {
    let volumes = image.volumes.as_ref().filter(|volumes| !volumes.is_empty())?;
    Some(Gap::new(
        "image-volumes",
        format!("the image's volumes {volumes:?} can fill the daemon's disk"),
    ))
}

fn enforcement(
    plan: &Plan,
    User { uid, gid, .. }: User,
    abi: Option<Abi>,
    system_calls: &str,
    gaps: [(bool, &'static str, &'static str, bool); 2],
) -> Enforcement {
    let container = plan.container.as_ref();
    let runtime = container.and_then(|container| container.runtime.as_ref());
    let network = container.and_then(|container| container.network.as_ref());
    let limits = &plan.limits;
    let mechanisms = [
        ("files", Some("a container with a read-only root".to_owned())),
        (
            "network",
            network
                .map(|name| format!("the Docker network {name:?}"))
                .or(Some("only a loopback".to_owned())),
        ),
        (
            "processes",
            runtime
                .map(|name| format!("the runtime {name:?}"))
                .or(Some("Docker's default runtime".to_owned())),
        ),
        ("system calls", Some(system_calls.to_owned())),
        ("privileges", Some(format!("user {uid}:{gid}, no capabilities, no_new_privs"))),
        (
            "memory",
            limits.memory.map(|bytes| format!("Docker's cgroup, {bytes} bytes and no swap")),
        ),
        ("pids", limits.pids.map(|count| format!("Docker's cgroup, {count}"))),
        ("cpus", limits.cpus.map(|cores| format!("Docker's cgroup, {cores}"))),
    ];
    let mechanisms = mechanisms.into_iter().filter_map(|(controls, by)| Some((controls, by?)));
    let open_network = (
        network.is_some(),
        "named-network",
        "commands can reach whatever the named Docker network can, with no host rules",
        false,
    );
    Enforcement::of(Backend::Docker, plan, abi, mechanisms, gaps.into_iter().chain([open_network]))
}
