//! What a sandbox gets of the user's own tools and their settings.

pub mod caches;
pub mod caller;
pub mod carry;
mod filter;
mod formats;
pub mod git;
mod interpreters;
pub mod keys;
mod project_file;
mod scripts;
pub mod toolchains;
mod tools;

pub use self::project_file::read_without_symlinks;
