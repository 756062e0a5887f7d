//! A validated question.

use crate::Ecosystem;
use crate::version::Version;

/// One exact version of one package, spelled as OSV wants it.
#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub version: Version,
}

impl Package {
    /// `name` has passed [`Ecosystem::check_name`].
    pub fn new(ecosystem: Ecosystem, name: &str, version: Version) -> Self {
        let name =
            if ecosystem == Ecosystem::PyPi { ecosystem.identity(name) } else { name.to_owned() };
        Self { ecosystem, name, version }
    }

    pub fn key(&self) -> PackageKey {
        PackageKey::new(self.ecosystem, &self.name)
    }
}

/// A package, whichever way its name was spelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PackageKey {
    pub ecosystem: Ecosystem,
    pub identity: String,
}

impl PackageKey {
    pub fn new(ecosystem: Ecosystem, name: &str) -> Self {
        Self { ecosystem, identity: ecosystem.identity(name) }
    }
}
