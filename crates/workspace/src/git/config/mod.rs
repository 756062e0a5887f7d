//! Git's config: its settings, and the files that they come from.

mod syntax;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

pub use self::syntax::{parse, write};

/// Git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
/// Includes can fan out.
const MAX_FILES: usize = 100;
const MAX_BYTES: usize = 8 << 20;
const MAX_KEYS_SHOWN: usize = 20;

/// Follows every `includeIf`.
pub(crate) const EVERY_INCLUDE: Applies<'static> = &|_, _| true;
/// Follows no `includeIf`.
pub(crate) const PLAIN_INCLUDES: Applies<'static> = &|_, _| false;

/// One key with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// In lower case.
    pub section: String,
    /// As it was written.
    pub subsection: Option<Vec<u8>>,
    /// In lower case.
    pub key: String,
    /// Without its quotes and escapes.
    pub value: Vec<u8>,
}

/// Settings in the order that git reads them.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) settings: Vec<Setting>,
    /// The files that they come from, or would if those existed.
    pub(crate) files: Vec<PathBuf>,
    /// The size of those files.
    pub(crate) bytes: usize,
}

/// A config whose settings are not all known. One of them could name hooks anywhere.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ConfigError {
    #[error(
        "the git config {path:?} does not parse, so the hooks that it names cannot be protected; correct or remove it"
    )]
    Syntax { path: PathBuf },
    #[error("cannot read the git config {path:?}: {cause}; correct or remove it")]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "the git config {path:?} is included over 10 deep, or is one of over 100 files; remove some includes"
    )]
    TooManyIncludes { path: PathBuf },
    #[error("the repositories have over 8 MiB of git config; remove some, or search less deeply")]
    TooLarge,
}

/// Whether an `includeIf` with this condition, in this file, applies.
pub(crate) type Applies<'a> = &'a dyn Fn(&[u8], &Path) -> bool;

impl Setting {
    pub(crate) fn new(
        section: &str,
        subsection: Option<&[u8]>,
        key: &str,
        value: impl AsRef<OsStr>,
    ) -> Self {
        Self {
            section: section.into(),
            subsection: subsection.map(Vec::from),
            key: key.into(),
            value: value.as_ref().as_bytes().to_vec(),
        }
    }

    pub(crate) fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    /// The value as a path, with `~/` expanded.
    pub(crate) fn path(&self, home: &Path) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(&self.value));
        match path.strip_prefix("~") {
            Ok(rest) => home.join(rest),
            Err(_) => path.to_owned(),
        }
    }
}

impl Config {
    /// An empty config that shares its size limit with others, which have used `bytes` of it.
    pub(crate) fn after(bytes: usize) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Adds a file and those that it includes.
    pub(crate) fn add(
        &mut self,
        file: &Path,
        home: &Path,
        applies: Applies<'_>,
    ) -> Result<(), ConfigError> {
        self.add_nested(file, home, applies, 0)
    }

    pub(crate) fn all(
        &self,
        section: &str,
        key: &str,
    ) -> impl DoubleEndedIterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.is(section, key))
    }

    /// The setting that git goes by.
    pub(crate) fn last(&self, section: &str, key: &str) -> Option<&Setting> {
        self.all(section, key).next_back()
    }

    fn add_nested(
        &mut self,
        file: &Path,
        home: &Path,
        applies: Applies<'_>,
        depth: usize,
    ) -> Result<(), ConfigError> {
        if depth > MAX_INCLUDE_DEPTH || self.files.len() >= MAX_FILES {
            return Err(ConfigError::TooManyIncludes { path: file.to_owned() });
        }
        self.files.push(file.to_owned());
        let text = read(file)?;
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err(ConfigError::TooLarge);
        }
        for setting in parse(&text).ok_or_else(|| ConfigError::Syntax { path: file.to_owned() })? {
            match (&*setting.section, &setting.subsection, &*setting.key) {
                ("includeif", Some(condition), "path") if !applies(condition, file) => {}
                ("include", None, "path") | ("includeif", Some(_), "path") => {
                    let included = file.parent().unwrap_or(file).join(setting.path(home));
                    self.add_nested(&included, home, applies, depth + 1)?;
                }
                _ => self.settings.push(setting),
            }
        }
        Ok(())
    }
}

/// The first few of the settings' names, sorted, to show the user.
pub(crate) fn key_names(settings: &[Setting]) -> Vec<String> {
    let names: BTreeSet<_> =
        settings.iter().map(|setting| format!("{}.{}", setting.section, setting.key)).collect();
    names.into_iter().take(MAX_KEYS_SHOWN).collect()
}

/// A file from which git could not read any settings either counts as empty.
fn read(file: &Path) -> Result<Vec<u8>, ConfigError> {
    super::try_read(file, super::MAX_TEXT_BYTES).or_else(|cause| {
        match Errno::from_io_error(&cause) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::INVAL) => {
                Ok(Vec::new())
            }
            _ => Err(ConfigError::Read { path: file.to_owned(), cause }),
        }
    })
}
