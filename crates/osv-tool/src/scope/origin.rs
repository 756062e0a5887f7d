//! What a lockfile shows about where a package comes from.

use std::collections::BTreeSet;

use url::{Position, Url};

/// The largest monorepos lock a few tens of thousands.
pub(super) const MAX_PACKAGES: usize = 250_000;
pub(super) const TOO_MANY_PACKAGES: &str = "it is over the limit of 250,000 packages";

/// One package as a lockfile pins it, not yet validated.
#[derive(Debug)]
pub(super) struct Pin {
    pub name: String,
    pub version: String,
    pub origin: Origin,
}

/// What was read from one lockfile. Its lists stop growing once they are over the limit.
#[derive(Debug, Default)]
pub(super) struct Pins {
    pub pins: Vec<Pin>,
    /// Lines that ask for something other than one exact version.
    pub unpinned_lines: Vec<usize>,
    /// A requirements file adds a source that is not known to be public.
    pub has_private_index: bool,
}

/// Ordered from most to least certainly public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Public,
    /// The file does not say.
    Unproven,
    /// Another registry, a repository or a URL.
    Elsewhere,
    /// A path or a workspace member.
    Local,
}

/// Sorts one lockfile's registries into those that the operator named as public, and the rest.
#[derive(Debug)]
pub(super) struct Registries<'a> {
    pub public: &'a [Url],
    pub unlisted: BTreeSet<String>,
}

impl Pins {
    pub fn add(&mut self, name: &str, version: &str, origin: Origin) {
        if !self.is_over_limit() {
            self.pins.push(Pin { name: name.to_owned(), version: version.to_owned(), origin });
        }
    }

    pub fn add_unpinned(&mut self, line: usize) {
        if !self.is_over_limit() {
            self.unpinned_lines.push(line);
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.pins.len() + self.unpinned_lines.len() > MAX_PACKAGES
    }

    /// For a file that uses a private source: any package whose source it does not show may have come from there.
    pub fn distrust_unproven(&mut self) {
        for pin in self.pins.iter_mut().filter(|pin| pin.origin == Origin::Unproven) {
            pin.origin = Origin::Elsewhere;
        }
    }
}

impl Registries<'_> {
    /// One host often serves public and private packages under different paths, so the whole address has to match.
    pub fn origin(&mut self, address: &str) -> Origin {
        let Some(url) = registry_url(address) else { return Origin::of_non_registry(address) };
        // Old lockfiles use `http` for the same registry.
        if self
            .public
            .iter()
            .any(|public| public[Position::BeforeHost..] == url[Position::BeforeHost..])
        {
            return Origin::Public;
        }
        self.unlisted.insert(url.as_str().trim_end_matches('/').to_owned());
        Origin::Elsewhere
    }
}

impl Origin {
    pub fn of_non_registry(address: &str) -> Self {
        if Url::parse(address).is_ok_and(|url| url.scheme() != "file") {
            Self::Elsewhere
        } else {
            Self::Local
        }
    }
}

/// A registry's address, without credentials or a final `/`.
pub(super) fn registry_url(address: &str) -> Option<Url> {
    let mut url =
        Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_username("").and(url.set_password(None)).ok()?;
    url.set_query(None);
    url.set_fragment(None);
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    Some(url)
}
