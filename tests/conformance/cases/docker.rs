//! What only the Docker backend has to do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use fumehood::Policy;

use crate::lab::{CANARY, Lab, assert_has, eventually, exists, read, workspace};

cases![
    container_has_every_control_and_no_secret,
    container_is_removed_however_the_sandbox_ends,
    container_left_by_a_dead_caller_is_found_by_its_label,
    missing_daemon_image_runtime_or_api_is_a_clear_error,
    daemons_socket_is_never_mounted,
    named_network_is_joined_but_never_beside_host_rules,
    each_command_gets_a_container_only_when_that_is_named,
    remote_daemon_runs_commands_and_refuses_files,
];

/// The containers that this process made.
fn containers_of(lab: &Lab, caller: u32) -> Vec<String> {
    let listed = lab.host(r#"docker ps -a --filter label=fumehood.caller --format '{{.ID}} {{.Label "fumehood.caller"}}'"#);
    let own = listed.lines().filter(|line| line.split(' ').nth(2) == Some(&caller.to_string()));
    own.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// A relay to the real daemon that replaces `from` with `to`, of the same length, in both directions.
fn altered_daemon(lab: &Lab, from: &'static str, to: &'static str) -> String {
    let path = lab.top.join(format!("relay-{}", to.len()));
    let listener = UnixListener::bind(&path).unwrap();
    let copy = move |mut source: UnixStream, mut sink: UnixStream| {
        let mut chunk = vec![0; 1 << 20];
        while let Ok(length @ 1..) = source.read(&mut chunk) {
            let places: Vec<_> =
                (0..length).filter(|at| chunk[*at..length].starts_with(from.as_bytes())).collect();
            places.iter().for_each(|at| chunk[*at..][..to.len()].copy_from_slice(to.as_bytes()));
            sink.write_all(&chunk[..length])?;
        }
        sink.shutdown(Shutdown::Write)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let daemon = UnixStream::connect(crate::image::socket())?;
            let (back, forth) = (daemon.try_clone()?, client.try_clone()?);
            thread::spawn(move || copy(forth, daemon));
            thread::spawn(move || copy(back, client));
        }
        io::Result::Ok(())
    });
    format!("unix://{}", path.display())
}

fn finish(caller: &mut Command) -> (Option<i32>, String, String) {
    let output = caller.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

fn once_ready(caller: &mut Command) -> Child {
    let mut caller = caller.stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(
        BufReader::new(caller.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(),
        "ready"
    );
    caller
}

/// On a busy host a timeout can come before the command is ready, and a longer one is then tried.
fn assert_timeout_leaves_no_container(lab: &Lab, caller: impl Fn(Duration) -> Command) {
    let was_ready = |milliseconds| {
        let late =
            caller(Duration::from_millis(milliseconds)).stdout(Stdio::piped()).spawn().unwrap();
        let (id, output) = (late.id(), late.wait_with_output().unwrap());
        assert_eq!(output.status.code(), Some(124));
        assert!(containers_of(lab, id).is_empty());
        output.stdout == b"ready\n"
    };
    assert!([300, 3000, 30_000].into_iter().any(was_ready));
}

fn container_has_every_control_and_no_secret(lab: &Lab) {
    let session = lab.start(
        workspace().pass_env("CANARY").memory(64 << 20).pids(50).cpus(0.5).docker_runtime("runc"),
    );
    let id = containers_of(lab, std::process::id()).remove(0);
    let fields = "ReadonlyRootfs CapDrop SecurityOpt NetworkMode Memory MemorySwap PidsLimit CpuQuota Runtime Privileged";
    let format: String =
        fields.split(' ').map(|field| format!("{{{{.HostConfig.{field}}}}} ")).collect();
    assert_eq!(
        lab.host(&format!("docker inspect -f '{format}' {id}")).trim(),
        "true [ALL] [no-new-privileges] none 67108864 67108864 52 50000 runc false"
    );
    assert!(!lab.host(&format!("docker inspect {id}")).contains(CANARY));
    assert_ne!(session.ok("id -u"), "0\n");
    assert_eq!(session.ok("echo $FROM_IMAGE $CANARY"), format!("yes {CANARY}\n"));
    assert_eq!(lab.start(workspace().env("FROM_IMAGE", "no")).ok("echo $FROM_IMAGE"), "no\n");
    for directory in ["/tmp", "$HOME"] {
        let options = session.ok(&format!("grep \" {directory} tmpfs \" /proc/self/mounts"));
        ["nosuid", "nodev", "size=65536k"].iter().for_each(|option| assert_has(&options, option));
    }
    session.ok("mkdir made; echo text > made/file; echo again > /dev/stdout");
    assert_eq!(lab.host("stat -c %u:%g made made/file | uniq"), lab.host("echo $(id -u):$(id -g)"));
    session.fails("probe connect /.fumehood/control", "errno");
    session.fails("ls /.fumehood/scratch", "Permission denied");
    drop(session);
    let beside_its_own_files = lab.start(workspace().write("../temporary"));
    assert_eq!(beside_its_own_files.ok("cd ../temporary/fumehood-run-*; ls -A"), "");
}

fn container_is_removed_however_the_sandbox_ends(lab: &Lab) {
    let session = lab.start(workspace());
    assert_eq!(containers_of(lab, std::process::id()).len(), 1);
    drop(session);
    assert!(containers_of(lab, std::process::id()).is_empty());

    let script = "echo ready; sleep 600";
    assert_timeout_leaves_no_container(lab, |time| {
        lab.caller(&[], &workspace().timeout(time), script)
    });

    let mut killed = once_ready(&mut lab.caller(&[], &workspace(), script));
    assert_eq!(containers_of(lab, killed.id()).len(), 1);
    killed.kill().unwrap();
    killed.wait().unwrap();
    eventually("it removes itself", || containers_of(lab, killed.id()).is_empty());
}

fn container_left_by_a_dead_caller_is_found_by_its_label(lab: &Lab) {
    let policy = Policy::system().danger_container_per_command();
    let mut caller = once_ready(&mut lab.caller(&[], &policy, "echo ready; sleep 600"));
    lab.start(workspace());
    assert_eq!(containers_of(lab, caller.id()).len(), 1);
    caller.kill().unwrap();
    caller.wait().unwrap();
    lab.start(workspace());
    assert!(containers_of(lab, caller.id()).is_empty());
}

fn missing_daemon_image_runtime_or_api_is_a_clear_error(lab: &Lab) {
    drop(UnixListener::bind("../stale").unwrap());
    for (daemon, message) in [
        ("unix://../absent".to_owned(), "no daemon answers at \"unix://../absent\""),
        ("unix://../stale".to_owned(), "Connection refused"),
        ("ssh://builder.test".to_owned(), "ssh -L"),
        (
            altered_daemon(lab, "\"ApiVersion\":\"1.", "\"ApiVersion\":\"0."),
            "Docker 20.10 or later",
        ),
    ] {
        let (status, _, errors) =
            finish(lab.caller(&[], &workspace(), "touch ran").env("DOCKER_HOST", daemon));
        assert_has(errors, message);
        assert!(status == Some(125) && !exists("ran"));
    }
    let start = |policy: Policy| lab.runtime.block_on(fumehood::Hood::start(policy)).unwrap_err();
    let docker = workspace().backend(fumehood::Backend::Docker);
    assert_has(start(docker.clone()), "needs an image");
    assert_has(start(docker.clone().image("fumehood-absent")), "has no image \"fumehood-absent\"");
    assert_has(start(docker.image("../containers/json")), "only letters");
    assert_has(lab.refusal(workspace().docker_runtime("absent")), "`docker info` lists");
    assert_has(lab.refusal(workspace().docker_network("absent")), "docker network create");
    assert_has(lab.refusal(workspace().cgroup("../outside")), "the daemon makes its own");
    assert_has(lab.refusal(workspace().memory(4 << 20)), "at least 6 MiB");
    assert_has(lab.refusal(workspace().hide("/opt/only-in-the-image")), "cannot hide");
    lab.host("ln -s outside ../link");
    let linked = lab.start(workspace().read("../link").hide("../outside/canary"));
    assert_has(linked.hood.enforcement(), "the container has no symlink");
    drop(linked);
    assert!(containers_of(lab, std::process::id()).is_empty());
}

fn daemons_socket_is_never_mounted(lab: &Lab) {
    let socket = fs::canonicalize(crate::image::socket()).unwrap();
    let directory = socket.parent().unwrap();
    for policy in [
        workspace().socket(&socket),
        workspace().read(directory),
        workspace().write(directory),
        workspace().read("/"),
    ] {
        assert_has(lab.refusal(policy), "the daemon's socket is never mounted");
    }
    lab.start(workspace()).ok(&format!("test ! -e {socket:?}"));
}

fn named_network_is_joined_but_never_beside_host_rules(lab: &Lab) {
    let name = format!("fumehood-conformance-{}", std::process::id());
    let joined = workspace().docker_network(&name);
    for policy in [joined.clone().allow("a.test"), joined.clone().deny("a.test")] {
        assert_has(lab.refusal(policy), "cannot be combined");
    }
    for host in ["host", lab.host("docker network inspect -f '{{.Id}}' host").trim()] {
        assert_has(lab.refusal(workspace().docker_network(host)), "not the sandbox's own");
    }
    assert_eq!(lab.start(workspace()).ok("ls /sys/class/net | grep -c eth || true"), "0\n");

    // An internal network has no route out.
    lab.host(&format!("docker network create --internal {name}"));
    let seen = lab
        .try_start(joined)
        .map(|session| (session.run("ls /sys/class/net"), session.hood.enforcement().to_string()));
    lab.host(&format!("docker network rm {name}"));
    let (devices, enforcement) = seen.unwrap();
    assert_has(devices.stdout, "eth0");
    assert_has(enforcement, "whatever the named Docker network can");
}

/// The init is given a verb that it does not know, so it never joins, as under `runsc`.
fn each_command_gets_a_container_only_when_that_is_named(lab: &Lab) {
    let daemon = altered_daemon(lab, "\"join\"", "\"none\"");
    let caller = |policy: &Policy, script| {
        let mut caller = lab.caller(&[], policy, script);
        caller.env("DOCKER_HOST", &daemon);
        caller
    };
    let (status, output, errors) = finish(&mut caller(&Policy::system(), "echo ran"));
    assert_eq!((status, output), (Some(125), String::new()));
    assert_has(errors, "must be asked for by name");

    let system = Policy::system().danger_container_per_command();
    let full = fs::File::create("/dev/full").unwrap();
    assert_has(finish(caller(&system, "echo lost").stdout(full)).2, "No space left on device");
    let input = fs::File::open("../outside/canary").unwrap();
    let streams = finish(caller(&system, "cat; echo $FROM_IMAGE >&2; exit 3").stdin(input));
    assert_eq!(streams, (Some(3), CANARY.to_owned(), "yes\n".to_owned()));

    assert_timeout_leaves_no_container(lab, |time| {
        let limited = system.clone().timeout(time).grace(Duration::from_millis(50));
        caller(&limited, "trap '' TERM; echo ready; sleep 600")
    });
    assert_has(finish(&mut caller(&system.allow("a.test"), "true")).2, "no loopback");

    lab.host("echo $CANARY > .env; touch .envrc");
    let (status, output, errors) = finish(&mut caller(
        &workspace().danger_container_per_command(),
        "cat .env; echo made > file; echo > .envrc",
    ));
    if rustix::process::geteuid().is_root() {
        assert_has(errors, "Run fumehood as another user");
    } else {
        assert_has(errors, "Read-only file system");
        assert_eq!((status, output, read("file")), (Some(2), String::new(), "made\n".to_owned()));
    }
}

/// The daemon is told of a scratch directory that it does not have, as on another machine.
fn remote_daemon_runs_commands_and_refuses_files(lab: &Lab) {
    let daemon = format!("unix://{}", crate::image::socket());
    let image = format!("{}-{}", env::var("IMAGE").unwrap(), std::process::id());
    lab.host(&format!(
        "mkdir root; cp --parents -L $(ldd /bin/sh | grep -o '/[^ ]*') /bin/sh root; tar -c -C root . | docker import - {image}"
    ));
    let run = |policy: Policy| {
        let scene = ["probe", "mount", "tmpfs", "../outside", "0"];
        let policy = policy.backend(fumehood::Backend::Docker).image(&image);
        let mut caller =
            lab.caller(&scene, &policy, "echo text > /tmp/file; read line < /tmp/file; echo $line");
        finish(caller.env_remove("BACKEND").env("TMPDIR", "../outside").env("DOCKER_HOST", &daemon))
    };
    let unnamed = run(Policy::system());
    let [plain, with_files] =
        [Policy::system(), workspace()].map(|policy| run(policy.danger_container_per_command()));
    lab.host(&format!("docker image rm {image}"));
    assert_eq!(plain, (Some(0), "text\n".to_owned(), String::new()));
    assert_has(unnamed.2, "must be asked for by name");
    assert_has(with_files.2, "the daemon cannot see this machine's files");
}
