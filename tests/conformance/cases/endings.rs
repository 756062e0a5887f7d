//! A command cannot put off its end, or hide it.

use std::time::Duration;

use fumehood::{Outcome, Stdio};

use super::Need;
use crate::lab::{Lab, assert_has, eventually, exists, scaled, workspace};

cases![
    traced_command_does_not_outlive_its_timeout,
    caller_ends_a_sandbox_whose_command_cannot_be_reaped: Need::Time,
    stops_that_nobody_reads_do_not_crowd_out_the_end,
];

fn traced_command_does_not_outlive_its_timeout(lab: &Lab) {
    let policy = workspace().timeout(scaled(300)).grace(Duration::from_millis(50));
    let script = "exec probe trace-ancestors seized outlived";
    // On a busy host the timeout can come before the tracer is ready.
    eventually("a tracer attaches", || {
        assert_eq!(lab.caller(&[], &policy, script).status().unwrap().code(), Some(124));
        exists("seized")
    });
    assert!(!exists("outlived"));

    // It is the subreaper that ends it, so the sandbox goes on.
    let session = lab.start(policy);
    eventually("a tracer attaches", || {
        lab.host("rm -f seized");
        assert_eq!(session.run(script).outcome, Outcome::TimedOut);
        exists("seized")
    });
    assert_eq!(session.events(), "");
}

/// The tracer belongs to another command, so the timeout does not kill it.
fn caller_ends_a_sandbox_whose_command_cannot_be_reaped(lab: &Lab) {
    let session = lab.start(workspace().grace(Duration::from_millis(50)));
    session.ok("mkfifo victim; (while read pid < victim; do probe trace $pid; done) >/dev/null &");
    let mut events = String::new();
    eventually("the tracer attaches in time", || {
        let mut command = session.hood.command("probe");
        let victim = command.args(["be-traced", "victim"]).timeout(scaled(300)).status();
        assert_eq!(lab.runtime.block_on(victim).unwrap(), Outcome::TimedOut);
        events += &session.events();
        !events.is_empty()
    });
    assert_has(events, "did not end when it was killed, so the sandbox was ended");
    assert!(lab.runtime.block_on(session.hood.command("true").status()).is_err());
}

fn stops_that_nobody_reads_do_not_crowd_out_the_end(lab: &Lab) {
    let session = lab.start(workspace());
    let _runtime = lab.runtime.enter();
    let mut command = session.hood.command("sh");
    command.args(["-c", "(while kill -CONT $$; do sleep 0.001; done; touch ended) 2>/dev/null & exec probe stop 500"]);
    let mut child = command.stdout(Stdio::Null).spawn().unwrap();
    eventually("it ends", || exists("ended"));
    assert_eq!(lab.runtime.block_on(child.wait()).unwrap(), Outcome::Exited(0));
}
