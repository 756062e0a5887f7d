//! What the bot decides about configs, diffs and answers. None of it needs a sandbox.

mod config;
mod diff;
mod findings;
