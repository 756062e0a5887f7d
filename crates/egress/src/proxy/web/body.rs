//! The body of a reply to the sandbox.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};

use crate::proxy::broker::mask::BodyMask;
use crate::proxy::gate::{Gate, Refusal};
use crate::transport::ServerBody;
use crate::{ConnectError, Target};

pub(super) enum Reply {
    /// The proxy's own words. Empty once sent.
    Text(Bytes),
    Plain(ServerBody),
    Masked(Box<Masked>),
}

pub(super) struct Masked {
    gate: Arc<Gate>,
    target: Target,
    body: ServerBody,
    /// `None` once the data has ended.
    mask: Option<BodyMask>,
    trailers: Option<HeaderMap>,
}

type Polled = Poll<Option<Result<Frame<Bytes>, ConnectError>>>;

impl Reply {
    pub(super) fn text(text: String) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn masked(
        gate: &Arc<Gate>,
        target: &Target,
        body: ServerBody,
        mask: BodyMask,
    ) -> Self {
        let (gate, target) = (gate.clone(), target.clone());
        Self::Masked(Box::new(Masked { gate, target, body, mask: Some(mask), trailers: None }))
    }
}

impl Masked {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Polled {
        // On an error the mask is not put back, so what it holds is dropped.
        while let Some(mut mask) = self.mask.take() {
            let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
                self.mask = Some(mask);
                return Poll::Pending;
            };
            let withheld = |cause: &str| ConnectError::Http(cause.into());
            let frame = frame.transpose().map_err(|_| withheld("its reply was truncated"))?;
            let data = match frame.map(Frame::into_data) {
                Some(Ok(piece)) => {
                    let data = mask.push(piece).map_err(withheld)?;
                    self.mask = Some(mask);
                    data
                }
                end => {
                    let data = mask.finish().map_err(withheld)?;
                    self.trailers = end.and_then(|frame| frame.err()?.into_trailers().ok());
                    data
                }
            };
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
        Poll::Ready(self.trailers.take().map(|mut trailers| {
            self.gate.broker.echo().swap_headers(&mut trailers);
            Ok(Frame::trailers(trailers))
        }))
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = ConnectError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        match self.get_mut() {
            Self::Text(text) if text.is_empty() => Poll::Ready(None),
            Self::Text(text) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(text))))),
            Self::Plain(body) => Pin::new(body).poll_frame(cx).map_err(ConnectError::from),
            Self::Masked(masked) => {
                let frame = ready!(masked.poll_frame(cx));
                // The client sees only a broken connection, so the owner is told why.
                if let Some(Err(ConnectError::Http(cause))) = &frame {
                    let error = ConnectError::Http(cause.clone());
                    masked.gate.report(&Refusal::Failed(masked.target.clone(), error));
                }
                Poll::Ready(frame)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Plain(body) => body.is_end_stream(),
            Self::Masked(_) => false,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Text(text) => SizeHint::with_exact(text.len() as u64),
            Self::Plain(body) => body.size_hint(),
            Self::Masked(_) => SizeHint::new(),
        }
    }
}
