//! What the daemon is asked for.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig,
    Mount, MountBindOptions, MountType,
};

use super::caller;
use super::layout::{Layout, Source};
use super::user::User;
use crate::backend::linux::kernel::cgroup::{CPU_PERIOD_MICROSECONDS, OWN_PROCESSES};
use crate::backend::linux::kernel::memory;
use crate::plan::Plan;
use crate::spec::{Container, Limits, Spec};

/// The size of each private directory, unless the memory limit or half of the available memory is less.
const PRIVATE_DIRECTORY_BYTES: u64 = 4 << 30;

/// A container whose entry point is the init. It removes itself when the init sees its caller go.
/// No command or variable is in these settings, which anyone who can inspect it can read.
pub(super) fn for_init(
    plan: &Plan,
    container: &Container,
    user: User,
    layout: &Layout,
) -> ContainerCreateBody {
    let mut settings = confined(plan, container, user, &layout.mounts, &layout.pins);
    settings.entrypoint = Some(vec![Spec::OWN_PROGRAM.to_owned(), "join".to_owned()]);
    if let Some(host) = &mut settings.host_config {
        (host.auto_remove, host.init) = (Some(true), Some(false));
    }
    settings
}

/// All but what to run.
pub(super) fn confined(
    plan: &Plan,
    container: &Container,
    User { uid, gid, .. }: User,
    mounts: &BTreeMap<PathBuf, Source>,
    pins: &BTreeMap<PathBuf, PathBuf>,
) -> ContainerCreateBody {
    let size = PRIVATE_DIRECTORY_BYTES.min(memory::available_on_machine() / 2);
    let size = size.min(plan.limits.memory.unwrap_or(u64::MAX));
    let private = format!("rw,exec,nosuid,nodev,size={size},mode=755,uid={uid},gid={gid}");
    let (mut binds, mut tmpfs) = (Vec::new(), HashMap::new());
    for (at, source) in mounts {
        match source {
            Source::Private => drop(tmpfs.insert(text(at), private.clone())),
            Source::Own(from, _) => binds.push(bind(from, at, true)),
            Source::Host { from, writable, is_brokered, .. } => {
                binds.push(bind(from, at, !writable || *is_brokered));
            }
        }
    }
    binds.extend(pins.iter().map(|(at, from)| bind(from, at, true)));
    // The daemon names the first source that it lacks, and only one of these shows where it is.
    binds.sort_by_key(|bind| bind.target.as_deref() != Some(Spec::OWN_DIRECTORY));

    let memory = plan.limits.memory.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
    let host = HostConfig {
        readonly_rootfs: Some(true),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        network_mode: Some(container.network.clone().unwrap_or_else(|| "none".to_owned())),
        ipc_mode: Some("private".to_owned()),
        cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
        // A daemon that remaps users would leave the workspace unwritable.
        userns_mode: Some("host".to_owned()),
        runtime: container.runtime.clone(),
        memory,
        memory_swap: memory,
        pids_limit: Some(i64::from(
            plan.limits.pids.unwrap_or(Limits::DEFAULT_PIDS) + OWN_PROCESSES,
        )),
        // When memory runs out, the kernel kills commands first.
        oom_score_adj: Some(1000),
        cpu_period: plan.limits.cpus.map(|_| CPU_PERIOD_MICROSECONDS as i64),
        cpu_quota: plan.limits.cpus.map(|cores| (cores * CPU_PERIOD_MICROSECONDS).round() as i64),
        // A log would keep output from before it was redacted.
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        mounts: Some(binds),
        tmpfs: Some(tmpfs),
        ..HostConfig::default()
    };
    ContainerCreateBody {
        image: Some(container.image.clone()),
        hostname: Some(Spec::HOST_NAME.to_owned()),
        user: Some(format!("{uid}:{gid}")),
        working_dir: Some("/".to_owned()),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".to_owned()]),
            ..HealthConfig::default()
        }),
        labels: Some([(caller::LABEL.to_owned(), caller::this())].into()),
        host_config: Some(host),
        ..ContainerCreateBody::default()
    }
}

fn bind(from: &Path, at: &Path, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(text(from)),
        target: Some(text(at)),
        read_only: Some(read_only),
        bind_options: Some(MountBindOptions {
            non_recursive: Some(true),
            ..MountBindOptions::default()
        }),
        ..Mount::default()
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
