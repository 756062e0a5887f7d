//! Why a host blocks the sandbox, and the fix.

use std::path::Path;
use std::{env, fs};

use rustix::io::Errno;
use rustix::thread::SecureComputingMode;

use super::mountinfo;
use crate::error::StartError;

/// An AppArmor profile that lets `program`, and no other, use user namespaces on Ubuntu 23.10 and
/// later. It is `None` for a path that is not absolute, or that AppArmor would read as a pattern.
///
/// ```
/// let profile = fumehood_sandbox::apparmor_profile("/usr/local/bin/fumehood".as_ref()).unwrap();
/// assert!(profile.contains("userns,"));
/// ```
pub fn apparmor_profile(program: &Path) -> Option<String> {
    let is_special = |c: char| c.is_control() || "\"\\*?[]{}^".contains(c);
    let path =
        program.to_str().filter(|path| path.starts_with('/') && !path.contains(is_special))?;
    let name = path.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Some(format!(
        "abi <abi/4.0>,\ninclude <tunables/global>\n\n\
         profile fumehood{name} \"{path}\" flags=(unconfined) {{\n  userns,\n}}\n"
    ))
}

pub(crate) fn proc_is_masked() -> bool {
    let masks = |mount: &mountinfo::Mount| {
        mount.at.starts_with("/proc")
            && mount.at != Path::new("/proc")
            && !mount.at.ends_with("binfmt_misc")
    };
    mountinfo::list().is_ok_and(|mounts| mounts.iter().any(masks))
}

/// By the files that Docker, Podman and Kubernetes put in each.
pub(crate) fn is_in_container() -> bool {
    let marks = ["/.dockerenv", "/run/.containerenv", "/dev/termination-log"];
    marks.iter().any(|mark| Path::new(mark).exists())
}

/// Whether anything that forbids namespaces is in force, though perhaps not for this program.
pub(crate) fn may_forbid_namespaces() -> bool {
    is_set("user/max_user_namespaces", "0")
        || is_set("kernel/unprivileged_userns_clone", "0")
        || is_set("kernel/apparmor_restrict_unprivileged_userns", "1")
        || is_in_container()
        || !Path::new("/proc/self/ns/user").exists()
        || rustix::thread::secure_computing_mode()
            .is_ok_and(|mode| mode != SecureComputingMode::Disabled)
}

/// Another user can bring that about, so it must not choose a weaker backend.
pub(crate) fn are_used_up(errno: Errno) -> bool {
    errno == Errno::NOSPC && !is_set("user/max_user_namespaces", "0")
}

fn is_set(sysctl: &str, value: &str) -> bool {
    fs::read_to_string(format!("/proc/sys/{sysctl}")).is_ok_and(|text| text.trim() == value)
}

/// `failed` completes "the sandbox could not …".
pub(crate) fn namespaces_blocked(failed: &str, errno: Errno) -> StartError {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let (why, fix) = diagnose(read, &env::current_exe().unwrap_or_default(), errno);
    StartError::NamespacesBlocked {
        cause: format!("{why} (the sandbox could not {failed}: {errno})"),
        fix,
    }
}

fn diagnose(read: impl Fn(&str) -> String, program: &Path, errno: Errno) -> (&'static str, String) {
    let setting = |name: &str| read(&format!("/proc/sys/{name}")).trim().to_owned();
    let sysctl = |assignment: &str| {
        format!(
            "Allow them with:\n  echo '{assignment}' | sudo tee /etc/sysctl.d/60-fumehood.conf && \
             sudo sysctl --system"
        )
    };
    let has_apparmor_rule = setting("kernel/apparmor_restrict_unprivileged_userns") == "1";
    let apparmor_fix = match apparmor_profile(program) {
        Some(profile) => format!(
            "Allow them for this program alone with:\n\
             sudo tee /etc/apparmor.d/fumehood <<'END'\n{profile}END\n\
             sudo apparmor_parser -r /etc/apparmor.d/fumehood"
        ),
        None => sysctl("kernel.apparmor_restrict_unprivileged_userns = 0"),
    };
    if errno == Errno::NOSPC || setting("user/max_user_namespaces") == "0" {
        let why = "a `user.max_*_namespaces` setting is zero or used up";
        (why, sysctl("user.max_user_namespaces = 28000"))
    } else if setting("kernel/unprivileged_userns_clone") == "0" {
        (
            "`kernel.unprivileged_userns_clone` is off",
            sysctl("kernel.unprivileged_userns_clone = 1"),
        )
    } else if read("/proc/self/status").contains("Seccomp:\t2") {
        let fix = "In Docker, start the container with `--security-opt seccomp=unconfined \
                   --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. In a \
                   systemd service, remove `RestrictNamespaces=`. One sandbox cannot start inside another.";
        // What a filter refuses cannot be read, so it may be innocent.
        if has_apparmor_rule {
            let fix = format!("{fix}\nOutside those, the cause is AppArmor. {apparmor_fix}");
            return ("a seccomp filter or AppArmor refuses them", fix);
        }
        ("a seccomp filter refuses them, as a container's does", fix.to_owned())
    } else if has_apparmor_rule {
        ("AppArmor restricts them, as on Ubuntu 24.04", apparmor_fix)
    } else {
        let fix = "Run outside any chroot, on a kernel built with CONFIG_USER_NS=y, and look for a \
                   denial by SELinux or AppArmor in `sudo dmesg`.";
        ("the kernel or a security module refuses them", fix.to_owned())
    }
}

#[cfg(test)]
#[test]
fn each_way_of_blocking_namespaces_has_its_own_fix() {
    let cases = [
        ("user/max_user_namespaces", "0\n", "user.max_user_namespaces = 28000"),
        ("kernel/unprivileged_userns_clone", "0\n", "kernel.unprivileged_userns_clone = 1"),
        ("self/status", "Seccomp:\t2\n", "seccomp=unconfined"),
        (
            "kernel/apparmor_restrict_unprivileged_userns",
            "1\n",
            "\"/opt/my tool\" flags=(unconfined) {\n  userns,\n}\nEND\nsudo apparmor_parser -r",
        ),
        ("nothing", "", "CONFIG_USER_NS"),
    ];
    for (file, contents, expected) in cases {
        let read =
            |path: &str| if path.ends_with(file) { contents.to_owned() } else { String::new() };
        let (_, fix) = diagnose(read, Path::new("/opt/my tool"), Errno::PERM);
        assert!(fix.contains(expected), "{fix}");
    }
    let both = |path: &str| if path.ends_with("status") { "Seccomp:\t2" } else { "1" }.to_owned();
    let (_, fix) = diagnose(both, Path::new("/opt/tool"), Errno::PERM);
    assert!(fix.contains("seccomp=unconfined") && fix.contains("apparmor_parser"), "{fix}");
    assert_eq!(apparmor_profile(Path::new("/opt/*")), None);
}
