//! Memory, pid and CPU limits.

use fumehood::sandbox::delegate_own_cgroup;
use fumehood::{Backend, Outcome, Policy};

use super::Need;
use crate::lab::{Lab, assert_has, backend, read, workspace};

cases![
    limit_that_cannot_be_enforced_is_refused_with_the_fix,
    only_the_sandbox_runs_out_of_memory: Need::Cgroups,
    only_the_sandbox_runs_out_of_pids: Need::Cgroups,
    cpu_limit_throttles: Need::Cgroups,
    limit_leaves_the_callers_own_group_usable: Need::Cgroups,
];

/// As the command line does it.
fn delegated() -> Policy {
    (backend() != Backend::Docker)
        .then(delegate_own_cgroup)
        .flatten()
        .into_iter()
        .fold(workspace(), Policy::cgroup)
}

fn limit_that_cannot_be_enforced_is_refused_with_the_fix(lab: &Lab) {
    for policy in [workspace().memory(64 << 20), workspace().pids(9), workspace().cpus(0.5)] {
        assert_has(
            lab.refusal(policy.cgroup("../outside")),
            if backend() == Backend::Docker {
                "the daemon makes its own"
            } else {
                "systemd-run --user --scope -p Delegate=yes"
            },
        );
    }
    for policy in [workspace().memory(1), workspace().pids(0), workspace().cpus(0.001)] {
        assert_has(lab.refusal(policy), "limit must be");
    }
}

fn only_the_sandbox_runs_out_of_memory(lab: &Lab) {
    let hungry = "exec dd if=/dev/zero of=/dev/null bs=64M count=1";
    lab.start(delegated().memory(256 << 20)).ok(hungry);
    let session = lab.start(delegated().memory(32 << 20));
    assert_has(session.hood.enforcement(), "cgroup");
    assert_eq!(session.run(hungry).outcome, Outcome::OutOfMemory);
    assert_has(session.events(), "memory limit");
    assert_eq!(session.run("kill -9 $$").outcome, Outcome::Signalled(9));
}

fn only_the_sandbox_runs_out_of_pids(lab: &Lab) {
    let forks = "for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & done";
    lab.start(delegated().pids(10)).ok(forks);
    let session = lab.start(delegated().pids(9));
    assert!(matches!(session.run(forks).outcome, Outcome::OutOfPids(_)));
    assert_has(session.events(), "pid limit");
    lab.host("true");
}

fn cpu_limit_throttles(lab: &Lab) {
    let session = lab.start(delegated().cpus(0.02));
    session.ok("n=0; while [ $n -lt 10000 ]; do n=$((n + 1)); done");
    if backend() == Backend::Docker {
        session.ok(
            "cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat | grep '^nr_throttled [1-9]'",
        );
        return;
    }
    let group = lab.host(&format!(
        "find /sys/fs/cgroup/ -path '*/fumehood-{}-*/cpu.stat' 2>/dev/null || true",
        std::process::id()
    ));
    let throttled = |stat: &str| {
        read(stat).lines().any(|line| line.starts_with("nr_throttled ") && line != "nr_throttled 0")
    };
    assert!(group.lines().any(throttled));
    drop(session);
    assert!(group.lines().all(|stat| !crate::lab::exists(stat)));
}

/// Under cgroup v2, a group that holds the caller can have no limited children.
fn limit_leaves_the_callers_own_group_usable(lab: &Lab) {
    let controllers =
        "cat /sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/cgroup.subtree_control || true";
    let before = lab.host(controllers);
    for policy in [workspace().pids(9), workspace().cpus(1.0), workspace().memory(64 << 20)] {
        match lab.try_start(policy) {
            Ok(session) => assert_has(session.hood.enforcement(), "cgroup"),
            Err(error) => assert_has(error, "systemd-run --user --scope -p Delegate=yes"),
        }
        assert_eq!(lab.host(controllers), before);
    }
    lab.start(delegated().memory(64 << 20).pids(9).cpus(1.0)).ok("true");
}
