//! The closed set of ecosystems, and how each spells a package name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::InvalidInput;

/// A package ecosystem. The set is closed, because OSV accepts any text after a `:` in an ecosystem's name.
///
/// ```
/// use fumehood_osv_tool::Ecosystem;
///
/// assert_eq!("pypi".parse::<Ecosystem>()?.as_str(), "PyPI");
/// assert!("npm:anything".parse::<Ecosystem>().is_err());
/// # Ok::<(), fumehood_osv_tool::InvalidInput>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
#[non_exhaustive]
pub enum Ecosystem {
    /// Rust crates.
    CratesIo,
    /// JavaScript packages.
    Npm,
    /// Python distributions.
    PyPi,
    /// Go modules, and the standard library as `stdlib`.
    Go,
    /// Java artifacts, named `group:artifact`.
    Maven,
    /// .NET packages.
    NuGet,
    /// Ruby gems.
    RubyGems,
    /// PHP packages, named `vendor/package`.
    Packagist,
    /// Erlang and Elixir packages.
    Hex,
    /// Dart packages.
    Pub,
}

impl Ecosystem {
    /// Every ecosystem.
    pub const ALL: &[Self] = &[
        Self::CratesIo,
        Self::Npm,
        Self::PyPi,
        Self::Go,
        Self::Maven,
        Self::NuGet,
        Self::RubyGems,
        Self::Packagist,
        Self::Hex,
        Self::Pub,
    ];

    /// OSV's spelling.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CratesIo => "crates.io",
            Self::Npm => "npm",
            Self::PyPi => "PyPI",
            Self::Go => "Go",
            Self::Maven => "Maven",
            Self::NuGet => "NuGet",
            Self::RubyGems => "RubyGems",
            Self::Packagist => "Packagist",
            Self::Hex => "Hex",
            Self::Pub => "Pub",
        }
    }

    /// The ecosystem that a record names. A suffix after `:` names another registry, so it matches nothing.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str().eq_ignore_ascii_case(name))
    }

    pub(crate) fn check_name(self, name: &str) -> Result<(), InvalidInput> {
        const MAX_NAME_BYTES: usize = 256;
        let word = |text: &str, extra: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || extra.contains(c);
            text.chars().all(allowed) && text.chars().any(|c| c != '.')
        };
        let pair = |text: &str, between: char| {
            text.split_once(between).is_some_and(|(a, b)| word(a, "-_.") && word(b, "-_."))
        };
        let valid = match self {
            Self::CratesIo | Self::Hex | Self::Pub => word(name, "-_"),
            Self::PyPi | Self::NuGet | Self::RubyGems => word(name, "-_."),
            Self::Npm => name.strip_prefix('@').map_or(word(name, "-_.~"), |rest| pair(rest, '/')),
            Self::Go => name.split('/').all(|part| word(part, "-_.~")),
            Self::Maven => pair(name, ':'),
            Self::Packagist => pair(name, '/'),
        };
        if valid && name.len() <= MAX_NAME_BYTES {
            Ok(())
        } else {
            Err(InvalidInput::Name { ecosystem: self, name: crate::error::excerpt(name) })
        }
    }

    /// Equal for two names exactly when the registry takes them for the same package.
    pub(crate) fn identity(self, name: &str) -> String {
        match self {
            Self::PyPi => fold(name),
            Self::CratesIo => name.to_ascii_lowercase().replace('_', "-"),
            Self::NuGet | Self::Packagist => name.to_ascii_lowercase(),
            _ => name.to_owned(),
        }
    }
}

/// A name without its letter case or choice of separators, as PEP 503 defines it.
pub(crate) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    for c in name.chars() {
        if !matches!(c, '-' | '_' | '.') {
            folded.push(c.to_ascii_lowercase());
        } else if !folded.ends_with('-') {
            folded.push('-');
        }
    }
    folded
}

impl FromStr for Ecosystem {
    type Err = InvalidInput;

    fn from_str(name: &str) -> Result<Self, InvalidInput> {
        Self::named(name).ok_or_else(|| InvalidInput::Ecosystem(crate::error::excerpt(name)))
    }
}

impl TryFrom<String> for Ecosystem {
    type Error = InvalidInput;

    fn try_from(name: String) -> Result<Self, InvalidInput> {
        name.parse()
    }
}

impl From<Ecosystem> for &'static str {
    fn from(ecosystem: Ecosystem) -> Self {
        ecosystem.as_str()
    }
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
