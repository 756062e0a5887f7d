//! The length-prefixed messages of gRPC, gRPC-Web and Connect streams. Nothing is held back past a
//! message's end, because the server may send no more until the client has answered it.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::{EchoStream, Withheld};

#[derive(Default)]
pub(super) struct Messages {
    prefix: Vec<u8>,
    /// How much of the current message is still to come.
    left: usize,
}

/// One byte of flags, then the length.
const PREFIX_BYTES: usize = 5;
/// A message, Connect's end of stream, and gRPC-Web's trailers, each without the compressed bit.
const READABLE_FLAGS: [u8; 3] = [0x00, 0x02, 0x80];
const MEDIA_TYPES: [&str; 3] = ["application/grpc", "application/grpc-web", "application/connect"];

impl Messages {
    pub(super) fn for_reply(headers: &HeaderMap) -> Option<Self> {
        let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(['+', ';']).next()?;
        MEDIA_TYPES.contains(&&*media_type.trim().to_ascii_lowercase()).then(Self::default)
    }

    pub(super) fn push(
        &mut self,
        mut piece: Bytes,
        stream: &mut EchoStream,
    ) -> Result<Bytes, Withheld> {
        let mut passed = Vec::with_capacity(piece.len());
        while !piece.is_empty() {
            if self.left > 0 {
                let part = piece.split_to(self.left.min(piece.len()));
                self.left -= part.len();
                passed.extend_from_slice(&stream.push(part));
                if self.left == 0 {
                    passed.extend_from_slice(&stream.finish());
                }
                continue;
            }
            self.prefix.extend(piece.split_to(piece.len().min(PREFIX_BYTES - self.prefix.len())));
            if let [flags, a, b, c, d] = self.prefix[..] {
                if !READABLE_FLAGS.contains(&flags) {
                    return Err(
                        "it compressed a gRPC message, which cannot be checked for the key",
                    );
                }
                self.left = u32::from_be_bytes([a, b, c, d]) as usize;
                passed.append(&mut self.prefix);
            }
        }
        Ok(passed.into())
    }

    pub(super) fn finish(&self) -> Result<(), Withheld> {
        if self.left > 0 || !self.prefix.is_empty() {
            return Err("its reply ended inside a gRPC message");
        }
        Ok(())
    }
}
