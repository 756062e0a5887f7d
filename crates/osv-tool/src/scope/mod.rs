//! Which packages may be asked about.

mod builder;
mod go_mod;
mod npm;
mod origin;
mod requirements;
#[cfg(test)]
mod tests;
mod toml_locks;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

pub use builder::ScopeBuilder;

use crate::package::{Package, PackageKey};
use crate::{Ecosystem, Refusal};

/// The package versions that lockfiles take from public registries. The default scope allows nothing.
///
/// ```
/// use fumehood_osv_tool::{Ecosystem, Scope};
///
/// let scope = Scope::builder()
///     .lockfile_text("requirements.txt", "Requests==2.30.0\nacme-billing==1.4\n")
///     .exclude("acme-*")
///     .build()?;
/// assert_eq!(scope.packages(), [(Ecosystem::PyPi, "requests", "2.30.0")]);
/// assert_eq!(scope.caveats().len(), 1); // this format cannot show that `requests` is public
/// # Ok::<(), fumehood_osv_tool::ScopeError>(())
/// ```
///
/// # Security
///
/// Whoever writes a lockfile chooses what can be sent. Build the scope before the agent runs, from files that it
/// could not change.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    packages: HashMap<PackageKey, Standing>,
    caveats: Vec<Caveat>,
}

#[derive(Clone, Debug)]
enum Standing {
    /// Never empty.
    Allowed(Vec<Package>),
    NotPublic,
    Excluded,
}

/// Something that the operator should know about a [`Scope`]. It may name private packages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caveat {
    /// In scope, though the file cannot show that they are public. Exclude any that are not.
    #[non_exhaustive]
    Unproven {
        /// The file.
        lockfile: PathBuf,
        /// The packages.
        names: Vec<String>,
    },
    /// The file uses a registry that was not [named as public](ScopeBuilder::public_registry), so its packages are
    /// left out.
    #[non_exhaustive]
    UnlistedRegistry {
        /// The file.
        lockfile: PathBuf,
        /// The registry's address, without any user or password.
        url: String,
    },
    /// Left out, because they come, or may come, from a repository or an unlisted registry.
    #[non_exhaustive]
    NotPublic {
        /// The file.
        lockfile: PathBuf,
        /// The packages.
        names: Vec<String>,
    },
    /// Left out, because the name or version is malformed.
    #[non_exhaustive]
    Invalid {
        /// The file.
        lockfile: PathBuf,
        /// The packages.
        names: Vec<String>,
    },
    /// Left out, because these lines hold a range, a path or another file.
    #[non_exhaustive]
    Unpinned {
        /// The file.
        lockfile: PathBuf,
        /// Line numbers, from 1.
        lines: Vec<usize>,
    },
}

/// Why a [`Scope`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScopeError {
    /// The file's name is not that of a supported format.
    #[error(
        "{0} is not a supported lockfile: use Cargo.lock, package-lock.json, uv.lock, poetry.lock, \
         requirements.txt or go.mod"
    )]
    UnknownFormat(PathBuf),
    /// The file could not be read.
    #[error("cannot read {path}")]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// The file is not in its format.
    #[error("{path} is malformed: {cause}")]
    #[non_exhaustive]
    Malformed {
        /// The file.
        path: PathBuf,
        /// Where and why.
        cause: String,
    },
    /// An exclusion is not a glob.
    #[error("the exclusion `{glob}` is malformed: {cause}")]
    #[non_exhaustive]
    Exclude {
        /// The exclusion.
        glob: String,
        /// Why.
        cause: String,
    },
    /// A public registry is not a URL.
    #[error("a public registry must be a URL, such as https://registry.example/simple")]
    RegistryUrl,
}

impl Scope {
    /// Starts with no lockfile.
    pub fn builder() -> ScopeBuilder {
        ScopeBuilder::default()
    }

    /// The ecosystem, name and version of everything in scope, sorted, exactly as they would be sent.
    pub fn packages(&self) -> Vec<(Ecosystem, &str, &str)> {
        let mut all = Vec::new();
        for standing in self.packages.values() {
            if let Standing::Allowed(packages) = standing {
                all.extend(
                    packages
                        .iter()
                        .map(|p| (p.ecosystem, p.name.as_str(), p.version.text.as_str())),
                );
            }
        }
        all.sort_unstable();
        all
    }

    /// What was left out, and what was let in without proof that it is public.
    pub fn caveats(&self) -> &[Caveat] {
        &self.caveats
    }

    /// The versions of a package that are in scope: at least one.
    pub(crate) fn locked(&self, ecosystem: Ecosystem, name: &str) -> Result<&[Package], Refusal> {
        let refusal = match self.packages.get(&PackageKey::new(ecosystem, name)) {
            Some(Standing::Allowed(packages)) => return Ok(packages),
            Some(Standing::NotPublic) => Refusal::NotPublic,
            Some(Standing::Excluded) => Refusal::Excluded,
            None => Refusal::NotLocked,
        };
        Err(refusal(format!("{ecosystem} {name}")))
    }

    fn sort_versions(&mut self) {
        for standing in self.packages.values_mut() {
            if let Standing::Allowed(packages) = standing {
                packages.sort_by(|a, b| a.version.rank.cmp(&b.version.rank));
                packages.dedup_by(|a, b| a.version.is_same(&b.version));
            }
        }
    }

    fn allow(&mut self, package: Package) {
        match self.packages.entry(package.key()).or_insert(Standing::NotPublic) {
            Standing::Excluded => {}

            Standing::Allowed(known) => known.push(package),
            standing @ Standing::NotPublic => *standing = Standing::Allowed(vec![package]),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String>;
        let (lockfile, what, items) = match self {
            Self::UnlistedRegistry { lockfile, url } => {
                let lockfile = lockfile.display();
                return write!(
                    f,
                    "{lockfile}: {url} is not known to be public, so its packages are left out"
                );
            }
            Self::Unproven { lockfile, names } => (
                lockfile,
                "cannot show that these are public, so exclude any that are private",
                names,
            ),
            Self::NotPublic { lockfile, names } => {
                (lockfile, "not from a registry known to be public, so left out", names)
            }
            Self::Invalid { lockfile, names } => {
                (lockfile, "malformed name or version, so left out", names)
            }
            Self::Unpinned { lockfile, lines } => {
                numbers = lines.iter().map(|line| format!("line {line}")).collect();
                (lockfile, "not one pinned version, so left out", &numbers)
            }
        };
        write!(f, "{}: {what}: {}", lockfile.display(), crate::text::list(items, 8))
    }
}
