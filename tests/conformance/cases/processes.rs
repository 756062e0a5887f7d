//! Commands start, end and leave nothing behind.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use fumehood::sandbox::{Sandbox, Spec};
use fumehood::{Backend, Outcome, SpawnError};
use rustix::process::{Pid, Signal, kill_process};

use crate::lab::{Lab, assert_has, backend, eventually, exists, read, system, workspace};

cases![
    outcomes_tell_exits_signals_and_bad_programs_apart,
    timeout_ends_the_whole_tree_and_leaves_the_sandbox,
    killing_the_subreaper_does_not_escape_the_timeout,
    command_that_kills_its_subreaper_at_once_has_an_outcome,
    sigterm_reaches_the_command_with_a_grace_period,
    stalled_reader_holds_up_neither_timeout_nor_quarantine,
    no_process_outlives_exit_or_drop,
    no_process_or_file_outlives_a_killed_caller,
    output_keeps_head_and_tail_apart_or_merged,
    many_starts_from_a_busy_process_leak_nothing,
];

/// A command that is this trial's alone, and whether any process of the host is running it.
fn sleeper() -> (String, impl Fn() -> bool) {
    let seconds = format!("9{}", std::process::id());
    let line = format!("sleep\0{seconds}\0");
    let is_running = move || {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes.any(|process| {
            fs::read(process.path().join("cmdline")).is_ok_and(|found| found == line.as_bytes())
        })
    };
    (format!("sleep {seconds}"), is_running)
}

fn outcomes_tell_exits_signals_and_bad_programs_apart(lab: &Lab) {
    lab.host("echo 'exit 7' | tee plain > mine; chmod +x mine");
    let session = lab.start(workspace());
    assert_eq!(session.run("exit 143").outcome, Outcome::Exited(143));
    assert_eq!(session.run("kill $$").outcome, Outcome::Signalled(15));
    assert_eq!(
        session.ok("grep '^Sig[BI]' /proc/self/status | cut -f2 | sort -u"),
        "0000000000000000\n"
    );
    let run = |program| lab.runtime.block_on(session.hood.command(program).status());
    assert_eq!(run("./mine").unwrap(), Outcome::Exited(7));
    assert!(matches!(run("./plain"), Err(SpawnError::NotExecutable { .. })));
    assert!(matches!(run("mine"), Err(SpawnError::NotFound { .. })));
    assert!(matches!(run("a\0b"), Err(SpawnError::Invalid(_))));
    let long = lab.runtime.block_on(
        session.hood.command("sh").args(["-c", "echo $#"]).args(vec!["x"; 50_001]).output(),
    );
    assert_eq!(long.unwrap().stdout.to_string(), "50000\n");
}

fn timeout_ends_the_whole_tree_and_leaves_the_sandbox(lab: &Lab) {
    let (sleep, is_running) = sleeper();
    let session =
        lab.start(workspace().timeout(Duration::from_millis(500)).grace(Duration::from_millis(50)));
    let _runtime = lab.runtime.enter();
    let mut other = session.hood.command("sleep").arg("600").timeout(None).spawn().unwrap();
    let script = format!("trap '' TERM; (setsid sh -c 'touch ran; exec {sleep}' &); {sleep}");
    // On a busy host the timeout can come before the daemon does.
    eventually("a daemon runs", || {
        assert_eq!(session.run(&script).outcome, Outcome::TimedOut);
        assert!(!is_running());
        exists("ran")
    });
    assert_eq!(other.try_wait().unwrap(), None);
    assert_eq!(lab.runtime.block_on(other.kill()).unwrap(), Outcome::Signalled(9));
}

fn killing_the_subreaper_does_not_escape_the_timeout(lab: &Lab) {
    let (sleep, is_running) = sleeper();
    let session = lab.start(workspace());
    let init = session.init();
    for signal in ["KILL", "STOP"] {
        let output =
            session.run(&format!("(setsid {sleep} &); kill -{signal} {init} $PPID; {sleep}"));
        assert_eq!(output.outcome, Outcome::Signalled(9));
        eventually("the tree ends", || !is_running());
    }
    session.ok("true");
}

fn command_that_kills_its_subreaper_at_once_has_an_outcome(lab: &Lab) {
    let session = lab.start(workspace());
    let (init, processor) = (session.init(), rustix::thread::sched_getcpu());
    // A batch process that wakes waits its turn, so the command usually runs before its subreaper.
    session.ok(&format!("taskset -pc {processor} {init}; chrt --batch -p 0 {init}"));
    let _runtime = lab.runtime.enter();
    for signal in ["KILL", "STOP"].repeat(25) {
        let script = format!("echo $$; kill -{signal} $PPID; exec sleep 600");
        let mut command = session.hood.command("/bin/sh");
        let child = command.args(["-c", &script]).stdout(fumehood::Stdio::Piped).spawn().unwrap();
        let id = child.id();
        let output = lab.runtime.block_on(child.wait_with_output()).unwrap();
        assert_eq!(output.outcome, Outcome::Signalled(9));
        assert_eq!(output.stdout.to_string(), format!("{id}\n"));
    }
}

fn sigterm_reaches_the_command_with_a_grace_period(lab: &Lab) {
    for (handler, grace, status) in
        [("'sleep 0.1; touch tidy; exit 3'", 60_000, 3), ("''", 50, 137)]
    {
        let script = format!("trap {handler} TERM; echo ready; while :; do sleep 0.05; done");
        let policy = workspace().grace(Duration::from_millis(grace));
        let mut caller = lab.caller(&[], &policy, &script).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(caller.stdout.take().unwrap()).lines().next();
        kill_process(Pid::from_child(&caller), Signal::TERM).unwrap();
        assert_eq!(caller.wait().unwrap().code(), Some(status));
    }
    assert!(exists("tidy"));
}

fn stalled_reader_holds_up_neither_timeout_nor_quarantine(lab: &Lab) {
    let policy = workspace().redact().timeout(Duration::from_millis(300));
    let mut caller =
        lab.caller(&[], &policy, "mkdir .vscode; yes").stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(caller.wait().unwrap().code(), Some(124));
    assert!(!exists(".vscode"));
}

fn no_process_outlives_exit_or_drop(lab: &Lab) {
    let (sleep, is_running) = sleeper();
    let daemon = format!("trap '' TERM HUP; (setsid {sleep} &)");
    let session = lab.start(workspace());
    session.ok(&daemon);
    eventually("the daemon starts", &is_running);
    drop(session);
    assert!(!is_running());
    assert!(
        lab.caller(&[], &workspace(), &format!("{daemon}; sleep 0.1")).status().unwrap().success()
    );
    assert!(!is_running());

    let session = lab.start(workspace());
    let mut command = session.hood.command("sh");
    let cancelled = async {
        tokio::time::timeout(Duration::from_millis(100), command.args(["-c", &sleep]).output())
            .await
    };
    assert!(lab.runtime.block_on(cancelled).is_err());
    eventually("a cancelled command ends", || !is_running());
}

fn no_process_or_file_outlives_a_killed_caller(lab: &Lab) {
    lab.repository();
    lab.host("echo $CANARY > .env");
    let (before, (sleep, is_running)) = (lab.host("find ."), sleeper());
    for moment in (0..20).map(Some).chain([None]) {
        let script = format!("(setsid {sleep} &); {sleep}");
        let mut caller =
            lab.caller(&[], &workspace(), &script).stdout(Stdio::piped()).spawn().unwrap();
        match moment {
            Some(step) => thread::sleep(Duration::from_micros(1500 * step)),
            None => eventually("the command starts", &is_running),
        }
        assert_eq!(lab.host("find ."), before);
        caller.kill().unwrap();
        // This returns only when every process that has the pipe has ended.
        caller.wait_with_output().unwrap();
        assert!(!is_running());
    }
    assert_eq!(lab.host("find ."), before);
}

fn output_keeps_head_and_tail_apart_or_merged(lab: &Lab) {
    let script = ["-c", "echo first; echo wrong >&2; head -c 3000000 /dev/zero; echo last"];
    let sandbox = Sandbox::start(system()).unwrap();
    let session = lab.start(workspace());
    let blocking = sandbox.command("sh").args(script).output_cap(12).output().unwrap();
    let on_tokio = lab
        .runtime
        .block_on(sandbox.command("sh").args(script).output_cap(12).output_async())
        .unwrap();
    let in_hood = lab
        .runtime
        .block_on(session.hood.command("sh").args(script).output_cap(12).output())
        .unwrap();
    for output in [blocking, on_tokio, in_hood] {
        assert_eq!(output.stdout.to_string(), "first\n\n[2999999 bytes omitted]\n\0last\n");
        assert_eq!(output.stderr.to_string(), "wrong\n");
    }
    let merged = lab
        .runtime
        .block_on(session.hood.command("sh").args(script).merge_output().output())
        .unwrap();
    assert!(merged.stdout.to_vec().starts_with(b"first\nwrong\n") && merged.stderr.is_empty());
    let log = fs::File::create("../outside/log").unwrap();
    // In a container, root's commands run as another user.
    lab.host("chmod 666 ../outside/log");
    assert!(
        lab.caller(&[], &workspace(), "echo by name > /dev/stdout")
            .stdout(log)
            .status()
            .unwrap()
            .success()
    );
    assert_has(read("../outside/log"), "by name");
}

fn many_starts_from_a_busy_process_leak_nothing(lab: &Lab) {
    let cap = std::env::var("LANDLOCK_CAP").ok().map(|abi| abi.parse().unwrap());
    let spec = cap.into_iter().fold(system(), Spec::danger_cap_landlock);
    // The Landlock version has no bearing on these races, so the long run is made only once a user.
    let starts_a_thread = match backend() {
        Backend::Docker => 2,
        Backend::Native if cap.is_none() => 500 / crate::lab::slowdown(),
        _ => 25,
    };
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    let (before, done) = (descriptors(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                std::hint::black_box(
                    (0..200).map(|size| vec![1_u8; size * 100]).collect::<Vec<_>>(),
                );
                lab.host("sleep 0.01");
            }
        });
        let start_many = || {
            for _ in 0..starts_a_thread {
                // The thread that started it is gone before it is used.
                let sandbox =
                    thread::scope(|scope| scope.spawn(|| Sandbox::start(spec.clone())).join())
                        .unwrap()
                        .unwrap();
                assert!(sandbox.command("true").status().unwrap().success());
            }
        };
        let results = [(); 4].map(|()| scope.spawn(start_many)).map(|thread| thread.join());
        done.store(true, Ordering::Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    // Docker's client thread ends a moment after its sandbox.
    eventually("every descriptor is closed", || descriptors() == before);
    assert_eq!(
        rustix::process::wait(rustix::process::WaitOptions::NOHANG).err(),
        Some(rustix::io::Errno::CHILD)
    );
}
