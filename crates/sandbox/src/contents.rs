//! The bytes of a file that only the sandbox has.

use std::fmt;
use std::panic::UnwindSafe;
use std::sync::{Arc, LazyLock};

type Make = Box<dyn FnOnce() -> Vec<u8> + Send + UnwindSafe>;

/// Bytes that are made once, when they are first needed. Clones share them.
///
/// ```
/// use fumehood_sandbox::Contents;
///
/// let greeting = Contents::new(|| b"hello".to_vec());
/// assert_eq!(greeting.bytes(), b"hello");
/// ```
#[derive(Clone)]
pub struct Contents(Arc<LazyLock<Vec<u8>, Make>>);

impl Contents {
    /// `make` runs on the thread that first needs the bytes.
    pub fn new(make: impl FnOnce() -> Vec<u8> + Send + UnwindSafe + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(make))))
    }

    /// The bytes, which are made now if they have not been.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[cfg(supported)]
    pub(crate) fn into_made(self) -> Made {
        self.bytes();
        Made(self)
    }
}

/// Contents that can be read between `clone` and `exec`, where nothing may allocate.
#[cfg(supported)]
#[derive(Debug)]
pub(crate) struct Made(Contents);

#[cfg(supported)]
impl Made {
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Contents {}

impl fmt::Debug for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Contents").finish_non_exhaustive()
    }
}
