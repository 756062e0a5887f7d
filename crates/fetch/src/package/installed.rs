//! A package on disk, and the record of what was verified.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fumehood_contain::{Existing, RelPath, Root};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lockfile::read_json;
use super::npm::Dev;
use super::{Fingerprint, Npm, PackageError, Release};

const RECORD_VERSION: u64 = 1;

/// One verified release, with its dependencies.
#[derive(Clone, Debug)]
pub struct Package {
    path: PathBuf,
    release: Release,
    record: Record,
}

/// Beside the package's directory, where no sandbox writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    version: u64,
    release: String,
    integrity: String,
    fingerprint: Fingerprint,
}

impl Package {
    /// Its name and version.
    pub fn release(&self) -> &Release {
        &self.release
    }

    /// Its archive's hash, as `sha512-` and base64.
    pub fn integrity(&self) -> &str {
        &self.record.integrity
    }

    /// The real path of the directory that holds its `node_modules`: what a sandbox must read to run it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its files still have the [`Fingerprint`] that they had when they were verified.
    pub fn is_unchanged(&self) -> Result<bool, PackageError> {
        Ok(Fingerprint::of("", [&self.path])? == self.record.fingerprint)
    }

    /// The real path of one of the programs in its `bin`. With no name, that is its only one, or the one
    /// that is named as the package is.
    pub fn program(&self, name: Option<&str>) -> Result<PathBuf, PackageError> {
        let (files, own) = (Root::open(&self.path)?, own_directory(&self.release)?);
        let manifest: Value = read_json(&files, &own.join(RelPath::new("package.json")?))?;
        let default = self.release.name().without_scope();
        let programs: BTreeMap<String, String> = match &manifest["bin"] {
            Value::String(file) => [(default.into(), file.clone())].into(),
            several => serde_json::from_value(several.clone()).unwrap_or_default(),
        };
        let only = programs.values().next().filter(|_| name.is_none() && programs.len() == 1);
        let Some(file) = programs.get(name.unwrap_or(default)).or(only) else {
            let programs = programs.into_keys().collect();
            return Err(PackageError::Program { package: self.release.to_string(), programs });
        };
        let file = own.join(RelPath::new(file)?);
        files.open_file(&file)?;
        Ok(self.path.join(file))
    }

    /// Installs into the empty directory `path`, and writes the record.
    pub(super) async fn install(
        npm: &Npm,
        release: &Release,
        path: PathBuf,
    ) -> Result<Self, PackageError> {
        let (files, manifest) = (Root::open(&path)?, RelPath::new("package.json")?);
        let wanted = json!({ release.name().as_str(): release.version().to_string() });
        let project = json!({ "private": true, "dependencies": wanted });
        files.write(&manifest, project.to_string(), Existing::Keep)?;
        let own = own_directory(release)?;
        let integrity = npm.install(&path, Dev::Omit).await?.sha512(&own.to_string())?;

        // npm believes the metadata, and never compares it with the archive.
        let inside: Value = read_json(&files, &own.join(manifest))?;
        let [name, version] = ["name", "version"].map(|key| inside[key].as_str().unwrap_or("?"));
        let found = format!("{name}@{version}");
        if found.parse::<Release>().ok().as_ref() != Some(release) {
            return Err(PackageError::Mismatch { wanted: release.to_string(), found });
        }

        let fingerprint = Fingerprint::of("", [&path])?;
        let record = Record { version: RECORD_VERSION, release: found, integrity, fingerprint };
        let (directory, file) = record_of(&path)?;
        directory.write(&file, json!(record).to_string() + "\n", Existing::Keep)?;
        Ok(Self { path, release: release.clone(), record })
    }

    pub(super) fn open(path: PathBuf) -> Result<Self, PackageError> {
        let (directory, file) = record_of(&path)?;
        let malformed = |cause: String| PackageError::Malformed { file: file.to_string(), cause };
        let record: Value = read_json(&directory, &file)?;
        if record["version"] != RECORD_VERSION {
            return Err(malformed(format!("this release reads only version {RECORD_VERSION}")));
        }
        let record = Record::deserialize(record).map_err(|cause| malformed(cause.to_string()))?;
        Ok(Self { path, release: record.release.parse()?, record })
    }
}

fn own_directory(release: &Release) -> Result<RelPath, PackageError> {
    Ok(RelPath::new(format!("node_modules/{}", release.name()))?)
}

fn record_of(path: &Path) -> Result<(Root, RelPath), PackageError> {
    let file = path.with_added_extension("json");
    Ok((
        Root::open(path.parent().unwrap_or(path))?,
        RelPath::new(file.file_name().unwrap_or_default())?,
    ))
}
