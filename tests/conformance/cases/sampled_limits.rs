//! Memory and pid limits for a user who may make no cgroup.

use fumehood::Outcome;

use super::Need;
use crate::lab::{Lab, assert_has, eventually, exists, workspace};

cases![
    memory_is_sampled_with_no_cgroup: Need::NoCgroups,
    shared_memory_is_sampled_once: Need::NoCgroups,
    pids_are_sampled_with_no_cgroup: Need::NoCgroups,
];

fn memory_is_sampled_with_no_cgroup(lab: &Lab) {
    let session = lab.start(workspace().memory(32 << 20));
    assert_has(session.hood.enforcement(), "kills the largest process above 33554432 bytes");
    assert_has(session.hood.enforcement(), "can overshoot the memory limit");
    let small = session.ok("probe hold 8 0 >/dev/null 2>&1 & echo $!");
    eventually("it holds its memory", || exists("sharing"));
    // This one fits alone.
    assert_eq!(session.run("exec probe hold 28 0").outcome, Outcome::OutOfMemory);
    assert_has(session.events(), "memory limit");
    session.ok(&format!("kill -0 {small}"));
    assert_eq!(session.run("kill -9 $$").outcome, Outcome::Signalled(9));
    assert_has(lab.refusal(workspace().cpus(1.0)), "cannot be enforced");
}

fn shared_memory_is_sampled_once(lab: &Lab) {
    let session = lab.start(workspace().memory(64 << 20).pids(20));
    let sharing = session.ok("probe hold 40 3 >/dev/null 2>&1 & echo $!");
    eventually("it shares its memory", || exists("sharing"));
    // Once this has been killed, a sample has seen the others too.
    let forks = "for n in $(seq 15); do sleep 600 & done; wait";
    assert_eq!(session.run(forks).outcome, Outcome::OutOfPids(137));
    session.ok("sleep 0.1");
    session.ok(&format!("kill -0 {sharing}"));
    assert!(!session.events().contains("memory limit"));
}

fn pids_are_sampled_with_no_cgroup(lab: &Lab) {
    let session = lab.start(workspace().pids(10));
    assert_has(session.hood.enforcement(), "kills the largest command above 10 threads");
    assert_has(session.hood.enforcement(), "can overshoot the pid limit");
    let forks = |seconds| format!("for n in $(seq 9); do sleep {seconds} & done; wait");
    session.ok(&forks("0.1"));
    let other = session.ok("sleep 600 >/dev/null 2>&1 & echo $!");
    assert_eq!(session.run(&forks("600")).outcome, Outcome::OutOfPids(137));
    assert_has(session.events(), "pid limit");
    session.ok(&format!("kill -0 {other}"));
}
