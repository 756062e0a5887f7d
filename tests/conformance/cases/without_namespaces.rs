//! What the broker gives the Landlock backend in place of namespaces.

use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener};
use std::process::{self, Command};
use std::time::Duration;

use fumehood::Policy;

use super::Need;
use crate::lab::{
    CANARY, Lab, Session, assert_has, eventually, exists, is_in_container, read, workspace,
};

cases![
    two_sandboxes_and_the_host_share_a_port_number,
    flipping_an_address_during_connect_reaches_nothing_else,
    changing_directory_during_bind_earns_no_socket_of_the_hosts: Need::Programs("Python"),
    pinned_file_is_not_read_once_its_name_is_out_of_reach: Need::Programs("Python"),
    flags_of_a_file_that_is_only_read_stay: Need::Programs("Python"),
    udp_socket_binds_and_carries_nothing: Need::Programs("Python"),
    only_commands_reach_the_callers_listeners,
    port_of_a_closed_server_leads_nowhere,
    abstract_names_are_the_sandboxs_own,
    unused_sockets_do_not_exhaust_the_caller,
    socket_calls_give_the_same_results_as_outside: Need::Programs("Python"),
    signals_reach_no_group_or_owner_outside,
    new_terminals_open_and_the_hosts_do_not: Need::Programs("Python"),
    shared_directories_show_only_what_commands_made,
    unnamed_backend_falls_back_only_where_that_is_safe,
];

fn errno(number: i32) -> String {
    format!("errno {number}\n")
}

fn assert_nobody_came(decoy: &TcpListener) {
    decoy.set_nonblocking(true).unwrap();
    assert!(decoy.accept().is_err());
}

/// The host's address of a server inside.
fn real_address(lab: &Lab, session: &Session<'_>, port: u16) -> SocketAddr {
    let mut client = lab.runtime.block_on(session.hood.connect(port)).unwrap();
    let address = client.peer_addr().unwrap();
    assert_eq!(client.read(&mut [0; 5]).unwrap(), 5);
    address
}

fn two_sandboxes_and_the_host_share_a_port_number(lab: &Lab) {
    let hosts = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = hosts.local_addr().unwrap().port();
    let [first, second] = [(), ()].map(|()| lab.start(workspace()));
    let refused = errno(libc::ECONNREFUSED);
    first.ok("getent hosts $(uname -n) | grep '^127.0.0.1 '");
    first.ok(&format!("probe serve {port} > first"));
    second.fails(&format!("probe connect {port}"), &refused);
    first.fails(&format!("probe serve {port}"), &errno(libc::EADDRINUSE));
    second.ok(&format!("probe serve {port} > second"));

    let visits = || ["first", "second"].map(|log| read(log).matches("a client came").count());
    first.ok(&format!("probe greeting {port} | grep hello"));
    assert_eq!(visits(), [1, 0]);
    second.ok(&format!("probe greeting {port} | grep hello"));
    assert_eq!(visits(), [1, 1]);
    assert_nobody_came(&hosts);
    lab.host(&format!("probe connect {port}"));
    assert!(hosts.accept().is_ok() && visits() == [1, 1]);
    second.fails(&format!("probe connect {}", real_address(lab, &first, port).port()), &refused);
}

fn flipping_an_address_during_connect_reaches_nothing_else(lab: &Lab) {
    let (tcp, unix) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind("b").unwrap());
    let port = tcp.local_addr().unwrap().port().to_string();
    let session = lab.start(workspace());
    for (own, hosts) in [("8000", port.as_str()), ("a", "b")] {
        session.ok(&format!("probe serve {own} > /dev/null"));
        // It goes on until it has had both answers 200 times.
        session.ok(&format!("probe flip {own} {hosts} 200"));
    }
    assert_nobody_came(&tcp);
    unix.set_nonblocking(true).unwrap();
    assert!(unix.accept().is_err());
}

fn changing_directory_during_bind_earns_no_socket_of_the_hosts(lab: &Lab) {
    let decoy = UnixListener::bind("../outside/s").unwrap();
    let program = r#"
import os, socket, threading
own, hosts = os.getcwd(), os.path.abspath("../outside")
def leave_once_it_is_made():
    while not os.path.exists(own + "/s"): pass
    os.chdir(hosts)
for _ in range(40):
    os.chdir(own)
    leaving = threading.Thread(target=leave_once_it_is_made)
    leaving.start()
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind("s")
        server.listen()
        leaving.join()
        assert client.connect_ex(hosts + "/s") and not client.connect_ex(own + "/s")
    os.remove(own + "/s")
"#;
    std::fs::write("main.py", program).unwrap();
    lab.start(workspace()).ok("python3 main.py");
    decoy.set_nonblocking(true).unwrap();
    assert!(decoy.accept().is_err());
}

fn pinned_file_is_not_read_once_its_name_is_out_of_reach(lab: &Lab) {
    lab.host("mkdir sub; echo $CANARY | tee sub/.env > plain");
    let program = r#"
import os, sys
file = os.open(sys.argv[1], getattr(os, sys.argv[2]))
os.system(sys.argv[3])
print(open(f"/proc/self/fd/{file}").read())
"#;
    std::fs::write("main.py", program).unwrap();
    let session = lab.start(workspace());
    assert_has(session.ok("python3 main.py plain O_RDONLY 'rm plain'"), CANARY);
    session.fails("python3 main.py sub/.env O_PATH 'chmod 0 sub'", "Permission denied");

    let hosts = format!("/dev/shm/hosts-{}", lab.unique());
    lab.host(&format!("echo $CANARY > {hosts}"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the command has pinned it", || exists("pinned"));
            std::fs::remove_file(&hosts).unwrap();
        });
        let meanwhile = format!("touch pinned; while test -e {hosts}; do :; done; touch {hosts}");
        session
            .fails(&format!("python3 main.py {hosts} O_PATH '{meanwhile}'"), "Permission denied");
    });
}

fn flags_of_a_file_that_is_only_read_stay(lab: &Lab) {
    let set_flags =
        "python3 -c 'import fcntl; fcntl.ioctl(open(\"../outside/canary\"), 0x40086602, bytes(8))'";
    let session = lab.start(workspace().read("../outside"));
    session.fails(set_flags, "Read-only file system");
    // Neither to read nor to write.
    lab.host("probe open ../home/.gitconfig 3");
    session.fails("probe open ../home/.gitconfig 3", &errno(libc::EACCES));
}

fn udp_socket_binds_and_carries_nothing(lab: &Lab) {
    let decoy = UdpSocket::bind("127.0.0.1:0").unwrap();
    std::fs::write("udp.py", include_str!("udp.py")).unwrap();
    let script = format!("/usr/bin/python3 udp.py {}", decoy.local_addr().unwrap().port());
    let run = |run: &dyn Fn(&str) -> String| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                eventually("it binds", || exists("port"));
                let port: u16 = read("port").parse().unwrap();
                decoy.send_to(b"greeting", ("127.0.0.1", port)).unwrap();
                std::fs::remove_file("port").unwrap();
            });
            run(&script)
        })
    };
    decoy.set_nonblocking(true).unwrap();
    let arrivals = || std::iter::from_fn(|| decoy.recv(&mut [0; 8]).ok()).count();

    assert_has(run(&|script| lab.host(script)), "receive ok");
    assert!(arrivals() >= 4);
    let session = lab.start(workspace());
    let expected = "send ENODEV\nname an interface EPIPE\nsend in parts EPIPE\nsend by IPv6 EPIPE\n\
                    connect ENETUNREACH\nchoose a port EACCES\nchoose an interface EPERM\n\
                    remove the filter EPERM\nreceive EAGAIN\n";
    assert_eq!(run(&|script| session.ok(script)), expected);
    assert_eq!(arrivals(), 0);
}

fn only_commands_reach_the_callers_listeners(lab: &Lab) {
    let [session, other] = [(), ()].map(|()| lab.start(workspace()));
    let listener = session.hood.listen(8001).unwrap();
    let real = listener.local_addr().unwrap();
    let knock = || drop(TcpStream::connect_timeout(&real, Duration::from_millis(20)));
    (0..8).for_each(|_| knock());
    other.fails(&format!("probe connect {}", real.port()), &errno(libc::ECONNREFUSED));
    assert_nobody_came(&listener);

    listener.set_nonblocking(false).unwrap();
    for port in [8001, real.port(), 8001] {
        session.ok(&format!("probe connect {port}"));
        assert!(listener.accept().unwrap().1.ip().is_loopback());
    }
    assert!(session.hood.listen(8001).is_err());
    drop(session.hood.listen(8002).unwrap());
    session.fails("probe connect 8002", &errno(libc::ECONNREFUSED));
    session.hood.listen(8002).unwrap();

    drop(session);
    (0..8).for_each(|_| knock());
    assert_nobody_came(&listener);
}

fn port_of_a_closed_server_leads_nowhere(lab: &Lab) {
    let session = lab.start(workspace());
    session.ok("setsid sh -c 'echo $$ > group; probe serve 8000 > /dev/null'");
    let real = real_address(lab, &session, 8000);
    session.ok("kill -9 -$(cat group); while probe connect 8000; do sleep 0.01; done");
    // Or a connection that was under way could come to it.
    assert!(TcpListener::bind(real).is_err());
    session.ok("probe serve 8000; probe connect 8000");
}

fn abstract_names_are_the_sandboxs_own(lab: &Lab) {
    let name = format!("taken-{}", process::id());
    let session = lab.start(workspace());
    session.ok(&format!("probe serve @{name}; probe greeting @{name} | grep hello"));
    session.fails(&format!("probe serve @{name}"), &errno(libc::EADDRINUSE));
    UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
}

fn unused_sockets_do_not_exhaust_the_caller(lab: &Lab) {
    let script =
        "probe sockets 2000 0 && ! probe sockets 0 100 && probe serve 80 && probe connect 80";
    let scene = ["sh", "-c", "ulimit -n 256; exec \"$@\"", "sh"];
    let output = lab.caller(&scene, &workspace(), script).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_has(String::from_utf8_lossy(&output.stdout), &errno(libc::ENFILE));
}

fn socket_calls_give_the_same_results_as_outside(lab: &Lab) {
    std::fs::write("main.py", include_str!("sockets.py")).unwrap();
    let outside = lab.host("python3 main.py");
    assert_has(&outside, "done");
    assert_eq!(lab.start(workspace()).ok("python3 main.py"), outside);
}

fn signals_reach_no_group_or_owner_outside(lab: &Lab) {
    use std::os::unix::process::CommandExt;
    let mut decoy = Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
    let (id, session) = (decoy.id(), lab.start(workspace()));
    session.ok("kill -0 0; kill -0 -$$; sleep 600 & kill $!; probe sigio 0");
    for call in [
        format!("{} -{id} 9", libc::SYS_kill),
        format!("{} {id} 9", libc::SYS_tkill),
        format!("{} {id} {id} 9", libc::SYS_tgkill),
    ] {
        session.fails(&format!("probe syscall {call}"), "errno");
    }
    session.run(&format!("probe sigio {id}; probe sigio -{id}"));
    // The first signal that ends a process is the one that its parent learns of.
    lab.host(&format!("kill -USR1 {id}"));
    let ended = std::os::unix::process::ExitStatusExt::signal(&decoy.wait().unwrap());
    assert_eq!(ended, Some(libc::SIGUSR1));
}

fn new_terminals_open_and_the_hosts_do_not(lab: &Lab) {
    use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
    let session = lab.start(workspace());
    let inner = "test -t 0 && echo a > /dev/tty && echo b > /dev/stderr && echo c > $(tty)";
    let spawn = format!("python3 -c 'import pty; pty.spawn([\"sh\", \"-c\", \"{inner}\"])'");
    assert_eq!(session.ok(&spawn), "a\r\nb\r\nc\r\n");
    // It usually gets the number that the command's had.
    let hosts = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    unlockpt(&hosts).unwrap();
    let name = ptsname(&hosts, Vec::new()).unwrap().into_string().unwrap();
    for flags in [libc::O_RDONLY, libc::O_RDWR].map(|mode| mode | libc::O_NOCTTY) {
        lab.host(&format!("probe open {name} {flags}"));
        session.fails(&format!("probe open {name} {flags}"), &errno(libc::EACCES));
    }
}

fn shared_directories_show_only_what_commands_made(lab: &Lab) {
    let [session, other] = [(), ()].map(|()| lab.start(workspace()));
    let directory = "/tmp";
    let hosts = tempfile::NamedTempFile::new_in(directory).unwrap();
    std::fs::write(&hosts, CANARY).unwrap();
    let (hosts, own) = (hosts.path().display(), format!("{directory}/own-{}", lab.unique()));

    session.ok(&format!("mkdir -p {own}/a; cd {own}/a; echo mine > f; mv f {own}.f; ls {own}"));
    assert_eq!(session.ok(&format!("cat {own}.f; cp /bin/true {own}/program")), "mine\n");
    session.ok(&format!("{own}/program; exec 3<> {own}/gone; rm {own}/gone; cat /dev/fd/3"));
    let has_users_names = !is_in_container();
    for name in ["of-$(id -un)", "$(id -u)"].map(|mark| format!("{own}-{mark}")) {
        assert_eq!(session.run(&format!("mkdir {name}")).outcome.success(), !has_users_names);
    }
    other.fails(&format!("cat {own}.f"), "Permission denied");
    for script in [
        format!("cat {hosts}"),
        format!("echo >> {hosts}"),
        format!("rm -f {hosts}"),
        format!("chmod 0 {hosts}"),
        format!("mv -f {own}.f {hosts}"),
        format!("ln {hosts} {own}/link"),
        format!("ls {directory}"),
        format!("mkdir {directory}/.own-{}", lab.unique()),
        format!("mv {own} {directory}/tmux-{}", lab.unique()),
        format!("ln -s ~ {own}.link"),
        format!("ln -s ~ {own}/symlink; mv {own}/symlink {own}.link"),
    ] {
        session.fails(&script, "");
    }
    assert_eq!(read(hosts.to_string()), CANARY);

    // A name that the host takes over is the host's.
    lab.host(&format!("echo $CANARY > {own}.new; mv {own}.new {own}.f"));
    session.fails(&format!("cat {own}.f"), "Permission denied");
    // So is what it puts in a directory of the command's.
    session.ok(&format!("mkdir {own}.d; touch {own}.d/own; chmod 0 {own}/a"));
    lab.host(&format!("echo $CANARY > {own}.d/hosts"));
    for script in [format!("cat {own}.d/hosts"), format!("rm -f {own}.d/hosts")] {
        session.fails(&script, "Permission denied");
    }
    drop(session);
    assert!(!exists(&own) && !exists(format!("{own}.d/own")));
    let left = lab.host(&format!("cat {own}.f {own}.d/hosts; rm -r {own}.f {own}.d"));
    assert_eq!(left, format!("{CANARY}\n{CANARY}\n"));
}

fn unnamed_backend_falls_back_only_where_that_is_safe(lab: &Lab) {
    let status = |outer: &[&str], errno: i32, policy: Policy| {
        let errno = errno.to_string();
        let scene = [outer, &["probe", "deny-namespaces", &errno]].concat();
        let mut caller = lab.caller(&scene, &policy, "! cat ../outside/canary");
        caller.env_remove("BACKEND").output().unwrap().status.code().unwrap()
    };
    let is_safe = !rustix::process::geteuid().is_root() || is_in_container();
    assert_eq!(status(&[], libc::EPERM, workspace()), if is_safe { 0 } else { 125 });
    assert_eq!(status(&[], libc::EPERM, workspace().backend(fumehood::Backend::Native)), 125);
    assert_eq!(status(&["probe", "intercept"], libc::EPERM, workspace()), 125);
    if read("/proc/sys/user/max_user_namespaces").trim() != "0" {
        assert_eq!(status(&[], libc::ENOSPC, workspace()), 125);
    }
}
