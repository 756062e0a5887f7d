//! What only the Landlock backend has to do.

use std::process::Command;

use fumehood::{Backend, Policy};

use crate::lab::{CANARY, Lab, assert_has, eventually, exists, read, workspace};

cases![
    auto_falls_back_only_where_namespaces_are_blocked,
    every_gap_is_listed_and_every_rule_kept_or_refused,
    hidden_path_is_cut_out_of_a_read_grant,
    no_socket_reaches_the_host,
    init_cannot_be_signalled,
    outside_files_cannot_be_truncated_or_opened_for_ioctls,
    private_directories_are_removed_at_the_end,
    home_has_the_same_path_in_each_run_of_a_project,
    failure_at_any_landlock_step_is_an_error_and_nothing_runs,
];

fn fails_with(errno: i32) -> String {
    format!("errno {errno}\n")
}

fn auto_falls_back_only_where_namespaces_are_blocked(lab: &Lab) {
    let run = |call: i64, errno: i32| {
        let scene = ["probe", "deny", &call.to_string(), "any", &errno.to_string()];
        let mut caller =
            lab.caller(&scene, &workspace(), "test $HOME != $0 && ! cat ../outside/canary");
        caller.arg(lab.top.join("home")).env("BACKEND", "auto").output().unwrap()
    };
    let blocked = run(libc::SYS_sethostname, libc::EPERM);
    assert!(blocked.status.success(), "{blocked:?}");
    assert_has(String::from_utf8_lossy(&blocked.stderr), "Permission denied");
    if Backend::Auto.resolve() == Backend::Native {
        assert_eq!(run(libc::SYS_pivot_root, libc::EIO).status.code(), Some(125));
    }
}

fn every_gap_is_listed_and_every_rule_kept_or_refused(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    let session = lab.start(workspace());
    let enforcement = session.hood.enforcement();
    let detail = |name| enforcement.gaps.iter().find(|gap| gap.name == name).map(|gap| &gap.detail);
    assert_has(detail("hidden-paths-exposed").unwrap(), "work/.env");
    assert_has(detail("protected-paths-writable").unwrap(), ".git/hooks");
    // `explain` tells the truth about them.
    assert!(session.reads(".env") && session.writes(".git/hooks/pre-commit"));

    for (policy, message) in [
        (workspace().hide(".env"), "cannot hide"),
        (workspace().protect("file"), "cannot prevent writes to"),
        (workspace().read("file"), "cannot prevent writes to"),
        (workspace().audit("log"), "cannot prevent writes to"),
        (workspace().image("any"), "needs the docker backend"),
    ] {
        assert_has(lab.refusal(policy), message);
    }
    assert_eq!(lab.start(workspace().deny("a.test").env("OUT", "/tmp")).ok("echo $OUT"), "/tmp\n");

    lab.host("mkdir ~/.ssh; for n in 1 2 3 4 5 6 7 8; do mkdir $n; touch $n/.env; done");
    let wide = lab.start(workspace().write("~"));
    let exposed = &wide.hood.enforcement().gaps[0];
    assert_has(&exposed.detail, "home/.ssh");
    assert_eq!(exposed.paths.iter().filter(|path| path.ends_with("/.env")).count(), 9);
}

fn hidden_path_is_cut_out_of_a_read_grant(lab: &Lab) {
    lab.host("cd ../outside; mkdir -p a/keys b; echo $CANARY | tee a/open a/keys/id b/open > b/shut; ln -s shut b/link");
    let session = lab
        .start(workspace().read("../outside").hide("../outside/a/keys").hide("../outside/b/shut"));
    assert!(
        ["canary", "a/open", "b/open"]
            .iter()
            .all(|name| session.reads(format!("../outside/{name}")))
    );
    assert!(
        ["a/keys/id", "b/shut", "b/link"]
            .iter()
            .all(|name| !session.reads(format!("../outside/{name}")))
    );
    session.ok("ls ../outside/b");
    session.fails("ls ../outside/a/keys", "Permission denied");
    session.fails("ln ../outside/b/shut copy", "");
    assert!(!exists("copy"));
}

fn no_socket_reaches_the_host(lab: &Lab) {
    use libc::*;
    let session = lab.start(workspace());
    let call = |call: i64, family: i32, kind: i32| {
        session.run(&format!("probe syscall {call} {family} {kind}")).stdout.to_string()
    };
    assert_eq!(call(SYS_socket, AF_INET, SOCK_STREAM), "ok\n");
    for family in [AF_INET, AF_INET6] {
        assert_eq!(call(SYS_socket, family, SOCK_RAW | SOCK_CLOEXEC), fails_with(EACCES));
    }
    // Each of these would reach something with no `connect`. The descriptor is never looked at.
    for call in [
        format!("{SYS_sendto} 99 0 0 {MSG_FASTOPEN}"),
        format!("{SYS_sendmsg} 99 0 {MSG_FASTOPEN}"),
        format!("{SYS_sendmmsg} 99 0 0 {MSG_FASTOPEN}"),
        format!("{SYS_setsockopt} 99 {IPPROTO_TCP} {TCP_FASTOPEN_CONNECT}"),
        format!("{SYS_setsockopt} 99 {IPPROTO_IP} {MCAST_JOIN_GROUP}"),
        format!("{SYS_setsockopt} 99 {IPPROTO_IPV6} {IPV6_ADD_MEMBERSHIP}"),
        format!("{SYS_socket} {AF_INET} {SOCK_DGRAM} {IPPROTO_ICMP}"),
        format!("{SYS_socket} {AF_NETLINK} {SOCK_RAW} {NETLINK_SOCK_DIAG}"),
    ] {
        session.fails(&format!("probe syscall {call}"), &fails_with(EACCES));
    }
    // A pair that is allowed gets as far as its null pointer.
    assert_eq!(call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC), fails_with(EFAULT));
    if session.hood.enforcement().landlock_abi >= Some(9) {
        assert_eq!(call(SYS_socket, AF_UNIX, SOCK_DGRAM), "ok\n");
    } else {
        for kind in [SOCK_DGRAM, SOCK_RAW, SOCK_DGRAM | SOCK_NONBLOCK] {
            assert_eq!(call(SYS_socket, AF_UNIX, kind), fails_with(EACCES));
            assert_eq!(call(SYS_socketpair, AF_UNIX, kind), fails_with(EACCES));
        }
    }
    assert_eq!(call(SYS_shmget, 0, 4096), fails_with(ENOSYS));

    // With no broker, no socket can be made that could.
    let script = format!("probe syscall {SYS_socket} {AF_INET} {SOCK_STREAM}");
    let with_no_broker = |policy| lab.caller(&["probe", "intercept"], &policy, &script).output();
    assert_eq!(with_no_broker(workspace()).unwrap().stdout, fails_with(EACCES).as_bytes());
    for policy in [workspace().allow("a.test"), workspace().publish(3000)] {
        assert_has(String::from_utf8_lossy(&with_no_broker(policy).unwrap().stderr), "no loopback");
    }
}

/// Signal 0 only asks whether a signal could be sent.
fn init_cannot_be_signalled(lab: &Lab) {
    use libc::*;
    let session = lab.start(workspace());
    let init = session.init();
    session.ok(&format!("probe syscall {SYS_kill} $$ 0"));
    for call in [
        format!("{SYS_kill} {init} 0"),
        format!("{SYS_kill} -{init} 0"),
        format!("{SYS_kill} -1 0"),
        format!("{SYS_kill} {} 0", init + (1 << 32)),
        format!("{SYS_tkill} {init} 0"),
        format!("{SYS_tgkill} {init} {init} 0"),
        format!("{SYS_fcntl} 0 10 0"),
    ] {
        session.fails(&format!("probe syscall {call}"), &fails_with(EPERM));
    }
    session.fails(&format!("probe syscall {SYS_pidfd_send_signal}"), &fails_with(ENOSYS));
}

fn outside_files_cannot_be_truncated_or_opened_for_ioctls(lab: &Lab) {
    lab.host("echo text > mine");
    let session = lab.start(workspace().read("../outside"));
    session.ok(&format!("probe open mine {}; test ! -s mine", libc::O_WRONLY | libc::O_TRUNC));
    session.ok("echo text > mine; probe truncate mine; test ! -s mine");
    for flags in [libc::O_RDONLY, libc::O_WRONLY, libc::O_ACCMODE] {
        session.fails(
            &format!("probe open ../outside/canary {}", flags | libc::O_TRUNC),
            &fails_with(libc::EACCES),
        );
    }
    session.fails("probe truncate ../outside/canary", &fails_with(libc::EACCES));
    if session.hood.enforcement().landlock_abi < Some(5) {
        session.fails(&format!("probe syscall {}", libc::SYS_openat2), &fails_with(libc::ENOSYS));
    }
    assert_eq!(read("../outside/canary"), CANARY);
}

fn private_directories_are_removed_at_the_end(lab: &Lab) {
    let session = lab.start(Policy::system());
    let directories = session
        .ok("mkdir -p ~/a/b; ln -s \"$0\" ~/a/link; chmod 0 ~/a; echo $HOME; echo $TMPDIR; pwd");
    let home = directories.lines().next().unwrap();
    assert_eq!(session.hood.variable("HOME").unwrap(), home);
    assert!(directories.lines().all(exists) && directories.ends_with(&format!("{home}\n")));
    session.hood.end();
    assert!(!directories.lines().any(exists));

    // What a killed caller leaves is removed by a later run.
    let script = "echo $TMPDIR > directory; exec sleep 600";
    let mut caller =
        lab.caller(&[], &workspace(), script).env("TMPDIR", "../outside").spawn().unwrap();
    eventually("it starts", || exists("directory") && read("directory").ends_with('\n'));
    caller.kill().unwrap();
    caller.wait().unwrap();
    assert!(exists(read("directory").trim()));
    lab.host("touch -d '1 hour ago' ../outside/fumehood-run-*");
    let mut later: Command = lab.caller(&[], &workspace(), "true");
    assert!(later.env("TMPDIR", "../outside").status().unwrap().success());
    assert_eq!(lab.host("ls ../outside"), "canary\n");
}

fn home_has_the_same_path_in_each_run_of_a_project(lab: &Lab) {
    let script = "test ! -e ~/left; touch ~/left; printf %s $HOME";
    let first = lab.start(workspace());
    let usual = first.ok(script);
    assert_ne!(lab.start(workspace()).ok(script), usual);
    drop(first);
    lab.host("mkdir app");
    assert_eq!(lab.start(workspace().current_dir("app").allow("a.test")).ok(script), usual);

    // Someone else has taken the name.
    let temporary = std::env::temp_dir();
    let mut above = std::path::Path::new(&usual).ancestors();
    let taken = above.find(|it| it.parent() == Some(&temporary)).unwrap();
    std::os::unix::fs::symlink(lab.top.join("outside"), taken).unwrap();
    assert_ne!(lab.start(workspace()).ok(script), usual);
    std::fs::remove_file(taken).unwrap();
    assert_eq!(lab.host("ls -A ../outside"), "canary\n");
}

fn failure_at_any_landlock_step_is_an_error_and_nothing_runs(lab: &Lab) {
    use libc::*;
    assert!(lab.caller(&[], &workspace(), "touch ran; rm ran").status().unwrap().success());
    let calls = [
        SYS_memfd_create,
        SYS_close_range,
        SYS_openat2,
        SYS_capset,
        SYS_landlock_add_rule,
        SYS_landlock_restrict_self,
        SYS_seccomp,
        SYS_execveat,
    ];
    let options = [PR_SET_NO_NEW_PRIVS, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER];
    let steps = calls.map(|call| (call, "any".to_owned())).into_iter();
    for (call, first) in steps.chain(options.map(|option| (SYS_prctl, option.to_string()))) {
        assert_has(lab.failure_of(call, &first, EIO), "Sandbox(Setup {");
    }
    assert_has(lab.failure_of(SYS_memfd_create, "any", EACCES), "vm.memfd_noexec");
    assert_has(
        lab.failure_of(SYS_landlock_create_ruleset, "any", ENOSYS),
        "CONFIG_SECURITY_LANDLOCK",
    );
}
