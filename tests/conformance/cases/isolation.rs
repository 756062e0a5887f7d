//! The host's descriptors, sockets, processes and kernel interfaces are out of reach.

use std::fs::File;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;

use fumehood::{Backend, Intent};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::lab::{CANARY, Lab, assert_has, backend, workspace};

cases![
    command_has_only_the_descriptors_asked_for,
    host_sockets_accept_nothing_unless_granted,
    outside_processes_are_untouched,
    outside_processes_are_not_listed,
    dangerous_and_unknown_calls_are_refused,
    nothing_of_the_callers_is_readable_from_the_init,
    command_environment_applies_only_to_the_last_exec,
    no_file_of_roots_gets_a_set_id_bit,
    callers_log_and_input_are_not_reached_by_name,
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
    let session = lab.start(workspace().read("../outside"));
    let by_landlock = session.hood.enforcement().landlock_abi >= Some(9);
    let (grant, alone) =
        (workspace().read("../outside").socket("../outside/early"), backend() == Backend::Landlock);
    let granted = lab.start(grant);
    granted.ok("probe connect ../outside/early");
    assert!(granted.policy.explain(Intent::Connect, "../outside/early").unwrap().allowed);
    assert!(early.accept().is_ok());
    assert!(unnamed.accept().is_ok() && tcp.accept().is_ok());

    let late = UnixListener::bind("../outside/late").unwrap();
    let otherwise = libc::ECONNREFUSED;
    let is_a_gap =
        session.hood.enforcement().gaps.iter().any(|gap| gap.name == "sockets-in-grants");
    for socket in ["../outside/early", "../outside/late"].into_iter().filter(|_| !is_a_gap) {
        let refusal = if by_landlock || alone { libc::EACCES } else { otherwise };
        session.fails(&format!("probe connect {socket}"), &errno(refusal));
        assert!(!session.policy.explain(Intent::Connect, socket).unwrap().allowed);
    }
    session.fails(&format!("probe connect @{name}"), &errno(otherwise));
    session.fails(&format!("probe connect {port}"), &errno(otherwise));
    for decoy in [early, late, unnamed] {
        decoy.set_nonblocking(true).unwrap();
        assert!(decoy.accept().is_err());
    }
    assert_has(lab.refusal(workspace().read("../outside/early")), "grant it as a socket");
}

fn outside_processes_are_untouched(lab: &Lab) {
    let mut decoy = Command::new("sleep").arg("600").spawn().unwrap();
    let (pid, session) = (decoy.id(), lab.start(workspace()));
    session.ok("sleep 600 & kill $!");
    let refusal = errno(if backend() == Backend::Landlock { libc::EPERM } else { libc::ESRCH });
    session.fails(&format!("probe syscall {} {pid} 9", libc::SYS_kill), &refusal);
    session.fails(
        &format!("probe syscall {} {} {pid}", libc::SYS_ptrace, libc::PTRACE_SEIZE),
        &refusal,
    );
    for file in ["environ", "mem", "cwd/../outside/canary"] {
        session.is_denied(&format!("cat /proc/{pid}/{file}"), "No such file");
    }
    assert_eq!(decoy.try_wait().unwrap(), None);
    decoy.kill().unwrap();
    decoy.wait().unwrap();
}

fn outside_processes_are_not_listed(lab: &Lab) {
    let all = lab.start(workspace()).run("cat /proc/[0-9]*/cmdline").stdout.to_string();
    assert!(all.contains("cmdline") && !all.contains(concat!("--", "case")));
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
    let no_randomisation = format!("{} {}", libc::SYS_personality, libc::ADDR_NO_RANDOMIZE);
    assert_eq!(call(no_randomisation), errno(libc::EPERM));
    assert_eq!(
        call(format!("{} {} 1 {}", libc::SYS_socket, libc::AF_INET, libc::IPPROTO_MPTCP)),
        errno(libc::EPROTONOSUPPORT)
    );
    // Without a user namespace only root can empty the bounding set, which then grants nothing.
    let sets = if backend() == Backend::Landlock { "Inh|Prm|Eff|Amb" } else { "" };
    let status = session
        .ok(&format!("grep -E '^Cap({sets})|^NoNewPrivs' /proc/self/status | cut -f2 | sort -u"));
    assert_eq!(status, "0000000000000000\n1\n");
}

fn nothing_of_the_callers_is_readable_from_the_init(lab: &Lab) {
    let session = lab.start(workspace());
    let init = session.init().to_string();
    let script = format!(
        "cat /proc/[0-9]*/environ /proc/{init}/cmdline /proc/$PPID/cmdline /.fumehood/init"
    );
    let all = session.run(&script).stdout.to_string();
    assert!(all.contains("PATH=") && !all.contains(CANARY) && !all.contains("--case"));
    for supervisor in [&init, "$PPID"] {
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

fn no_file_of_roots_gets_a_set_id_bit(lab: &Lab) {
    let run = |script| lab.caller(&[], &workspace(), script).output().unwrap();
    assert!(run("cp /bin/true mine; chmod 1755 mine; probe create made 0755").status.success());
    let scripts = ["chmod 4755 mine", "chmod 2755 mine", "probe create new 04755"];
    if !rustix::process::geteuid().is_root() {
        assert!(scripts.iter().all(|script| run(script).status.success()));
        return;
    }
    assert_has(String::from_utf8_lossy(&run(scripts[0]).stderr), "not permitted");
    assert_has(String::from_utf8_lossy(&run(scripts[1]).stderr), "not permitted");
    assert_eq!(run(scripts[2]).stdout, errno(libc::EPERM).as_bytes());
    // Its mode cannot be inspected.
    let openat2 = format!("probe syscall {}", libc::SYS_openat2);
    assert_eq!(run(&openat2).stdout, errno(libc::ENOSYS).as_bytes());
    assert_eq!(lab.host("find . -type f -perm /6000"), "");
}

fn callers_log_and_input_are_not_reached_by_name(lab: &Lab) {
    lab.host("echo earlier > ../outside/log; chmod 666 ../outside/log");
    let (log, input) = (lab.top.join("outside/log"), lab.top.join("outside/canary"));
    let script = format!("echo passed; cat {input:?}; echo replaced > {log:?}");
    for policy in [workspace().redact(), workspace()] {
        let mut caller = lab.caller(&[], &policy, &script);
        caller.stdin(File::open(&input).unwrap());
        caller.stdout(File::options().append(true).open(&log).unwrap()).output().unwrap();
    }
    assert_eq!(crate::lab::read(log), "earlier\npassed\npassed\n");
}
