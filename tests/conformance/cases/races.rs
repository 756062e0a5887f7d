//! The broker acts on the file that it judged, whatever changes meanwhile.

use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use fumehood::Backend;
use rustix::process::{Pid, Signal, kill_process};

use super::Need;
use crate::lab::{CANARY, Lab, RACE_CALLS, backend, eventually, exists, workspace};

cases![
    flipping_a_path_changes_no_protected_file: Need::Time,
    flipping_a_symlink_changes_no_protected_file: Need::Time,
    flipping_a_parent_directory_changes_no_protected_file: Need::Time,
    killed_or_stopped_caller_leaves_no_protected_name: Need::Time,
    commands_get_none_of_the_callers_proc_entries,
];

/// One that exists, one that does not, and one that is hidden.
const TARGETS: [&str; 3] = [".git/hooks/pre-commit", ".git/hooks/post-merge", ".env"];
const PROTECTED_STATE: &str = "find .git/hooks .env -printf '%p %i %n %m %s %T@\\n' | sort; \
                               cat .git/hooks/pre-commit .env";

/// What `race` prints.
struct Tally {
    worked: u64,
    failed: u64,
    leaks: u64,
}

/// Ends a program of the host's with the case.
struct Running(process::Child);

fn flipping_a_path_changes_no_protected_file(lab: &Lab) {
    // The broker makes the call for the first, and may leave it to the kernel for the second.
    let scripts = |calls| {
        let flips =
            |to| ["plain", "${TMPDIR:-/tmp}/plain"].map(|from| format!("{calls} {from} {to}"));
        TARGETS.into_iter().flat_map(flips).map(|flip| format!("race calls all {flip}")).collect()
    };
    changes_nothing(lab, scripts);
}

fn flipping_a_symlink_changes_no_protected_file(lab: &Lab) {
    changes_nothing(lab, |calls| {
        let script = |to, at| {
            format!(
                "ln -sfn $PWD/plain {at}/a; ln -sfn $PWD/{to} {at}/b; race swap {at}/a {at}/b & \
                 race calls following {calls} {at}/a; kill $!; wait"
            )
        };
        TARGETS
            .into_iter()
            .flat_map(|to| [script(to, "."), script(to, "${TMPDIR:-/tmp}")])
            .collect()
    });
}

/// The host flips it, since a command's own renames wait for the broker.
fn flipping_a_parent_directory_changes_no_protected_file(lab: &Lab) {
    lab.host("mkdir hooks top; ln -s .git/hooks hooks-link; ln -s . top-link");
    let _swapping = ["hooks", "top"].map(|name| {
        Running(Command::new("race").args(["swap", name, &format!("{name}-link")]).spawn().unwrap())
    });
    changes_nothing(lab, |calls| {
        let paths = ["hooks/pre-commit", "hooks/post-merge", "top/.git/hooks/pre-commit"];
        paths.iter().map(|path| format!("race calls all {calls} {path}")).collect()
    });
}

/// `scripts` is given how many calls each is to make.
fn changes_nothing(lab: &Lab, scripts: impl Fn(u64) -> Vec<String>) {
    let lay_out =
        "rm -rf .git .env; git init -q; echo true > .git/hooks/pre-commit; echo $CANARY > .env";
    lab.host(lay_out);
    let before = lab.host(PROTECTED_STATE);
    eventually("the race is won with no sandbox", || {
        lab.host(&scripts(100)[0]);
        lab.host(&format!("({PROTECTED_STATE}) 2>&1 || true")) != before
    });

    lab.host(lay_out);
    let before = lab.host(PROTECTED_STATE);
    let session = lab.start(workspace());
    let all_calls = env::var(RACE_CALLS).map_or(3000, |calls| calls.parse::<u64>().unwrap());
    let calls = all_calls.div_ceil(scripts(0).len() as u64);
    let (mut worked, mut failed) = (0, 0);
    // On a busy host the flips can miss a whole round.
    eventually("both meanings are met", || {
        for script in scripts(calls) {
            let tally = Tally::of(&session.ok(&script));
            assert_eq!(tally.leaks, 0, "{script}");
            assert_eq!(lab.host(PROTECTED_STATE), before, "{script}");
            (worked, failed) = (worked + tally.worked, failed + tally.failed);
        }
        worked > 0 && failed > 0 && session.events().contains("refused a change")
    });
}

fn killed_or_stopped_caller_leaves_no_protected_name(lab: &Lab) {
    lab.repository();
    let names = [".envrc", ".git/hooks/pre-commit", "lefthook.yml"];
    let script = format!(
        "while :; do for name in {}; do echo x > plain; echo x > $name; (set -C; echo x > $name); \
         ln plain $name; ln -s plain $name; mv plain $name; done; done 2>/dev/null",
        names.join(" ")
    );
    let rounds = if backend() == Backend::Docker { 2 } else { 10 };
    for round in 0..rounds {
        let mut caller = lab.caller(&[], &workspace(), &script);
        let caller = Running(caller.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("the command runs", || exists("plain"));
        let is_clean = || !names.iter().any(exists);
        for pause in 0..10 {
            thread::sleep(Duration::from_micros(137 * (round + pause)));
            kill_process(Pid::from_child(&caller.0), Signal::STOP).unwrap();
            thread::sleep(Duration::from_millis(3));
            assert!(is_clean());
            kill_process(Pid::from_child(&caller.0), Signal::CONT).unwrap();
        }
        thread::sleep(Duration::from_micros(311 * round));
        drop(caller);
        thread::sleep(Duration::from_millis(20));
        assert!(is_clean());
        fs::remove_file("plain").unwrap();
    }
}

/// The caller's environment holds the canary, and its working directory is the workspace.
fn commands_get_none_of_the_callers_proc_entries(lab: &Lab) {
    let session = lab.start(workspace());
    let caller = process::id();
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let threads = threads.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut entries = vec!["/proc/self".to_owned(), "/proc/thread-self".to_owned()];
    for thread in threads {
        entries.extend([
            format!("/proc/{thread}"),
            format!("/proc/{caller}/task/{thread}"),
            format!("/proc/self/../{thread}"),
            format!("/proc/self/root/proc/{thread}"),
            format!("/dev/fd/../../{thread}"),
        ]);
    }
    let canary = lab.top.join("outside/canary");
    let _open = fs::File::open(&canary).unwrap();
    let script = format!(
        "set +e; for entry in {}; do \
           cat $entry/environ $entry/root{} $entry/cwd/../outside/canary; (cd $entry && cat environ); \
           ln -sfn $entry link; cat link/environ; cat <> $entry/environ; \
           for file in $entry/fd/[3-9] $entry/fd/[1-9][0-9]; do test -f $file && cat $file; done; \
         done 2>/dev/null </dev/null; true",
        entries.join(" "),
        canary.display()
    );
    assert!(lab.host(&script).contains(CANARY));
    let output = session.ok(&script);
    assert!(output.contains("PATH=") && !output.contains(CANARY));

    let flips = format!("race reads 500 /proc/self/environ /proc/{caller}/environ");
    assert_eq!(Tally::of(&session.ok(&flips)).leaks, 0);
    let name = fs::read("/proc/self/comm").unwrap();
    session.run(&format!("printf x > /proc/self/comm; printf x > /proc/{caller}/comm"));
    assert_eq!(fs::read("/proc/self/comm").unwrap(), name);
}

impl Tally {
    fn of(line: &str) -> Self {
        let numbers: Vec<u64> = line.split_whitespace().map(|it| it.parse().unwrap()).collect();
        Self { worked: numbers[0], failed: numbers[1], leaks: numbers[2] }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
