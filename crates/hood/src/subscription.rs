//! Events for a listener that must not take them from the hood's owner.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

use crate::Event;

pub(crate) const CAPACITY: usize = 256;

/// The events that are not routine, from [`Hood::subscribe`](crate::Hood::subscribe) on. A reader that
/// falls behind gets the latest 256.
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let mut events = hood.subscribe();
/// hood.fetch("https://unlisted.test/").await.unwrap_err();
/// assert!(events.next().await.unwrap().to_string().starts_with("denied unlisted.test:443"));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Debug)]
pub struct Subscription(pub(crate) Receiver<Event>);

impl Subscription {
    /// Waits for the next one. There is none once the hood is gone.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            match self.0.recv().await {
                Err(RecvError::Lagged(_)) => {}
                event => return event.ok(),
            }
        }
    }

    /// The next one, if it has happened.
    pub fn try_next(&mut self) -> Option<Event> {
        loop {
            match self.0.try_recv() {
                Err(TryRecvError::Lagged(_)) => {}
                event => return event.ok(),
            }
        }
    }
}
