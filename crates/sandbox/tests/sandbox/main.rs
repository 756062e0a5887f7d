//! Tests that start no sandbox. The conformance table, in the workspace's `tests`, has those that do.

#[cfg(supported)]
mod init_numbers;
mod layers;
#[cfg(supported)]
mod plan;
