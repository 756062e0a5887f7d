//! Masking a key that its host sends back. No mask changes a reply's length, so `Content-Length`,
//! byte ranges and length prefixes inside the body all stay true.

mod echo;
mod grpc;
mod gzip;
pub(in crate::proxy) mod range;
pub(in crate::proxy) mod websocket;

use std::sync::Arc;

use bytes::Bytes;
pub(in crate::proxy) use echo::Echo;
use echo::EchoStream;
use grpc::Messages;
use gzip::GzipCheck;
use http::HeaderMap;
use range::Window;

/// Why the rest of a reply is withheld.
pub(in crate::proxy) type Withheld = &'static str;

/// Masks one reply's body, in the order of its fields.
pub(in crate::proxy) struct BodyMask {
    gzip: GzipCheck,
    messages: Option<Messages>,
    stream: EchoStream,
    window: Option<Window>,
}

impl BodyMask {
    pub(in crate::proxy) fn new(
        echo: &Arc<Echo>,
        headers: &HeaderMap,
        window: Option<Window>,
    ) -> Self {
        let messages = Messages::for_reply(headers);
        Self { gzip: GzipCheck::new(echo), messages, stream: EchoStream::new(echo), window }
    }

    /// Returns what may be passed on now.
    pub(in crate::proxy) fn push(&mut self, piece: Bytes) -> Result<Bytes, Withheld> {
        let checked = self.gzip.push(piece)?;
        self.swap_and_cut(checked)
    }

    /// Returns the rest of a body that has ended whole. For a truncated one, drop the mask instead:
    /// what it holds may be the start of a key.
    pub(in crate::proxy) fn finish(mut self) -> Result<Bytes, Withheld> {
        let checked = self.gzip.finish();
        let last = self.swap_and_cut(checked)?;
        if let Some(messages) = &self.messages {
            messages.finish()?;
        }
        let held = self.stream.finish();
        let held = match self.window {
            Some(window) => window.finish(held)?,
            None => held,
        };
        Ok([last, held].concat().into())
    }

    fn swap_and_cut(&mut self, piece: Bytes) -> Result<Bytes, Withheld> {
        let swapped = match &mut self.messages {
            Some(messages) => messages.push(piece, &mut self.stream)?,
            None => self.stream.push(piece),
        };
        Ok(match &mut self.window {
            Some(window) => window.push(swapped),
            None => swapped,
        })
    }
}
