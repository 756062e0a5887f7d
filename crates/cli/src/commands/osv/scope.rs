//! The options that choose which packages may be asked about.

use std::path::PathBuf;

use anyhow::ensure;
use fumehood::osv::{Caveat, Scope};

use crate::say;

// Not global: clap would let values after the subcommand replace those before it, and so lose an exclusion.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Scope")]
pub struct ScopeArgs {
    /// Allow only the public packages in this Cargo.lock, package-lock.json, pnpm-lock.yaml,
    /// yarn.lock, bun.lock, uv.lock, poetry.lock, requirements.txt, go.mod or Gemfile.lock
    /// (repeatable)
    #[arg(long, value_name = "FILE")]
    lockfile: Vec<PathBuf>,
    /// Keep matching names out of scope, such as 'acme-*' (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Treat the packages that lockfiles take from this registry as public (repeatable)
    #[arg(long, value_name = "URL")]
    public_registry: Vec<String>,
}

impl ScopeArgs {
    pub fn build(self) -> anyhow::Result<Option<Scope>> {
        if self.lockfile.is_empty() {
            ensure!(
                self.exclude.is_empty() && self.public_registry.is_empty(),
                "--exclude and --public-registry need a --lockfile"
            );
            return Ok(None);
        }
        let mut scope = Scope::builder();
        for path in self.lockfile {
            scope = scope.lockfile(path);
        }
        for url in self.public_registry {
            scope = scope.public_registry(url);
        }
        let private_modules =
            ["GOPRIVATE", "GONOPROXY", "GONOSUMDB"].into_iter().flat_map(std::env::var);
        for glob in self.exclude.into_iter().chain(private_modules) {
            scope = scope.exclude(glob);
        }
        Ok(Some(scope.build()?))
    }
}

pub fn print_caveats(scope: &Scope, offline: bool) {
    for caveat in scope.caveats() {
        match caveat {
            Caveat::Unproven { .. }
            | Caveat::UnlistedRegistry { .. }
            | Caveat::NotPublic { .. }
                if offline => {}
            Caveat::Unproven { .. } => say(format_args!("{caveat} (use --exclude GLOB)")),
            Caveat::UnlistedRegistry { url, .. } => {
                let url = shell_word(url);
                say(format_args!("{caveat}; if it is public, add --public-registry {url}"));
            }
            _ => say(caveat),
        }
    }
}

/// The URL comes from a lockfile, and is printed to be pasted into a shell.
fn shell_word(url: &str) -> String {
    let plain = url.bytes().all(|b| b.is_ascii_alphanumeric() || b":/._-".contains(&b));
    if plain { url.to_owned() } else { format!("'{}'", url.replace('\'', r"'\''")) }
}
