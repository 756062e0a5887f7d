//! The sites that hold a grant, each with the hash of its token.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use fumehood_contain::{Existing, RelPath, Root};
use serde::{Deserialize, Serialize};

use crate::private_file::{self, StoreError};
use crate::{Origin, Token, TokenHash, lock};

/// A store of hashed tokens, one for each origin. Clones share it.
///
/// # Security
///
/// Only SHA-256 hashes are kept, so the file lets nobody call in. It is read once, and belongs to
/// one process at a time: other programs should ask that process to make changes.
#[derive(Debug, Clone)]
pub struct Sites(Arc<Mutex<Store>>);

/// A site that holds a grant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// Who it is.
    pub origin: Origin,
    /// When its token was issued, in seconds since 1970 (UTC).
    pub granted_at: u64,
}

#[derive(Debug)]
struct Store {
    grants: BTreeMap<Origin, Grant>,
    file: Option<(Root, RelPath)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Grant {
    token_sha256: TokenHash,
    granted_at: u64,
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    sites: BTreeMap<Origin, Grant>,
}

impl Sites {
    /// A store that lasts as long as the process.
    pub fn in_memory() -> Self {
        Self(Arc::new(Mutex::new(Store { grants: BTreeMap::new(), file: None })))
    }

    /// A store kept in a file with mode 0600, which is made at the first grant. A file that other
    /// users can reach, or that is damaged, is refused and left alone.
    pub fn open(root: &Root, path: &RelPath) -> Result<Self, StoreError> {
        let grants = private_file::load::<File>(root, path)?.map(|file| file.sites);
        let file = Some((root.try_clone()?, path.clone()));
        Ok(Self(Arc::new(Mutex::new(Store { grants: grants.unwrap_or_default(), file }))))
    }

    /// Makes a token for `origin`, which replaces its last one. It cannot be had again.
    pub fn grant(&self, origin: &Origin) -> Result<Token, StoreError> {
        let token = Token::generate();
        let granted_at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut store = lock(&self.0);
        let mut grants = store.grants.clone();
        grants.insert(origin.clone(), Grant { token_sha256: token.hash(), granted_at });
        store.commit(grants)?;
        Ok(token)
    }

    /// Ends the grant of `origin`, and says whether it had one. After an error it still stands.
    pub fn revoke(&self, origin: &Origin) -> Result<bool, StoreError> {
        let mut store = lock(&self.0);
        let mut grants = store.grants.clone();
        match grants.remove(origin) {
            Some(_) => store.commit(grants).map(|()| true),
            None => Ok(false),
        }
    }

    /// The site that `token` was issued to.
    pub fn holder(&self, token: impl AsRef<[u8]>) -> Option<Origin> {
        let hash = TokenHash::of(token);
        let store = lock(&self.0);
        let (origin, _) = store.grants.iter().find(|(_, grant)| grant.token_sha256 == hash)?;
        Some(origin.clone())
    }

    /// Whether `origin` holds a grant.
    pub fn contains(&self, origin: &Origin) -> bool {
        lock(&self.0).grants.contains_key(origin)
    }

    /// Every site with a grant, sorted by origin.
    pub fn list(&self) -> Vec<Site> {
        let site = |(origin, grant): (&Origin, &Grant)| Site {
            origin: origin.clone(),
            granted_at: grant.granted_at,
        };
        lock(&self.0).grants.iter().map(site).collect()
    }
}

impl Store {
    /// The file changes first, so that a restart never undoes what a caller was told.
    fn commit(&mut self, sites: BTreeMap<Origin, Grant>) -> Result<(), StoreError> {
        let contents = File { version: 1, sites };
        if let Some((root, path)) = &self.file {
            private_file::save(root, path, &contents, Existing::Replace)?;
        }
        self.grants = contents.sites;
        Ok(())
    }
}
