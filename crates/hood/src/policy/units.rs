//! Amounts as people write them.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PolicyError;

/// A length of time with its unit, such as `30s`, `15m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Time(Duration);

/// An amount of memory with its unit, such as `512MiB` or `4GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(u64);

impl FromStr for Time {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let wanted = "a time with a unit, such as 30s, 15m or 2h";
        // In capitals, `M` would be months.
        let time = humantime::parse_duration(&text.trim().to_ascii_lowercase());
        time.map(Self).map_err(|_| PolicyError::Amount { text: text.to_owned(), wanted })
    }
}

impl FromStr for Bytes {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let wanted = "a size with a unit, such as 512MiB or 4GiB";
        let size = text.trim().parse::<bytesize::ByteSize>().ok();
        let size =
            size.filter(|_| text.contains(char::is_alphabetic)).map(|size| Self(size.as_u64()));
        size.ok_or_else(|| PolicyError::Amount { text: text.to_owned(), wanted })
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        humantime::format_duration(time.0).to_string()
    }
}

impl From<Bytes> for String {
    /// Exact, unlike a rounded `1.5 GiB`.
    fn from(Bytes(bytes): Bytes) -> Self {
        let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        let (unit, size) =
            units.into_iter().find(|(_, size)| bytes % size == 0).unwrap_or(("B", 1));
        format!("{}{unit}", bytes / size)
    }
}

macro_rules! conversions {
    ($amount:ty, $inner:ty) => {
        impl TryFrom<String> for $amount {
            type Error = PolicyError;

            fn try_from(text: String) -> Result<Self, PolicyError> {
                text.parse()
            }
        }

        impl From<$inner> for $amount {
            fn from(inner: $inner) -> Self {
                Self(inner)
            }
        }

        impl From<$amount> for $inner {
            fn from(amount: $amount) -> Self {
                amount.0
            }
        }
    };
}
conversions!(Time, Duration);
conversions!(Bytes, u64);
