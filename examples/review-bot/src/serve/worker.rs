//! Claims reviews, and renews each lease for as long as its work goes on.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::{App, job};
use crate::log_line;
use crate::store::{End, Job, LeaseLost, now};

/// How soon a worker notices what is due, or that its review was cancelled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone)]
#[group(id = "queue")]
pub struct Args {
    /// Reviews at once
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub workers: u8,
    /// Reviews at once for one installation
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    per_installation: u32,
    /// How long a dead worker's review waits; keep it above the 30s that a post can take
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    pub lease: Duration,
    /// The wait after a failure; it doubles each time, up to an hour
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    pub retry_delay: Duration,
}

/// Runs until the sender of `stop` is dropped.
pub async fn work(app: Arc<App>, mut stop: watch::Receiver<()>) {
    while stop.has_changed().is_ok() {
        match app.store.claim(app.queue.lease, app.queue.per_installation, now()) {
            Ok(Some(job)) => {
                supervise(&app, Arc::new(job), &mut stop).await;
                continue;
            }
            Ok(None) => {}
            Err(error) => log_line(format_args!("cannot read the queue: {error:#}")),
        }
        tokio::select! {
            () = app.queued.notified() => {}
            () = sleep(POLL_INTERVAL) => {}
            _ = stop.changed() => {}
        }
    }
}

async fn supervise(app: &Arc<App>, job: Arc<Job>, stop: &mut watch::Receiver<()>) {
    let log = |what: &str| log_line(format_args!("{} at {:.7}: {what}", job.pull, job.head));
    // A task of its own, so that no slow step holds up the renewals.
    let mut task = tokio::spawn(job::attempt(app.clone(), job.clone()));
    let end = tokio::select! {
        end = &mut task => Some(end.unwrap_or_else(|_| job::failure(app, &job, "the bot panicked".into()))),
        () = renew_lease(app, &job) => None,
        _ = stop.changed() => Some(End::Released),
    };
    if !task.is_finished() {
        // This kills git or the sandbox, and removes the checkout.
        task.abort();
        let _ = task.await;
    }
    let Some(end) = end else { return log("cancelled, or its lease was lost") };
    if let Err(error) = app.store.finish(&job, &end, now()) {
        return log(&format!("{error:#}"));
    }
    log(&match end {
        End::Posted => "posted".into(),
        End::Skipped(why) => format!("skipped: {why}"),
        End::Failed(error) => format!("gave up: {error}"),
        End::Retry(error, wait) => format!("trying again in {wait:?}: {error}"),
        End::RateLimited(wait) => format!("rate limited for {wait:?}"),
        End::Released => "left for the next start".into(),
    });
}

/// Ends when the lease is lost, or has run out because the store cannot be written.
async fn renew_lease(app: &App, job: &Job) {
    let mut renewed = tokio::time::Instant::now();
    while renewed.elapsed() < app.queue.lease {
        sleep(POLL_INTERVAL.min(app.queue.lease / 4)).await;
        match app.store.renew(job, app.queue.lease, now()) {
            Ok(()) => renewed = tokio::time::Instant::now(),
            Err(error) if error.is::<LeaseLost>() => return,
            Err(error) => log_line(format_args!("cannot renew a lease: {error:#}")),
        }
    }
}
