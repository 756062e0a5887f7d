//! Picks the anchors at which a known value might start.
//!
//! A match starts with eight bytes of a form. Either they stand in the text as they are, and then
//! one of the groups of four that are sampled lies among them; or the first escape, colour code or
//! line break among them has four of them just before it, or four from it onwards.

use std::cell::Cell;

use super::index::{Index, KEY};
use crate::lanes::{self, BLOCK, Block, is, load, within};
use crate::read::{ESC, Reader, is_special, noise};
use crate::scan::{Text, Walk};

const QUAD: usize = 4;

impl Index {
    pub(crate) fn search(&self, text: Text<'_>, walk: &mut Walk<'_>) {
        let bytes = text.bytes;
        let mut spare = [0; _];
        let mut at = walk.next;
        // A block vouches for anchors up to a key's length before it, so each is examined after
        // the next has been filtered.
        let mut anchors = 0;
        while at < walk.hold + BLOCK {
            let found = if at < bytes.len() {
                self.filter(bytes, at, lanes::block(bytes, at, &mut spare))
            } else {
                0
            };
            anchors |= (found << (BLOCK - KEY)) as u64;
            for offset in lanes::offsets(anchors) {
                let anchor = (at + offset).wrapping_sub(BLOCK);
                if walk.wants(anchor) {
                    walk.record(anchor, self.examine(text, anchor));
                }
            }
            anchors = (found >> KEY) as u64;
            // The last bytes may be the start of anything.
            let tail = bytes.len().saturating_sub(KEY).saturating_sub(at);
            if tail < BLOCK && !text.complete {
                anchors |= u64::MAX << tail;
            }
            at += BLOCK;
        }
    }

    /// The anchors that the block at `at` vouches for. Bit [`KEY`] is its first byte.
    #[inline(always)]
    fn filter(&self, bytes: &[u8], at: usize, block: &Block) -> u128 {
        let mut sampled = 0u64;
        for (number, &quad) in block[..BLOCK].as_chunks::<QUAD>().0.iter().enumerate() {
            if self.has_quad(quad) {
                sampled |= 0b1111 << (number * QUAD);
            }
        }
        let mut anchors = u128::from(sampled) << (KEY - (QUAD - 1));
        let sites = lanes::mask(|at| {
            let it = load(block, at);
            let breaks = is(it, b'\n') | is(it, b'\r');
            breaks | is(it, ESC) | is(it, b'\\') | within(it, b'%', b'&') | within(it, 0xc2, 0xf3)
        });
        for offset in lanes::offsets(sites) {
            if at + offset < bytes.len() {
                anchors |= u128::from(self.around(bytes, at + offset)) << (offset + 1);
            }
        }
        anchors
    }

    /// Which of the eight bytes up to `site` may start a match that reads through it.
    #[inline(always)]
    fn around(&self, bytes: &[u8], site: usize) -> u8 {
        let before = &bytes[..site];
        let follows_form = before.last().is_some_and(|&byte| self.alphabet[usize::from(byte)]);
        let may_start = matches!(bytes[site], b'%' | b'&' | b'\\');
        if !(follows_form || may_start) || !is_special(bytes[site]) {
            return 0;
        }
        if follows_form && !may_start && noise::is_between_sequences(bytes, site - 1) {
            return 0;
        }
        let mut anchors = 0;
        if before.last_chunk().is_some_and(|&quad| self.has_quad(quad)) {
            anchors |= 0x0f;
        }
        // Where an escape is read as it stands, it is no site.
        let readings = &self.readings[usize::from(may_start)..];
        let reads_on = readings.iter().any(|&reading| {
            let ran_out = Cell::new(false);
            let mut reader = Reader::new(bytes, site, reading, &ran_out);
            let mut quad = [0; QUAD];
            let is_whole = quad.iter_mut().all(|slot| {
                *slot = reader.next().unwrap_or_default();
                self.alphabet[usize::from(*slot)]
            });
            ran_out.get() || is_whole && self.has_quad(quad)
        });
        if reads_on {
            anchors |= 0xf0;
        }
        anchors
    }

    #[inline(always)]
    fn has_quad(&self, quad: [u8; QUAD]) -> bool {
        self.quads.may_hold(u32::from_le_bytes(quad).into())
    }
}
