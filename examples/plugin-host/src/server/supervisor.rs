//! One run of one plugin's server, from its sandbox's start to its last process's end.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fumehood::{Child, Event, Hood, Policy, Stdio};
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::output::PluginLog;
use super::secrets::Secrets;
use super::{Connection, NotRunning, Phase};
use crate::store::{Plugin, Store};
use crate::{confine, log};

const READY_TIMEOUT: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(5);
/// How often it looks for a change that the command line made.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// So that a stream of RPCs cannot start a broken server without pause.
const RESTART_DELAY: Duration = Duration::from_secs(1);

pub struct Supervisor {
    pub store: Arc<Store>,
    pub policy: Policy,
    pub plugin: Arc<Plugin>,
    pub secrets: Arc<Secrets>,
    pub phase: watch::Sender<Phase>,
    pub stop: Arc<Notify>,
}

impl Supervisor {
    pub async fn run(self) {
        let ran = self.run_in_sandbox().await.unwrap_or_else(|error| {
            self.note(&format!("cannot start: {error:#}"));
            Err(NotRunning("the plugin's server could not be started; the host's log says why"))
        });
        if let Err(why) = ran {
            self.phase.send_replace(Phase::Failed(why));
            let _ = timeout(RESTART_DELAY, self.stop.notified()).await;
        }
    }

    /// The outer error is the host's, and the inner one the plugin's.
    async fn run_in_sandbox(&self) -> Result<Result<(), NotRunning>> {
        let Plugin { dir_name, manifest, settings, .. } = &*self.plugin;
        let _running = self.store.hold_while_running(&self.plugin)?;
        let (files, data) = (self.store.plugin_path(dir_name), self.store.data_path(dir_name)?);
        let mut policy =
            self.policy.clone().read(&files).write(&data).current_dir(&files).grace(GRACE);
        for host in &settings.hosts {
            policy = policy.allow(host.to_string());
        }

        // Before it prints anything: an earlier run may have kept them in its data directory.
        let secrets = Arc::clone(&self.secrets);
        secrets.headers(&self.plugin)?;
        let log = PluginLog::new(&manifest.name.to_string(), secrets.redactor());
        let events = log.clone();
        let builder = Hood::builder(policy).redactor(secrets.redactor().clone());
        let hood = builder.on_event(move |event: &Event| events.event(event)).start().await?;

        let script = files.join(&manifest.server.as_ref().context("it has no server")?.0);
        let mut child = confine::command(&hood, "node")
            .arg(script)
            .env("HOME", &data)
            .env("NODE_ENV", "production")
            .env("PLUGIN_NAME", manifest.name.as_str())
            .stdout(Stdio::Piped)
            .stderr(Stdio::Piped)
            .spawn()?;
        let port = log.follow(&mut child);

        let hood = Arc::new(hood);
        let connection = |port| Connection::new(Arc::clone(&hood), port, secrets);
        let served = tokio::select! {
            served = self.serve(&mut child, port, connection) => served,
            () = self.no_longer_wanted() => Ok(()),
        };
        self.phase.send_replace(served.map_or_else(Phase::Failed, |()| Phase::Stopping));
        if let Ok(outcome) = child.terminate().await {
            self.note(&format!("its server {outcome}"));
        }
        block_in_place(|| hood.end());
        Ok(served)
    }

    async fn serve(
        &self,
        child: &mut Child,
        port: oneshot::Receiver<u16>,
        connection: impl FnOnce(u16) -> Connection,
    ) -> Result<(), NotRunning> {
        let ready = async {
            tokio::select! {
                Ok(port) = port => Ok(port),
                _ = child.wait() => Err(NotRunning("the plugin's server ended before it was ready")),
            }
        };
        let late = NotRunning("the plugin's server did not say that it was ready within 10 s");
        let port = timeout(READY_TIMEOUT, ready).await.unwrap_or(Err(late));
        let port = port.inspect_err(|NotRunning(why)| self.note(why))?;
        self.phase.send_replace(Phase::Ready(Arc::new(connection(port))));
        let _ = child.wait().await;
        Ok(())
    }

    async fn no_longer_wanted(&self) {
        let changed = async {
            while self.store.reload(&self.plugin).is_some_and(|now| now.runs_like(&self.plugin)) {
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            () = self.stop.notified() => {}
            () = changed => {}
        }
    }

    fn note(&self, text: &str) {
        log::note(format_args!("{}: {text}", self.plugin.manifest.name));
    }
}
