//! Memory, pid and CPU limits.

use fumehood::sandbox::{Limits, delegate_own_cgroup};
use fumehood::{Backend, Outcome, Policy};

use super::Need;
use crate::lab::{Lab, assert_has, backend, read, workspace};

cases![
    limit_that_cannot_be_enforced_is_refused_with_the_fix,
    only_the_sandbox_runs_out_of_memory: Need::Cgroups,
    only_the_sandbox_runs_out_of_pids: Need::Cgroups,
    cpu_limit_throttles: Need::Cgroups,
    limit_leaves_the_callers_own_group_usable: Need::Cgroups,
    commands_are_the_first_to_die_when_memory_runs_out,
    fork_loop_meets_a_default_cap: Need::Time,
    low_limit_on_descriptors_is_enough,
];

/// As the command line does it.
fn delegated() -> Policy {
    match backend().capabilities().uses_callers_cgroup.then(delegate_own_cgroup) {
        Some(Some(group)) => workspace().cgroup(group),
        _ => workspace(),
    }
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
            // Either as the mechanism, or as what a sampled limit lacks.
            Ok(session) => assert_has(session.hood.enforcement(), "cgroup"),
            Err(error) => assert_has(error, "systemd-run --user --scope -p Delegate=yes"),
        }
        assert_eq!(lab.host(controllers), before);
    }
    lab.start(delegated().memory(64 << 20).pids(9).cpus(1.0)).ok("true");
}

fn commands_are_the_first_to_die_when_memory_runs_out(lab: &Lab) {
    let before = read("/proc/self/oom_score_adj");
    let output = lab.caller(&[], &workspace(), "cat /proc/self/oom_score_adj").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "1000\n");
    lab.start(workspace()).ok("true");
    assert_eq!(read("/proc/self/oom_score_adj"), before);
}

fn fork_loop_meets_a_default_cap(lab: &Lab) {
    let (cap, pid_max) = (u64::from(Limits::DEFAULT_PIDS), read("/proc/sys/kernel/pid_max"));
    let session = lab.start(workspace());
    assert_eq!(read("/proc/sys/kernel/pid_max"), pid_max);
    let number = |script: &str| {
        let output = lab.caller(&[], &workspace(), script).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse::<u64>().unwrap()
    };
    if session.hood.enforcement().gaps.iter().any(|gap| gap.name == "no-pid-cap") {
        // Only root is exempt, and only from Linux 6.14 can a PID namespace cap it.
        let is_new = lab.host("printf '6.14\\n%s\\n' $(uname -r) | sort -V | head -1") == "6.14\n";
        assert!(
            rustix::process::geteuid().is_root() && (backend() == Backend::Landlock || !is_new)
        );
    } else if backend() == Backend::Landlock {
        // This cap counts all of the user's processes, so meeting it would starve the other trials.
        let limit = number("awk '/Max processes/ { print $4 }' /proc/self/limits");
        assert!((cap..3 * cap).contains(&limit), "{limit}");
    } else {
        let started = number("probe forks 10000");
        assert!((cap - 16..=cap).contains(&started), "{started}");
    }
}

fn low_limit_on_descriptors_is_enough(lab: &Lab) {
    let scene = ["sh", "-ec", "ulimit -n 64; exec \"$@\"", "sh"];
    let output = lab.caller(&scene, &workspace(), "echo ran").output().unwrap();
    assert_eq!(output.stdout, b"ran\n", "{output:?}");
}
