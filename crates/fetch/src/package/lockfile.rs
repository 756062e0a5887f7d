//! npm's record of an install. npm succeeds when it had no hash to check, and when an optional
//! dependency failed its check, so both are looked for here.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood_contain::{RelPath, Root};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::npm::Dev;
use super::{Node, PackageError};

const MAX_JSON_BYTES: u64 = 64 << 20;
const DIGEST_BYTES: [(&str, usize); 4] =
    [("sha512", 64), ("sha384", 48), ("sha256", 32), ("sha1", 20)];

#[derive(Deserialize)]
pub(super) struct Lockfile {
    /// By the path of each one's directory.
    #[serde(default)]
    packages: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    resolved: Option<String>,
    integrity: String,
    dev: bool,
    os: Value,
    cpu: Value,
    libc: Value,
}

impl Lockfile {
    pub fn read(files: &Root) -> Result<Self, PackageError> {
        let shrinkwrap = RelPath::new("npm-shrinkwrap.json")?;
        match files.metadata(&shrinkwrap) {
            Ok(_) => read_json(files, &shrinkwrap),
            Err(_) => read_json(files, &RelPath::new("package-lock.json")?),
        }
    }

    pub fn require_hashes(&self, dev: Dev) -> Result<(), PackageError> {
        for (path, entry) in self.wanted(dev) {
            // The rest are directories of the project's, or came inside another's archive.
            let is_download = entry.resolved.as_ref().is_some_and(|from| from.contains("://"));
            if is_download && entry.hashes().next().is_none() {
                return Err(PackageError::Unverified { package: name_at(path), hash: "hash" });
            }
        }
        Ok(())
    }

    /// npm checks only the strongest kind of hash, so this is the one that it checked.
    pub fn sha512(&self, path: &str) -> Result<String, PackageError> {
        let mut hashes = self.packages.get(path).into_iter().flat_map(Entry::hashes);
        let found = hashes.find(|hash| hash.starts_with("sha512-")).map(String::from);
        found.ok_or_else(|| PackageError::Unverified { package: name_at(path), hash: "SHA-512" })
    }

    /// A native program comes as one optional dependency for each platform.
    pub fn require_platform_parts(
        &self,
        files: &Root,
        node: &Node,
        dev: Dev,
    ) -> Result<(), PackageError> {
        for (path, entry) in self.wanted(dev) {
            let is_a_part = !entry.os.is_null() && !entry.cpu.is_null();
            let is_for_this_host = admits(&entry.os, &node.os)
                && admits(&entry.cpu, &node.cpu)
                && admits(&entry.libc, &node.libc);
            // Before version 11, npm acts on `libc` but does not record it. The name then tells.
            let is_for_other_libc =
                entry.libc.is_null() && path.contains("musl") != (node.libc == "musl");
            if is_a_part
                && is_for_this_host
                && !is_for_other_libc
                && path.contains("node_modules/")
                && files.metadata(&RelPath::new(path)?).is_err()
            {
                return Err(PackageError::Incomplete { package: name_at(path) });
            }
        }
        Ok(())
    }

    /// The lockfile also lists the development dependencies that were left out.
    fn wanted(&self, dev: Dev) -> impl Iterator<Item = (&String, &Entry)> {
        self.packages.iter().filter(move |(_, entry)| dev == Dev::Include || !entry.dev)
    }
}

impl Entry {
    /// Those that are well-formed. npm passes over others.
    fn hashes(&self) -> impl Iterator<Item = &str> {
        self.integrity.split_whitespace().filter(|hash| {
            let (algorithm, digest) = hash.split_once('-').unwrap_or_default();
            let digest = BASE64_STANDARD.decode(digest).unwrap_or_default();
            DIGEST_BYTES.contains(&(algorithm, digest.len()))
        })
    }
}

/// A field such as `os` is a name or a list of names, where `!` excludes one.
fn admits(field: &Value, ours: &str) -> bool {
    let listed = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
    let names: Vec<&str> = listed.iter().filter_map(Value::as_str).collect();
    let is_excluded = names.iter().any(|name| name.strip_prefix('!') == Some(ours));
    let only_excludes = names.iter().all(|name| name.starts_with('!'));
    !is_excluded && (only_excludes || names.contains(&ours) || names == ["any"])
}

fn name_at(path: &str) -> String {
    path.rsplit("node_modules/").next().unwrap_or_default().into()
}

pub(super) fn read_json<T: DeserializeOwned>(
    files: &Root,
    file: &RelPath,
) -> Result<T, PackageError> {
    let text = files.read_to_string(file, MAX_JSON_BYTES)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        PackageError::Malformed { file: file.to_string(), cause: cause.to_string() }
    })
}
