//! What to install.

use std::fmt;
use std::str::FromStr;

use semver::Version;

use super::PackageError;

const MAX_NAME_BYTES: usize = 214;

/// `tool` or `@scope/tool`. npm cannot take it for an option, a path, an archive or a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageName(String);

/// One exact version of a package, written `NAME@VERSION`.
///
/// ```
/// use fumehood_fetch::package::Release;
///
/// assert_eq!("@acme/tool@1.2.3".parse::<Release>()?.name().as_str(), "@acme/tool");
/// assert!("@acme/tool@^1.2".parse::<Release>().is_err());
/// # Ok::<(), fumehood_fetch::package::PackageError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    name: PackageName,
    version: Version,
}

impl PackageName {
    /// The name, with its scope.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn without_scope(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

impl Release {
    /// That version of that package.
    pub fn new(name: PackageName, version: Version) -> Self {
        Self { name, version }
    }

    /// The package's name.
    pub fn name(&self) -> &PackageName {
        &self.name
    }

    /// Its version.
    pub fn version(&self) -> &Version {
        &self.version
    }
}

impl FromStr for PackageName {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self, PackageError> {
        let name = text.trim();
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric())
                && word.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
        };
        let is_archive = [".tgz", ".tar", ".tar.gz"].map(|end| name.to_lowercase().ends_with(end));
        let is_valid = match name.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
            Some((scope, rest)) => is_word(scope) && is_word(rest),
            None => is_word(name) && !is_archive.contains(&true),
        };
        if !is_valid || name.len() > MAX_NAME_BYTES {
            return Err(PackageError::Name(name.into()));
        }
        Ok(Self(name.into()))
    }
}

impl FromStr for Release {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self, PackageError> {
        let inexact = || PackageError::Version(text.into());
        let parts = text.trim().rsplit_once('@').filter(|(name, _)| !name.is_empty());
        let (name, version) = parts.ok_or_else(inexact)?;
        let version = version.strip_prefix('v').unwrap_or(version);
        Ok(Self { name: name.parse()?, version: version.parse().map_err(|_| inexact())? })
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.name, self.version)
    }
}
