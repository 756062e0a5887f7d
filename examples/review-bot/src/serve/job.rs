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

use super::App;
use crate::github::{Pull, Refusal, status_of};
use crate::log_line;
use crate::review::{self, Proposal, Reviewed, Unreviewable};
use crate::store::{End, Job, now};

/// Each agent run costs money, unlike an attempt that fails before the agent starts.
const MAX_AGENT_RUNS: u32 = 3;
const MAX_ATTEMPTS: u32 = 12;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
const MAX_ERROR_CHARS: usize = 1000;

pub async fn attempt(app: Arc<App>, job: Arc<Job>) -> End {
    let mut secrets = app.reviewer.secrets().clone();
    let error = match review_and_post(&app, &job, &mut secrets).await {
        Ok(end) => return end,
        Err(error) => error,
    };
    if let Some(Refusal::RateLimited(wait)) = error.downcast_ref() {
        return End::RateLimited(*wait);
    }
    failure(
        &app,
        &job,
        app.reviewer.cleaner(&secrets).plain(&format!("{error:#}"), MAX_ERROR_CHARS),
    )
}

pub fn failure(app: &App, job: &Job, error: String) -> End {
    if job.attempts >= MAX_ATTEMPTS {
        return End::Failed(error);
    }
    let wait = app.queue.retry_delay.saturating_mul(1 << job.attempts.saturating_sub(1));
    End::Retry(error, wait.min(MAX_RETRY_DELAY))
}

async fn review_and_post(app: &App, job: &Job, secrets: &mut Redactor) -> Result<End> {
    let pull = Pull::open(&app.github, &job.pull).await?;
    *secrets = secrets.with_secret(pull.secret()?);
    let fresh;
    let result = match &job.result {
        Some(_) if pull.has_review(&job.marker).await? => return Ok(End::Posted),
        Some(saved) => saved,
        None => {
            fresh = match review(app, job, &pull, secrets).await {
                Ok(Continue(reviewed)) => reviewed,
                Ok(Break(why)) => return Ok(End::Skipped(why)),
                Err(error) => notice(app, job, error, secrets)?,
            };
            app.store.save(job, &fresh, now())?;
            &fresh
        }
    };
    // Renewing first gives GitHub a whole lease to store the post before another worker looks for it.
    app.store.renew(job, app.queue.lease, now())?;
    match pull.publish(&job.head, &result.draft, &job.marker).await {
        // Even its summary was refused, and would be again.
        Err(error) if status_of(&error) == Some(StatusCode::UNPROCESSABLE_ENTITY) => Ok(
            End::Failed(app.reviewer.cleaner(secrets).plain(&error.to_string(), MAX_ERROR_CHARS)),
        ),
        posted => posted.map(|()| End::Posted),
    }
}

/// The review, or why none is wanted.
async fn review(
    app: &App,
    job: &Job,
    pull: &Pull<'_>,
    secrets: &Redactor,
) -> Result<ControlFlow<&'static str, Reviewed>> {
    let state = pull.state().await?;
    if state.state != "open" || state.head.sha != job.head {
        ensure!(state.updated_at >= job.event_time, "GitHub's API is behind its webhook");
        return Ok(Break("the pull request was closed, or has another head"));
    }
    if job.agent_runs >= MAX_AGENT_RUNS || job.attempts >= MAX_ATTEMPTS {
        return Err(Unreviewable("every attempt failed. Push again to retry.".into()).into());
    }

    // GitHub lists the files of whatever the head is, and an author can push twice in between.
    let (files, after) = (pull.files().await?, pull.state().await?);
    let is_same = after.head.sha == job.head && after.updated_at == state.updated_at;
    ensure!(is_same, "the pull request changed while its files were listed");

    let repository = Repository::new(pull.source()?, &app.checkouts, Limits::default()).await?;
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
    let published = published(app, job, pull).await?;
    app.store.count_agent_run(job)?;
    Ok(Continue(app.reviewer.review(repository, proposal, &config, &published, secrets).await?))
}

/// The fingerprints of what is on the pull request. A review can be cancelled while it is posted.
async fn published(app: &App, job: &Job, pull: &Pull<'_>) -> Result<HashSet<String>> {
    let mut published = HashSet::new();
    for earlier in app.store.earlier(&job.pull)? {
        match &earlier.unconfirmed_marker {
            Some(marker) if !pull.has_review(marker).await? => {}
            _ => published.extend(earlier.fingerprints),
        }
    }
    Ok(published)
}

/// Silence would pass for a clean review, so a failure that will last is said on the pull request.
fn notice(app: &App, job: &Job, error: anyhow::Error, secrets: &Redactor) -> Result<Reviewed> {
    let is_too_large = matches!(
        error.downcast_ref(),
        Some(CheckoutError::TooLarge { .. } | CheckoutError::TooManyFiles(_))
    );
    if !is_too_large && !error.is::<Unreviewable>() {
        return Err(error);
    }
    let (cleaner, reason) = (app.reviewer.cleaner(secrets), error.to_string());
    log_line(format_args!(
        "{}: not reviewed: {}",
        job.pull,
        cleaner.plain(&reason, MAX_ERROR_CHARS)
    ));
    let draft = Draft::notice(&reason, &cleaner)?;
    Ok(Reviewed { draft, fingerprints: Vec::new(), is_notice: true, packages: None })
}
