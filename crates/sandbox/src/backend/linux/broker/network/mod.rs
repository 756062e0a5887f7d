//! A loopback and unix sockets of the sandbox's own, where there is no network namespace.
//!
//! The broker makes each socket, and keeps a copy until it is connected or listens. Containers refuse
//! `pidfd_getfd`, so there is no other way to make those calls on it. An address that a command names
//! is only ever looked up in the table of the sandbox's own servers: the kernel is given what the
//! table holds.
//!
//! - `address`: what a command wrote
//! - `table`: the sockets and the servers
//! - `port`: the host's port behind one of the sandbox's
//! - `calls`, `server`, `client`: answer a command
//! - `caller`: the caller's own listeners and connections

mod address;
mod caller;
mod calls;
mod client;
mod port;
mod server;
mod table;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;

pub(super) use self::calls::SocketCall;
use self::port::SourcePort;
use self::table::Table;

pub(crate) struct Network {
    table: Mutex<Table>,
    source: SourcePort,
    /// Whether Landlock refuses every bind and connection that the broker would.
    kernel_confines: bool,
    /// Each thread that is connecting holds a clone.
    connecting: Arc<()>,
}

impl Network {
    pub(super) fn new(init: Pid, kernel_confines: bool) -> Self {
        let (source, connecting) = Default::default();
        Self { table: Mutex::new(Table::new(init)), source, kernel_confines, connecting }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
