use std::fmt;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::finding::Label;
use crate::read::{self, Reading};
use crate::{Error, Kind, marker};

/// A known value and the name that its marker shows.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
///
/// let key = Secret::new("KEY", "real-key-0123456789")?.whole_only().replace_with("stand-in");
/// let redactor = Redactor::empty().with_secret(key);
/// assert_eq!(redactor.redact("got real-key-0123456789"), "got stand-in");
/// assert_eq!(redactor.redact("got real-key-012345"), "got real-key-012345");
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
///
/// # Security
///
/// The value is wiped when its last user is dropped, and never appears in `Debug` or an error.
#[derive(Clone)]
pub struct Secret {
    pub(crate) label: Arc<Label>,
    value: Arc<SecretSlice<u8>>,
    pub(crate) whole_only: bool,
}

impl Secret {
    /// The shortest value, in bytes. Line breaks, invisible characters and white space at either
    /// end do not count.
    pub const MIN_LEN: usize = 8;
    /// The longest value, in bytes.
    pub const MAX_LEN: usize = 256 * 1024;
    /// The shortest piece of a value, in bytes, that is masked without the rest.
    pub const MIN_FRAGMENT: usize = 12;
    /// A longer value might not fit in what a stream holds back.
    const MAX_WHOLE_LEN: usize = 8 * 1024;

    /// Names a text value. The name is 1 to 128 letters, digits, `_`, `-` or `.`.
    pub fn new(name: &str, value: impl Into<SecretString>) -> Result<Self, Error> {
        Self::from_bytes(name, value.into().expose_secret().as_bytes().to_vec())
    }

    /// Names a value that need not be text, such as a raw key that may be printed in hex.
    pub fn from_bytes(name: &str, value: impl Into<SecretSlice<u8>>) -> Result<Self, Error> {
        let value = Arc::new(value.into());
        marker::check_name(name)?;
        let secret = Self { label: Label::new(name, Kind::Value), value, whole_only: false };
        if secret.value().len() > Self::MAX_LEN {
            return Err(Error::TooLong { name: name.to_owned() });
        }
        if read::all(secret.value(), Reading::Unwrapped).len() < Self::MIN_LEN {
            return Err(Error::TooShort { name: name.to_owned() });
        }
        Ok(secret)
    }

    /// Masks the whole value, in any encoding, but not its fragments, lines or JSON leaves.
    ///
    /// It has no effect on a value over 8 KiB.
    #[must_use]
    pub fn whole_only(mut self) -> Self {
        self.whole_only = self.value().len() <= Self::MAX_WHOLE_LEN;
        self
    }

    /// Writes `replacement`, as it is, in place of the marker, however the value was encoded.
    #[must_use]
    pub fn replace_with(mut self, replacement: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.label).replacement = replacement.into();
        self
    }

    /// The name that its marker and findings show.
    pub fn name(&self) -> &str {
        &self.label.name
    }

    pub(crate) fn value(&self) -> &[u8] {
        self.value.expose_secret().trim_ascii()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("name", &self.name()).finish_non_exhaustive()
    }
}
