//! Times the prompt hook, as a whole process, beside the cost of starting the program at all.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const RUNS: usize = 300;
const QUEUED: u8 = 0;
const ACKNOWLEDGED: u8 = 3;

fn main() {
    println!("{:<58} {:>9} {:>9}", "", "median ms", "p99 ms");
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    run(home, "hook SessionStart");
    measure("coordinator --version", || run(home, "--version").0);
    measure("empty store", || prompt(home, 0));

    store(home, 100_000, ACKNOWLEDGED, "none");
    measure("100,000 stored, nothing new", || prompt(home, 0));
    measure("100,000 stored, one new message", || {
        store(home, 1, QUEUED, "none");
        prompt(home, 1)
    });
    store(home, 100_000, QUEUED, "reply");
    measure("100,000 more, all unread and owed a reply; 12 shown", || prompt(home, 12));
}

fn measure(case: &str, mut once: impl FnMut() -> f64) {
    let mut times: Vec<_> = (0..RUNS).map(|_| once()).collect();
    times.sort_by(f64::total_cmp);
    println!("{case:<58} {:>9.2} {:>9.2}", times[RUNS / 2], times[RUNS * 99 / 100]);
}

fn prompt(home: &Path, frames: usize) -> f64 {
    let (milliseconds, output) = run(home, "hook UserPromptSubmit");
    assert_eq!(output.matches("[BEGIN UNTRUSTED ").count(), frames);
    milliseconds
}

fn run(home: &Path, args: &str) -> (f64, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coordinator"));
    command.args(args.split(' ')).current_dir(home).stdin(Stdio::piped()).stdout(Stdio::piped());
    command.env_clear().env("HOME", home).env("COORDINATOR_PARTICIPANT", "bob");
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    // `--version` may exit before this is written.
    let _ = child.stdin.take().unwrap().write_all(br#"{"session_id": "bench", "prompt": "go on"}"#);
    let output = child.wait_with_output().unwrap();
    (start.elapsed().as_secs_f64() * 1e3, String::from_utf8(output.stdout).unwrap())
}

/// Adds messages to bob with 160-byte bodies. The store is left closed, as it is between verbs.
fn store(home: &Path, count: u32, state: u8, owed: &str) {
    let db = rusqlite::Connection::open(home.join(".local/state/coordinator/store.db")).unwrap();
    db.execute_batch(&format!(
        "BEGIN;
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO messages (id, sender, kind, obligation, subject, body, artifacts)
         SELECT 'm-' || hex(randomblob(8)), 'alice', 'note', '{owed}', 'Schema', hex(randomblob(80)), '[]' FROM n;
         INSERT INTO receipts (message, recipient, state, owed)
         SELECT number, 'bob', {state}, obligation FROM messages ORDER BY number DESC LIMIT {count};
         COMMIT"
    ))
    .unwrap();
}
