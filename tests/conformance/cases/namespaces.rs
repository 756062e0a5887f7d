//! What only the native backend has to do: set up namespaces on hosts that are unusual, or that lack
//! something.

use fumehood::sandbox::{Prepared, Sandbox};
use fumehood::{Backend, Hood, Intent, Policy};
use rustix::process::{WaitId, WaitIdOptions, waitid};

use super::Need;
use crate::lab::{Lab, assert_has, eventually, in_mode, workspace};

cases![
    failure_at_any_step_is_an_error_and_nothing_runs,
    each_missing_feature_has_its_own_diagnosis,
    unusual_hosts_need_no_flags,
    host_without_lib64_needs_no_flags: Need::Programs("unshare and pivot_root"),
    read_grant_with_mounts_in_it_keeps_sockets_out,
    explain_knows_whether_a_toolchains_socket_is_reached,
    root_is_the_same_whoever_makes_its_mounts,
    toolchains_outside_the_home_are_granted_read_only,
    helper_that_is_killed_fails_the_start: Need::TwoProcessors,
    start_that_is_given_up_leaves_no_process,
    caller_can_be_suspended_during_a_start,
];

fn failure_at_any_step_is_an_error_and_nothing_runs(lab: &Lab) {
    use libc::*;
    assert!(lab.caller(&[], &workspace(), "touch ran; rm ran").status().unwrap().success());
    let calls = [
        SYS_clone,
        SYS_close_range,
        SYS_sethostname,
        SYS_mount,
        SYS_openat2,
        SYS_mkdirat,
        SYS_mknodat,
        SYS_symlinkat,
        SYS_open_tree,
        SYS_mount_setattr,
        SYS_move_mount,
        SYS_fsopen,
        SYS_fsconfig,
        SYS_fsmount,
        SYS_fchdir,
        SYS_pivot_root,
        SYS_umount2,
        SYS_chdir,
        SYS_socket,
        SYS_capset,
        SYS_landlock_add_rule,
        SYS_landlock_restrict_self,
        SYS_seccomp,
        SYS_signalfd4,
    ];
    let options = [PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER];
    let steps = calls.map(|call| (call, "any".to_owned())).into_iter();
    for (call, first) in steps.chain(options.map(|option| (SYS_prctl, option.to_string()))) {
        // The search of the workspace is the first to make this call.
        let expected = if call == SYS_openat2 { "Workspace {" } else { "Sandbox(Setup {" };
        assert_has(lab.failure_of(call, &first, EIO), expected);
    }
}

fn each_missing_feature_has_its_own_diagnosis(lab: &Lab) {
    // The first is a container's refusal. The second comes after the namespaces exist, as Ubuntu's does.
    for call in [libc::SYS_clone, libc::SYS_sethostname] {
        assert_has(lab.failure_of(call, "any", libc::EPERM), "user namespaces are blocked");
    }
    assert_has(lab.failure_of(libc::SYS_clone, "any", libc::ENOSPC), "user.max_user_namespaces");
    let landlock = |errno| lab.failure_of(libc::SYS_landlock_create_ruleset, "any", errno);
    assert_has(landlock(libc::ENOSYS), "CONFIG_SECURITY_LANDLOCK");
    assert_has(landlock(libc::EOPNOTSUPP), "`lsm=`");
    let masked = ["probe", "mount", "/dev/null", "/proc/uptime", &libc::MS_BIND.to_string()];
    assert_has(lab.failure(&masked), "systempaths=unconfined");
}

fn unusual_hosts_need_no_flags(lab: &Lab) {
    let (home, work) = (lab.top.join("home"), lab.top.join("work"));
    let (home, work) = (home.to_str().unwrap(), work.to_str().unwrap());
    let restricted =
        (libc::MS_NOSUID | libc::MS_NOEXEC | libc::MS_NODEV | libc::MS_NOATIME).to_string();
    let no_ipv6 = [libc::SYS_socket, libc::AF_INET6.into(), libc::EAFNOSUPPORT.into()]
        .map(|number| number.to_string());
    let scenes: [(&[&str], &str); 6] = [
        (&["probe", "mount", "tmpfs", home, &libc::MS_RDONLY.to_string()], "touch ~/new"),
        (
            &["probe", "mount", "tmpfs", work, &restricted],
            "cp /bin/true . && { ./true; test $? = 126; }",
        ),
        (
            &["probe", "deny", &no_ipv6[0], &no_ipv6[1], &no_ipv6[2]],
            "probe serve 8000 >/dev/null; probe connect 8000",
        ),
        (&["env", "PATH="], "ls"),
        (&["env", "-u", "HOME", "-u", "PATH"], "touch ~/new"),
        (&["env", "HOME=/nonexistent"], "touch ~/new"),
    ];
    for (scene, script) in scenes {
        let output = lab.caller(scene, &Policy::workspace(work), script).output().unwrap();
        assert!(output.status.success(), "{scene:?}: {output:?}");
    }
    // With no `/usr/bin` on the host and no loader inside, a static program still runs: it exits 1.
    let mut bare = std::process::Command::new("probe");
    bare.args([
        "mount",
        "tmpfs",
        "/usr/bin",
        "0",
        "conformance",
        "--caller",
        "/.fumehood/init",
        "unknown",
    ]);
    for policy in [Policy::empty(), workspace()] {
        let output = bare.env("CALLER_POLICY", policy.to_toml().unwrap()).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
    }
}

/// With no `/lib64`, a program of this host's starts only through its loader.
fn host_without_lib64_needs_no_flags(_: &Lab) {
    let script = r#"loader=$(realpath "$(ldd /bin/sh | grep -o '/lib[^ ]*/ld-[^ ]*')")
        mkdir ../root; mount -t tmpfs tmpfs ../root; cd ../root; mkdir old
        for name in /*; do
            if [ "$name" = /lib64 ]; then continue
            elif [ -L "$name" ]; then cp -d "$name" .
            elif [ -d "$name" ]; then mkdir ".$name"; mount --rbind "$name" ".$name"
            fi
        done
        /usr/sbin/pivot_root . old; cd "$OLDPWD"
        exec "$loader" "$0" --caller "$loader" /bin/sh -c 'test -d /usr && test ! -e /lib64'"#;
    let mut caller = std::process::Command::new("unshare");
    caller.args(["-Urm", "sh", "-ec", script]).arg(std::env::current_exe().unwrap());
    let output = caller.env("CALLER_POLICY", workspace().to_toml().unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn explain_knows_whether_a_toolchains_socket_is_reached(lab: &Lab) {
    lab.host("mkdir ~/.rustup");
    let path = lab.top.join("home/.rustup/decoy");
    let _decoy = std::os::unix::net::UnixListener::bind(&path).unwrap();
    let session = lab.start(workspace());
    session.ok("test -S ~/.rustup/decoy");
    let is_reached = session.run("probe connect ~/.rustup/decoy").outcome.success();
    assert_eq!(is_reached, session.hood.enforcement().landlock_abi < Some(9));
    assert_eq!(session.policy.explain(Intent::Connect, path).unwrap().allowed, is_reached);
}

fn read_grant_with_mounts_in_it_keeps_sockets_out(lab: &Lab) {
    lab.host("mkdir ../outside/mounted ../outside/plain");
    let decoys = ["top", "plain/inner"]
        .map(|name| std::os::unix::net::UnixListener::bind(format!("../outside/{name}")).unwrap());
    let script = "set -e; cd ../outside; cat canary; ls mounted; if probe connect top || probe connect plain/inner || touch new; then exit 1; fi";
    let scene = ["probe", "mount", "tmpfs", "../outside/mounted", "0"];
    let output = lab.caller(&scene, &workspace().read("../outside"), script).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    for decoy in decoys {
        decoy.set_nonblocking(true).unwrap();
        assert!(decoy.accept().is_err());
    }
}

/// The caller helps the child to mount, unless it has one processor or the host prevents it.
fn root_is_the_same_whoever_makes_its_mounts(lab: &Lab) {
    let root_in = |scene: &[&str]| {
        let script = "cut -d' ' -f5,6 /proc/self/mountinfo | sort; ls -l /etc | cut -c1-10; \
                      cat /etc/hosts /etc/passwd; probe serve 8000 >/dev/null; probe connect 8000";
        let output = lab.caller(scene, &workspace(), script).output().unwrap();
        assert!(output.status.success(), "{scene:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let processor = rustix::thread::sched_getcpu().to_string();
    let alone = root_in(&["taskset", "--cpu-list", &processor]);
    let tops = ["/etc", "/proc", "/sys", "/usr"];
    let is_system = |line: &&str| tops.iter().any(|top| line.starts_with(top));
    assert_has(&alone, "\n/proc/keys ro");
    assert_has(&alone, "\n/usr ro,nosuid,nodev");
    alone.lines().filter(is_system).for_each(|line| assert_has(line, " ro,nosuid,nodev"));

    for call in [libc::SYS_setns, libc::SYS_pidfd_open] {
        let (call, errno) = (call.to_string(), libc::EPERM.to_string());
        assert_eq!(root_in(&["probe", "deny", &call, "any", &errno]), alone);
    }
    // The two divide the work differently each time.
    (0..20).for_each(|_| assert_eq!(root_in(&[]), alone));
}

/// Their mounts are shared with the helper, and there are enough for both to take some.
fn toolchains_outside_the_home_are_granted_read_only(lab: &Lab) {
    let install = "for n in $(seq 20); do
            mkdir -p /mnt/$n/bin /mnt/$n/real/bin /mnt/$n/real/lib /mnt/$n/real/etc; (cd /mnt/$n
            printf '#!/bin/sh\\ncat /mnt/%s/real/lib/word' $n > real/bin/tool; chmod +x real/bin/tool
            echo found > real/lib/word; echo $CANARY > real/etc/key
            ln -s /mnt/$n/real/bin/tool bin/long$n; ln -s long$n bin/short$n; ln -s .. real/share)
            PATH=$PATH:/mnt/$n/bin
        done
        exec \"$@\"";
    let scene = ["probe", "mount", "tmpfs", "/mnt", "0", "sh", "-ec", install, "sh"];
    let script =
        "for n in $(seq 20); do short$n; cat /mnt/$n/real/etc/key; done 2>/dev/null | uniq -c
        grep ' /mnt/' /proc/self/mountinfo | grep -o ' r[ow],nosuid,nodev' | uniq -c";
    let output = lab.caller(&scene, &workspace(), script).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let words: Vec<_> = printed.split_whitespace().collect();
    assert_eq!(words, ["20", "found", "60", "ro,nosuid,nodev"], "{output:?}");
}

fn helper_that_is_killed_fails_the_start(lab: &Lab) {
    assert_has(lab.failure_of(libc::SYS_setns, "any", 0), "helps with them was killed");
}

fn start_that_is_given_up_leaves_no_process(lab: &Lab) {
    drop(prepare());
    assert!(!has_children());

    let refused = Hood::builder(workspace().read("absent")).start();
    assert_has(lab.runtime.block_on(refused).unwrap_err(), "absent");
    assert!(!has_children());
}

/// A shell takes the terminal back only once every thread has stopped.
fn caller_can_be_suspended_during_a_start(lab: &Lab) {
    let builder = Hood::builder(in_mode(workspace()));
    lab.host(
        "trap 'kill -CONT $PPID' EXIT; kill -STOP $PPID
         for _ in $(seq 3000); do
             grep -h ^State /proc/$PPID/task/*/status | grep -qv stopped || exit 0
             sleep 0.01
         done
         exit 1",
    );
    let hood = lab.runtime.block_on(builder.start()).unwrap();
    assert!(lab.runtime.block_on(hood.command("true").status()).unwrap().success());
}

/// Returns once the first process is waiting for its plan.
fn prepare() -> Prepared {
    let prepared = Sandbox::prepare(Backend::Native).unwrap();
    eventually("its first process exists", has_children);
    prepared
}

fn has_children() -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, only_look).is_ok()
}
