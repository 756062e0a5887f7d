//! The label that ties a container to the process that made it.

use std::fs;

pub(super) const LABEL: &str = "fumehood.caller";

/// This process, as `USER/BOOT/PID_NAMESPACE PID START_TIME`.
pub(super) fn this() -> String {
    let pid = std::process::id().to_string();
    format!("{} {pid} {}", realm(), start_time(&pid).unwrap_or_default())
}

/// Whether the label names a process that this one would see, and that has ended.
pub(super) fn is_dead(label: &str) -> bool {
    match label.split(' ').collect::<Vec<_>>()[..] {
        [its_realm, pid, started] if its_realm == realm() && pid.parse::<u32>().is_ok() => {
            start_time(pid).is_none_or(|time| time != started)
        }
        _ => false,
    }
}

fn realm() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{}/{}/{}", rustix::process::geteuid().as_raw(), boot.trim(), namespace.display())
}

/// It tells a process from a later one with the same id. A zombie has none.
fn start_time(pid: &str) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18).map(str::to_owned)
}

#[cfg(test)]
#[test]
fn only_a_process_of_this_realm_can_be_known_dead() {
    assert!(!is_dead(&this()));
    assert!(is_dead(&format!("{}0", this())));
    assert!(is_dead(&format!("{} 4194305 1", realm())));
    assert!(!is_dead("1/elsewhere/pid:[1] 4194305 1") && !is_dead(""));
}
