//! One run of one plugin's server, from its sandbox's start to its last process's end.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fumehood::gate::{ExposeSecret, Relay};
use fumehood::package::Node;
use fumehood::{Child, Event, Hood, Policy, Stdio};
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::denials::Reports;
use super::output::PluginLog;
use super::sandbox::Sandbox;
use super::{Connection, History, NotRunning, Phase};
use crate::log;
use crate::store::{Plugin, Store};

/// With the caps on bodies, this bounds the memory that one plugin can make the host use.
const RPCS_AT_ONCE: usize = 16;
/// Where `node/report.cjs` writes.
const REPORTS_DESCRIPTOR: u8 = 3;
const READY_TIMEOUT: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(5);
/// How often it looks for a change that the command line made.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// So that a stream of RPCs cannot start a broken server without pause.
const RESTART_DELAY: Duration = Duration::from_secs(1);

pub struct Supervisor {
    pub store: Arc<Store>,
    pub policy: Policy,
    pub preload: PathBuf,
    pub plugin: Arc<Plugin>,
    pub history: History,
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
        let _running = self.store.hold_while_running(&self.plugin)?;
        let node = block_in_place(Node::find)?;
        let sandbox = Sandbox::prepare(&self.store, &self.plugin, node.grant(self.policy.clone()))?;

        // Before it prints anything: an earlier run may have kept them in its data directory.
        let History { secrets, denials } = self.history.clone();
        secrets.headers(self.store.open_secrets(&self.plugin)?)?;
        for (name, value) in self.store.open_variables(&self.plugin)? {
            secrets.add_variable(name, value.expose_secret())?;
        }
        let log = PluginLog::new(self.plugin.manifest.name.as_str(), secrets.redactor());
        let (events, refused) = (log.clone(), denials.clone());
        let on_event = move |event: &Event| {
            events.event(event);
            refused.record_event(event);
        };
        let builder = Hood::builder(sandbox.policy.clone().grace(GRACE)).on_event(on_event);
        let hood = Arc::new(builder.redactor(secrets.redactor().clone()).start().await?);

        let (reports, reporting) = io::pipe()?;
        let mut child = self.spawn(&hood, &node, &sandbox, reporting.into())?;
        let port = log.follow(&mut child);
        let state = self.store.path().to_owned();
        tokio::spawn(Reports { denials, data: sandbox.data, state }.follow(reports));

        let inside = Arc::clone(&hood);
        let connection = |port| {
            let connect = move || {
                let hood = Arc::clone(&inside);
                async move { hood.connect(port).await }
            };
            let permits = Arc::new(Semaphore::new(RPCS_AT_ONCE));
            Connection { relay: Relay::new(port, connect), secrets, permits }
        };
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

    fn spawn(
        &self,
        hood: &Hood,
        node: &Node,
        sandbox: &Sandbox,
        reporting: OwnedFd,
    ) -> Result<Child> {
        let manifest = &self.plugin.manifest;
        let script = sandbox.files.join(&manifest.server.as_ref().context("it has no server")?.0);
        let mut command = hood.command(node.path());
        command.arg("--require").arg(&self.preload).arg(script).env_clear();
        command.env("PATH", hood.variable("PATH").unwrap_or_default());
        command.env("HOME", &sandbox.home).env("NODE_ENV", "production");
        command.env("PLUGIN_NAME", manifest.name.as_str());
        for (name, value) in self.store.open_variables(&self.plugin)? {
            command.env(name, value.expose_secret());
        }
        command.descriptor(REPORTS_DESCRIPTOR, reporting);
        Ok(command.stdout(Stdio::Piped).stderr(Stdio::Piped).spawn()?)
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
