//! The staged workspace: what commands see, and what applying changes.

mod applying;
mod diff;
mod git;
mod guards;
mod partial;
mod runs;

use std::process::{Command, Output};

use fumehood::Policy;
use fumehood::stage::{Conflicts, Stage};

use super::Case;
use crate::lab::workspace;

pub const TABLES: [&[Case]; 6] =
    [applying::CASES, diff::CASES, git::CASES, guards::CASES, partial::CASES, runs::CASES];

const STAGE: &str = "../stage";
/// Each name with its type, mode, link target and checksum.
const LISTING: &str = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort | cat -v; \
                       find . -type f -exec cksum {} + | sort | cat -v";
const STAMPS: &str = "find . -printf '%p %i %C@\\n' | sort | cat -v";

fn staged() -> Policy {
    workspace().stage(STAGE)
}

fn open() -> Stage {
    Stage::open(STAGE).unwrap()
}

fn summary() -> Vec<String> {
    open().changes().unwrap().iter().map(ToString::to_string).collect()
}

fn diff() -> String {
    let mut diff = Vec::new();
    open().write_diff(&mut diff).unwrap();
    String::from_utf8(diff).unwrap()
}

/// The paths that did not land.
fn apply(conflicts: Conflicts) -> Vec<String> {
    let left =
        open().apply(conflicts).unwrap().into_iter().filter(|change| !change.is_applicable());
    left.map(|change| change.path.display().to_string()).collect()
}

/// `scene` is the shell's words before the command.
fn apply_in_a_child(scene: &str) -> Output {
    let script = format!("ulimit -c 0; {scene} \"$0\" --apply {STAGE}");
    Command::new("sh").args(["-c", &script]).arg(std::env::current_exe().unwrap()).output().unwrap()
}
