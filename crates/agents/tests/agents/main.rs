//! Profiles and parsers, without running any agent.

mod launches;
mod outputs;
