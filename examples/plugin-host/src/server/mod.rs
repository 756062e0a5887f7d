//! The plugins' servers: at most one for each, in a sandbox of its own.

mod denials; // what it asked for and did not get
mod output; // reads what it prints
mod sandbox; // what it is granted
mod supervisor; // starts, watches and stops it

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fumehood::Policy;
use fumehood::gate::{Relay, Secrets};
use futures_util::future::join_all;
use tokio::sync::{Notify, Semaphore, watch};

use self::denials::{Denial, Denials};
use self::supervisor::Supervisor;
use crate::store::{DirName, Plugin, SecretKey, Store};

const PRELOAD: &str =
    concat!(include_str!("../../node/report.cjs"), include_str!("../../node/tunnel.cjs"));

pub struct Servers {
    store: Arc<Store>,
    /// What every server is granted.
    policy: Policy,
    preload: PathBuf,
    by_dir_name: Mutex<HashMap<DirName, Server>>,
    histories: Mutex<HashMap<DirName, History>>,
}

/// The way to a running server, whose port exists only in its sandbox.
pub struct Connection {
    pub relay: Relay,
    pub secrets: Secrets,
    pub permits: Arc<Semaphore>,
}

/// What outlasts one run of a plugin's server.
#[derive(Clone)]
struct History {
    secrets: Secrets,
    denials: Denials,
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
    pub fn new(store: Arc<Store>, policy: Policy) -> anyhow::Result<Self> {
        let preload = store.save_own_file("preload.cjs", PRELOAD)?;
        let policy = policy.read(&preload);
        Ok(Self {
            store,
            policy,
            preload,
            by_dir_name: Mutex::default(),
            histories: Mutex::default(),
        })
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

    /// What its server has been denied, and has not been granted since.
    pub fn denied(&self, plugin: &Plugin) -> Vec<Denial> {
        self.history_of(&plugin.dir_name).denials.outstanding(plugin)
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
            let (preload, history) = (self.preload.clone(), self.history_of(&plugin.dir_name));
            tokio::spawn(Supervisor { store, policy, preload, plugin, history, phase, stop }.run());
            server
        };
        self.live().entry(plugin.dir_name.clone()).or_insert_with(start).clone()
    }

    fn history_of(&self, dir_name: &DirName) -> History {
        let mut all = self.histories.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || History {
            secrets: Secrets::new(SecretKey::HEADER_PREFIX),
            denials: Denials::default(),
        };
        all.entry(dir_name.clone()).or_insert_with(new).clone()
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
