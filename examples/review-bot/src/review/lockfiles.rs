//! Which packages the agent may ask OSV about: the public ones in the base's and the head's lockfiles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fumehood::checkout::{CheckoutError, Repository};
use fumehood::contain::{RelPath, Root};
use fumehood::osv::{Api, Database, Ecosystem, Osv, Scope, ScopeBuilder};
use walkdir::WalkDir;

use super::Proposal;
use crate::cli::transport;

const NAMES: &[&str] =
    &["Cargo.lock", "go.mod", "npm-shrinkwrap.json", "package-lock.json", "poetry.lock", "uv.lock"];
const MAX_LOCKFILES: usize = 50;
/// For all of a commit's together, since they are parsed outside any sandbox.
const MAX_LOCKFILE_BYTES: u64 = 8 << 20;

/// An ecosystem, a name and a version.
pub type Package = (Ecosystem, String, String);

/// Texts by path; none where the base lacks the file.
type Lockfiles = BTreeMap<PathBuf, Option<String>>;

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
    /// A registry whose packages are all public, as npm's and uv's lockfiles name it (repeatable)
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
        let scope =
            self.public_registry.iter().fold(Scope::builder(), ScopeBuilder::public_registry);
        self.private_package.iter().fold(scope, ScopeBuilder::exclude)
    }
}

impl Advisories {
    pub fn new(args: &ScopedOsvArgs) -> Result<Self> {
        args.scope().build()?;
        let offline = Some(args.source.unscoped()?).filter(|_| args.source.osv_db.is_some());
        Ok(Self { args: args.clone(), offline })
    }

    /// The agent's lookup, and the base's public packages.
    pub fn for_review(&self, head: &Path, changed: &Lockfiles) -> Result<(Osv, Vec<Package>)> {
        let in_head = in_checkout(head)?;
        let unchanged = in_head.iter().filter(|(path, _)| !changed.contains_key(*path));
        let base = self.scope_of(unchanged.chain(changed))?;
        let owned =
            |(ecosystem, name, version): (_, &str, &str)| (ecosystem, name.into(), version.into());
        let packages = base.packages().into_iter().map(owned).collect();
        let osv = match &self.offline {
            Some(osv) => osv.clone(),
            None => self
                .args
                .source
                .unscoped()?
                .with_scope(self.scope_of(in_head.iter().chain(changed))?),
        };
        Ok((osv, packages))
    }

    /// A malformed lockfile adds nothing, and does not take the others with it.
    fn scope_of<'a>(
        &self,
        lockfiles: impl Iterator<Item = (&'a PathBuf, &'a Option<String>)>,
    ) -> Result<Scope> {
        let texts = lockfiles.filter_map(|(path, text)| Some((path, text.as_ref()?)));
        let sound = texts
            .filter(|(path, text)| Scope::builder().lockfile_text(path, *text).build().is_ok());
        Ok(sound
            .fold(self.args.scope(), |scope, (path, text)| scope.lockfile_text(path, text))
            .build()?)
    }
}

/// The base's version of each lockfile that the proposal changes. The others are as in the head.
pub async fn changed_in_base(repository: &Repository, proposal: &Proposal) -> Result<Lockfiles> {
    let (mut lockfiles, mut room) = (Lockfiles::new(), MAX_LOCKFILE_BYTES);
    for (path, _) in &proposal.files {
        let Some(path) = RelPath::new(path).ok().filter(|it| is_lockfile(it.as_path())) else {
            continue;
        };
        let mut bytes = None;
        if lockfiles.len() < MAX_LOCKFILES {
            bytes = match repository.read(&proposal.base, &path, room).await {
                Err(CheckoutError::TooLarge { .. }) => None,
                bytes => bytes?,
            };
        }
        room -= bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
        lockfiles.insert(path.as_path().into(), bytes.and_then(|it| String::from_utf8(it).ok()));
    }
    Ok(lockfiles)
}

fn in_checkout(checkout: &Path) -> Result<Lockfiles> {
    let entries =
        WalkDir::new(checkout).into_iter().filter_entry(|it| it.file_name() != "node_modules");
    let paths = entries.flatten().filter(|entry| is_lockfile(entry.path()));
    let mut paths: Vec<_> =
        paths.filter_map(|it| RelPath::new(it.path().strip_prefix(checkout).ok()?).ok()).collect();
    paths.sort_by_cached_key(|path| (path.names().count(), path.clone()));
    let files = Root::open(checkout)?;
    let mut room = MAX_LOCKFILE_BYTES;
    let read = |path: &RelPath| {
        let text = files.read_to_string(path, room).ok();
        room -= text.as_ref().map_or(0, |text| text.len() as u64);
        (path.as_path().into(), text)
    };
    Ok(paths.iter().take(MAX_LOCKFILES).map(read).collect())
}

fn is_lockfile(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    NAMES.contains(&name) || (name.starts_with("requirements") && name.ends_with(".txt"))
}

#[test]
fn lockfiles_past_the_total_size_are_not_read() {
    let checkout = tempfile::tempdir().unwrap();
    for (name, bytes) in [("Cargo.lock", 5 << 20), ("go.mod", 5 << 20), ("uv.lock", 1)] {
        std::fs::write(checkout.path().join(name), " ".repeat(bytes)).unwrap();
    }
    let read: Vec<_> =
        in_checkout(checkout.path()).unwrap().values().map(Option::is_some).collect();
    assert_eq!(read, [true, false, true]);
}
