//! The body of the sandbox's request. It streams to the server, and a copy can be kept, to sign it or
//! to send it again with a new key.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::proxy::Limit;
use crate::proxy::broker::BodyWatch;
use crate::proxy::gate::Refusal;
use crate::proxy::limits::MAX_KEPT_BODY_BYTES;

/// Dropping it frees the copy.
pub(super) struct Upload(Arc<Mutex<Source>>);

/// The body as one attempt sends it: what earlier attempts read, and then the client's next bytes.
pub(super) struct Attempt {
    source: Arc<Mutex<Source>>,
    number: u32,
    already_read: Bytes,
}

struct Source {
    body: Incoming,
    has_ended: bool,
    watch: Option<BodyWatch>,
    /// `None` if no copy is wanted, or the body could not all be kept.
    copy: Option<Copy>,
    /// Only the latest attempt may read.
    attempts: u32,
    reader: Option<Waker>,
}

struct Copy {
    bytes: Vec<u8>,
    /// Its share of the memory that all of a proxy's copies may take, a permit for each byte.
    share: OwnedSemaphorePermit,
}

impl Upload {
    pub(super) fn new(body: Incoming, watch: Option<BodyWatch>) -> Self {
        let source =
            Source { body, has_ended: false, watch, copy: None, attempts: 0, reader: None };
        Self(Arc::new(Mutex::new(source)))
    }

    /// Keeps a copy of what is read, and says whether that can succeed. Call it before any attempt.
    pub(super) fn keep_copy(&self, budget: &Arc<Semaphore>) -> bool {
        let mut source = lock(&self.0);
        if source.body.size_hint().lower() <= MAX_KEPT_BODY_BYTES as u64 {
            let share = budget.clone().try_acquire_many_owned(0).ok();
            source.copy = share.map(|share| Copy { bytes: Vec::new(), share });
        }
        source.copy.is_some()
    }

    /// Reads to the end, after [`Self::keep_copy`].
    pub(super) async fn whole(&self) -> Result<Bytes, Refusal> {
        let mut reader = self.attempt();
        while self.can_be_sent_again() {
            match reader.frame().await {
                Some(Ok(_)) => {}
                Some(Err(_)) => return Err(Refusal::Malformed("its body was truncated")),
                None => return Ok(self.attempt().already_read),
            }
        }
        Err(Refusal::Limit(Limit::SignedBodySize))
    }

    pub(super) fn can_be_sent_again(&self) -> bool {
        lock(&self.0).copy.is_some()
    }

    /// Starts from the beginning. An earlier attempt fails at its next read.
    pub(super) fn attempt(&self) -> Attempt {
        let mut source = lock(&self.0);
        source.attempts += 1;
        if let Some(reader) = source.reader.take() {
            reader.wake();
        }
        let already_read = source.copy.as_ref().map(|copy| copy.bytes.clone()).unwrap_or_default();
        Attempt {
            source: self.0.clone(),
            number: source.attempts,
            already_read: already_read.into(),
        }
    }

    /// Like [`Self::attempt`], unless an earlier one has read bytes that were not kept.
    pub(super) fn next_attempt(&self) -> Option<Attempt> {
        let attempt = self.can_be_sent_again().then(|| self.attempt())?;
        // On another thread, the earlier attempt may have outgrown the copy in between.
        self.can_be_sent_again().then_some(attempt)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        lock(&self.0).copy = None;
    }
}

impl Source {
    fn note(&mut self, frame: &hyper::Result<Frame<Bytes>>) {
        let data = frame.as_ref().ok().and_then(Frame::data_ref);
        if let (Some(watch), Some(data)) = (&mut self.watch, data) {
            watch.push(data);
        }
        // Trailers and errors cannot be replayed.
        self.copy = self.copy.take().and_then(|copy| copy.extended(data?));
    }
}

impl Copy {
    fn extended(mut self, data: &[u8]) -> Option<Self> {
        if self.bytes.len() + data.len() > MAX_KEPT_BODY_BYTES {
            return None;
        }
        let budget = self.share.semaphore().clone();
        self.share.merge(budget.try_acquire_many_owned(data.len() as u32).ok()?);
        self.bytes.extend_from_slice(data);
        Some(self)
    }
}

impl Body for Attempt {
    type Data = Bytes;
    type Error = Box<dyn std::error::Error + Send + Sync>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if !self.already_read.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.already_read)))));
        }
        let mut source = lock(&self.source);
        if source.attempts != self.number {
            return Poll::Ready(Some(Err("the request is being sent again".into())));
        }
        if source.has_ended {
            return Poll::Ready(None);
        }
        source.reader = Some(cx.waker().clone());
        let frame = ready!(Pin::new(&mut source.body).poll_frame(cx));
        match &frame {
            Some(frame) => source.note(frame),
            None => source.has_ended = true,
        }
        Poll::Ready(frame.map(|frame| Ok(frame?)))
    }

    fn is_end_stream(&self) -> bool {
        let source = lock(&self.source);
        self.already_read.is_empty()
            && source.attempts == self.number
            && (source.has_ended || source.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match lock(&self.source).body.size_hint().exact() {
            Some(unread) => SizeHint::with_exact(unread + self.already_read.len() as u64),
            None => SizeHint::new(),
        }
    }
}

fn lock(source: &Mutex<Source>) -> MutexGuard<'_, Source> {
    source.lock().unwrap_or_else(PoisonError::into_inner)
}
