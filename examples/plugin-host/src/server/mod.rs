//! The plugins' servers: at most one for each, in a sandbox of its own.

mod connection; // talks to a running server
mod output; // reads what it prints
mod secrets;
mod supervisor; // starts, watches and stops it

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fumehood::Policy;
use futures_util::future::join_all;
use tokio::sync::{Notify, watch};

pub use self::connection::Connection;
use self::secrets::Secrets;
use self::supervisor::Supervisor;
use crate::store::{DirName, Plugin, Store};

pub struct Servers {
    store: Arc<Store>,
    /// What every server is granted.
    policy: Policy,
    by_dir_name: Mutex<HashMap<DirName, Server>>,
    secrets: Mutex<HashMap<DirName, Arc<Secrets>>>,
}

/// Why there is no server to talk to. It is fixed text, fit for a caller; the log has the cause.
#[derive(Clone, Copy)]
pub struct NotRunning(pub &'static str);

/// A handle on one run of a server, which is over when `phase` closes.
#[derive(Clone)]
struct Server {
    started_for: Arc<Plugin>,
    phase: watch::Receiver<Phase>,
    stop: Arc<Notify>,
}

#[derive(Clone)]
enum Phase {
    Starting,
    Ready(Arc<Connection>),
    Failed(NotRunning),
    Stopping,
}

impl Servers {
    pub fn new(store: Arc<Store>, policy: Policy) -> Self {
        Self { store, policy, by_dir_name: Mutex::default(), secrets: Mutex::default() }
    }

    /// Starts the plugin's server in the background, if it should have one and has none.
    pub fn start(&self, plugin: &Plugin) {
        if plugin.wants_server() {
            self.running_or_started(plugin);
        }
    }

    /// Waits for the plugin's server, starting it if need be. Callers share one attempt.
    pub async fn connection(&self, plugin: &Plugin) -> Result<Arc<Connection>, NotRunning> {
        // The second pass finds the server that follows one that was on its way out.
        for _ in 0..2 {
            let mut server = self.running_or_started(plugin);
            if server.started_for.runs_like(plugin) {
                let phase = server.phase.wait_for(|phase| !matches!(phase, Phase::Starting)).await;
                match phase.map(|phase| phase.clone()) {
                    Ok(Phase::Ready(connection)) => return Ok(connection),
                    Ok(Phase::Failed(why)) => return Err(why),
                    _ => {}
                }
            }
            server.stop().await;
        }
        Err(NotRunning("the plugin's server was stopped"))
    }

    pub fn is_running(&self, dir_name: &DirName) -> bool {
        let is_ready = |server: &Server| matches!(*server.phase.borrow(), Phase::Ready(_));
        self.live().get(dir_name).is_some_and(is_ready)
    }

    /// Returns once none of its processes is left.
    pub async fn stop(&self, dir_name: &DirName) {
        let server = self.live().get(dir_name).cloned();
        if let Some(server) = server {
            server.stop().await;
        }
    }

    pub async fn stop_all(&self) {
        let servers: Vec<_> = self.live().values().cloned().collect();
        join_all(servers.into_iter().map(Server::stop)).await;
    }

    fn running_or_started(&self, plugin: &Plugin) -> Server {
        let start = || {
            let (phase, watcher) = watch::channel(Phase::Starting);
            let (plugin, stop) = (Arc::new(plugin.clone()), Arc::new(Notify::new()));
            let server = Server {
                started_for: Arc::clone(&plugin),
                phase: watcher,
                stop: Arc::clone(&stop),
            };
            let (store, policy) = (Arc::clone(&self.store), self.policy.clone());
            let secrets = self.secrets_of(&plugin.dir_name);
            tokio::spawn(Supervisor { store, policy, plugin, secrets, phase, stop }.run());
            server
        };
        self.live().entry(plugin.dir_name.clone()).or_insert_with(start).clone()
    }

    fn secrets_of(&self, dir_name: &DirName) -> Arc<Secrets> {
        let mut all = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(Secrets::new(Arc::clone(&self.store)));
        Arc::clone(all.entry(dir_name.clone()).or_insert_with(new))
    }

    fn live(&self) -> MutexGuard<'_, HashMap<DirName, Server>> {
        let mut servers = self.by_dir_name.lock().unwrap_or_else(PoisonError::into_inner);
        servers.retain(|_, server| server.phase.has_changed().is_ok());
        servers
    }
}

impl Server {
    async fn stop(mut self) {
        self.stop.notify_one();
        while self.phase.changed().await.is_ok() {}
    }
}
