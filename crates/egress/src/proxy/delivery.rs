//! Knowing when all that an ended sandbox had sent has been passed on.

use tokio::sync::watch;

/// Holds whether the proxy is finishing, and counts each [`Pending`].
#[derive(Default)]
pub(super) struct Delivery(watch::Sender<bool>);

/// Held by whatever may still have bytes of the sandbox's to pass on.
pub(super) struct Pending(watch::Receiver<bool>);

impl Delivery {
    pub(super) fn pending(&self) -> Pending {
        Pending(self.0.subscribe())
    }

    pub(super) async fn finish(&self) {
        self.0.send_replace(true);
        self.0.closed().await;
    }
}

impl Pending {
    pub(super) fn is_finishing(&self) -> bool {
        *self.0.borrow()
    }

    pub(super) async fn until_finishing(&mut self) {
        let _ = self.0.wait_for(|is_finishing| *is_finishing).await;
    }
}
