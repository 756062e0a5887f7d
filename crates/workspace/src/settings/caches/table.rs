//! The directories in which tools keep what they download and build.

use std::path::PathBuf;

use crate::settings::caller::Caller;
use crate::settings::tools::Place::{self, Beneath, Home};

pub(super) struct Cache {
    /// Of the directory that keeps it.
    pub name: &'static str,
    pub place: Place,
    /// Whether commands read the host's too. Only downloads are shared, and no HTTP cache, since that
    /// records the `Authorization` of each reply that varies by it.
    pub is_shared: bool,
    /// The part that the tool unpacks again from the rest.
    pub unpacked: Option<&'static str>,
}

const GO_MODULES: &str = "go-modules";
pub(super) const MAVEN: &str = "maven";

pub(super) const CACHES: &[Cache] = &[
    Cache {
        unpacked: Some("src"),
        ..shared("cargo-registry", Beneath("CARGO_HOME", ".cargo", "registry"))
    },
    Cache {
        unpacked: Some("checkouts"),
        ..shared("cargo-git", Beneath("CARGO_HOME", ".cargo", "git"))
    },
    shared(GO_MODULES, Beneath("GOPATH", "go", "pkg/mod")),
    own("go-checksums", Beneath("GOPATH", "go", "pkg/sumdb")),
    own("go-build", Home(".cache/go-build")),
    shared(MAVEN, Home(".m2/repository")),
    own("maven-wrapper", Home(".m2/wrapper")),
    own("gradle", Beneath("GRADLE_USER_HOME", ".gradle", "caches")),
    shared("gradle-modules", Beneath("GRADLE_USER_HOME", ".gradle", "caches/modules-2")),
    own("gradle-wrapper", Beneath("GRADLE_USER_HOME", ".gradle", "wrapper")),
    own("npm", Home(".npm")),
    shared("pnpm", Home(".local/share/pnpm/store")),
    own("pnpm-metadata", Home(".cache/pnpm")),
    own("yarn-1", Home(".cache/yarn")),
    shared("yarn", Home(".yarn/berry/cache")),
    shared("corepack", Home(".cache/node/corepack")),
    shared("node-gyp", Home(".cache/node-gyp")),
    shared("playwright", Home(".cache/ms-playwright")),
    shared("puppeteer", Home(".cache/puppeteer")),
    own("pip", Home(".cache/pip")),
    own("uv", Home(".cache/uv")),
    own("conda", Home(".conda/pkgs")),
    own("mamba", Beneath("MAMBA_ROOT_PREFIX", ".local/share/mamba", "pkgs")),
    own("ccache", Home(".cache/ccache")),
];

pub(super) fn go_modules(caller: &Caller) -> Option<PathBuf> {
    CACHES.iter().find(|cache| cache.name == GO_MODULES)?.locate(caller)
}

impl Cache {
    pub fn locate(&self, caller: &Caller) -> Option<PathBuf> {
        let named = caller.variable("GOMODCACHE").filter(|_| self.name == GO_MODULES);
        named.map(PathBuf::from).or_else(|| Some(self.place.locate(caller)?.0))
    }
}

const fn own(name: &'static str, place: Place) -> Cache {
    Cache { name, place, is_shared: false, unpacked: None }
}

const fn shared(name: &'static str, place: Place) -> Cache {
    Cache { is_shared: true, ..own(name, place) }
}
