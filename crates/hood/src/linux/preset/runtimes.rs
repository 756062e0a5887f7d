//! Tells language runtimes the sandbox's limits. They would size their heaps and thread pools by the
//! machine, since the sandbox has no view of its cgroup, and be killed.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::policy::Limits;

const MIB: u64 = 1 << 20;
/// `nproc` goes by the last of these.
const COUNTS: [&str; 5] = [
    "GOMAXPROCS",
    "CARGO_BUILD_JOBS",
    "PYTHON_CPU_COUNT",
    "DOTNET_PROCESSOR_COUNT",
    "OMP_NUM_THREADS",
];

/// What the user has set comes later in a list of options, or stays as it is, and so wins.
pub(super) fn add_limits(limits: &Limits, env: &mut BTreeMap<OsString, OsString>) {
    if let Some(bytes) = limits.memory.map(u64::from) {
        // Each takes the share for its heap that it takes in a container.
        prepend(env, "JAVA_TOOL_OPTIONS", format!("-XX:MaxRAM={bytes}"));
        prepend(env, "NODE_OPTIONS", format!("--max-old-space-size={}", (bytes / 2 / MIB).max(1)));
        env.entry("DOTNET_GCHeapHardLimit".into())
            .or_insert_with(|| format!("{:#x}", bytes / 4 * 3).into());
    }
    if let Some(cores) = limits.cpus {
        let machine = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        let count = (cores.ceil() as usize).clamp(1, machine);
        prepend(env, "JAVA_TOOL_OPTIONS", format!("-XX:ActiveProcessorCount={count}"));
        for name in COUNTS {
            env.entry(name.into()).or_insert_with(|| count.to_string().into());
        }
    }
}

fn prepend(env: &mut BTreeMap<OsString, OsString>, name: &str, option: String) {
    let mut options = OsString::from(option);
    if let Some(own) = env.remove(&OsString::from(name)) {
        options.extend([OsString::from(" "), own]);
    }
    env.insert(name.into(), options);
}
