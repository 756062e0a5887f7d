//! A run leaves no process for another to reap. It is a test program of its own, because it makes
//! itself the reaper of all that it starts.
#![cfg(target_os = "linux")]

use std::process::Command;

use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};

#[test]
#[ignore = "needs user namespaces"]
fn run_leaves_no_zombie_for_a_first_process_that_never_reaps() {
    set_child_subreaper(Some(getpid())).unwrap();
    let project = tempfile::tempdir().unwrap();
    for backend in ["native", "landlock", "auto"] {
        let mut run = Command::new(env!("CARGO_BIN_EXE_fumehood"));
        run.args(["run", "--quiet", "--backend", backend, "--", "sh", "-c", "sleep 600 &"]);
        run.current_dir(&project).env_clear().env("PATH", "/usr/bin:/bin");
        assert!(run.status().unwrap().success());
        assert_eq!(wait(WaitOptions::NOHANG).err(), Some(Errno::CHILD), "{backend}");
    }
}
