//! Package and build caches: the host's downloads, which a sandbox reads, and what it adds to them.

mod outdated;
mod store;
mod table;
mod tool_homes;

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

pub use self::outdated::drop_outdated;
pub use self::store::{CacheStore, KeptCaches, project_name};
use self::table::{CACHES, Cache};
pub use self::tool_homes::ToolHome;
use super::caller::Caller;
use super::carry::Carried;
use super::toolchains::Toolchains;
use crate::nofollow::real_path;

const BECAUSE: &str = "a package cache";
/// An overlay's changes are there, so the same files serve with and without the host's beneath them.
const CONTENTS: &str = "upper";
/// With no overlay, what a tool has unpacked from the host's downloads.
const UNPACKED: &str = "unpacked";

/// The real paths of a caller's caches, whether or not those exist.
pub fn locations(caller: &Caller) -> impl Iterator<Item = PathBuf> {
    CACHES.iter().filter_map(|cache| Some(real_path(&cache.locate(caller)?, &mut Vec::new())))
}

/// The caches of one sandbox.
#[derive(Debug)]
#[expect(clippy::exhaustive_structs, reason = "its fields are arguments")]
pub struct Caches<'a> {
    /// Whose they are, and what the sandbox is like.
    pub toolchains: &'a Toolchains<'a>,
    /// The real path of the project.
    pub workspace: &'a Path,
    /// The directory from [`CacheStore::directory`], if they are kept.
    pub kept_in: Option<PathBuf>,
    /// Whether any host is allowed.
    pub can_download: bool,
    /// The sandbox's rules so far.
    pub present: &'a [Rule],
    /// The real paths of the trees that the user grants.
    pub granted: &'a [PathBuf],
}

impl Caches<'_> {
    /// No change to a cache reaches the host's.
    pub fn add_to(&self, carried: &mut Carried) {
        let Toolchains { caller, writable, capabilities, .. } = self.toolchains;
        let rules = &mut carried.rules;
        self.add_tool_homes(rules);
        for cache in CACHES {
            let Some(path) = cache.locate(caller) else { continue };
            if path.is_relative() || writable.iter().any(|tree| path.starts_with(tree)) {
                continue;
            }
            let kept = self.kept_in.as_ref().map(|directory| directory.join(cache.name));
            let host = path.metadata().ok().filter(|it| cache.is_shared && it.is_dir());
            if let Some(host) = host.filter(|_| !self.must_choose_its_own(kept.as_deref())) {
                rules.extend(self.over_the_hosts(cache, &path, &host, kept));
            } else if let Some(kept) = kept.filter(|_| !self.shows_the_hosts(&path)) {
                rules.push(Rule::preset(Access::Mapped(kept.join(CONTENTS)), path, BECAUSE));
            }
        }
        if !capabilities.mounts {
            self.lead_to_stand_ins(carried);
        }
    }

    /// With no overlay a cache is either the host's, read-only, or the sandbox's own.
    fn must_choose_its_own(&self, kept: Option<&Path>) -> bool {
        let is_in_use =
            |kept: &Path| fs::read_dir(kept.join(CONTENTS)).is_ok_and(|mut it| it.next().is_some());
        !self.toolchains.capabilities.overlays && (self.can_download || kept.is_some_and(is_in_use))
    }

    /// There, only a directory that the host has can be mounted over.
    fn shows_the_hosts(&self, path: &Path) -> bool {
        let read = self.present.iter().filter(|rule| rule.access == Access::Read);
        let mut trees = read.map(|rule| &rule.path).chain(self.granted);
        trees.any(|tree| path.starts_with(tree)) && !path.is_dir()
    }

    fn over_the_hosts(
        &self,
        cache: &Cache,
        path: &Path,
        host: &Metadata,
        kept: Option<PathBuf>,
    ) -> Vec<Rule> {
        let Toolchains { capabilities, kept_home, .. } = self.toolchains;
        if let (false, Some(unpacked)) = (capabilities.mounts, cache.unpacked) {
            // The stand-in for cargo's home has symlinks to these, and has room to unpack beside them.
            let parts =
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            let parts = parts
                .filter(|part| !part.ends_with(unpacked) && part.is_dir() && !part.is_symlink());
            let is_granted = self.granted.iter().any(|tree| path.starts_with(tree));
            let own = kept.filter(|_| !is_granted).map(|kept| Access::Mapped(kept.join(UNPACKED)));
            let own = own.map(|access| Rule::preset(access, path.join(unpacked), BECAUSE));
            return parts
                .map(|part| Rule::preset(Access::Read, part, BECAUSE))
                .chain(own)
                .collect();
        }
        if host.uid() == rustix::process::geteuid().as_raw() {
            let in_home = kept_home.map(|home| home.join(".cache/fumehood").join(cache.name));
            return vec![Rule::preset(
                Access::CopyOnWrite { keep_in: in_home.or(kept) },
                path,
                BECAUSE,
            )];
        }
        // An overlay cannot change another user's files.
        let unpacked = cache.unpacked.map(|name| path.join(name)).filter(|path| path.is_dir());
        let unpacked = unpacked.map(|path| Rule::preset(Access::Private, path, BECAUSE));
        unpacked.into_iter().chain([Rule::preset(Access::Read, path, BECAUSE)]).collect()
    }
}
