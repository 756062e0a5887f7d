//! What is dangerous in a workspace.

pub mod names;
