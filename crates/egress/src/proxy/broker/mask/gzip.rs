//! Checking a gzip file for a key, whatever its `Content-Type`.
//!
//! The file is never rewritten, since package managers verify its hash. It is decompressed on the
//! side, and the reply ends before the bytes that encode a key.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;

use super::{Echo, EchoStream, Withheld};

pub(super) struct GzipCheck {
    echo: Arc<Echo>,
    state: State,
    held: Vec<u8>,
    /// For each piece in `held`: its length, and how much had been decompressed by its end.
    pieces: VecDeque<(usize, u64)>,
}

enum State {
    Sniffing,
    Gzip(Box<MultiGzDecoder<Scanner>>),
    Other,
}

struct Scanner {
    stream: EchoStream,
    scanned: u64,
}

const MAGIC: &[u8] = &[0x1f, 0x8b, 0x08];
/// Deflate can go on for ever with blocks that decompress to nothing.
const MAX_HELD_BYTES: usize = 4 << 20;

impl GzipCheck {
    pub(super) fn new(echo: &Arc<Echo>) -> Self {
        Self {
            echo: echo.clone(),
            state: State::Sniffing,
            held: Vec::new(),
            pieces: VecDeque::new(),
        }
    }

    /// Returns the bytes that cannot encode even the start of a key.
    pub(super) fn push(&mut self, piece: Bytes) -> Result<Bytes, Withheld> {
        let decoder = match &mut self.state {
            State::Other => return Ok(piece),
            State::Sniffing => return self.sniff(piece),
            State::Gzip(decoder) => decoder,
        };
        let decoded = decoder.write_all(&piece).and_then(|()| decoder.flush());
        let Scanner { stream, scanned } = decoder.get_ref();
        if stream.has_found_key() {
            return Err("its reply is a gzip file that holds the key");
        }
        // What was inflated just before the damage has not been scanned, and a lenient reader gets it.
        if decoded.is_err() && decoder.header().is_some() {
            return Err("its reply is a damaged gzip file, which cannot be checked for the key");
        }
        self.held.extend_from_slice(&piece);
        if decoded.is_err() {
            // No member starts here, as in padding. Ordinary tools decompress no further either.
            self.state = State::Other;
            return Ok(self.finish());
        }
        self.pieces.push_back((piece.len(), *scanned));

        let cleared = scanned.saturating_sub(self.echo.max_length() as u64);
        let mut count = 0;
        while let Some((length, _)) = self.pieces.pop_front_if(|(_, end)| *end < cleared) {
            count += length;
        }
        if self.held.len() - count > MAX_HELD_BYTES {
            return Err("its reply is a gzip file that cannot be checked for the key");
        }
        let rest = self.held.split_off(count);
        Ok(std::mem::replace(&mut self.held, rest).into())
    }

    pub(super) fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }

    fn sniff(&mut self, piece: Bytes) -> Result<Bytes, Withheld> {
        let start =
            if self.held.is_empty() { piece } else { [self.finish(), piece].concat().into() };
        if start.starts_with(MAGIC) {
            let scanner = Scanner { stream: EchoStream::new(&self.echo), scanned: 0 };
            self.state = State::Gzip(Box::new(MultiGzDecoder::new(scanner)));
        } else if MAGIC.starts_with(&start) {
            self.held = start.to_vec();
            return Ok(Bytes::new());
        } else {
            self.state = State::Other;
        }
        self.push(start)
    }
}

impl Write for Scanner {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.push(Bytes::copy_from_slice(bytes));
        self.scanned += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
