//! Installs a package from an npm-style registry, and runs nothing of it.
//!
//! ```no_run
//! use fumehood_fetch::package::{Npm, Registry, Slot};
//! use fumehood_hood::Policy;
//!
//! # async fn install() -> Result<(), Box<dyn std::error::Error>> {
//! let npm = Npm::new(Registry::configured()?, Policy::system())?;
//! let slot = Slot::open("/var/lib/app/tool")?;
//! let staged = slot.stage(&npm, &"@acme/tool@1.2.3".parse()?).await?;
//! let printed = npm.trial(staged.package(), None, ["--version"]).await?;
//! assert_eq!(printed.trim(), "1.2.3");
//!
//! let program = staged.switch()?.program(None)?; // until here, the old version was current
//! # Ok(()) }
//! ```
//!
//! # Security
//!
//! The user's own npm does the work, in a sandbox that reaches only the registry and writes only the
//! new directory. It checks each archive against the hash in the registry's metadata, and an archive
//! with no hash is refused. The package itself must have a SHA-512, and the name and version that were
//! asked for. No install script runs.
//!
//! The registry is trusted to say what a version is: no signature is checked. Dependencies are resolved
//! from their ranges, unless the package has a shrinkwrap. npm drops an optional dependency that the
//! registry does not list, which only a trial can show. A package that needs an install script, a git
//! dependency or a registry's password cannot be installed.

mod error;
mod fingerprint;
mod installed;
mod lockfile;
mod node;
mod npm;
mod project;
mod registry;
mod release;
mod slot;

pub use semver::Version;

pub use self::error::PackageError;
pub use self::fingerprint::Fingerprint;
pub use self::installed::Package;
pub use self::node::Node;
pub use self::npm::Npm;
pub use self::registry::Registry;
pub use self::release::{PackageName, Release};
pub use self::slot::{Slot, Staged};
