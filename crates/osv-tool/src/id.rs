//! Advisory ids.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::InvalidInput;

/// An advisory's id, such as `GHSA-35jh-r3h4-6jhm`. Ids are case-sensitive.
///
/// It has at most 100 ASCII letters, digits and `-_.:`, and starts with a letter or digit, so it is always exactly
/// one segment of a URL's path.
///
/// ```
/// use fumehood_osv_tool::Id;
///
/// assert!("RHSA-2024:1234".parse::<Id>().is_ok());
/// assert!("../query?x=1".parse::<Id>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(Arc<str>);

impl Id {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Id {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let valid = text.len() <= 100
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.:".contains(&b));
        if valid {
            Ok(Self(text.into()))
        } else {
            Err(InvalidInput::Id(crate::error::excerpt(text)))
        }
    }
}

impl TryFrom<String> for Id {
    type Error = InvalidInput;

    fn try_from(text: String) -> Result<Self, InvalidInput> {
        text.parse()
    }
}

impl Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
