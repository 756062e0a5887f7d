//! Commands that run in the background.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fumehood_hood::Hood;
use fumehood_sandbox::{Captured, Signaller};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::shell::Shell;
use super::text::{shortened, shown, with_note};
use super::{PAGE_BYTES, Result};
use crate::lock;

const MAX_JOBS: usize = 64;
const MAX_WAIT_SECONDS: u64 = 600;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    /// The command line or script, with no `&` at its end.
    command: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// The job's number.
    job: u64,
    /// How long to wait for new output or its end. The default is 0, and the most is 600.
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Kill {
    /// The job's number.
    job: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {}

#[derive(Default)]
pub(super) struct Jobs(Mutex<Table>);

#[derive(Default)]
struct Table {
    jobs: BTreeMap<u64, Arc<Job>>,
    last_number: u64,
}

struct Job {
    command: String,
    progress: watch::Sender<Progress>,
    signaller: Signaller,
    task: AbortHandle,
}

struct Progress {
    unread: Captured,
    /// How it ended, in words.
    end: Option<String>,
}

impl Jobs {
    pub fn start(&self, hood: &Hood, shell: &Shell, asked: Start) -> Result<String> {
        let mut table = lock(&self.0);
        if table.jobs.len() >= MAX_JOBS {
            let ended = table.jobs.iter().find(|(_, job)| job.progress.borrow().end.is_some());
            let oldest = ended.map(|(number, _)| *number);
            let oldest = oldest.ok_or(format!("{MAX_JOBS} jobs are running; kill one first"))?;
            table.jobs.remove(&oldest);
        }
        let (mut child, _) = shell.spawn(hood, &asked.command, None)?;
        let progress =
            watch::Sender::new(Progress { unread: Captured::with_cap(PAGE_BYTES), end: None });
        let (signaller, report) = (child.signaller(), progress.clone());
        let task = tokio::spawn(async move {
            let sink = |_, bytes: &[u8]| report.send_modify(|it| it.unread.push(bytes));
            let end = match child.wait_with(sink).await {
                Ok(outcome) => outcome.to_string(),
                Err(error) => format!("was lost: {error}"),
            };
            report.send_modify(|it| it.end = Some(end));
            // While the child is held, what it left in the background can still be killed.
            std::future::pending::<()>().await;
        });
        table.last_number += 1;
        let number = table.last_number;
        let job = Job { command: asked.command, progress, signaller, task: task.abort_handle() };
        table.jobs.insert(number, Arc::new(job));
        Ok(format!("Started job {number}."))
    }

    pub async fn read(&self, asked: Read) -> Result<String> {
        let job = self.find(asked.job)?;
        let time = Duration::from_secs(asked.wait_seconds.unwrap_or(0).min(MAX_WAIT_SECONDS));
        let has_news = job.until(|it| it.end.is_some() || !it.unread.is_empty());
        let _ = tokio::time::timeout(time, has_news).await;
        Ok(job.take_news(asked.job))
    }

    pub async fn kill(&self, asked: Kill) -> Result<String> {
        let job = self.find(asked.job)?;
        job.signaller.kill()?;
        job.until(|it| it.end.is_some()).await;
        Ok(job.take_news(asked.job))
    }

    pub fn list(&self, List {}: List) -> String {
        let mut text = String::new();
        for (number, job) in &lock(&self.0).jobs {
            let command = shortened(&job.command, 200);
            let _ = writeln!(text, "job {number} {}: {command:?}", job.progress.borrow().state());
        }
        if text.is_empty() { "[no jobs]".into() } else { text }
    }

    fn find(&self, number: u64) -> Result<Arc<Job>> {
        let job = lock(&self.0).jobs.get(&number).cloned();
        Ok(job.ok_or(format!("there is no job {number}; see list_jobs"))?)
    }
}

impl Job {
    async fn until(&self, condition: impl FnMut(&Progress) -> bool) {
        let _ = self.progress.subscribe().wait_for(condition).await;
    }

    fn take_news(&self, number: u64) -> String {
        let mut news = String::new();
        self.progress.send_modify(|it| {
            let unread = mem::replace(&mut it.unread, Captured::with_cap(PAGE_BYTES));
            news = with_note(shown(&unread), format_args!("job {number} {}", it.state()));
        });
        news
    }
}

impl Progress {
    fn state(&self) -> &str {
        self.end.as_deref().unwrap_or("is running")
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}
