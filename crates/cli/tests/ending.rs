//! How a run ends: no output is lost unnoticed, and every signal leads to the same clean-up.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// More than one pipe holds, and less than two, so the command ends while fumehood still has some.
const PRINTS: &str = "seq 20000; echo END";

struct User(TempDir);

impl User {
    fn new() -> Self {
        let user = Self(tempfile::tempdir().unwrap());
        fs::create_dir(user.path("")).unwrap();
        user
    }

    fn path(&self, in_project: &str) -> PathBuf {
        self.0.path().join("project").join(in_project)
    }

    fn fumehood(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
        command.args(arguments).current_dir(self.path("")).stdin(Stdio::null());
        command.env_clear().env("HOME", self.0.path()).env("PATH", "/usr/bin:/bin");
        command
    }

    fn wait_for(&self, in_project: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.path(in_project).exists() {
            assert!(Instant::now() < deadline, "{in_project} was never made");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn send(signal: i32, to: &Child) {
    let kill = format!("kill -{signal} {}", to.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn assert_has_every_line(child: &mut Child) {
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    assert_eq!((output.lines().count(), output.lines().last()), (20001, Some("END")));
}

#[test]
#[ignore = "needs user namespaces"]
fn redacted_output_that_cannot_be_written_fails_the_run() {
    let user = User::new();
    for script in ["echo hi", "yes"] {
        let mut run = user.fumehood(&["run", "--redact", "--", "sh", "-c", script]);
        let output = run.stdout(File::create("/dev/full").unwrap()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(125), "{said}");
        assert!(said.contains("output was lost: No space left on device"), "{said}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn reader_that_leaves_ends_the_command_as_it_would_outside() {
    let user = User::new();
    let mut run = user.fumehood(&["run", "--redact", "--", "yes"]);
    let mut child = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
#[ignore = "needs user namespaces"]
fn slow_reader_gets_all_the_output_of_a_command_that_crashed() {
    let user = User::new();
    let script = format!("{PRINTS}; touch printed; ulimit -c 0; kill -ABRT $$");
    let mut run = user.fumehood(&["run", "--redact", "--", "sh", "-c", &script]);
    let mut child = run.stdout(Stdio::piped()).spawn().unwrap();
    user.wait_for("printed");
    // Longer than a run that must end waits for its reader.
    thread::sleep(Duration::from_secs(3));
    assert_has_every_line(&mut child);
    assert_eq!(child.wait().unwrap().code(), Some(134));
}

#[test]
#[ignore = "needs user namespaces"]
fn terminated_run_ends_without_its_reader_and_loses_no_output() {
    let user = User::new();
    let script = format!("{PRINTS}; touch printed; sleep 600");
    let mut run = user.fumehood(&["run", "--redact", "--", "sh", "-c", &script]);
    let mut child = run.stdout(Stdio::piped()).spawn().unwrap();
    user.wait_for("printed");
    send(15, &child);
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert_has_every_line(&mut child);
}

#[test]
#[ignore = "needs user namespaces"]
fn every_signal_ends_run_and_agent_with_the_last_report_made() {
    const WORK: &str = "ulimit -c 0; mkdir new; touch new/.envrc ready; exec sleep 600";
    // HUP, INT, QUIT, ABRT, USR1, ALRM, TERM, XCPU and a real-time one.
    for signal in [1, 2, 3, 6, 10, 14, 15, 24, 40] {
        for verb in ["run", "agent"] {
            let user = User::new();
            let mut command = if verb == "run" {
                user.fumehood(&["run", "--", "sh", "-c", WORK])
            } else {
                agent(&user, WORK)
            };
            let child = command.stderr(Stdio::piped()).spawn().unwrap();
            user.wait_for("ready");
            send(signal, &child);
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.code(), Some(128 + signal), "{verb}, signal {signal}");
            assert!(
                String::from_utf8_lossy(&output.stderr).contains("a command made"),
                "{output:?}"
            );
        }
    }
}

/// `agent --print`, with a shell script in the agent's place. It never calls its model.
fn agent(user: &User, body: &str) -> Command {
    let (source, program) = (user.path("../source"), user.path("../claude"));
    fs::write(&source, format!("#!/bin/sh\n[ \"$1\" = --version ] && exit\n{body}")).unwrap();
    // Another test's fork could inherit a file that is written here, which then cannot be executed.
    assert!(Command::new("install").arg(source).arg(&program).status().unwrap().success());
    let model = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = user.fumehood(&["agent", "claude", "--tools", "all", "--print", "Go."]);
    command.arg("--program").arg(program).env("ANTHROPIC_API_KEY", "a-dummy-key-that-goes-nowhere");
    command.env("ANTHROPIC_BASE_URL", format!("http://{}", model.local_addr().unwrap()));
    command
}

fn is_stopped(child: &Child) -> bool {
    fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap().contains("(stopped)")
}

fn wait_until_stopped(child: &Child, meanwhile: impl Fn()) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_stopped(child) {
        assert!(Instant::now() < deadline, "it never stopped");
        meanwhile();
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn every_stop_signal_stops_the_sandbox_of_run_and_agent_first() {
    const WORK: &str = "setsid sh -c 'while :; do echo >> ticks; done' & exec sleep 600";
    // TSTP, TTIN and TTOU.
    for signal in [20, 21, 22] {
        for verb in ["run", "agent"] {
            let user = User::new();
            let mut command = if verb == "run" {
                user.fumehood(&["run", "--", "sh", "-c", WORK])
            } else {
                agent(&user, WORK)
            };
            // The kernel discards these signals for an orphaned group, as the tests' own may be.
            let mut child = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
            user.wait_for("ticks");
            send(signal, &child);
            wait_until_stopped(&child, || ());
            let ticks = || user.path("ticks").metadata().unwrap().len();
            let before = ticks();
            thread::sleep(Duration::from_millis(100));
            let after = ticks();
            child.kill().unwrap();
            child.wait().unwrap();
            assert_eq!(before, after, "{verb}, signal {signal}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn stalled_reader_does_not_keep_a_run_from_being_suspended() {
    // While the command runs, and after its end.
    for then in ["sleep 600", "exit"] {
        let user = User::new();
        let script = format!("{PRINTS}; touch printed; {then}");
        let mut run = user.fumehood(&["run", "--redact", "--", "sh", "-c", &script]);
        let mut child = run.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        user.wait_for("printed");
        // One that meets the command as it ends is lost, as it would be outside.
        wait_until_stopped(&child, || send(20, &child));
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Landlock"]
fn input_file_can_be_opened_by_name_with_landlock_alone() {
    let user = User::new();
    fs::write(user.path("../input"), "text").unwrap();
    let mut run = user.fumehood(&["run", "--backend", "landlock", "--", "cat", "/dev/stdin"]);
    let output = run.stdin(File::open(user.path("../input")).unwrap()).output().unwrap();
    assert_eq!(output.stdout, b"text", "{output:?}");
}
