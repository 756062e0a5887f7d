//! Gets the files of a git repository that is not trusted, and runs nothing of it.
//!
//! # Security
//!
//! Fetches are shallow. Git reads no global or system configuration, asks no question, follows no
//! redirect, and runs no hook, filter, submodule or LFS. The repository's attributes are ignored, so
//! each file has the bytes that were committed. A symlink becomes a file that holds its target.
//! A token is in no URL, argument, file or error.
//!
//! Git itself runs on the host, so keep it patched; it must be 2.32 or later. The host is not checked
//! against any rule. Only repositories with SHA-1 ids are supported.

mod changes;
mod directory;
mod error;
mod git;
mod repository;
mod source;

pub use self::changes::Change;
pub use self::directory::Checkout;
pub use self::error::CheckoutError;
pub use self::repository::{Limits, Repository};
pub use self::source::{CommitId, Source};
