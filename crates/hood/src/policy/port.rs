//! A published port.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PolicyError;

/// A port of the sandbox's loopback, and the port of the host's that leads to it.
///
/// ```
/// use fumehood_hood::Published;
///
/// assert_eq!("8080:3000".parse::<Published>()?, Published::from(3000).on_host_port(8080));
/// # Ok::<(), fumehood_hood::PolicyError>(())
/// ```
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "Written", into = "Written")]
pub struct Published {
    pub(crate) host: u16,
    pub(crate) inside: u16,
}

/// `PORT`, or `"HOST_PORT:PORT"`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a port, such as 3000, or HOST_PORT:PORT in quotes")]
enum Written {
    Same(u16),
    Pair(String),
}

impl Published {
    /// Takes another port on the host.
    #[must_use]
    pub fn on_host_port(self, host: u16) -> Self {
        Self { host, ..self }
    }
}

impl From<u16> for Published {
    fn from(port: u16) -> Self {
        Self { host: port, inside: port }
    }
}

impl FromStr for Published {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let (host, inside) = text.split_once(':').unwrap_or((text, text));
        match (host.trim().parse(), inside.trim().parse()) {
            (Ok(host), Ok(inside)) => Ok(Self { host, inside }),
            _ => Err(PolicyError::Amount {
                text: text.to_owned(),
                wanted: "a port, such as 3000, or HOST_PORT:PORT, such as 8080:3000",
            }),
        }
    }
}

impl TryFrom<Written> for Published {
    type Error = PolicyError;

    fn try_from(written: Written) -> Result<Self, PolicyError> {
        match written {
            Written::Same(port) => Ok(port.into()),
            Written::Pair(text) => text.parse(),
        }
    }
}

impl From<Published> for Written {
    fn from(port: Published) -> Self {
        if port.host == port.inside { Self::Same(port.host) } else { Self::Pair(port.to_string()) }
    }
}

impl fmt::Display for Published {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.inside)
    }
}
