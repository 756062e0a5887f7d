//! Agents in a hood: the real programs against a scripted model, and stand-ins that misbehave.

#![cfg(all(feature = "check", target_os = "linux"))]

mod booby_traps;
mod misbehaving;
mod real_runs;
mod stage;
