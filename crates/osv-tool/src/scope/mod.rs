//! Which packages may be asked about.

mod builder;
mod caveat;
mod formats;
mod origin;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;

pub use builder::ScopeBuilder;
pub use caveat::Caveat;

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
/// With an offline database nothing is sent, so packages from any registry or repository are in scope too.
///
/// # Security
///
/// Whoever writes a lockfile chooses what can be sent. Build the scope before the agent runs, from files that it
/// could not change.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    packages: HashMap<PackageKey, Standing>,
    /// Versions from a repository or an unlisted registry, whose names must not be sent.
    offline_only: Vec<Package>,
    caveats: Vec<Caveat>,
}

#[derive(Clone, Debug)]
enum Standing {
    /// Never empty.
    Allowed(Vec<Package>),
    NotPublic,
    Excluded,
}

/// Why a [`Scope`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScopeError {
    /// The file's name is not that of a supported format.
    #[error(
        "{0} is not a supported lockfile: use Cargo.lock, package-lock.json, pnpm-lock.yaml, yarn.lock, \
         bun.lock, uv.lock, poetry.lock, requirements.txt, go.mod or Gemfile.lock"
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

    /// Whether a lockfile names the package, in scope or not.
    pub(crate) fn names(&self, ecosystem: Ecosystem, name: &str) -> bool {
        self.packages.contains_key(&PackageKey::new(ecosystem, name))
    }

    /// Widens the scope for a source that sends nothing.
    pub(crate) fn admit_offline_only(&mut self) {
        for package in std::mem::take(&mut self.offline_only) {
            self.allow(package);
        }
        self.sort_versions();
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
