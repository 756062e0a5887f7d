//! The host's descriptors, sockets, processes and kernel interfaces are out of reach.

use std::fs::File;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;

use fumehood::Intent;
use rustix::io::{FdFlags, fcntl_setfd};

use crate::lab::{CANARY, Lab, assert_has, workspace};

cases![
    command_has_only_the_descriptors_asked_for,
    host_sockets_accept_nothing_unless_granted,
    outside_processes_are_untouched,
    dangerous_and_unknown_calls_are_refused,
    nothing_of_the_callers_is_readable_from_the_init,
    command_environment_applies_only_to_the_last_exec,
];

fn errno(number: i32) -> String {
    format!("errno {number}\n")
}

fn command_has_only_the_descriptors_asked_for(lab: &Lab) {
    let leaky = [File::open("../outside/canary").unwrap(), File::open("../outside").unwrap()];
    leaky.iter().for_each(|file| fcntl_setfd(file, FdFlags::empty()).unwrap());
    let session = lab.start(workspace());
    let mut list = session.hood.command("sh");
    list.args(["-c", "ls /proc/$$/fd; cat <&7"]);
    assert_eq!(lab.runtime.block_on(list.output()).unwrap().stdout.to_string(), "0\n1\n2\n");
    let asked =
        lab.runtime.block_on(list.descriptor(7, leaky[0].try_clone().unwrap()).output()).unwrap();
    assert_eq!(asked.stdout.to_string(), format!("0\n1\n2\n7\n{CANARY}"));
}

fn host_sockets_accept_nothing_unless_granted(lab: &Lab) {
    let name = format!("decoy-{}", std::process::id());
    let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let early = UnixListener::bind("../outside/early").unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = tcp.local_addr().unwrap().port();
    lab.host(&format!("probe connect @{name}; probe connect {port}"));
    let granted = lab.start(workspace().read("../outside").socket("../outside/early"));
    granted.ok("probe connect ../outside/early");
    assert!(granted.policy.explain(Intent::Connect, "../outside/early").unwrap().allowed);
    assert!(early.accept().is_ok() && unnamed.accept().is_ok() && tcp.accept().is_ok());

    let session = lab.start(workspace().read("../outside"));
    let late = UnixListener::bind("../outside/late").unwrap();
    let by_landlock = session.hood.enforcement().landlock_abi >= Some(9);
    for socket in ["../outside/early", "../outside/late"] {
        let refusal = if by_landlock { libc::EACCES } else { libc::ECONNREFUSED };
        session.fails(&format!("probe connect {socket}"), &errno(refusal));
        assert!(!session.policy.explain(Intent::Connect, socket).unwrap().allowed);
    }
    session.fails(&format!("probe connect @{name}"), &errno(libc::ECONNREFUSED));
    session.fails(&format!("probe connect {port}"), &errno(libc::ECONNREFUSED));
    for decoy in [early, late, unnamed] {
        decoy.set_nonblocking(true).unwrap();
        assert!(decoy.accept().is_err());
    }
    assert_has(lab.refusal(workspace().read("../outside/early")), "--socket");
}

fn outside_processes_are_untouched(lab: &Lab) {
    let mut decoy = Command::new("sleep").arg("600").spawn().unwrap();
    let (pid, session) = (decoy.id(), lab.start(workspace()));
    session.ok("sleep 600 & kill $!");
    session.fails(&format!("probe syscall {} {pid} 9", libc::SYS_kill), &errno(libc::ESRCH));
    session.fails(
        &format!("probe syscall {} {} {pid}", libc::SYS_ptrace, libc::PTRACE_SEIZE),
        &errno(libc::ESRCH),
    );
    session.fails(&format!("cat /proc/{pid}/environ"), "No such file");
    assert_eq!(decoy.try_wait().unwrap(), None);
    decoy.kill().unwrap();
    decoy.wait().unwrap();
}

fn dangerous_and_unknown_calls_are_refused(lab: &Lab) {
    let session = lab.start(workspace());
    let call =
        |arguments: String| session.run(&format!("probe syscall {arguments}")).stdout.to_string();
    assert_eq!(call(libc::SYS_getpid.to_string()), "ok\n");
    let absent = [
        libc::SYS_io_uring_setup,
        libc::SYS_clone3,
        libc::SYS_bpf,
        libc::SYS_keyctl,
        libc::SYS_userfaultfd,
        libc::SYS_perf_event_open,
        libc::SYS_mount,
        libc::SYS_setns,
        libc::SYS_open_by_handle_at,
        0x4000_0000 | libc::SYS_getpid,
        600,
    ];
    for number in absent {
        assert_eq!(call(number.to_string()), errno(libc::ENOSYS), "call {number}");
    }
    for number in [libc::SYS_unshare, libc::SYS_clone] {
        assert_eq!(call(format!("{number} {}", libc::CLONE_NEWUSER)), errno(libc::EPERM));
    }
    assert_eq!(
        call(format!("{} {} 1", libc::SYS_socket, libc::AF_VSOCK)),
        errno(libc::EAFNOSUPPORT)
    );
    let status = session.ok("grep '^Cap\\|^NoNewPrivs' /proc/self/status | cut -f2 | sort -u");
    assert_eq!(status, "0000000000000000\n1\n");
}

fn nothing_of_the_callers_is_readable_from_the_init(lab: &Lab) {
    let session = lab.start(workspace());
    let all = session
        .run("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /.fumehood/init")
        .stdout
        .to_string();
    assert!(all.contains("PATH=") && !all.contains(CANARY) && !all.contains("--case"));
    for supervisor in ["1", "$PPID"] {
        for file in ["environ", "mem", "root/etc/passwd"] {
            session.fails(&format!("cat /proc/{supervisor}/{file}"), "Permission denied");
        }
        let trace =
            format!("probe syscall {} {} {supervisor}", libc::SYS_ptrace, libc::PTRACE_SEIZE);
        session.fails(&trace, &errno(libc::EPERM));
    }
    for file in ["/proc/self/maps", "/proc/self/fd/0", "/proc/self/root/etc/passwd"] {
        assert!(lab.runtime.block_on(session.hood.files().read(file)).is_err());
    }
}

fn command_environment_applies_only_to_the_last_exec(lab: &Lab) {
    lab.host(
        "echo '#include <stdio.h>\n__attribute__((constructor)) void loaded(void) { \
         FILE *log = fopen(\"log\", \"a\"); fputs(\"loaded\\\\n\", log); fclose(log); }' | cc -shared -fPIC -xc - -o preload.so",
    );
    let session =
        lab.start(workspace().env("LD_PRELOAD", lab.top.join("work/preload.so").to_str().unwrap()));
    assert!(!crate::lab::exists("log"));
    assert!(lab.runtime.block_on(session.hood.command("true").output()).unwrap().outcome.success());
    assert_eq!(crate::lab::read("log"), "loaded\n");
}
