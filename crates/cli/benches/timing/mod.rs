//! Runs commands in turn, and compares their times.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

pub const FUMEHOOD: &str = env!("CARGO_BIN_EXE_fumehood");

pub fn command(directory: &Path, program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(directory).stdin(Stdio::null());
    // Cargo sets the loader's path for a benchmark, which slows every program that inherits it.
    command.env("KEY", "a-dummy-key-for-timing").env_remove("LD_LIBRARY_PATH");
    command
}

pub fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// The candidates take turns, with a pause so that none pays for the last one's clean-up.
pub fn medians<const N: usize>(rounds: usize, run: impl FnMut(usize)) -> [Duration; N] {
    medians_tidying(rounds, run, || {})
}

/// `tidy` follows each turn, and is not timed.
pub fn medians_tidying<const N: usize>(
    rounds: usize,
    mut run: impl FnMut(usize),
    mut tidy: impl FnMut(),
) -> [Duration; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for (round, turn) in (0..rounds).flat_map(|round| (0..N).map(move |turn| (round, turn))) {
        let (at, began) = ((round + turn) % N, Instant::now());
        run(at);
        let time = began.elapsed();
        times[at].push(time);
        tidy();
        thread::sleep(time.min(Duration::from_millis(10)));
    }
    times.map(|mut times| *times.select_nth_unstable(rounds / 2).1)
}

pub fn compare(what: &str, ours: Duration, theirs: Duration) {
    println!("{what}: {ours:.2?} / {theirs:.2?} = {:.2}x", ours.div_duration_f64(theirs));
}
