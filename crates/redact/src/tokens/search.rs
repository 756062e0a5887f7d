//! Picks the anchors at which a token might start.
//!
//! Tokens and their encodings start with a long run of token characters, and such runs are rare in
//! text. The exceptions are a run that an escape, a colour code or a line wrap cuts short, and the
//! few prefixes that are looked for by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use wide::u8x16;

use super::class::ANY;
use super::examine::examine;
use super::prefixes::{AZURE, PREFIXES};
use super::source::MIN_RUN;
use crate::Encoding;
use crate::finding::Label;
use crate::lanes::{self, BLOCK, Block, is, load, within};
use crate::read::ESC;
use crate::scan::{Hit, Text, Verdict, Walk};

/// What the search for tokens remembers between the pieces of a stream.
#[derive(Clone, Default)]
pub(crate) struct State {
    /// Where hits end. A word starts there once they are masked.
    pub mask_ends: BTreeSet<usize>,
    /// A token that is longer than the window, and has been masked up to the next anchor.
    unfinished: Option<(Arc<Label>, Encoding)>,
}

pub(crate) fn search(text: Text<'_>, state: &mut State, walk: &mut Walk<'_>) {
    let (bytes, prefixes) = (text.bytes, &*PREFIXES);
    mask_rest(text, state, walk);
    let mut spare = [0; _];
    // A run that wraps is known by the characters before the anchor.
    let mut at = walk.next.saturating_sub(MIN_RUN);
    let mut this = Classes::of(lanes::block(bytes, at, &mut spare));
    let (mut wrapped, mut after_token) = (0, 0);
    while at < walk.hold {
        let next = Classes::of(lanes::block(bytes, at + BLOCK, &mut spare));
        let token = u128::from(next.token) << BLOCK | u128::from(this.token);
        let noise = u128::from(next.noise) << BLOCK | u128::from(this.noise);
        let mut long = starts_of_runs(token);
        for offset in lanes::offsets((long & !(token >> MIN_RUN)) as u64) {
            if matches!(bytes.get(at + offset + MIN_RUN), Some(b'\n' | b'\r')) {
                wrapped |= 0xffff_u128 << offset;
            }
        }
        // Anchors whose first four bytes do not tell.
        let mut unclear = this.rare;
        if noise != 0 {
            long = token & starts_of_runs(token | spread_up(noise));
            let near = noise >> 1 | noise >> 2;
            unclear |= (long & (near | near >> 2 | near >> 4)) as u64;
            // The end of the text hides more: an encoded Azure prefix may be ten bytes on.
            let to_tail = bytes.len().saturating_sub(at + 10);
            unclear |= long as u64 & u64::MAX.unbounded_shl(to_tail.min(BLOCK) as u32);
        }
        let mut anchors = unclear | wrapped as u64 | long as u64 & !(this.token << 1 | after_token);
        // The run may have come to its last 16 bytes, or the block to its end, by an Azure prefix.
        let probed = long | long << 4 | long << 6;
        let ahead = lanes::offsets((probed >> BLOCK) as u64 & 0x3f).map(|offset| offset + BLOCK);
        for offset in lanes::offsets(probed as u64).chain(ahead) {
            let quad = bytes.get(at + offset..).and_then(<[u8]>::first_chunk);
            let spellings = quad.map_or(0, |&quad| prefixes.spellings(quad));
            if spellings != 0 {
                let leads: u128 = if spellings & AZURE != 0 { 0b1000101 } else { 0b1000000 };
                anchors |= (leads << offset >> 6 & long) as u64;
            }
        }
        for anchor in lanes::offsets(anchors).map(|offset| at + offset) {
            if walk.wants(anchor) {
                let (verdict, goes_on) = examine(prefixes, text, anchor, &state.mask_ends);
                if let Verdict::Found { hit, .. } = &verdict {
                    state.mask_ends.insert(hit.end);
                    state.unfinished = goes_on.then(|| (hit.label.clone(), hit.encoding));
                }
                walk.record(anchor, verdict);
                if goes_on {
                    walk.next = text.window(anchor).len() - 2;
                    mask_rest(text, state, walk);
                }
            }
        }
        (wrapped, after_token) = (wrapped >> BLOCK, this.token >> (BLOCK - 1));
        (at, this) = (at + BLOCK, next);
    }
}

/// Masks an unfinished token up to the first byte that no token has.
fn mask_rest(text: Text<'_>, state: &mut State, walk: &mut Walk<'_>) {
    let Some((label, encoding)) = state.unfinished.clone() else { return };
    let start = walk.next;
    let end = start + 1 + text.bytes[start + 1..].iter().take_while(|&&it| ANY.has(it)).count();
    walk.record(start, Verdict::Found { hit: Hit { start, end, label, encoding }, resume: end });
    if end == text.bytes.len() && !text.complete {
        // The next hit overlaps this one by a byte, and so shares its marker.
        walk.record(end - 1, Verdict::Wait { hold: end - 1 });
    } else {
        state.unfinished = None;
    }
}

struct Classes {
    token: u64,
    /// Bytes that may start an escape, a colour code or an invisible character.
    noise: u64,
    /// Where `://`, `-----BEGIN` or an Azure secret may start.
    rare: u64,
}

impl Classes {
    #[inline(always)]
    fn of(block: &Block) -> Self {
        let token = lanes::mask(|at| {
            let it = load(block, at);
            let letters = within(it | u8x16::splat(0x20), b'a', b'z');
            letters | within(it, b'-', b'9') | is(it, b'_') | is(it, b'+') | is(it, b'~')
        });
        // Only the top bit of each byte is gathered, and it is set in all that is not ASCII.
        let noise_at = |at| {
            let it = load(block, at);
            it | is(it, ESC) | is(it, b'\\') | is(it, b'%')
        };
        let rare = lanes::mask(|at| {
            let (it, sixth) = (load(block, at), load(block, at + 5));
            let url = is(it, b':') & (is(load(block, at + 1), b'/') | noise_at(at + 1));
            url | is(it, b'-') & is(sixth, b'B') | is(sixth, b'~')
        });
        Self { token, noise: lanes::mask(noise_at), rare }
    }
}

/// The bits that start [`MIN_RUN`] set bits in a row.
#[inline(always)]
fn starts_of_runs(mask: u128) -> u128 {
    [1, 2, 4, 8].iter().fold(mask, |mask, shift| mask & mask >> shift)
}

/// Each set bit, and those after it to make [`MIN_RUN`].
#[inline(always)]
fn spread_up(mask: u128) -> u128 {
    [1, 2, 4, 8].iter().fold(mask, |mask, shift| mask | mask << shift)
}
