//! What is left of the sandbox where there is no backend.

use crate::{Spec, StartError};

/// A sandbox. None can be started on this platform.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sandbox;

impl Sandbox {
    /// Always fails with [`StartError::Unsupported`].
    pub fn start(_: Spec) -> Result<Self, StartError> {
        Err(StartError::Unsupported)
    }
}
