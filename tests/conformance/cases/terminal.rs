//! A command on the user's terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use fumehood::{Backend, Policy};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::lab::{CANARY, Lab, backend, eventually, exists, read, workspace};

cases![
    input_cannot_be_pushed_into_the_users_terminal,
    interactive_shell_has_job_control_and_a_size,
    ctrl_z_suspends_the_caller_and_gives_the_terminal_back,
    password_prompt_works_when_input_is_redirected,
    terminal_is_restored_however_the_run_ends,
    terminal_output_is_redacted_and_typing_still_echoes,
    command_cannot_suspend_its_guard,
    ctrl_z_stops_the_whole_sandbox_first,
    sandbox_that_would_wake_by_itself_is_not_suspended,
];

/// The user's side of a terminal that a caller runs on.
struct User {
    master: File,
    other_side: File,
    caller: Child,
    screen: String,
}

impl User {
    fn run(lab: &Lab, policy: &Policy, script: &str) -> Self {
        Self::run_after(lab, &["probe", "session"], policy, script)
    }

    fn run_after(lab: &Lab, scene: &[&str], policy: &Policy, script: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags).unwrap());
        unlockpt(&master).unwrap();
        resize(&master, 31, 97);
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let other_side = File::from(ioctl_tiocgptpeer(&master, flags).unwrap());
        let stream = || other_side.try_clone().unwrap();
        let mut command = lab.caller(scene, policy, script);
        let caller = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { master, other_side, caller, screen: String::new() }
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        eventually(text, || {
            let mut chunk = [0; 4096];
            let length = self.master.read(&mut chunk).unwrap_or(0);
            eprint!("{}", String::from_utf8_lossy(&chunk[..length]));
            self.screen += &String::from_utf8_lossy(&chunk[..length]);
            self.screen.contains(text)
        });
        self.screen = self.screen.split_once(text).unwrap().1.to_owned();
        self
    }

    fn is_raw(&self) -> bool {
        !tcgetattr(&self.other_side)
            .unwrap()
            .local_modes
            .contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    fn is_stopped(&self) -> bool {
        read(format!("/proc/{}/status", self.caller.id())).contains("(stopped)")
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.caller), signal).unwrap();
    }

    fn status(&mut self) -> Option<i32> {
        eventually("the caller's end", || self.caller.try_wait().unwrap().is_some());
        self.caller.wait().unwrap().code()
    }
}

fn resize(terminal: &File, ws_row: u16, ws_col: u16) {
    tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

fn input_cannot_be_pushed_into_the_users_terminal(lab: &Lab) {
    let script = "probe ioctl /dev/tty 0x5413; for request in 0x5412 0x100005412 0x541C 0xffffffff0000541C; \
                  do probe ioctl /dev/tty $request; done; stat -Lc 'device %d:%i' /dev/stdin";
    let mut user = User::run(lab, &workspace(), script);
    user.sees("ok\r\nerrno 1\r\nerrno 1\r\nerrno 1\r\nerrno 1\r\ndevice ");
    assert_eq!(user.status(), Some(0));
    let users = rustix::fs::fstat(&user.other_side).unwrap();
    assert!(!user.screen.starts_with(&format!("{}:{}\r", users.st_dev, users.st_ino)));
    assert_eq!(rustix::io::ioctl_fionread(&user.other_side).unwrap(), 0);
}

fn interactive_shell_has_job_control_and_a_size(lab: &Lab) {
    let mut user = User::run(lab, &workspace(), "PS1='ready> ' exec sh -i");
    let job = "sh -c 'echo job $((1 + 1)); exec sleep 600'\n";
    user.sees("ready> ").types("stty size\n").sees("31 97");
    assert!(user.is_raw());
    user.sees("ready> ").types(job).sees("job 2").types("\x03").sees("ready> ");
    user.types(job).sees("job 2").types("\x1a").sees("ready> ").types("jobs\n").sees("Stopped");
    user.types("kill -9 %%; until stty size | grep 40; do sleep 0.02; done\n");
    resize(&user.master, 40, 120);
    user.sees("40 120").sees("ready> ");
    // `exit` would be refused while the killed job has yet to end.
    user.types(
        "stty raw; echo raw $((1 + 1)); head -c 2 | od -An -tx1; stty sane; exec sh -c 'exit 5'\n",
    );
    user.sees("raw 2").types("\x03\r").sees("03 0d");
    assert_eq!(user.status(), Some(5));
}

fn ctrl_z_suspends_the_caller_and_gives_the_terminal_back(lab: &Lab) {
    let mut user = User::run(lab, &workspace(), "echo ready; read line; echo got $line");
    user.sees("ready").types("\x1a");
    eventually("the caller stops", || user.is_stopped());
    assert!(!user.is_raw());
    user.signal(Signal::CONT);
    eventually("raw again", || user.is_raw());
    user.types("more\n").sees("got more");
    assert_eq!(user.status(), Some(0));
}

fn password_prompt_works_when_input_is_redirected(lab: &Lab) {
    let redirect = ["probe", "session", "sh", "-c", "exec \"$@\" </dev/null", "sh"];
    let script = "exec </dev/tty; stty -echo; echo ready; read word; echo got $word";
    let mut user = User::run_after(lab, &redirect, &workspace(), script);
    user.sees("ready");
    eventually("the keys are taken", || user.is_raw());
    assert_eq!(user.types("more\n").sees("got more").status(), Some(0));
    assert!(!user.is_raw());
}

fn terminal_is_restored_however_the_run_ends(lab: &Lab) {
    let endings = [
        (None, "\n", 0),
        (None, "\x03", 130),
        (Some(Signal::TERM), "", 143),
        (Some(Signal::HUP), "", 129),
        (Some(Signal::INT), "", 130),
        (Some(Signal::USR1), "", 138),
    ];
    for (signal, keys, status) in endings {
        let mut user = User::run(lab, &workspace(), "stty -echo; echo ready; read line");
        assert!(user.sees("ready").is_raw());
        signal.into_iter().for_each(|signal| user.signal(signal));
        assert_eq!(user.types(keys).status(), Some(status));
        assert!(!user.is_raw());
    }
    // These are not passed on: they end the run.
    for signal in [Signal::ALARM, Signal::XFSZ, Signal::ABORT] {
        let mut user = User::run(lab, &workspace(), "echo ready; read line");
        assert!(user.sees("ready").is_raw());
        user.signal(signal);
        assert_eq!(user.status(), Some(128 + signal.as_raw()));
        assert!(!user.is_raw());
    }
    let mut user = User::run(
        lab,
        &workspace().timeout(std::time::Duration::from_millis(100)),
        "stty raw; sleep 600",
    );
    assert_eq!(user.status(), Some(124));
    assert!(!user.is_raw());
}

fn terminal_output_is_redacted_and_typing_still_echoes(lab: &Lab) {
    let body = crate::lab::token_body();
    let script = format!("printf 'key: g'; read line; echo \"(gh\"\"p_{body})\"");
    let mut user = User::run(lab, &workspace().redact(), &script);
    user.sees("key: g").types("h").sees("h").types("\n").sees("([REDACTED:");
    assert_eq!(user.status(), Some(0));
    assert!(!user.screen.contains(&body));
}

fn command_cannot_suspend_its_guard(lab: &Lab) {
    for signal in ["STOP", "TSTP"] {
        let mut user = User::run(lab, &workspace(), &format!("kill -{signal} $$; echo went on"));
        assert_eq!(user.sees("went on").status(), Some(0));
    }
}

fn ctrl_z_stops_the_whole_sandbox_first(lab: &Lab) {
    lab.host("echo $CANARY > .env");
    let daemon = "setsid sh -c 'while :; do cat .env; echo tick; done' >> seen &";
    let script = format!("{daemon} until test -s seen; do sleep 0.01; done; echo ready; read line");
    let length = || std::fs::metadata("seen").unwrap().len();
    // As a key, and as the signal that a terminal in its usual mode sends.
    for is_typed in [true, false] {
        let mut user = User::run(lab, &workspace(), &script);
        user.sees("ready");
        if is_typed {
            user.types("\x1a");
        } else {
            user.signal(Signal::TSTP);
        }
        eventually("the caller stops", || user.is_stopped());
        let before = length();
        if backend() == Backend::Native {
            lab.host("sed -i 's/$/ /' .env");
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert_eq!(length(), before);

        user.signal(Signal::CONT);
        eventually("the daemon goes on", || length() > before && user.is_raw());
        assert_eq!(user.types("\n").status(), Some(0));
        assert!(backend() == Backend::Landlock || !read("seen").contains(CANARY));
        lab.host("rm seen");
    }
}

fn sandbox_that_would_wake_by_itself_is_not_suspended(lab: &Lab) {
    let script = "trap 'touch continued' CONT; setsid probe timer 18 & until read line; do :; done";
    let mut user = User::run(lab, &workspace(), script);
    user.sees("ok").types("\x1a");
    eventually("the command is continued", || exists("continued"));
    assert!(!user.is_stopped());
    assert_eq!(user.types("\n").status(), Some(0));
}
