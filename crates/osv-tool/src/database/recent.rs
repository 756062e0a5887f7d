//! Keeps the parsed records of the packages that were asked about lately.

use std::collections::HashMap;
use std::sync::Arc;

use crate::merge::Claim;
use crate::package::PackageKey;

/// In parsed versions, of which one takes some 100 bytes.
const MAX_WEIGHT: usize = 400_000;
/// What a record's ids and summary take, in the same unit.
const RECORD_WEIGHT: usize = 10;

/// All that the database says about one package.
#[derive(Debug, Default)]
pub(super) struct PackageRecords {
    pub claims: Vec<Arc<Claim>>,
    /// Another package's name, which differs only in case or separators.
    pub similar_name: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Recent {
    packages: HashMap<PackageKey, Arc<PackageRecords>>,
    weight: usize,
}

impl Recent {
    pub fn get(&self, package: &PackageKey) -> Option<Arc<PackageRecords>> {
        self.packages.get(package).cloned()
    }

    /// Starts afresh when full: reading a package again is too cheap to repay an eviction order.
    pub fn insert(&mut self, package: PackageKey, records: Arc<PackageRecords>) {
        let claims = records.claims.iter().map(|claim| RECORD_WEIGHT + claim.versions.weight());
        let weight = RECORD_WEIGHT + claims.sum::<usize>();
        if self.weight + weight > MAX_WEIGHT {
            *self = Self::default();
        }
        self.weight += weight;
        self.packages.insert(package, records);
    }
}
