//! Claims reviews, and renews each lease for as long as its work goes on.

mod job;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use fumehood::contain::{RelPath, Root};
use review_bot::config::Config;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Shared;
use crate::cli::AppArgs;
use crate::github::GitHub;
use crate::log_line;
use crate::review::{self, Reviewer};
use crate::store::{End, Job, LeaseLost, Store};

/// How soon a worker notices what is due, or that its review was cancelled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// For a claim, and for recording how a review ended. After that, the lease has to run out.
const STORE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[group(id = "work")]
pub struct Args {
    #[command(flatten)]
    queue: Queue,
    #[command(flatten)]
    review: review::Args,
}

#[derive(clap::Args, Clone)]
struct Queue {
    /// Reviews at once in this process
    #[arg(long, value_name = "N", default_value_t = 4)]
    workers: u8,
    /// Reviews at once for one installation, over all processes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    per_installation: u32,
    /// How long a dead worker's review waits; keep it above the 30s that a post can take
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    lease: Duration,
    /// The wait after a failure; it doubles each time, up to an hour
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    retry_delay: Duration,
}

pub struct Worker {
    store: Store,
    github: Arc<GitHub>,
    queued: Arc<Notify>,
    checkouts: PathBuf,
    reviewer: Reviewer,
    queue: Queue,
}

impl Worker {
    /// Fails if no review could run.
    pub(super) async fn start(shared: Shared, app: &AppArgs, args: &Args) -> Result<Arc<Self>> {
        let Shared { store, github, queued } = shared;
        let leases = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
        ensure!(leases.contains(&args.queue.lease), "--lease must be from 1s to 24h");
        let mut checkouts = std::env::temp_dir();
        if let Some(state) = &app.store.state {
            Root::private(state)?.private_dir(&RelPath::new("checkouts")?)?;
            checkouts = state.canonicalize()?.join("checkouts");
        }
        // Either could lie in a directory that every sandbox reads, such as one beneath /etc.
        let private = store.file.iter().cloned().chain([app.app_key.canonicalize()?]).collect();
        let reviewer = Reviewer::new(&args.review, vec![github.key.secret()?], private)?;
        reviewer.check(&Config::default()).await?;
        reviewer.advisories.warn_of_no_registry();
        Ok(Arc::new(Self { store, github, queued, checkouts, reviewer, queue: args.queue.clone() }))
    }

    /// After `stop`, it hands its reviews back.
    pub(super) async fn run_until(self: Arc<Self>, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = watch::channel(());
        let tasks: JoinSet<()> =
            (0..self.queue.workers).map(|_| self.clone().work(stopped.clone())).collect();
        stop.await;
        drop(stopping);
        tasks.join_all().await;
    }

    async fn work(self: Arc<Self>, mut stop: watch::Receiver<()>) {
        let Queue { lease, per_installation: cap, .. } = self.queue;
        while stop.has_changed().is_ok() {
            let ends = Instant::now() + lease;
            let claim = async { self.store.claim(lease, cap, self.store.now().await?).await };
            match timeout(STORE_TIMEOUT, claim).await {
                Ok(Ok(Some(job))) => {
                    self.supervise(Arc::new(job), ends, &mut stop).await;
                    continue;
                }
                Ok(Ok(None)) => {}
                Ok(Err(error)) => log_line(format_args!("cannot read the queue: {error}")),
                Err(_) => log_line("cannot read the queue: the database does not answer"),
            }
            tokio::select! {
                () = self.queued.notified() => {}
                () = sleep(POLL_INTERVAL) => {}
                _ = stop.changed() => {}
            }
        }
    }

    async fn supervise(
        self: &Arc<Self>,
        job: Arc<Job>,
        ends: Instant,
        stop: &mut watch::Receiver<()>,
    ) {
        let log = |what: &str| log_line(format_args!("{} at {:.7}: {what}", job.pull, job.head));
        // A task of its own, so that no slow step holds up the renewals.
        let mut task = tokio::spawn(job::attempt(self.clone(), job.clone()));
        let end = tokio::select! {
            end = &mut task => Some(end.unwrap_or_else(|_| job::failure(self, &job, "the bot panicked".into()))),
            () = self.keep_lease(&job, ends) => None,
            _ = stop.changed() => Some(End::Released),
        };
        if !task.is_finished() {
            // This kills git or the sandbox, and removes the checkout.
            task.abort();
            let _ = task.await;
        }
        if let Some(end) = &end {
            match self.store.retry(STORE_TIMEOUT, |now| self.store.finish(&job, end, now)).await {
                Ok(()) => return log(&describe(end)),
                Err(error) if error.is::<LeaseLost>() => {}
                Err(error) => return log(&format!("cannot record its end: {error}")),
            }
        }
        log("cancelled, or its lease was lost");
        if let Err(error) =
            self.store.retry(STORE_TIMEOUT, |now| self.store.let_go(&job, now)).await
        {
            log(&format!("cannot record its end: {error}"));
        }
    }

    /// Ends when the lease is lost, or has run out because the store cannot be written. It counts from
    /// before each request, so it ends before the database would give the review to another worker.
    async fn keep_lease(&self, job: &Job, mut ends: Instant) {
        let lease = self.queue.lease;
        loop {
            let step = async move {
                sleep(POLL_INTERVAL.min(lease / 4)).await;
                let extended = Instant::now() + lease;
                if extended < ends + lease / 4 {
                    return self.store.check(job).await.map(|()| ends);
                }
                self.store.renew(job, lease, self.store.now().await?).await.map(|()| extended)
            };
            match timeout_at(ends, step).await {
                Ok(Ok(extended)) => ends = extended,
                Ok(Err(error)) if !error.is::<LeaseLost>() => {
                    log_line(format_args!("cannot renew a lease: {error}"));
                }
                _ => return,
            }
        }
    }
}

fn describe(end: &End) -> String {
    match end {
        End::Posted => "posted".into(),
        End::Noticed => "posted a notice".into(),
        End::Skipped(why) => format!("skipped: {why}"),
        End::Failed(error) => format!("gave up: {error}"),
        End::Retry(error, wait) => format!("trying again in {wait:?}: {error}"),
        End::RateLimited(wait) => format!("rate limited for {wait:?}"),
        End::Released => "handed back".into(),
    }
}
