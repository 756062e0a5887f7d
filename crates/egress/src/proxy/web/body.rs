//! The body of a reply to the sandbox.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use crate::proxy::broker::{Echo, EchoStream};

pub(super) enum Reply {
    /// The proxy's own words, or the last of a swapped body. Empty once sent.
    Whole(Bytes),
    Plain(Incoming),
    Swapped(Incoming, EchoStream),
}

impl Reply {
    pub(super) fn text(text: String) -> Self {
        Self::Whole(text.into())
    }

    pub(super) fn relayed(body: Incoming, echo: Option<&Arc<Echo>>) -> Self {
        match echo {
            Some(echo) if !body.is_end_stream() => Self::Swapped(body, EchoStream::new(echo)),
            _ => Self::Plain(body),
        }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        loop {
            let data = match &mut *self {
                Self::Whole(bytes) if bytes.is_empty() => return Poll::Ready(None),
                Self::Whole(bytes) => std::mem::take(bytes),
                Self::Plain(body) => return Pin::new(body).poll_frame(cx),
                Self::Swapped(body, stream) => match ready!(Pin::new(body).poll_frame(cx)?) {
                    // Trailers are dropped.
                    Some(frame) => stream.push(frame.into_data().unwrap_or_default()),
                    None => {
                        *self = Self::Whole(stream.finish());
                        continue;
                    }
                },
            };
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Plain(body) => body.is_end_stream(),
            Self::Swapped(..) => false,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Plain(body) => body.size_hint(),
            Self::Swapped(..) => SizeHint::new(),
        }
    }
}
