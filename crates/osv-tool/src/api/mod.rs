//! The online source.
//!
//! A page of whole records can pass 10 MB, so a query lists ids and then fetches each record.

mod builder;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use builder::{ApiBuilder, BaseUrlError};
use fumehood_egress::{Client, ClientError, Request};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::lookup::Found;
use crate::merge::Claim;
use crate::package::Package;
use crate::record::Record;
use crate::{Gap, Id};

const MAX_PAGES: usize = 20;
const MAX_ADVISORIES: usize = 2_000;
/// The service can give a token again when it ran out of time without finding anything.
const MAX_USES_OF_A_TOKEN: usize = 3;
const CONCURRENT_FETCHES: usize = 8;

/// A client that can reach the OSV API and no other host. Hand it to [`Osv::online`](crate::Osv::online).
///
/// It follows no redirect, never retries, and takes at most 2 MiB from a reply.
#[derive(Debug)]
pub struct Api {
    client: Client,
    base_url: String,
    query_timeout: Duration,
    max_requests: u32,
    requests_left: AtomicU32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    results: [Page; 1],
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    vulns: Vec<Listed>,
    #[serde(default)]
    next_page_token: String,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Listed {
    id: Id,
}

impl Api {
    /// Starts from the public service and the default limits.
    pub fn builder() -> ApiBuilder {
        ApiBuilder::default()
    }

    /// Asks about each of `packages` in turn, within one time limit. It stops after the first that has a gap.
    pub(crate) async fn query(&self, packages: &[Package]) -> Vec<Found> {
        let started = Instant::now();
        let mut answers = Vec::new();
        for package in packages {
            let time_left = self.query_timeout.saturating_sub(started.elapsed());
            let found = self.query_one(package, time_left).await;
            let failed = !found.gaps.is_empty();
            answers.push(found);
            if failed {
                break;
            }
        }
        answers
    }

    async fn query_one(&self, package: &Package, time_left: Duration) -> Found {
        let mut unread = BTreeSet::new();
        let mut found = Found::default();
        let search = async {
            let listed = self.list(package, &mut unread).await;
            found.gaps.extend(listed.err());
            self.fetch(package, &mut unread, &mut found).await;
        };
        if tokio::time::timeout(time_left, search).await.is_err() {
            found.gaps.push(Gap::timed_out(self.query_timeout));
        }
        found.claims.extend(unread.into_iter().map(|id| Arc::new(Claim::unread(id))));
        found.knows_name = !found.claims.is_empty();
        found
    }

    pub(crate) async fn record(&self, id: &Id) -> Result<Option<Record>, Gap> {
        match self.send(self.client.get(&format!("{}/v1/vulns/{id}", self.base_url))).await {
            Ok(body) => Record::parse(&body)
                .ok()
                .filter(|record| record.id == *id)
                .map(Some)
                .ok_or(Gap::MalformedReply),
            Err(Gap::HttpStatus(404)) => Ok(None),
            Err(gap) => Err(gap),
        }
    }

    /// Adds to `ids` as it goes, so that a failure keeps what was found before it.
    async fn list(&self, package: &Package, ids: &mut BTreeSet<Id>) -> Result<(), Gap> {
        let mut query = json!({
            "package": { "ecosystem": package.ecosystem, "name": package.name },
            "version": package.version.text,
        });
        let mut token_uses = HashMap::<String, usize>::new();
        for _ in 0..MAX_PAGES {
            let request = self.client.post(&format!("{}/v1/querybatch", self.base_url));
            let request = request.header("content-type", "application/json");
            let body = self.send(request.body(json!({ "queries": [&query] }).to_string())).await?;
            let Batch { results: [page] } =
                serde_json::from_slice(&body).map_err(|_| Gap::MalformedReply)?;
            for listed in page.vulns {
                if ids.len() == MAX_ADVISORIES {
                    return Err(Gap::PagingLimit);
                }
                ids.insert(listed.id);
            }
            // No match is an empty object, so an error or a renamed field would look like one.
            if !page.unknown.is_empty() {
                return Err(Gap::MalformedReply);
            }
            if page.next_page_token.is_empty() {
                return Ok(());
            }
            query["page_token"] = page.next_page_token.as_str().into();
            let uses = token_uses.entry(page.next_page_token).or_default();
            *uses += 1;
            if *uses > MAX_USES_OF_A_TOKEN {
                break;
            }
        }
        Err(Gap::PagingLimit)
    }

    /// Moves each id whose record arrives from `unread` to `found`.
    async fn fetch(&self, package: &Package, unread: &mut BTreeSet<Id>, found: &mut Found) {
        let key = package.key();
        let records = stream::iter(unread.clone()).map(|id| async move { self.record(&id).await });
        let mut records = records.buffer_unordered(CONCURRENT_FETCHES);
        while let Some(outcome) = records.next().await {
            match outcome.and_then(|record| record.ok_or(Gap::HttpStatus(404))) {
                Ok(record) => {
                    unread.remove(&record.id);
                    found.claims.push(Arc::new(Claim::new(&record, &key)));
                }
                Err(gap) => {
                    let of_one_record = matches!(
                        gap,
                        Gap::ReplyTooLarge | Gap::MalformedReply | Gap::HttpStatus(404)
                    );
                    if !found.gaps.contains(&gap) {
                        found.gaps.push(gap);
                    }
                    // A service in trouble is not helped by hundreds more requests.
                    if !of_one_record {
                        return;
                    }
                }
            }
        }
    }

    async fn send(&self, request: Request<'_>) -> Result<Vec<u8>, Gap> {
        let spend = self
            .requests_left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        spend.map_err(|_| Gap::RequestLimit(self.max_requests))?;
        let request = request.header("user-agent", concat!("fumehood/", env!("CARGO_PKG_VERSION")));
        match request.header("accept", "application/json").send().await {
            Ok(reply) if reply.status == 200 => Ok(reply.body),
            Ok(reply) => Err(Gap::HttpStatus(reply.status.as_u16())),
            Err(ClientError::TimedOut(limit)) => Err(Gap::timed_out(limit)),
            Err(ClientError::TooLarge(_)) => Err(Gap::ReplyTooLarge),
            Err(error) => Err(Gap::Unreachable(crate::text::line(&error.to_string(), 200))),
        }
    }
}
