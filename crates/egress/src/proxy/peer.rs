//! An accepted connection: it can be read ahead, and it knows when it last carried anything.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::socket::Socket;
use crate::Target;

pub(super) struct Peer {
    pub(super) stream: Socket,
    /// Read from the stream, and not yet by us.
    pub(super) ahead: BytesMut,
    pub(super) activity: Arc<Activity>,
}

pub(super) struct Activity {
    start: Instant,
    last_millis: AtomicU64,
    socket: Socket,
    evicted: SetOnce<()>,
    /// Where it last asked to go.
    target: Mutex<Option<Target>>,
    /// Whether it is a tunnel whose bytes the proxy does not read.
    is_unread: AtomicBool,
}

impl Peer {
    pub(super) fn new(stream: TcpStream) -> Self {
        let stream = Socket::new(stream);
        let activity = Arc::new(Activity {
            start: Instant::now(),
            last_millis: 0.into(),
            socket: stream.clone(),
            evicted: SetOnce::new(),
            target: Mutex::default(),
            is_unread: AtomicBool::new(false),
        });
        Self { stream, ahead: BytesMut::new(), activity }
    }

    /// At least `count` coming bytes, or fewer if the stream ends first. They stay to be read.
    pub(super) async fn look_ahead(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.ahead.len() < count {
            self.ahead.reserve(2048);
            if self.stream.read_buf(&mut self.ahead).await? == 0 {
                break;
            }
            self.activity.note();
        }
        Ok(&self.ahead)
    }

    /// Puts back bytes that a parser read past its own end.
    pub(super) fn unread(&mut self, bytes: &[u8]) {
        self.ahead = [bytes, &self.ahead].concat().as_slice().into();
    }

    fn noting<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_ready() {
            self.activity.note();
        }
        poll
    }
}

impl Activity {
    pub(super) fn note(&self) {
        self.last_millis.store(self.start.elapsed().as_millis() as u64, Ordering::Relaxed);
    }

    pub(super) fn set_target(&self, target: &Target) {
        *self.target.lock().unwrap_or_else(PoisonError::into_inner) = Some(target.clone());
    }

    pub(super) fn leads_to(&self, matches: impl Fn(&Target) -> bool) -> bool {
        self.target.lock().unwrap_or_else(PoisonError::into_inner).as_ref().is_some_and(matches)
    }

    pub(super) fn set_unread(&self, is_unread: bool) {
        self.is_unread.store(is_unread, Ordering::SeqCst);
    }

    pub(super) fn is_unread(&self) -> bool {
        self.is_unread.load(Ordering::SeqCst)
    }

    pub(super) fn idle_time(&self) -> Duration {
        let last = Duration::from_millis(self.last_millis.load(Ordering::Relaxed));
        self.start.elapsed().saturating_sub(last)
    }

    pub(super) async fn idle_for(&self, limit: Duration) {
        while let Some(left) = limit.checked_sub(self.idle_time()).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left).await;
        }
    }

    pub(super) fn has_hung_up(&self) -> bool {
        self.socket.has_hung_up()
    }

    pub(super) async fn hung_up_and_idle_for(&self, limit: Duration) {
        loop {
            self.idle_for(limit).await;
            if self.has_hung_up() {
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub(super) fn evict(&self) {
        self.socket.reset_on_close();
        let _ = self.evicted.set(());
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.evicted.initialized()
    }

    pub(super) async fn until_evicted(&self) {
        self.evicted.wait().await;
    }
}

impl AsyncRead for Peer {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            let poll = Pin::new(&mut self.stream).poll_read(cx, buf);
            return self.noting(poll);
        }
        let count = self.ahead.len().min(buf.remaining());
        buf.put_slice(&self.ahead[..count]);
        self.ahead.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Peer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(cx, buf);
        self.noting(poll)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(cx, bufs);
        self.noting(poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
