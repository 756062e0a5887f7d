//! Which packages the agent may ask OSV about: the public ones in the base's and the head's lockfiles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fumehood::osv::{Api, Caveat, Database, Ecosystem, Osv, Scope, ScopeBuilder};
use fumehood::publish::Cleaner;

use super::lockfiles::{self, Lockfiles};
use crate::cli::transport;
use crate::log_line;

const MAX_LISTED: usize = 10;

/// An ecosystem, a name and a version.
pub type Package = (Ecosystem, String, String);

#[derive(clap::Args, Clone)]
pub struct OsvArgs {
    /// Answer from this OSV export, and send OSV nothing
    #[arg(long, env = "REVIEW_BOT_OSV_DB", value_name = "PATH", conflicts_with = "osv_url")]
    osv_db: Option<PathBuf>,
    /// A mirror of OSV's API
    #[arg(long, env = "REVIEW_BOT_OSV_URL", value_name = "URL")]
    osv_url: Option<String>,
}

#[derive(clap::Args, Clone)]
pub struct ScopedOsvArgs {
    #[command(flatten)]
    source: OsvArgs,
    /// A registry whose packages are all public, as lockfiles name it (repeatable)
    #[arg(long, value_name = "URL")]
    public_registry: Vec<String>,
    /// Never ask OSV about packages whose name matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    private_package: Vec<String>,
}

pub struct Advisories {
    args: ScopedOsvArgs,
    offline: Option<Osv>,
}

pub struct Lookup {
    /// For the agent.
    pub osv: Osv,
    /// The base's public packages.
    pub packages: Vec<Package>,
    /// A note for the review, on what `osv` will refuse.
    pub unchecked: Option<String>,
}

impl OsvArgs {
    /// It answers about any package, so it is not for an agent.
    pub fn unscoped(&self) -> Result<Osv> {
        if let Some(path) = &self.osv_db {
            return Ok(Osv::offline(Database::open(path)?));
        }
        let mut api = Api::builder();
        if let Some(url) = &self.osv_url {
            api = api.base_url(url);
        }
        Ok(Osv::danger_online_unscoped(api.transport(transport()?).build()?))
    }
}

impl ScopedOsvArgs {
    fn scope(&self) -> ScopeBuilder {
        let mut scope = Scope::builder();
        for registry in &self.public_registry {
            scope = scope.public_registry(registry);
        }
        for package in &self.private_package {
            scope = scope.exclude(package);
        }
        scope
    }
}

impl Advisories {
    pub fn new(args: &ScopedOsvArgs) -> Result<Self> {
        args.scope().build()?;
        let offline = Some(args.source.unscoped()?).filter(|_| args.source.osv_db.is_some());
        Ok(Self { args: args.clone(), offline })
    }

    /// For a server's start, when there is no lockfile yet to take the address from.
    pub fn warn_of_no_registry(&self) {
        if self.offline.is_none() && self.args.public_registry.is_empty() {
            log_line(
                "advisories will not be checked for packages that npm, Yarn 1, uv or Bundler locked; add \
                 --public-registry with each public registry's address as their lockfiles give it, or --osv-db",
            );
        }
    }

    /// A lookup that sends nothing.
    pub(super) fn for_nothing(&self) -> Result<Osv> {
        self.within(Scope::default())
    }

    pub(super) fn for_review(
        &self,
        head: &Path,
        changed: &Lockfiles,
        cleaner: &Cleaner,
    ) -> Result<Lookup> {
        let mut in_head = lockfiles::in_checkout(head, changed)?;
        let mut changed = changed.clone();
        // A malformed lockfile adds nothing, and does not take the others with it.
        for (path, text) in in_head.iter_mut().chain(&mut changed) {
            text.take_if(|text| Scope::builder().lockfile_text(path, &**text).build().is_err());
        }
        let unchanged = in_head.iter().filter(|(path, _)| !changed.contains_key(*path));
        let base = self.scope_of(unchanged.chain(&changed))?;
        let owned =
            |(ecosystem, name, version): (_, &str, &str)| (ecosystem, name.into(), version.into());
        let packages = base.packages().into_iter().map(owned).collect();
        let mut unchecked = None;
        if self.offline.is_none() {
            unchecked =
                note(&gaps(&self.scope_of(&in_head)?, &in_head, &changed, cleaner), cleaner);
        }
        let osv = self.within(self.scope_of(in_head.iter().chain(&changed))?)?;
        Ok(Lookup { osv, packages, unchecked })
    }

    fn within(&self, scope: Scope) -> Result<Osv> {
        match &self.offline {
            Some(osv) => Ok(osv.clone()),
            None => Ok(self.args.source.unscoped()?.with_scope(scope)),
        }
    }

    fn scope_of<'a>(
        &self,
        lockfiles: impl IntoIterator<Item = (&'a PathBuf, &'a Option<String>)>,
    ) -> Result<Scope> {
        let mut scope = self.args.scope();
        for (path, text) in lockfiles {
            if let Some(text) = text {
                scope = scope.lockfile_text(path, text);
            }
        }
        Ok(scope.build()?)
    }
}

/// Why packages of each lockfile cannot be looked up. Of a file that did not change, only what the
/// operator can mend is told, and the log gets the fix.
fn gaps(
    scope: &Scope,
    in_head: &Lockfiles,
    changed: &Lockfiles,
    cleaner: &Cleaner,
) -> BTreeMap<PathBuf, String> {
    let (mut gaps, mut registries) = (BTreeMap::new(), BTreeSet::new());
    let mut add = |path: &PathBuf, why| {
        gaps.entry(path.clone()).or_insert(why);
    };
    for path in changed.keys().filter(|path| in_head.get(*path) == Some(&None)) {
        let why = match lockfiles::has_reader(path) {
            true => "all packages: it is malformed or too large",
            false => "all packages: its format is not supported",
        };
        add(path, why.to_owned());
    }
    for caveat in scope.caveats() {
        match caveat {
            Caveat::UnlistedRegistry { lockfile, url, .. } => {
                registries.insert(url);
                add(
                    lockfile,
                    "packages from a registry that the bot's operator has not named as public"
                        .into(),
                );
            }
            Caveat::NotPublic { lockfile, names, .. } | Caveat::Invalid { lockfile, names, .. }
                if changed.contains_key(lockfile) =>
            {
                add(lockfile, format!("packages that are no public release: {}", names.len()));
            }
            Caveat::Unpinned { lockfile, lines, .. } if changed.contains_key(lockfile) => {
                add(lockfile, format!("lines that pin no one version: {}", lines.len()));
            }
            _ => {}
        }
    }
    for url in registries.into_iter().take(MAX_LISTED) {
        let url = cleaner.plain(url, 200);
        log_line(format_args!(
            "advisories are not checked for a registry's packages; if they are all public, add --public-registry {url}"
        ));
    }
    gaps
}

fn note(gaps: &BTreeMap<PathBuf, String>, cleaner: &Cleaner) -> Option<String> {
    let line =
        |(path, why): (&PathBuf, _)| format!("- {} ({why})", cleaner.path(&path.to_string_lossy()));
    let mut lines: Vec<_> = gaps.iter().take(MAX_LISTED).map(line).collect();
    if gaps.len() > MAX_LISTED {
        lines.push(format!("- and {} more", gaps.len() - MAX_LISTED));
    }
    // The rule ends the list, which an indented summary would otherwise continue.
    (!lines.is_empty())
        .then(|| format!("Not checked for advisories:\n\n{}\n\n---", lines.join("\n")))
}
