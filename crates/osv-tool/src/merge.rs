//! Turns the records that hold a version into one finding for each flaw.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::advisory::Headline;
use crate::package::PackageKey;
use crate::ranges::{AffectedVersions, Verdict};
use crate::record::Record;
use crate::version::Version;
use crate::{Finding, Id};

/// What one record says about one package.
#[derive(Debug)]
pub(crate) struct Claim {
    pub id: Id,
    pub aliases: Vec<Id>,
    pub withdrawn: bool,
    pub versions: AffectedVersions,
    headline: Headline,
}

impl Claim {
    pub fn new(record: &Record, package: &PackageKey) -> Self {
        let entries: Vec<_> = record.entries_for(package).collect();
        Self {
            id: record.id.clone(),
            aliases: record.aliases().collect(),
            withdrawn: record.withdrawn.is_some(),
            headline: Headline::new(record, &entries),
            versions: AffectedVersions::new(package.ecosystem, entries.into_iter()),
        }
    }

    /// A record that OSV listed but did not hand over. It still makes the version affected.
    pub fn unread(id: Id) -> Self {
        Self {
            id,
            aliases: Vec::new(),
            withdrawn: false,
            versions: AffectedVersions::default(),
            headline: Headline::default(),
        }
    }

    fn ids(&self) -> impl Iterator<Item = &Id> {
        std::iter::once(&self.id).chain(&self.aliases)
    }
}

/// `claims` all hold `version`.
pub(crate) fn findings(claims: &[&Claim], version: &Version) -> Vec<Finding> {
    let mut findings: Vec<_> =
        flaws(claims).into_iter().map(|flaw| finding(flaw, version)).collect();
    findings.sort_unstable_by(|a, b| {
        let weight = |f: &Finding| (f.withdrawn, f.notice.is_some(), Reverse(f.severity));
        weight(a).cmp(&weight(b)).then_with(|| a.id.cmp(&b.id))
    });
    findings
}

/// Groups claims that share any id. Aliases are often listed one way only, or only through a CVE.
fn flaws<'a>(claims: &[&'a Claim]) -> Vec<Vec<&'a Claim>> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents: Vec<usize> = (0..claims.len()).collect();
    let mut first_with_id = HashMap::with_capacity(claims.len() * 2);
    for (at, claim) in claims.iter().enumerate() {
        for id in claim.ids() {
            let first = *first_with_id.entry(id).or_insert(at);
            let (ours, theirs) = (root(&mut parents, at), root(&mut parents, first));
            parents[ours] = theirs;
        }
    }
    let mut flaws = vec![Vec::new(); claims.len()];
    for (at, claim) in claims.iter().enumerate() {
        flaws[root(&mut parents, at)].push(*claim);
    }
    flaws.retain(|flaw| !flaw.is_empty());
    flaws
}

fn finding(mut flaw: Vec<&Claim>, version: &Version) -> Finding {
    flaw.sort_unstable_by_key(|claim| {
        let Headline { summary, severity, notice, .. } = &claim.headline;
        (claim.withdrawn, notice.is_some(), summary.is_empty(), Reverse(*severity), &claim.id)
    });
    let lead = flaw[0];
    let mut aliases: Vec<Id> =
        flaw.iter().flat_map(|claim| claim.ids()).filter(|id| **id != lead.id).cloned().collect();
    aliases.sort_unstable();
    aliases.dedup();

    // A withdrawn duplicate gives its ids to a record in force, and nothing else.
    flaw.retain(|claim| claim.withdrawn == lead.withdrawn);
    Finding {
        id: lead.id.clone(),
        aliases,
        summary: lead.headline.summary.clone(),
        severity: flaw.iter().filter_map(|claim| claim.headline.severity).max(),
        cvss: flaw.iter().find_map(|claim| claim.headline.cvss.clone()),
        fixed: fixes(&flaw, version),
        notice: lead.headline.notice,
        withdrawn: lead.withdrawn,
    }
}

/// Where records disagree, a version counts as a fix only if none of them still holds it.
fn fixes(flaw: &[&Claim], version: &Version) -> Vec<String> {
    const MAX_FIXES: usize = 16;
    let offers =
        flaw.iter().flat_map(|claim| claim.versions.fixes.iter().map(move |fix| (fix, *claim)));
    let mut offers: Vec<_> =
        offers.filter(|(fix, _)| version.rank.is_none() || fix.rank > version.rank).collect();
    offers.sort_by(|(a, _), (b, _)| a.rank.cmp(&b.rank));
    offers.dedup_by(|(a, _), (b, _)| a.is_same(b));
    let undisputed = offers.into_iter().filter(|(fix, by)| {
        flaw.iter().all(|claim| {
            std::ptr::eq(*claim, *by) || claim.versions.verdict(fix) != Verdict::Inside
        })
    });
    let mut fixes = Vec::new();
    for (fix, _) in undisputed.take(MAX_FIXES) {
        // Versions with no rank are not sorted, so their duplicates need not be neighbours.
        if !fixes.contains(&fix.text) {
            fixes.push(fix.text.clone());
        }
    }
    fixes
}
