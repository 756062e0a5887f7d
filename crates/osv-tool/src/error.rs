//! Why a lookup was refused or could not be finished.

use std::time::Duration;

use serde::Serialize;

use crate::{Ecosystem, Id};

/// Text that is not what it has to be. Each variant holds a short, escaped excerpt of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidInput {
    /// Not one of [`Ecosystem::ALL`].
    #[error("`{0}` is not a supported ecosystem; use one of {all}", all = ecosystems())]
    Ecosystem(String),
    /// Not a package name in that ecosystem.
    #[error("`{name}` is not a valid {ecosystem} package name")]
    #[non_exhaustive]
    Name {
        /// Whose rules it breaks.
        ecosystem: Ecosystem,
        /// The name.
        name: String,
    },
    /// Not an [`Id`].
    #[error("`{0}` is not an advisory id, which has at most 100 letters, digits and `-_.:`")]
    Id(String),
}

/// A question that was not put to the source. Nothing was sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The name is malformed.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    /// No lockfile names the package.
    #[error("{0} is out of scope: no lockfile names it")]
    NotLocked(String),
    /// A lockfile takes the package from a path, a repository or a registry that is not known to be public.
    #[error(
        "{0} is out of scope: its lockfile does not take it from a registry known to be public"
    )]
    NotPublic(String),
    /// The package is on the exclude list.
    #[error("{0} is out of scope: it is on the exclude list")]
    Excluded(String),
    /// The package is in scope, but at other versions.
    #[error(
        "that version of {package} is out of scope: ask about a locked one ({}), or a fixed version that a query gave",
        crate::text::list(locked, 8)
    )]
    #[non_exhaustive]
    VersionNotLocked {
        /// The ecosystem and name.
        package: String,
        /// The versions in the lockfiles.
        locked: Vec<String>,
    },
    /// No query has returned the id.
    #[error(
        "{0} is out of scope: with lockfiles, only an id that an earlier query returned can be fetched"
    )]
    IdNotReturned(Id),
}

/// Why an answer is not whole. A report with a gap is never clean.
///
/// No variant holds prose from a server or a record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gap {
    /// The version is a range, a tag or malformed. OSV would answer it with an empty list.
    #[error(
        "the version is not one exact {0} version; give the installed version, not a range or a tag"
    )]
    InexactVersion(Ecosystem),
    /// The client stopped waiting for a request, or for the whole query.
    #[error(
        "this client stopped waiting at its time limit of {:?}; OSV may only be slow",
        Duration::from_millis(*milliseconds)
    )]
    #[non_exhaustive]
    TimedOut {
        /// The limit that was reached.
        milliseconds: u64,
    },
    /// A reply was over the size limit.
    #[error("a reply from OSV was over 2 MiB")]
    ReplyTooLarge,
    /// A reply's status was not 200. Redirects are among these: none is followed.
    #[error("OSV answered with HTTP status {0}{hint}", hint = status_hint(*.0))]
    HttpStatus(u16),
    /// The connection failed or was refused by the guarded client.
    #[error("OSV could not be reached: {0}")]
    Unreachable(String),
    /// A reply did not have the documented shape.
    #[error("a reply from OSV was not in the documented format")]
    MalformedReply,
    /// The pages did not end, or held more advisories than one query fetches.
    #[error("OSV's list of advisories did not end within the paging limits")]
    PagingLimit,
    /// The client has made as many requests as it may.
    #[error("the limit of {0} requests to OSV is used up")]
    RequestLimit(u32),
    /// The database was not exported for this ecosystem.
    #[error("the offline database holds no export for {0}; add {0}/all.zip")]
    EcosystemNotInDatabase(Ecosystem),
    /// The offline source cannot order this ecosystem's versions.
    #[error("{0} ranges cannot be evaluated offline; only crates.io, npm, PyPI and Go can")]
    EcosystemNotEvaluated(Ecosystem),
    /// A record names the package, but with no range that can be evaluated.
    #[error("{0} names the package, but its ranges cannot be evaluated")]
    UndecidedRange(Id),
    /// The database has no such package, but has one that differs only in case or separators.
    #[error("the database has no such package, but has advisories for `{0}`; check the spelling")]
    SimilarName(String),
    /// A record could not be read back from the database.
    #[error("the offline database changed or is damaged; open it again: {0}")]
    DatabaseUnreadable(String),
}

impl Gap {
    pub(crate) fn timed_out(limit: Duration) -> Self {
        Self::TimedOut { milliseconds: limit.as_millis().try_into().unwrap_or(u64::MAX) }
    }
}

/// Why [`Osv::get`](crate::Osv::get) gave no advisory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GetError {
    /// The id is out of scope.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The source has no such record.
    #[error("no advisory has the id {0}; ids are case-sensitive")]
    NotFound(Id),
    /// The source could not say.
    #[error(transparent)]
    Incomplete(#[from] Gap),
}

/// Enough of a rejected input to recognise it, safe to print.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(MAX_CHARS).flat_map(char::escape_default).collect();
    if chars.next().is_some() { start + "..." } else { start }
}

fn ecosystems() -> String {
    Ecosystem::ALL.iter().map(|ecosystem| ecosystem.as_str()).collect::<Vec<_>>().join(", ")
}

fn status_hint(status: u16) -> &'static str {
    match status {
        300..400 => ", a redirect, which is never followed",
        429 | 500.. => "; try again later",
        _ => "",
    }
}
