//! What the broker knows of a sandbox's sockets.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;

use super::port::SourcePort;
use super::table::Table;

pub(crate) struct Network {
    table: Mutex<Table>,
    pub(super) source: SourcePort,
    /// Whether Landlock refuses every bind and connection that the broker would.
    pub(super) kernel_confines: bool,
    /// Each thread that is connecting holds a clone.
    pub(super) connecting: Arc<()>,
}

impl Network {
    pub(in crate::backend::linux::broker) fn new(init: Pid, kernel_confines: bool) -> Self {
        let (source, connecting) = Default::default();
        Self { table: Mutex::new(Table::new(init)), source, kernel_confines, connecting }
    }

    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
