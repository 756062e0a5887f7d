//! Reads lockfiles and decides which of their packages are in scope.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use glob::Pattern;
use url::Url;

use super::origin::{Origin, Pins, Registries, TOO_MANY_PACKAGES, registry_url};
use super::{Caveat, Scope, ScopeError, Standing, formats};
use crate::Ecosystem;
use crate::ecosystem::fold;
use crate::error::excerpt;
use crate::package::{Package, PackageKey};
use crate::version::Version;

const MAX_LOCKFILE_BYTES: u64 = 64 << 20;

/// Collects lockfiles and exclusions for a [`Scope`]. The order of the calls does not matter.
#[derive(Clone, Default)]
#[must_use]
pub struct ScopeBuilder {
    lockfiles: Vec<(PathBuf, Option<String>)>,
    excludes: Vec<String>,
    public_registries: Vec<String>,
}

struct Lockfile {
    path: PathBuf,
    ecosystem: Ecosystem,
    pins: Pins,
    unlisted_registries: BTreeSet<String>,
}

impl ScopeBuilder {
    /// Reads a lockfile from disk. Its file name gives its format.
    pub fn lockfile(mut self, path: impl Into<PathBuf>) -> Self {
        self.lockfiles.push((path.into(), None));
        self
    }

    /// Adds a lockfile that is already in memory, such as one from a trusted commit. `name` gives its format.
    pub fn lockfile_text(mut self, name: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        self.lockfiles.push((name.into(), Some(text.into())));
        self
    }

    /// Keeps out every package whose name, or a leading part of it up to a `/`, matches a glob: `acme-*`, `@acme`,
    /// `*.corp.example`. Letter case and the choice of `-`, `_` or `.` are ignored. Commas separate several globs, so
    /// the value of `GOPRIVATE` can be given as it is.
    pub fn exclude(mut self, globs: impl Into<String>) -> Self {
        self.excludes.push(globs.into());
        self
    }

    /// Names a registry whose packages are all public, by the address that lockfiles give for it. No address is built
    /// in; [`Caveat::UnlistedRegistry`] gives each one that the lockfiles use.
    ///
    /// # Security
    ///
    /// If the registry is a mirror that also serves private packages, [`exclude`](Self::exclude) those.
    pub fn public_registry(mut self, url: impl Into<String>) -> Self {
        self.public_registries.push(url.into());
        self
    }

    /// Reads everything. With no lockfile, the scope allows nothing.
    ///
    /// # Errors
    ///
    /// [`ScopeError`] names the file, glob or registry that could not be used.
    pub fn build(self) -> Result<Scope, ScopeError> {
        let excludes = self.patterns()?;
        let public: Option<Vec<Url>> =
            self.public_registries.iter().map(|url| registry_url(url)).collect();
        let public = public.ok_or(ScopeError::RegistryUrl)?;
        let lockfiles =
            self.lockfiles.into_iter().map(|(path, text)| Lockfile::read(path, text, &public));
        let mut lockfiles = lockfiles.collect::<Result<Vec<_>, _>>()?;

        // pip uses an index for every requirements file that it reads, whichever of them names it.
        if lockfiles.iter().any(|file| file.pins.has_private_index) {
            for file in lockfiles.iter_mut().filter(|file| file.ecosystem == Ecosystem::PyPi) {
                file.pins.distrust_unproven();
            }
        }

        // One file's word that a name is private outweighs another's silence.
        let mut private = HashSet::new();
        for file in &lockfiles {
            let pins = file.pins.pins.iter().filter(|pin| pin.origin > Origin::Unproven);
            private.extend(pins.map(|pin| PackageKey::new(file.ecosystem, &pin.name)));
        }
        let mut scope = Scope::default();
        for file in lockfiles {
            file.add_to(&mut scope, &excludes, &private);
        }
        scope.sort_versions();
        Ok(scope)
    }

    fn patterns(&self) -> Result<Vec<Pattern>, ScopeError> {
        let globs = self.excludes.iter().flat_map(|globs| globs.split(','));
        globs
            .map(|glob| glob.trim().trim_end_matches('/'))
            .filter(|glob| !glob.is_empty())
            .map(|glob| {
                // Go negates a class with `^`, and the glob crate with `!`.
                Pattern::new(&fold(glob).replace("[^", "[!")).map_err(|error| ScopeError::Exclude {
                    glob: excerpt(glob),
                    cause: error.msg.to_owned(),
                })
            })
            .collect()
    }
}

impl std::fmt::Debug for ScopeBuilder {
    /// Lockfiles and registry addresses can hold passwords.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScopeBuilder").field("excludes", &self.excludes).finish_non_exhaustive()
    }
}

impl Lockfile {
    fn read(path: PathBuf, text: Option<String>, public: &[Url]) -> Result<Self, ScopeError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((ecosystem, reader)) = formats::of_file(&name) else {
            return Err(ScopeError::UnknownFormat(path));
        };
        let text = match text.map_or_else(|| read_text(&path), Ok) {
            Ok(text) => text,
            Err(source) => return Err(ScopeError::Read { path, source }),
        };
        // pip and YAML end a line at a lone carriage return too, so it must not hide one inside a comment.
        let text =
            if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text };
        let mut registries = Registries { public, unlisted: BTreeSet::new() };
        match reader(text.trim_start_matches('\u{feff}'), &mut registries) {
            Ok(pins) if pins.is_over_limit() => {
                Err(ScopeError::Malformed { path, cause: TOO_MANY_PACKAGES.to_owned() })
            }
            Ok(pins) => {
                Ok(Self { path, ecosystem, pins, unlisted_registries: registries.unlisted })
            }
            Err(cause) => {
                Err(ScopeError::Malformed { path, cause: crate::text::line(&cause, 200) })
            }
        }
    }

    fn add_to(self, scope: &mut Scope, excludes: &[Pattern], private: &HashSet<PackageKey>) {
        let Self { path, ecosystem, pins: Pins { pins, unpinned_lines, .. }, unlisted_registries } =
            self;
        let unlisted = |url| Caveat::UnlistedRegistry { lockfile: path.clone(), url };
        scope.caveats.extend(unlisted_registries.into_iter().map(unlisted));
        let [mut unproven, mut not_public, mut invalid] = [const { BTreeSet::new() }; 3];
        for pin in pins {
            let key = PackageKey::new(ecosystem, &pin.name);
            let version =
                ecosystem.check_name(&pin.name).ok().and(Version::exact(ecosystem, &pin.version));
            if is_excluded(&pin.name, excludes) {
                scope.packages.insert(key, Standing::Excluded);
            } else if pin.origin != Origin::Public && private.contains(&key) {
                if pin.origin != Origin::Local {
                    not_public.insert(excerpt(&pin.name));
                    let package =
                        version.map(|version| Package::new(ecosystem, &pin.name, version));
                    scope.offline_only.extend(package);
                }
                scope.packages.entry(key).or_insert(Standing::NotPublic);
            } else if let Some(version) = version {
                scope.allow(Package::new(ecosystem, &pin.name, version));
                if pin.origin == Origin::Unproven {
                    unproven.insert(pin.name);
                }
            } else {
                invalid.insert(excerpt(&pin.name));
            }
        }
        if !unproven.is_empty() {
            let names = Vec::from_iter(unproven);
            scope.caveats.push(Caveat::Unproven { lockfile: path.clone(), names });
        }
        if !not_public.is_empty() {
            let names = Vec::from_iter(not_public);
            scope.caveats.push(Caveat::NotPublic { lockfile: path.clone(), names });
        }
        if !invalid.is_empty() {
            let names = Vec::from_iter(invalid);
            scope.caveats.push(Caveat::Invalid { lockfile: path.clone(), names });
        }
        if !unpinned_lines.is_empty() {
            scope.caveats.push(Caveat::Unpinned { lockfile: path, lines: unpinned_lines });
        }
    }
}

fn is_excluded(name: &str, excludes: &[Pattern]) -> bool {
    let name = fold(name);
    let prefixes = name.match_indices('/').map(|(at, _)| &name[..at]).take(16);
    prefixes.chain([name.as_str()]).any(|prefix| excludes.iter().any(|glob| glob.matches(prefix)))
}

/// PowerShell saves `pip freeze > requirements.txt` as UTF-16, with a byte order mark.
fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_LOCKFILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_LOCKFILE_BYTES {
        return Err(std::io::Error::other("it is over the limit of 64 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
