//! A small `fumehood run`, with the policy that `CALLER_POLICY` holds.

use std::env;
use std::process::ExitCode;

use fumehood::stage::{Conflicts, Stage};
use fumehood::{Hood, Policy};

pub fn run(command: &[String]) -> ExitCode {
    let policy =
        crate::lab::in_mode(Policy::from_toml(&env::var("CALLER_POLICY").unwrap()).unwrap())
            .fall_back();
    crate::lab::runtime().block_on(async {
        match Hood::start(policy).await {
            Ok(hood) => {
                let outcome = hood.command(&command[0]).args(&command[1..]).foreground().await;
                outcome.unwrap().shell_status().into()
            }
            Err(error) => {
                eprintln!("{error:?}\n{error}");
                125.into()
            }
        }
    })
}

/// A small `fumehood stage apply`.
pub fn apply(stage: &str) -> ExitCode {
    Stage::open(stage).and_then(|stage| stage.apply(Conflicts::Refuse)).unwrap();
    ExitCode::SUCCESS
}
