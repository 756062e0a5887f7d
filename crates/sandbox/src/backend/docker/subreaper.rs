//! Does for a container with one command what a subreaper in the init does for a process.

use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error::{DockerContainerWaitError, RequestTimeoutError};
use bollard::query_parameters::KillContainerOptions;
use futures_util::StreamExt;
use tokio::net::UnixDatagram;
use tokio::time::{Instant, sleep_until};

use super::engine;
use crate::backend::linux::kernel::cgroup::LimitEvents;
use crate::backend::linux::wire::{HEADER_BYTES, Order, Reply};

const SIGKILL: u64 = libc::SIGKILL as u64;

pub(super) struct Subreaper {
    pub docker: Docker,
    pub id: String,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub kill_on_close: bool,
    pub limits: Arc<LimitEvents>,
}

impl Subreaper {
    /// How the command ended, and whether it was told to.
    pub async fn supervise(&self, caller: &UnixDatagram) -> (Reply, bool) {
        let after = |time: Duration| Instant::now().checked_add(time);
        let mut deadline = self.timeout.and_then(after);
        let mut timed_out = false;
        let mut is_ending = false;
        let mut takes_orders = true;
        let mut sent = Vec::new();
        let ended = loop {
            let mut waits = self.docker.wait_container(&self.id, None);
            let order = tokio::select! {
                ended = waits.next() => match ended {
                    Some(Ok(ended)) => break Some(ended.status_code),
                    Some(Err(DockerContainerWaitError { code, .. })) => break Some(code),
                    Some(Err(RequestTimeoutError)) => continue,
                    _ => break None,
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    timed_out |= !is_ending;
                    deadline = None;
                    Some(if is_ending { Order::Kill } else { Order::Terminate })
                }
                order = next_order(caller), if takes_orders => {
                    takes_orders = order.is_some();
                    order.or(self.kill_on_close.then_some(Order::Kill))
                }
            };
            let number = match order {
                Some(Order::Signal(number) | Order::SignalGroup(number)) => number,
                Some(Order::Terminate) if !is_ending => {
                    (is_ending, deadline) = (true, after(self.grace));
                    libc::SIGTERM as u64
                }
                Some(Order::Kill) => {
                    is_ending = true;
                    SIGKILL
                }
                _ => continue,
            };
            sent.push(number);
            self.signal(number).await;
        };
        // The API reports a signal as a shell does, so only one that was sent from here is known.
        let wait_status = match ended.map(|code| code as u64 & 0xff) {
            Some(code) if sent.contains(&code.wrapping_sub(128)) => code - 128,
            Some(code) => code << 8,
            None => SIGKILL,
        };
        (Reply::Ended { wait_status, timed_out }, ended.is_none() || is_ending)
    }

    pub async fn signal(&self, number: u64) {
        let options = KillContainerOptions { signal: number.to_string() };
        let _ = self.docker.kill_container(&self.id, Some(options)).await;
    }

    pub async fn remove_container(&self) {
        let found = self.docker.inspect_container(&self.id, None).await;
        if found.is_ok_and(|found| found.state.and_then(|state| state.oom_killed) == Some(true)) {
            self.limits.record_oom_kill();
        }
        engine::remove(&self.docker, &self.id).await;
    }
}

/// `None` once the caller has closed its end.
async fn next_order(caller: &UnixDatagram) -> Option<Order> {
    let mut message = [0; HEADER_BYTES];
    let length = caller.recv(&mut message).await.ok()?;
    Order::decode(&message[..length])
}
