//! Tells what tools and the sandbox itself keep in private directories from the user's work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Origin, Rule, Spec};
use fumehood_workspace::settings::caches::{self, ToolHome};
use fumehood_workspace::settings::caller::Caller;

/// What tools keep in a home for themselves, and make again. A name that ends in `history` is such too.
#[rustfmt::skip]
const TOOLS_OWN: &[&str] = &[
    ".cache", ".local/state", ".ccache", ".java/fonts", ".lesshst", ".pki/nssdb", ".viminfo", ".wget-hsts",
    ".gnupg/random_seed", ".gnupg/trustdb.gpg", ".ssh/known_hosts", ".ssh/known_hosts.old",
    ".cargo/.crates.toml", ".cargo/.crates2.json",
    ".cargo/.global-cache", ".cargo/.package-cache", ".cargo/.package-cache-mutate", ".cargo/git", ".cargo/registry",
    ".rustup/downloads", ".rustup/tmp", ".rustup/toolchains", ".rustup/update-hashes", ".config/go/telemetry", "go/pkg",
    ".gradle/.tmp", ".gradle/caches", ".gradle/daemon", ".gradle/jdks", ".gradle/native", ".gradle/notifications",
    ".gradle/workers", ".gradle/wrapper", ".m2/repository", ".m2/wrapper", ".nuget/packages",
    ".config/configstore", ".local/share/pnpm/store", ".node-gyp", ".npm", ".pnpm-state", ".yarn/berry",
    ".conda/environments.txt", ".conda/pkgs", ".local/share/mamba/pkgs", ".mamba/pkgs", ".mamba/proc",
    ".local/share/uv/python", ".local/share/virtualenv",
];

/// Every path is the host's.
pub(crate) struct ToolFiles {
    home: PathBuf,
    tool_homes: [ToolHome; 3],
    /// Those that are private directories by a rule of their own.
    pub(super) private_homes: Vec<PathBuf>,
    /// The generated files, the caches and the way to the workspace, which a plan with no mounts does not explain.
    provided: HashSet<PathBuf>,
}

impl ToolFiles {
    pub fn new(spec: &Spec, caller: &Caller) -> Self {
        let tool_homes = ToolHome::all(caller);
        let is_private = |tool: &&ToolHome| {
            let mut there =
                spec.rules().iter().filter(|it| it.path == tool.path || it.path == tool.named);
            there.any(|rule| rule.access == Access::Private)
                && !Spec::TEMPORARY_DIRECTORIES.iter().any(|it| tool.path == Path::new(it))
                && !spec.rules().iter().any(|rule| is_users_rule_for(rule, &tool.path))
        };
        let private_homes =
            tool_homes.iter().filter(is_private).map(|tool| tool.path.clone()).collect();
        let is_provided = |rule: &&Rule| {
            matches!(rule.access, Access::Generated(_) | Access::Mapped(_) | Access::Empty)
        };
        let provided = spec.rules().iter().filter(is_provided).map(|rule| rule.path.clone());
        let provided = provided.chain(caches::locations(caller)).collect();
        Self { home: caller.home.clone(), tool_homes, private_homes, provided }
    }

    /// Whether the sandbox put it there, or a tool would make it again.
    pub(super) fn includes(&self, path: &Path) -> bool {
        let is_listed = |name: PathBuf| {
            let text = name.as_os_str().as_encoded_bytes();
            TOOLS_OWN.iter().any(|own| name == Path::new(own))
                || (is_dotted(&name) && text.ends_with(b"history") && !text.contains(&b'/'))
        };
        self.provided.contains(path) || self.usual_names(path).any(is_listed)
    }

    /// Many tools make a directory for their settings and put nothing in it, and the sandbox makes those
    /// that lead to a cache.
    pub(super) fn may_leave_empty(&self, directory: &Path) -> bool {
        self.usual_names(directory).any(|name| is_dotted(&name))
            || self.provided.iter().any(|path| path.starts_with(directory))
    }

    /// Its name in the home, and the one that it would have there if no variable moved a tool's home.
    fn usual_names(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let moved = self.tool_homes.iter().filter_map(move |tool| {
            let name = path.strip_prefix(&tool.path).ok().filter(|_| tool.path != self.home)?;
            Some(Path::new(tool.default).join(name))
        });
        path.strip_prefix(&self.home).map(Path::to_owned).into_iter().chain(moved)
    }
}

fn is_users_rule_for(rule: &Rule, real: &Path) -> bool {
    rule.origin == Origin::User && rule.path.canonicalize().is_ok_and(|path| path == real)
}

fn is_dotted(name: &Path) -> bool {
    name.as_os_str().as_encoded_bytes().starts_with(b".")
}
