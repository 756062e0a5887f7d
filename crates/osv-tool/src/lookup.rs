//! The two operations, and the scope check that comes before each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::merge::{self, Claim};
use crate::package::{Package, PackageKey};
use crate::version::Version;
use crate::{Advisory, Api, Database, Ecosystem, Gap, GetError, Id, Refusal, Report, Scope, go};

/// Looks up advisories in one source, within one scope.
///
/// Clones share the source, its request limit, and the ids that queries have returned.
#[derive(Clone, Debug)]
pub struct Osv {
    source: Arc<Source>,
    gate: Option<Arc<Gate>>,
}

#[derive(Debug)]
enum Source {
    Api(Api),
    Database(Box<Database>),
}

#[derive(Debug)]
struct Gate {
    scope: Scope,
    returned: Mutex<Returned>,
}

/// What the source itself has said, and so can be asked about without telling it anything new.
#[derive(Debug, Default)]
struct Returned {
    /// Each id, with the record to fetch for it: OSV does not follow aliases.
    records: HashMap<Id, Id>,
    fixes: HashMap<PackageKey, HashMap<String, Version>>,
}

/// What a source found for one version.
#[derive(Debug, Default)]
pub(crate) struct Found {
    pub claims: Vec<Arc<Claim>>,
    pub gaps: Vec<Gap>,
    /// The source has records for the package, at any version.
    pub knows_name: bool,
}

impl Osv {
    /// Asks the OSV service, about the packages in `scope` only.
    pub fn online(api: Api, scope: Scope) -> Self {
        Self::danger_online_unscoped(api).with_scope(scope)
    }

    /// Asks the OSV service about any package.
    ///
    /// # Security
    ///
    /// Whoever chooses the name, version or id can send that text to the service. Do not give this to an agent
    /// that has seen anything private.
    pub fn danger_online_unscoped(api: Api) -> Self {
        Self { source: Arc::new(Source::Api(api)), gate: None }
    }

    /// Answers from a local database, about any package. Nothing is sent anywhere.
    pub fn offline(database: Database) -> Self {
        Self { source: Arc::new(Source::Database(Box::new(database))), gate: None }
    }

    /// The same source under `scope`, in place of any earlier one, with no id returned yet.
    #[must_use]
    pub fn with_scope(self, mut scope: Scope) -> Self {
        if !self.is_online() {
            scope.admit_offline_only();
        }
        Self { gate: Some(Arc::new(Gate { scope, returned: Mutex::default() })), ..self }
    }

    /// The advisories for one exact version of a package.
    ///
    /// A Go package is looked up through the modules that could hold it, which [`Report::modules`] names.
    ///
    /// A failure of the source, or a version that is not exact, gives a report with a [`Gap`].
    ///
    /// # Errors
    ///
    /// A [`Refusal`] if the name is malformed or the package is out of scope. Nothing was sent.
    pub async fn query(
        &self,
        ecosystem: Ecosystem,
        name: &str,
        version: &str,
    ) -> Result<Report, Refusal> {
        ecosystem.check_name(name)?;
        let mut names = vec![name];
        if ecosystem == Ecosystem::Go {
            names.extend(go::enclosing_modules(name, version));
        }
        let locked = self.gate.as_ref().map(|gate| gate.locked(ecosystem, &names)).transpose()?;
        let mut report = Report {
            ecosystem,
            name: name.to_owned(),
            version: crate::error::excerpt(version),
            name_confirmed: locked.is_some(),
            modules: Vec::new(),
            findings: Vec::new(),
            gaps: Vec::new(),
        };
        let Some(exact) = Version::exact(ecosystem, version) else {
            report.gaps.push(Gap::InexactVersion(ecosystem));
            return Ok(report);
        };
        let packages = match self.gate.as_ref().zip(locked) {
            Some((gate, locked)) => vec![gate.admit(locked, &exact)?],
            None => names.iter().map(|name| Package::new(ecosystem, name, exact.clone())).collect(),
        };
        self.look_up(&packages, &mut report).await;
        Ok(report)
    }

    /// Fills in `report` with what the source says about any of `packages`, which are all at one version.
    async fn look_up(&self, packages: &[Package], report: &mut Report) {
        let answers = match &*self.source {
            Source::Api(api) => api.query(packages).await,
            Source::Database(database) => packages.iter().map(|it| database.query(it)).collect(),
        };
        let asked = PackageKey::new(report.ecosystem, &report.name);
        let mut claims: Vec<&Claim> = Vec::new();
        for (package, found) in packages.iter().zip(&answers) {
            if package.key() == asked {
                report.name.clone_from(&package.name);
            } else if self.is_scoped() || !found.claims.is_empty() {
                report.modules.push(package.name.clone());
            }
            if let Some(gate) = &self.gate {
                gate.returned().add(package, found);
            }
            report.name_confirmed |= found.knows_name;
            claims.extend(found.claims.iter().map(Arc::as_ref));
            for gap in &found.gaps {
                // A lockfile vouches for the spelling.
                let excused = self.is_scoped() && matches!(gap, Gap::SimilarName(_));
                if !excused && !report.gaps.contains(gap) {
                    report.gaps.push(gap.clone());
                }
            }
        }
        let version = &packages[0].version;
        report.findings = merge::findings(&claims, version);
        report.version.clone_from(&version.text);
    }

    /// One advisory. An alias that a query returned, or that the offline database knows, gives the record that
    /// lists it.
    ///
    /// # Errors
    ///
    /// [`GetError`] if there is a scope and no query has returned the id, if there is no such record, or if the
    /// source failed.
    pub async fn get(&self, id: &Id) -> Result<Advisory, GetError> {
        let fetched = match &self.gate {
            Some(gate) => {
                let record = gate.returned().records.get(id).cloned();
                record.ok_or_else(|| Refusal::IdNotReturned(id.clone()))?
            }
            None => id.clone(),
        };
        let record = match &*self.source {
            Source::Api(api) => api.record(&fetched).await?,
            Source::Database(database) => database.record(&fetched)?,
        };
        record.as_ref().map(Advisory::new).ok_or_else(|| GetError::NotFound(id.clone()))
    }

    pub(crate) fn is_online(&self) -> bool {
        matches!(*self.source, Source::Api(_))
    }

    pub(crate) fn is_scoped(&self) -> bool {
        self.gate.is_some()
    }
}

impl Gate {
    /// The locked versions of the first of `names` that a lockfile has.
    fn locked(&self, ecosystem: Ecosystem, names: &[&str]) -> Result<&[Package], Refusal> {
        let named = names.iter().find(|name| self.scope.names(ecosystem, name));
        self.scope.locked(ecosystem, named.unwrap_or(&names[0]))
    }

    /// The package in the lockfile's spelling, never the caller's: letter case, zeros and build labels could all
    /// carry data out.
    fn admit(&self, locked: &[Package], asked: &Version) -> Result<Package, Refusal> {
        if let Some(package) = locked.iter().find(|package| package.version.is_same(asked)) {
            return Ok(package.clone());
        }
        let any = &locked[0];
        let returned = self.returned();
        let mut fixes = returned.fixes.get(&any.key()).into_iter().flat_map(HashMap::values);
        match fixes.find(|fix| fix.is_same(asked)) {
            Some(fix) => Ok(Package { version: fix.clone(), ..any.clone() }),
            None => Err(Refusal::VersionNotLocked {
                package: format!("{} {}", any.ecosystem, any.name),
                locked: locked.iter().map(|package| package.version.text.clone()).collect(),
            }),
        }
    }

    fn returned(&self) -> MutexGuard<'_, Returned> {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Returned {
    fn add(&mut self, package: &Package, Found { claims, gaps, .. }: &Found) {
        for gap in gaps {
            if let Gap::UndecidedRange(id) = gap {
                self.records.insert(id.clone(), id.clone());
            }
        }
        let fixes = self.fixes.entry(package.key()).or_default();
        for claim in claims {
            self.records.insert(claim.id.clone(), claim.id.clone());
            for fix in &claim.versions.fixes {
                if !fixes.contains_key(&fix.text) {
                    fixes.extend(
                        Version::exact(package.ecosystem, &fix.text).map(|v| (fix.text.clone(), v)),
                    );
                }
            }
        }
        for withdrawn in [false, true] {
            for claim in claims.iter().filter(|claim| claim.withdrawn == withdrawn) {
                for alias in &claim.aliases {
                    self.records.entry(alias.clone()).or_insert_with(|| claim.id.clone());
                }
            }
        }
    }
}
