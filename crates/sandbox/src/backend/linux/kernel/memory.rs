//! How much memory the caller can still take.

use std::fs;
use std::path::Path;

use super::cgroup::{Version, own_group};

/// What the machine has available, in bytes.
pub(crate) fn available_on_machine() -> u64 {
    let kibibytes = field(&read("/proc/meminfo".as_ref()), "MemAvailable:");
    kibibytes.map_or(u64::MAX, |kibibytes| kibibytes * 1024)
}

/// The least of that, and of what each cgroup above the caller has left.
pub(crate) fn available_to_caller() -> u64 {
    let mut available = available_on_machine();
    if let Ok((version, own)) = own_group("memory") {
        for group in own.ancestors() {
            available = available.min(left_in(version, group).unwrap_or(u64::MAX));
        }
    }
    available
}

/// `None` for a group with no limit. The page cache counts as left, since the kernel reclaims it.
fn left_in(version: Version, group: &Path) -> Option<u64> {
    /// Version 1 writes "no limit" as a number near 2⁶³.
    const UNLIMITED: u64 = 1 << 62;
    let (limit, usage, cache) = match version {
        Version::One => (
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            ["total_active_file ", "total_inactive_file "],
        ),
        Version::Two => ("memory.max", "memory.current", ["active_file ", "inactive_file "]),
    };
    let number = |file| read(&group.join(file)).trim().parse::<u64>().ok();
    let limit = number(limit).filter(|limit| *limit < UNLIMITED)?;
    let statistics = read(&group.join("memory.stat"));
    let cache: u64 = cache.iter().filter_map(|name| field(&statistics, name)).sum();
    let used = number(usage).unwrap_or(0).saturating_sub(cache);
    Some(limit.saturating_sub(used))
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

/// The number on the line that starts with `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
#[test]
fn a_group_has_its_limit_left_less_what_cannot_be_reclaimed() {
    let group = tempfile::tempdir().unwrap();
    let left = |version, files: &[(&str, &str)]| {
        for (name, text) in files {
            fs::write(group.path().join(name), text).unwrap();
        }
        left_in(version, group.path())
    };
    assert_eq!(left(Version::Two, &[("memory.max", "max\n")]), None);
    let stat =
        ("memory.stat", "anon 300\ninactive_file 150\nactive_file 50\ntotal_active_file 7\n");
    let files = [("memory.max", "1000\n"), ("memory.current", "500\n"), stat];
    assert_eq!(left(Version::Two, &files), Some(700));
    assert_eq!(left(Version::One, &[("memory.limit_in_bytes", "9223372036854771712\n")]), None);
    let files = [("memory.limit_in_bytes", "100\n"), ("memory.usage_in_bytes", "50\n")];
    assert_eq!(left(Version::One, &files), Some(57));
}
