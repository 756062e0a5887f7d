//! One attempt at one review. Any step may be the last before a crash.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use fumehood::checkout::{CheckoutError, Limits, Repository};
use fumehood::egress::http::StatusCode;
use fumehood::frame::Untrusted;
use fumehood::redact::Redactor;
use review_bot::draft::Draft;

use super::Worker;
use crate::github::{Pull, Refusal, is_diff_unavailable, status_of};
use crate::log_line;
use crate::review::{self, Proposal, Reviewed, Unreviewable};
use crate::store::{End, Job};

/// Each agent run costs money, unlike an attempt that fails before the agent starts.
const MAX_AGENT_RUNS: u32 = 3;
const MAX_ATTEMPTS: u32 = 12;
const MAX_DIFF_ATTEMPTS: u32 = 3;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
const MAX_ERROR_CHARS: usize = 1000;

pub async fn attempt(worker: Arc<Worker>, job: Arc<Job>) -> End {
    let mut secrets = worker.reviewer.secrets().clone();
    let error = match review_and_post(&worker, &job, &mut secrets).await {
        Ok(end) => return end,
        Err(error) => error,
    };
    if let Some(Refusal::RateLimited(wait)) = error.downcast_ref() {
        return End::RateLimited(*wait);
    }
    failure(
        &worker,
        &job,
        worker.reviewer.cleaner(&secrets).plain(&format!("{error:#}"), MAX_ERROR_CHARS),
    )
}

pub fn failure(worker: &Worker, job: &Job, error: String) -> End {
    if job.attempts >= MAX_ATTEMPTS {
        return End::Failed(error);
    }
    let wait = worker.queue.retry_delay.saturating_mul(1 << job.attempts.saturating_sub(1));
    End::Retry(error, wait.min(MAX_RETRY_DELAY))
}

async fn review_and_post(worker: &Worker, job: &Job, secrets: &mut Redactor) -> Result<End> {
    let pull = Pull::open(&worker.github, &job.pull).await?;
    *secrets = secrets.with_secret(pull.secret()?);
    let (store, lease) = (&worker.store, worker.queue.lease);
    let fresh;
    let result = match &job.result {
        Some(saved) if pull.has_review(&job.marker).await? => return Ok(posted(saved)),
        Some(saved) => saved,
        None => {
            fresh = match review(worker, job, &pull, secrets).await {
                Ok(Continue(reviewed)) => reviewed,
                Ok(Break(why)) => return Ok(End::Skipped(why)),
                Err(error) => notice(worker, job, error, secrets)?,
            };
            store.retry(lease, |now| store.save(job, &fresh, now)).await?;
            &fresh
        }
    };
    // Another review of the installation may have met a rate limit meanwhile.
    if let Some(wait) = store.retry(lease, |now| store.pause(job, now)).await? {
        return Ok(End::RateLimited(wait));
    }
    // Renewing first gives GitHub a whole lease to store the post before another worker looks for it.
    store.retry(lease, |now| store.renew(job, lease, now)).await?;
    match pull.publish(&job.head, &result.draft, &job.marker).await {
        // Even its summary was refused, and would be again.
        Err(error) if status_of(&error) == Some(StatusCode::UNPROCESSABLE_ENTITY) => {
            Ok(End::Failed(
                worker.reviewer.cleaner(secrets).plain(&error.to_string(), MAX_ERROR_CHARS),
            ))
        }
        done => done.map(|()| posted(result)),
    }
}

fn posted(result: &Reviewed) -> End {
    if result.is_notice { End::Noticed } else { End::Posted }
}

/// The review, or why none is wanted.
async fn review(
    worker: &Worker,
    job: &Job,
    pull: &Pull<'_>,
    secrets: &Redactor,
) -> Result<ControlFlow<&'static str, Reviewed>> {
    let state = pull.state().await?;
    let has_other_base = job.base.as_ref().is_some_and(|base| *base != state.base.name);
    if state.state != "open" || state.head.sha != job.head || has_other_base {
        ensure!(state.updated_at >= job.event_time, "GitHub's API is behind its webhook");
        return Ok(Break("the pull request was closed, or has another head or base"));
    }
    if job.agent_runs >= MAX_AGENT_RUNS || job.attempts >= MAX_ATTEMPTS {
        return Err(Unreviewable("every attempt failed. Push again to retry.".into()).into());
    }

    let files = match pull.files().await {
        Err(error) if is_diff_unavailable(&error) && job.attempts >= MAX_DIFF_ATTEMPTS => {
            let why = "GitHub cannot generate its diff. Split the pull request, or push again.";
            return Err(Unreviewable(why.into()).into());
        }
        files => files?,
    };
    // GitHub lists the files of whatever the head is, and an author can push twice in between.
    let after = pull.state().await?;
    let is_same = after.head.sha == job.head
        && after.base.name == state.base.name
        && after.updated_at == state.updated_at;
    ensure!(is_same, "the pull request changed while its files were listed");

    let repository = Repository::new(pull.source()?, &worker.checkouts, Limits::default()).await?;
    repository.fetch(&state.base.sha).await?;
    let config = review::config_at(&repository, &state.base.sha).await?;
    if !config.enabled {
        return Ok(Break("the config turns reviews off"));
    }
    if state.draft && !config.review_drafts {
        ensure!(state.updated_at >= job.event_time, "GitHub's API is behind its webhook");
        return Ok(Break("it is a draft"));
    }
    repository.fetch(&job.head).await?;
    let proposal = Proposal {
        title: Untrusted::new(state.title),
        body: Untrusted::new(state.body.unwrap_or_default()),
        base: state.base.sha,
        head: job.head.clone(),
        unlisted_files: state.changed_files.saturating_sub(files.len()),
        files,
    };
    let published = published(worker, job, pull).await?;
    worker.store.retry(worker.queue.lease, |_| worker.store.count_agent_run(job)).await?;
    Ok(Continue(worker.reviewer.review(repository, proposal, &config, &published, secrets).await?))
}

/// The fingerprints of what is on the pull request. A review can be cancelled while it is posted.
async fn published(worker: &Worker, job: &Job, pull: &Pull<'_>) -> Result<HashSet<String>> {
    let mut published = HashSet::new();
    for earlier in
        worker.store.retry(worker.queue.lease, |_| worker.store.earlier(&job.pull)).await?
    {
        match &earlier.unconfirmed_marker {
            Some(marker) if !pull.has_review(marker).await? => {}
            _ => published.extend(earlier.fingerprints),
        }
    }
    Ok(published)
}

/// Silence would pass for a clean review, so a failure that will last is said on the pull request.
fn notice(
    worker: &Worker,
    job: &Job,
    error: anyhow::Error,
    secrets: &Redactor,
) -> Result<Reviewed> {
    let is_too_large = matches!(
        error.downcast_ref(),
        Some(CheckoutError::TooLarge { .. } | CheckoutError::TooManyFiles(_))
    );
    if !is_too_large && !error.is::<Unreviewable>() {
        return Err(error);
    }
    let (cleaner, reason) = (worker.reviewer.cleaner(secrets), error.to_string());
    log_line(format_args!(
        "{}: not reviewed: {}",
        job.pull,
        cleaner.plain(&reason, MAX_ERROR_CHARS)
    ));
    let draft = Draft::notice(&reason, &cleaner)?;
    Ok(Reviewed { draft, fingerprints: Vec::new(), is_notice: true, packages: None })
}
