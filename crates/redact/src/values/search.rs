//! Picks the anchors at which a known value might start.
//!
//! A match starts with at least `STRIDE + 3` bytes of a form. Either they stand in the text as they
//! are, and then one of the groups of four that are sampled lies among them; or the first escape,
//! colour code or line break among them has four of them just before it, or four from it onwards.

use std::cell::Cell;

use wide::u8x16;

use super::index::Index;
use crate::lanes::{self, BLOCK, Block, is, load, within};
use crate::read::{ESC, Glance, Reader, Reading, escape, is_special, noise};
use crate::scan::{Text, Walk};

const QUAD: usize = 4;

impl Index {
    pub(crate) fn search(&self, text: Text<'_>, walk: &mut Walk<'_>) {
        match self.shortest - (QUAD - 1) {
            16.. => self.search_by::<16>(text, walk),
            8.. => self.search_by::<8>(text, walk),
            _ => self.search_by::<4>(text, walk),
        }
    }

    fn search_by<const STRIDE: usize>(&self, text: Text<'_>, walk: &mut Walk<'_>) {
        let bytes = text.bytes;
        let mut spare = [0; _];
        // The last bytes may be the start of anything.
        let tail =
            if text.complete { usize::MAX } else { bytes.len().saturating_sub(STRIDE + QUAD) };
        // Bit `BLOCK` is the byte at `at`. A block vouches for anchors in the one before it, so each
        // is examined a step late.
        let (mut at, mut anchors) = (walk.next, 0u128);
        while at < walk.hold + BLOCK {
            if at < bytes.len() {
                anchors |= self.filter::<STRIDE>(bytes, at, lanes::block(bytes, at, &mut spare));
            }
            if tail < at + BLOCK {
                anchors |= u128::MAX << (BLOCK + tail.saturating_sub(at));
            }
            for offset in lanes::offsets(anchors as u64) {
                let anchor = (at + offset).wrapping_sub(BLOCK);
                if walk.wants(anchor) && self.may_start(bytes, anchor) {
                    walk.record(anchor, self.examine(text, anchor));
                }
            }
            (at, anchors) = (at + BLOCK, anchors >> BLOCK);
        }
    }

    /// The anchors that the block at `at` vouches for.
    #[inline(always)]
    fn filter<const STRIDE: usize>(&self, bytes: &[u8], at: usize, block: &Block) -> u128 {
        let mut anchors = 0;
        for offset in (0..BLOCK / STRIDE).map(|number| number * STRIDE) {
            if self.has_quad(&block[offset..]) {
                std::hint::cold_path();
                anchors |= ((1 << STRIDE) - 1) << (BLOCK + offset + 1 - STRIDE);
            }
        }
        let sites = lanes::mask(|at| {
            let it = load(block, at);
            let controls = (within(it, 0, 0x1f) ^ is(it, b'\t')) | is(it, 0x7f);
            controls | is(it, b'\\') | within(it, b'%', b'&') | within(it, 0xc2, 0xf3)
        });
        for offset in lanes::offsets(sites) {
            let (site, byte) = (at + offset, block[offset]);
            let follows_form = bytes.get(site.wrapping_sub(1)).is_some_and(|&it| self.has(it));
            let is_site = match (byte, block[offset + 1]) {
                (b'&', next) => matches!(next, b'a' | b'g' | b'l' | b'q' | b'#' | ESC),
                (b'%', next) => next.is_ascii_hexdigit() || next == ESC,
                (b'\\', _) => true,
                _ => follows_form && is_special(byte),
            };
            if !is_site || site >= bytes.len() {
                continue;
            }
            let before = site.checked_sub(QUAD).is_some_and(|from| self.has_quad(&bytes[from..]));
            let onwards = match byte {
                b'\\' if escape::is_too_many_backslashes(&bytes[site..]) => false,
                // HTML is full of these two.
                b'&' if block[offset..].starts_with(b"&lt;") && !self.has(b'<') => false,
                b'&' if block[offset..].starts_with(b"&gt;") && !self.has(b'>') => false,
                b'\\' | b'&' => self.any_reading_reads_on(bytes, site),
                _ => self.reads_on(bytes, site),
            };
            if before || onwards {
                // The site and the three bytes before it; and the rest of the span.
                let (near, far) = (0xf << (STRIDE - 1), (1 << (STRIDE - 1)) - 1);
                let span: u128 = if onwards { near } else { 0 } | if before { far } else { 0 };
                anchors |= span << (BLOCK + offset - STRIDE - 2);
            }
        }
        anchors
    }

    /// Whether any reading makes four bytes of a form out of what starts at `site`.
    #[inline(never)]
    fn reads_on(&self, bytes: &[u8], site: usize) -> bool {
        if matches!(bytes[site], b'\n' | b'\r')
            && let Some(answer) = self.next_line_reads_on(bytes, site)
        {
            return answer;
        }
        if bytes[site] == ESC && site > 0 && noise::is_between_sequences(bytes, site - 1) {
            return false;
        }
        self.glance_reads_on(bytes, site).unwrap_or_else(|| self.any_reading_reads_on(bytes, site))
    }

    /// The same, if a glance can tell and no other reading differs from it.
    #[inline(always)]
    fn glance_reads_on(&self, bytes: &[u8], site: usize) -> Option<bool> {
        let mut glance = Glance::new(&bytes[site..]);
        let mut quad = 0;
        for _ in 0..QUAD {
            quad = quad >> 8 | u32::from(glance.next()?) << 24;
        }
        let may_join = match bytes[site] {
            b'\n' | b'\r' => self.before_space[usize::from(bytes[site - 1])],
            _ => glance.has_crossed_break,
        };
        let may_stand = bytes[site] != b'%' && (glance.decoded || glance.has_skipped_indent);
        (!may_join && !may_stand).then(|| self.quads.may_hold(quad))
    }

    #[inline(never)]
    fn any_reading_reads_on(&self, bytes: &[u8], site: usize) -> bool {
        let read = |reading| {
            let ran_out = Cell::new(false);
            let mut reader = Reader::new(bytes, site, reading, &ran_out);
            let (mut quad, mut len) = (0, 0);
            while len < QUAD
                && let Some(byte) = reader.next().filter(|&byte| self.has(byte))
                // Where an escape is read as it stands, it is no site.
                && (len > 0 || reader.cursor.at > site + 1 || reader.has_crossed_break)
            {
                (quad, len) = (quad >> 8 | u32::from(byte) << 24, len + 1);
            }
            let found = ran_out.get() || len == QUAD && self.quads.may_hold(quad);
            (found, reader.cursor.decoded, reader.has_crossed_break, reader.has_skipped_indent)
        };
        let (found, decoded, crossed_break, skipped_indent) = read(Reading::Unescaped);
        let differs = |reading| match reading {
            Reading::Unescaped => false,
            Reading::Joined if matches!(bytes[site], b'\n' | b'\r') => {
                self.before_space[usize::from(bytes[site - 1])]
            }
            Reading::Joined => crossed_break,
            Reading::Unwrapped => !is_escape(bytes[site]) && (decoded || skipped_indent),
            Reading::Xml => bytes[site] != b'%' && bytes[site] != b'\\' && decoded,
        };
        found || self.readings.iter().any(|&reading| differs(reading) && read(reading).0)
    }

    /// The same for a line break, if the next line starts with ordinary text.
    #[inline(always)]
    fn next_line_reads_on(&self, bytes: &[u8], site: usize) -> Option<bool> {
        // Every reading takes CRLF, or a blank line, as it takes one line feed.
        let start = site + 1 + usize::from(*bytes.get(site + 1)? == b'\n');
        let line = bytes[start..].first_chunk::<32>().filter(|line| line[1] != b'\n')?;
        let indent = (!is(u8x16::from_array(*line.first_chunk()?), b' ').to_bitmask())
            .trailing_zeros() as usize;
        let text = &line[indent..][..QUAD];
        let is_ordinary = text[0] > b':' && text[0] != b'|' || matches!(text[0], b'!'..=b'/');
        if !is_ordinary || text.iter().any(|&byte| is_special(byte)) {
            return None;
        }
        let joined = [b' ', text[0], text[1], text[2]];
        Some(self.has_quad(line) | self.has_quad(text) | self.has_quad(&joined))
    }

    /// Whether the first four of `bytes` may be in a form.
    #[inline(always)]
    pub(super) fn has_quad(&self, bytes: &[u8]) -> bool {
        bytes.first_chunk().is_some_and(|&quad| self.quads.may_hold(u32::from_le_bytes(quad)))
    }
}

fn is_escape(byte: u8) -> bool {
    matches!(byte, b'%' | b'&' | b'\\')
}
