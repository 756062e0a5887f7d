//! What a scope left out, or let in without proof.

use std::fmt;
use std::path::PathBuf;

/// Something that the operator should know about a [`Scope`](crate::Scope). It may name private packages.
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
    /// The file uses a registry that was not [named as public](crate::ScopeBuilder::public_registry), so its packages are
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
