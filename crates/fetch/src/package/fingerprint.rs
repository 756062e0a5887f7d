//! Whether installed files are still those that were checked.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Changes when any file beneath some paths is written, added, removed or renamed. It prints as `v1 `
/// and 64 digits, which later releases compute in the same way.
///
/// # Security
///
/// Sizes and change times stand in for contents, so that hundreds of megabytes can be checked before
/// each use. Only root can set a change time. Copying or moving the files changes it too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    /// `context` is whatever else must stay the same, such as the text of a program's settings.
    /// Symlinks beneath the paths are not followed.
    pub fn of(
        context: impl AsRef<[u8]>,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> io::Result<Self> {
        let mut hash = Sha256::new_with_prefix(context);
        for top in paths {
            for entry in WalkDir::new(top).sort_by_file_name() {
                let entry = entry?;
                let file = entry.metadata()?;
                hash.update(entry.path().as_os_str().as_bytes());
                hash.update(format!("\0{} {} {}\0", file.len(), file.ctime(), file.ctime_nsec()));
            }
        }
        let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self(format!("v1 {digits}")))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
