//! From a fetched commit to the text of its review.

mod advisories;
mod agent;
mod lockfiles;
mod prompt;
mod scan;
mod settings;

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use fumehood::checkout::{CheckoutError, CommitId, Repository};
use fumehood::contain::{RelPath, Root};
use fumehood::frame::Untrusted;
use fumehood::redact::Redactor;
use review_bot::config::{self, Config};
use review_bot::draft::Draft;
use review_bot::findings::{self, Finding, Report};
use review_bot::selection::Selection;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use self::advisories::Lookup;
pub use self::advisories::{OsvArgs, Package};
pub use self::agent::model_access;
pub use self::settings::{Args, Reviewer};
use crate::log_line;

const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A pull request, or a local branch.
pub struct Proposal {
    pub title: Untrusted<String>,
    pub body: Untrusted<String>,
    pub base: CommitId,
    pub head: CommitId,
    /// Each changed path, and its patch if it has one.
    pub files: Vec<(String, Option<String>)>,
    /// Changed files that GitHub would not list.
    pub unlisted_files: usize,
}

/// What is saved before anything is posted.
#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub draft: Draft,
    pub fingerprints: Vec<String>,
    /// The draft only says why there is no review.
    pub is_notice: bool,
    /// The public packages in the base commit's lockfiles, if they were read.
    #[serde(skip)]
    pub packages: Option<Vec<Package>>,
}

/// A failure that no retry would mend, in words that can be shown on the pull request.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreviewable(pub String);

/// The config of a fetched commit, which must be a trusted one.
pub async fn config_at(repository: &Repository, base: &CommitId) -> Result<Config> {
    let (path, cap) = (RelPath::new(config::FILE)?, config::MAX_BYTES as u64);
    let parsed = match repository.read(base, &path, cap).await {
        Err(error @ CheckoutError::TooLarge { .. }) => Err(format!("{}: {error}", config::FILE)),
        bytes => Config::parse(&bytes?.unwrap_or_default()).map_err(|error| error.to_string()),
    };
    Ok(parsed.map_err(Unreviewable)?)
}

impl Reviewer {
    /// Findings whose fingerprint is in `published` are left out.
    pub async fn review(
        &self,
        repository: Repository,
        mut proposal: Proposal,
        config: &Config,
        published: &HashSet<String>,
        secrets: &Redactor,
    ) -> Result<Reviewed> {
        let (cleaner, mut notes) = (self.cleaner(secrets), Vec::new());
        let changed_in_base = lockfiles::changed_in_base(&repository, &proposal).await?;
        let Selection { diff, skipped, .. } =
            Selection::of(std::mem::take(&mut proposal.files), config);
        if proposal.unlisted_files > 0 {
            let count = proposal.unlisted_files;
            notes.push(format!("Files not reviewed because GitHub does not list them: {count}."));
        }
        if diff.is_empty() {
            notes.push("No file was left to review.".into());
            let draft = Draft::new(Report::default(), 0, notes, &skipped, &cleaner)?;
            return Ok(Reviewed {
                draft,
                fingerprints: Vec::new(),
                is_notice: false,
                packages: None,
            });
        }

        let (launcher, access) = self.launcher(config)?;
        let checkout = repository.check_out(&proposal.head).await?;
        let files = Root::open(checkout.path())?;
        let mut hints = Vec::new();
        if let Some(scanner) = self.scanner.as_ref().filter(|_| config.sast) {
            match scanner.scan(self.policy.clone(), checkout.path(), &diff).await {
                Ok(found) => hints = found,
                Err(error) => {
                    log_line(cleaner.plain(&format!("{error:#}"), 1000));
                    notes.push("The scanner failed, so this review had no hints from it.".into());
                }
            }
        }
        let Lookup { osv, packages, unchecked } = block_in_place(|| {
            self.advisories.for_review(checkout.path(), &changed_in_base, &cleaner)
        })?;
        notes.extend(unchecked);
        let prompt = prompt::write(&proposal, &diff, &hints, &config.instructions)?;
        let answer = self.ask(launcher.osv(osv), access, checkout.path(), &prompt, secrets).await?;

        block_in_place(|| {
            let mut report = findings::parse(answer.as_bytes(), &diff, &cleaner)?;
            let fingerprint =
                |it: &Finding| it.fingerprint(&line_of(&files, it).unwrap_or_default());
            report.findings.retain(|finding| {
                finding.severity >= config.min_severity && !config.ignore.matches(&finding.path)
            });
            let mut seen = HashSet::new();
            report.findings.retain(|it| seen.insert((fingerprint(it), it.line, it.severity as u8)));
            let count = report.findings.len();
            report.findings.retain(|finding| !published.contains(&fingerprint(finding)));
            let repeats = count - report.findings.len();
            if repeats > 0 {
                notes.push(format!("Findings already reported, and not repeated: {repeats}."));
            }
            let draft = Draft::new(report, config.max_comments, notes, &skipped, &cleaner)?;
            let fingerprints = draft.findings.iter().map(fingerprint).collect();
            Ok(Reviewed { draft, fingerprints, is_notice: false, packages: Some(packages) })
        })
    }
}

fn line_of(files: &Root, finding: &Finding) -> Option<String> {
    let file = files.open_file(&RelPath::new(&finding.path).ok()?).ok()?;
    let mut lines = BufReader::new(file.take(MAX_SOURCE_BYTES)).split(b'\n');
    let line = lines.nth(usize::try_from(finding.line?.checked_sub(1)?).ok()?)?.ok()?;
    Some(String::from_utf8_lossy(&line).into_owned())
}
