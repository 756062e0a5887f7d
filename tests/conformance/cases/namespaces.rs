//! What only the native backend has to do: set up namespaces on hosts that are unusual, or that lack
//! something.

use std::fs;
use std::sync::{Arc, OnceLock, Weak, mpsc};

use fumehood::sandbox::{Access, Event, Plan, Rule, Sandbox, delegate_own_cgroup};
use fumehood::{Backend, Intent, Policy};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, WaitOptions, geteuid, set_dumpable_behavior, wait};

use super::Need;
use crate::lab::{Lab, assert_has, eventually, scaled, system, workspace};

cases![
    failure_at_any_step_is_an_error_and_nothing_runs,
    each_missing_feature_has_its_own_diagnosis,
    unusual_hosts_need_no_flags,
    host_without_lib64_needs_no_flags: Need::Programs("unshare and pivot_root"),
    read_grant_with_mounts_in_it_keeps_sockets_out,
    explain_knows_whether_a_toolchains_socket_is_reached,
    toolchains_outside_the_home_are_granted_read_only,
    system_mounts_are_read_only_and_inert,
    start_that_fails_or_is_killed_leaves_no_process,
    caller_that_is_not_dumpable_is_told_so_and_auto_stays_native,
    kernel_that_cannot_list_children_is_named,
    guard_that_cannot_be_checked_ends_the_sandbox,
    callback_may_use_and_end_its_sandbox,
    private_directories_cannot_use_up_the_callers_memory: Need::Cgroups,
];

fn failure_at_any_step_is_an_error_and_nothing_runs(lab: &Lab) {
    use libc::*;
    assert!(lab.caller(&[], &workspace(), "touch ran; rm ran").status().unwrap().success());
    let calls = [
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
        SYS_dup3,
        SYS_execveat,
    ];
    assert_has(failure_of_clone(lab, EIO), "Sandbox(Setup {");
    let options = [PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER];
    let steps = calls.map(|call| (call, "any".to_owned())).into_iter();
    for (call, first) in steps.chain(options.map(|option| (SYS_prctl, option.to_string()))) {
        assert_has(lab.failure_of(call, &first, EIO), "Sandbox(Setup {");
    }
}

/// Of the one that makes the namespaces. Some C libraries start threads with that call too.
fn failure_of_clone(lab: &Lab, errno: i32) -> String {
    use libc::*;
    let namespaces = CLONE_NEWUSER
        | CLONE_NEWNS
        | CLONE_NEWPID
        | CLONE_NEWNET
        | CLONE_NEWIPC
        | CLONE_NEWUTS
        | CLONE_NEWCGROUP;
    let flags = namespaces | CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD;
    lab.failure_of(SYS_clone, &flags.to_string(), errno)
}

fn each_missing_feature_has_its_own_diagnosis(lab: &Lab) {
    // The first is a container's refusal. The second comes after the namespaces exist, as Ubuntu's does.
    let blocked = "user namespaces are blocked";
    assert_has(failure_of_clone(lab, libc::EPERM), blocked);
    assert_has(lab.failure_of(libc::SYS_sethostname, "any", libc::EPERM), blocked);
    assert_has(failure_of_clone(lab, libc::ENOSPC), "user.max_user_namespaces");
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

fn system_mounts_are_read_only_and_inert(lab: &Lab) {
    let mounts = lab.start(workspace()).ok("cut -d' ' -f5,6 /proc/self/mountinfo");
    assert_has(&mounts, "\n/proc/keys ro");
    assert_has(&mounts, "\n/usr ro,nosuid,nodev");
    for line in mounts.lines() {
        if ["/etc", "/proc", "/sys", "/usr"].iter().any(|top| line.starts_with(top)) {
            assert_has(line, " ro,nosuid,nodev");
        }
    }
}

fn start_that_fails_or_is_killed_leaves_no_process(lab: &Lab) {
    assert_has(lab.refusal(workspace().read("absent")), "absent");
    assert_has(
        lab.refusal(workspace().memory(64 << 20).cgroup("../outside")),
        "cannot be enforced",
    );
    assert_eq!(wait(WaitOptions::NOHANG).err(), Some(Errno::CHILD));
    assert_has(lab.failure_of(libc::SYS_pivot_root, "any", 0), "create its first process");
}

fn caller_that_is_not_dumpable_is_told_so_and_auto_stays_native(lab: &Lab) {
    set_dumpable_behavior(DumpableBehavior::NotDumpable).unwrap();
    assert_eq!(Backend::Auto.resolve(), Backend::Native);
    if geteuid().is_root() {
        lab.start(workspace()).ok("true");
    } else {
        assert_has(lab.refusal(workspace()), "this process is not dumpable");
    }
    let on_landlock = fumehood::Hood::start(workspace().backend(Backend::Landlock));
    lab.runtime.block_on(on_landlock).unwrap();
}

/// With no `/proc` at all, that file is as absent as on such a kernel.
fn kernel_that_cannot_list_children_is_named(lab: &Lab) {
    let scene = ["probe", "mount", "tmpfs", "/proc", "0", "env", "BACKEND=landlock"];
    assert_has(lab.failure(&scene), "CONFIG_PROC_CHILDREN");
}

/// The mask is then somewhere else, where nobody would see it vanish. Above a workspace, only a tool's
/// directory in the home can be moved.
fn guard_that_cannot_be_checked_ends_the_sandbox(lab: &Lab) {
    lab.host("mkdir -p ~/.code/project; echo $CANARY > ~/.code/project/.env");
    let session = lab.start(Policy::workspace("~/.code/project"));
    session.ok("mkdir ~/other; mv ~/other ~/moved");
    session.run("mv ~/.code ~/moved");
    eventually("a report", || session.events().contains("the sandbox was ended"));
}

fn private_directories_cannot_use_up_the_callers_memory(lab: &Lab) {
    let (parent, limit) = match delegate_own_cgroup() {
        Some(delegated) => (delegated, "memory.max"),
        None => match &crate::harness::own_groups()[..] {
            [unified] => (unified.clone(), "memory.max"),
            groups => {
                let memory = groups.iter().find(|group| group.join("memory.stat").exists());
                (memory.unwrap().clone(), "memory.limit_in_bytes")
            }
        },
    };
    if limit == "memory.max" {
        fs::write(parent.join("cgroup.subtree_control"), "+memory").unwrap();
    }
    let group = parent.join(format!("small-{}", std::process::id()));
    fs::create_dir(&group).unwrap();
    fs::write(group.join(limit), "100M").unwrap();

    let procs = group.join("cgroup.procs");
    let scene = ["sh", "-ec", "echo $$ > \"$0\"; exec \"$@\"", procs.to_str().unwrap()];
    let run = |script| lab.caller(&scene, &workspace(), script).output().unwrap();
    let (fits, overflows) =
        (run("head -c 20M /dev/zero > ~/x"), run("head -c 200M /dev/zero > ~/x"));
    fs::remove_dir(group).unwrap();
    assert!(fits.status.success(), "{fits:?}");
    assert_eq!(overflows.status.code(), Some(1), "{overflows:?}");
    assert_has(String::from_utf8_lossy(&overflows.stderr), "No space left on device");
}

fn callback_may_use_and_end_its_sandbox(lab: &Lab) {
    lab.host("touch hidden other");
    let plan = Plan::new(system().write(".").rule(Rule::user(Access::Hide, "hidden"))).unwrap();
    let own = Arc::new(OnceLock::<Weak<Sandbox>>::new());
    let (handle, (report, reports)) = (Arc::clone(&own), mpsc::channel());
    let callback = move |event| {
        let sandbox = handle.wait().upgrade().unwrap();
        if let Event::Restored(_) = event {
            assert!(sandbox.command("true").status().unwrap().success());
            report.send("ran").unwrap();
        } else {
            report.send("lost").unwrap();
            // By then the other thread is waiting for this one.
            std::thread::sleep(scaled(100));
            sandbox.end();
        }
    };
    let sandbox = Arc::new(Sandbox::from_plan(&plan, callback).unwrap());
    own.set(Arc::downgrade(&sandbox)).unwrap();
    lab.host("touch new; mv new hidden");
    assert_eq!(reports.recv_timeout(scaled(60_000)), Ok("ran"));
    lab.host("ln -s other new; mv new hidden");
    assert_eq!(reports.recv_timeout(scaled(60_000)), Ok("lost"));
    sandbox.end();
}
