//! Reading the lockfiles of the base and the head.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fumehood::checkout::{CheckoutError, Repository};
use fumehood::contain::{RelPath, Root};
use walkdir::WalkDir;

use super::Proposal;

const NAMES: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "bun.lock",
    "gems.locked",
    "go.mod",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "poetry.lock",
    "uv.lock",
    "yarn.lock",
];
/// Formats that have no reader. They are found so that a review can say so.
const OTHER_NAMES: &[&str] = &[
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lockb",
    "composer.lock",
    "deno.lock",
    "gradle.lockfile",
    "mix.lock",
    "packages.lock.json",
    "pdm.lock",
    "pubspec.lock",
    "pylock.toml",
];
const MAX_LOCKFILES: usize = 50;
/// For all of a commit's together, since they are parsed outside any sandbox.
const MAX_LOCKFILE_BYTES: u64 = 8 << 20;

/// Texts by path; none for a file that is absent, or was not read.
pub type Lockfiles = BTreeMap<PathBuf, Option<String>>;

/// The base's version of each lockfile that the proposal changes. The others are as in the head.
pub async fn changed_in_base(repository: &Repository, proposal: &Proposal) -> Result<Lockfiles> {
    let (mut lockfiles, mut room) = (Lockfiles::new(), MAX_LOCKFILE_BYTES);
    for (path, _) in &proposal.files {
        let Some(path) = RelPath::new(path).ok().filter(|it| is_lockfile(it.as_path())) else {
            continue;
        };
        let mut bytes = None;
        if lockfiles.len() < MAX_LOCKFILES && has_reader(path.as_path()) {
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

/// The limits go first to those that are `changed`, and then to those nearest the top.
pub fn in_checkout(checkout: &Path, changed: &Lockfiles) -> Result<Lockfiles> {
    let entries =
        WalkDir::new(checkout).into_iter().filter_entry(|it| it.file_name() != "node_modules");
    let paths = entries.flatten().filter(|entry| is_lockfile(entry.path()));
    let mut paths: Vec<_> =
        paths.filter_map(|it| RelPath::new(it.path().strip_prefix(checkout).ok()?).ok()).collect();
    paths.sort_by_cached_key(|path| {
        (!changed.contains_key(path.as_path()), path.names().count(), path.clone())
    });
    let files = Root::open(checkout)?;
    let (mut lockfiles, mut count, mut room) = (Lockfiles::new(), 0, MAX_LOCKFILE_BYTES);
    for path in paths {
        let mut text = None;
        if count < MAX_LOCKFILES && has_reader(path.as_path()) {
            text = files.read_to_string(&path, room).ok();
            count += 1;
        }
        room -= text.as_ref().map_or(0, |text| text.len() as u64);
        lockfiles.insert(path.as_path().into(), text);
    }
    Ok(lockfiles)
}

pub fn has_reader(path: &Path) -> bool {
    let name = name_of(path);
    NAMES.contains(&name) || (name.starts_with("requirements") && name.ends_with(".txt"))
}

fn is_lockfile(path: &Path) -> bool {
    has_reader(path) || OTHER_NAMES.contains(&name_of(path))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[test]
fn lockfiles_past_the_total_size_are_not_read() {
    let checkout = tempfile::tempdir().unwrap();
    for (name, bytes) in [("Cargo.lock", 5 << 20), ("go.mod", 5 << 20), ("uv.lock", 1)] {
        std::fs::write(checkout.path().join(name), " ".repeat(bytes)).unwrap();
    }
    let read: Vec<_> = in_checkout(checkout.path(), &Lockfiles::new())
        .unwrap()
        .values()
        .map(Option::is_some)
        .collect();
    assert_eq!(read, [true, false, true]);
}
