//! Decides whether a record's entries hold a version.

use std::collections::BTreeMap;

use crate::Ecosystem;
use crate::record::{Entry, Range};
use crate::version::{Order, Rank, Version};

/// Ordered so that the greatest verdict of several is the verdict of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Outside,
    Undecided,
    Inside,
}

/// The versions of one package that one record calls affected, parsed once.
#[derive(Debug, Default)]
pub(crate) struct AffectedVersions {
    listed: Vec<Rank>,
    listed_unranked: Vec<String>,
    timelines: Vec<Timeline>,
    /// Some entry says something that cannot be evaluated.
    partial: bool,
    /// The `fixed` events that are versions, and that no other range of the record holds.
    pub fixes: Vec<Version>,
}

/// One range's events, grouped by version and sorted.
#[derive(Debug)]
struct Timeline {
    /// `Some` when the range is not in the ecosystem's own order.
    foreign_order: Option<Order>,
    points: Vec<(Rank, Point)>,
    /// The highest `limit`; versions from it upward are outside.
    limit: Option<Rank>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Point {
    introduced: usize,
    fixed: usize,
    last_affected: usize,
}

impl AffectedVersions {
    pub fn new<'a>(ecosystem: Ecosystem, entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut all = Self::default();
        for entry in entries {
            all.add(ecosystem, entry);
        }
        all.drop_implied_versions();
        all.listed.sort_unstable();
        all.drop_false_fixes();
        all
    }

    /// Most listed versions repeat what the ranges say, and would take most of a query's time and memory.
    fn drop_implied_versions(&mut self) {
        // Each listed version is checked against every point.
        const MAX_POINTS: usize = 64;
        if self.points() <= MAX_POINTS {
            let timelines =
                self.timelines.iter().filter(|timeline| timeline.foreign_order.is_none());
            self.listed.retain(|rank| !timelines.clone().any(|timeline| timeline.holds(rank)));
            self.listed.shrink_to_fit();
        }
    }

    fn drop_false_fixes(&mut self) {
        const MAX_FIXES: usize = 256;
        let fixes = std::mem::take(&mut self.fixes).into_iter().take(MAX_FIXES);
        self.fixes = fixes.filter(|fix| self.verdict(fix) != Verdict::Inside).collect();
    }

    fn points(&self) -> usize {
        self.timelines.iter().map(|timeline| timeline.points.len()).sum()
    }

    fn add(&mut self, ecosystem: Ecosystem, entry: &Entry) {
        let own_order = Order::of(ecosystem);
        for text in &entry.versions {
            match own_order.and_then(|order| order.rank(text)) {
                Some(rank) => self.listed.push(rank.without_local()),
                None => self.listed_unranked.push(text.clone()),
            }
        }
        // A git range needs the repository's history. OSV lists the versions that it holds instead.
        let mut ranges = entry.ranges.iter().filter(|range| range.kind != "GIT").peekable();
        if ranges.peek().is_none() {
            let ranked = |text: &String| own_order.and_then(|order| order.rank(text)).is_some();
            self.partial |= !entry.versions.iter().any(ranked);
        }
        for range in ranges {
            match Timeline::new(range, own_order) {
                Some(timeline) => self.timelines.push(timeline),
                None => self.partial = true,
            }
            if own_order == Some(Order::Pep440) {
                // `1.0+cpu` is asked about as `1.0`, which is below a range that starts at it.
                let starts = range.events.iter().filter_map(|event| event.introduced.as_deref());
                let labelled = starts.filter(|text| text.contains('+'));
                let ranks = labelled.filter_map(|text| Order::Pep440.rank(text));
                self.listed.extend(ranks.map(Rank::without_local));
            }
            let fixes = range.events.iter().filter_map(|event| event.fixed.as_deref());
            self.fixes.extend(fixes.filter_map(|text| {
                Version::exact(ecosystem, text).or_else(|| {
                    Some(Version { text: text.to_owned(), rank: Some(own_order?.rank(text)?) })
                })
            }));
        }
    }

    pub fn verdict(&self, version: &Version) -> Verdict {
        let listed =
            version.rank.as_ref().is_some_and(|rank| self.listed.binary_search(rank).is_ok());
        if listed || self.listed_unranked.contains(&version.text) {
            return Verdict::Inside;
        }
        let least = if self.partial { Verdict::Undecided } else { Verdict::Outside };
        self.timelines.iter().map(|timeline| timeline.verdict(version)).fold(least, Ord::max)
    }

    /// Roughly how many parsed versions this holds.
    pub fn weight(&self) -> usize {
        self.listed.len() + self.listed_unranked.len() + self.points() + self.fixes.len()
    }
}

impl Timeline {
    fn new(range: &Range, own_order: Option<Order>) -> Option<Self> {
        let order = match range.kind.as_str() {
            "SEMVER" => Order::SemVer,
            "ECOSYSTEM" => own_order?,
            _ => return None,
        };
        let mut points = BTreeMap::<Rank, Point>::new();
        let (mut limit, mut unlimited) = (None, false);
        for event in &range.events {
            if let Some(text) = &event.introduced {
                let rank = if text == "0" { Rank::Lowest } else { order.rank(text)? };
                points.entry(rank).or_default().introduced += 1;
            }
            if let Some(text) = &event.fixed {
                points.entry(order.rank(text)?).or_default().fixed += 1;
            }
            if let Some(text) = &event.last_affected {
                points.entry(order.rank(text)?).or_default().last_affected += 1;
            }
            match event.limit.as_deref() {
                Some("*") => unlimited = true,
                Some(text) => limit = limit.max(Some(order.rank(text)?)),
                None => {}
            }
        }
        points.values().any(|point| point.introduced > 0).then(|| Self {
            foreign_order: (Some(order) != own_order).then_some(order),
            points: points.into_iter().collect(),
            limit: limit.filter(|_| !unlimited),
        })
    }

    fn verdict(&self, version: &Version) -> Verdict {
        let holds = match self.foreign_order {
            Some(order) => order.rank(&version.text).map(|rank| self.holds(&rank)),
            None => version.rank.as_ref().map(|rank| self.holds(rank)),
        };
        match holds {
            Some(true) => Verdict::Inside,
            Some(false) => Verdict::Outside,
            None => Verdict::Undecided,
        }
    }

    fn holds(&self, rank: &Rank) -> bool {
        let mut open = 0;
        for (at, point) in self.points.iter().take_while(|(at, _)| at <= rank) {
            let closed = point.fixed + if at < rank { point.last_affected } else { 0 };
            open = match point.introduced {
                0 if closed > 0 => 0,
                // Intervals can meet at one version, or start and end there. Counting gives the same answer in
                // whichever order those events were written.
                opened => (open + opened).saturating_sub(closed),
            };
        }
        open > 0 && self.limit.as_ref().is_none_or(|limit| rank < limit)
    }
}
