//! What a sandbox gets of the user's own tools and their settings.

pub mod caller;
pub mod git;
pub mod toolchains;
