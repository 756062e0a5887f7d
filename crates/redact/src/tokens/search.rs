//! Picks the anchors at which a token might start.
//!
//! Tokens and their encodings start with a long run of token characters, and such runs are rare in
//! text. The exceptions are a run that an escape, a colour code or a line wrap cuts short, and the
//! few prefixes that are looked for by name.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use wide::u8x16;

use super::class::ANY;
use super::examine::examine;
use super::named;
use super::prefixes::{AZURE, PREFIXES, Prefixes};
use super::source::{MIN_RUN, unwrapped};
use crate::Encoding;
use crate::finding::Label;
use crate::lanes::{self, BLOCK, Block, is, load, within};
use crate::read::{Cursor, Escapes, Glance, noise};
use crate::scan::{Hit, Text, Verdict, Walk};

/// The length of the shortest token.
const SHORTEST: usize = 20;
/// The length of the shortest body that a name announces.
const SHORTEST_NAMED: usize = 2 * SHORTEST;

/// What the search for tokens remembers between the pieces of a stream.
#[derive(Clone, Default)]
pub(crate) struct State {
    /// Where hits end, in order. A word starts there once they are masked.
    mask_ends: VecDeque<usize>,
    /// A token that is longer than the window, and has been masked up to the next anchor.
    unfinished: Option<(Arc<Label>, Encoding)>,
}

impl State {
    pub fn note_mask_ends(&mut self, hits: &[Hit]) {
        self.mask_ends.extend(hits.iter().map(|hit| hit.end));
        self.mask_ends.make_contiguous().sort();
    }

    pub fn forget(&mut self, count: usize) {
        self.mask_ends.retain_mut(|end| end.checked_sub(count).map(|it| *end = it).is_some());
    }
}

pub(crate) fn search(text: Text<'_>, state: &mut State, walk: &mut Walk<'_>) {
    mask_rest(text, state, walk);
    let mut spare = [0; _];
    // A run that wraps is known by the characters before the anchor.
    let at = walk.next.saturating_sub(MIN_RUN);
    let mut filter = Filter { prefixes: &PREFIXES, text, at, tokens: 0, anchors: 0 };
    // A block vouches for anchors in the one before it, so each is examined a step late.
    while filter.at < walk.hold + BLOCK {
        if filter.at <= text.bytes.len() {
            filter.take(lanes::block(text.bytes, filter.at, &mut spare));
        }
        for offset in lanes::offsets(filter.anchors as u64) {
            let anchor = (filter.at + offset).wrapping_sub(BLOCK);
            if walk.wants(anchor) {
                ask(filter.prefixes, text, anchor, state, walk);
            }
        }
        filter.anchors >>= BLOCK;
        filter.at += BLOCK;
    }
}

#[inline(never)]
fn ask(prefixes: &Prefixes, text: Text<'_>, anchor: usize, state: &mut State, walk: &mut Walk<'_>) {
    let (verdict, goes_on) = examine(prefixes, text, anchor, &state.mask_ends);
    if let Verdict::Found { hit, .. } = &verdict {
        while state.mask_ends.pop_front_if(|end| *end + BLOCK < walk.first_open()).is_some() {}
        state.mask_ends.insert(state.mask_ends.partition_point(|&end| end < hit.end), hit.end);
        state.unfinished = goes_on.then(|| (hit.label.clone(), hit.encoding));
    }
    walk.record(anchor, verdict);
    if goes_on {
        walk.next = text.window(anchor).len() - 2;
        mask_rest(text, state, walk);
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

/// The masks cover two blocks: bit [`BLOCK`] is the byte at `at`.
struct Filter<'a> {
    prefixes: &'a Prefixes,
    text: Text<'a>,
    at: usize,
    /// The token characters.
    tokens: u128,
    anchors: u128,
}

impl Filter<'_> {
    /// Marks the anchors that the block at `at` vouches for.
    #[inline(always)]
    fn take(&mut self, block: &Block) {
        let (tokens, noise, rare) = classify(block);
        self.tokens = self.tokens >> BLOCK | u128::from(tokens) << BLOCK;
        self.anchors |= u128::from(rare) << BLOCK;
        let run16 = [1, 2, 4, 8].iter().fold(self.tokens, |run, shift| run & run >> shift);
        let mut sites = noise & !(noise << 1);
        if run16 != 0 {
            let run20 = run16 & run16 >> (SHORTEST - MIN_RUN);
            for offset in lanes::offsets((run20 >> (BLOCK + 1 - SHORTEST)) as u64) {
                self.probe(self.at + offset + 1 - SHORTEST);
            }
            let starts40 = run20 & run20 >> SHORTEST & !(self.tokens << 1);
            for offset in lanes::offsets((starts40 >> (BLOCK + 1 - SHORTEST_NAMED)) as u64) {
                self.probe_named(self.at + offset + 1 - SHORTEST_NAMED);
            }
            for offset in lanes::offsets((run16 >> (BLOCK - MIN_RUN)) as u64 & !tokens) {
                sites |= u64::from(matches!(block[offset], b'\n' | b'\r')) << offset;
            }
        }
        let end = self.text.bytes.len() - self.at;
        if end < BLOCK {
            sites |= 1 << end;
        }
        for offset in lanes::offsets(sites) {
            let site = self.at + offset;
            let before = self.text.bytes.get(site.wrapping_sub(1));
            if before.is_some_and(|&byte| ANY.has(byte) || byte == b':') {
                self.probe_cut_run(site);
            }
        }
    }

    #[inline(always)]
    fn probe(&mut self, anchor: usize) {
        let quad = self.text.bytes.get(anchor..anchor + 4).and_then(|it| it.try_into().ok());
        let spellings = quad.map_or(0, |quad| self.prefixes.spellings(quad));
        if spellings != 0 {
            let bit = self.bit(anchor);
            // Three bytes are four characters of base64, or six of hex.
            self.anchors |= if spellings & AZURE != 0 { bit | bit >> 4 | bit >> 6 } else { bit };
        }
    }

    fn probe_named(&mut self, anchor: usize) {
        if named::may_start(self.text.bytes, anchor) {
            self.anchors |= self.bit(anchor);
        }
    }

    /// Probes the run that ends at `site`, where an escape, a colour code, a line break or the end
    /// of the text may hide how it goes on.
    #[inline(never)]
    fn probe_cut_run(&mut self, site: usize) {
        let bytes = self.text.bytes;
        if noise::is_between_sequences(bytes, site - 1) {
            return;
        }
        let run = ((self.tokens >> (site - self.at)) as u64).leading_ones() as usize;
        let may_wrap = run >= MIN_RUN;
        let (mut spliced, ran_out) = match glance_past(&bytes[site..], may_wrap) {
            Some(characters) => (characters, false),
            None => read_past(bytes, site, may_wrap),
        };
        // The space is that of `-----BEGIN `.
        if !(ran_out || ANY.has(spliced as u8) || spliced as u8 == b' ') {
            return;
        }
        if (1..SHORTEST_NAMED).contains(&run) {
            self.probe_named(site - run);
        }
        if ran_out && !self.text.complete {
            // An encoded Azure secret starts up to six bytes before the anchor that is probed.
            self.anchors |= self.bit(site) - self.bit(site - run.clamp(1, SHORTEST + 6));
            return;
        }
        let first = site - run.clamp(1, SHORTEST);
        (first..site.saturating_sub(3)).for_each(|anchor| self.probe(anchor));
        for back in 1..(site - first).min(3) + 1 {
            spliced = spliced << 8 | u32::from(bytes[site - back]);
            if self.prefixes.spellings(spliced.to_le_bytes()) != 0 {
                self.anchors |= self.bit(site - back);
            }
        }
    }

    #[inline(always)]
    fn bit(&self, at: usize) -> u128 {
        1 << (at + BLOCK - self.at)
    }
}

/// The three characters from `site` on, the first lowest, and whether the text ran out.
#[inline(never)]
fn read_past(bytes: &[u8], site: usize, may_wrap: bool) -> (u32, bool) {
    let ran_out = Cell::new(false);
    let mut cursor = Cursor::new(bytes, site, Escapes::IN_TOKENS, &ran_out);
    let characters = three_characters(|| unwrapped(&mut cursor, may_wrap).or(Some(0)));
    (characters.unwrap_or_default(), ran_out.get())
}

/// The same characters, if a glance can tell.
#[inline(always)]
fn glance_past(rest: &[u8], may_wrap: bool) -> Option<u32> {
    let mut glance = Glance::new(rest);
    three_characters(|| glance.next()).filter(|_| may_wrap || !glance.has_crossed_break)
}

/// It stops after a character that no token has.
#[inline(always)]
fn three_characters(mut next: impl FnMut() -> Option<u8>) -> Option<u32> {
    let mut characters = 0;
    for place in 0..3 {
        let character = next()?;
        characters |= u32::from(character) << (8 * place);
        if !ANY.has(character) {
            break;
        }
    }
    Some(characters)
}

/// The token characters; the bytes that may start an escape, a colour code or an invisible
/// character; and where `://`, `-----BEGIN` or an Azure secret may start.
#[inline(always)]
fn classify(block: &Block) -> (u64, u64, u64) {
    let tokens = lanes::mask(|at| {
        let it = load(block, at);
        let letters = within(it | u8x16::splat(0x20), b'a', b'z');
        letters | within(it, b'-', b'9') | is(it, b'_') | is(it, b'+') | is(it, b'~')
    });
    // Only the top bit of each byte is gathered, and it is set in all that is not ASCII.
    let noise = lanes::sparse_mask(|at| {
        let it = load(block, at);
        it | lanes::controls(it) | is(it, b'\\') | is(it, b'%')
    });
    let rare = lanes::sparse_mask(|at| {
        let (it, sixth) = (load(block, at), load(block, at + 5));
        let url = is(it, b':') & is(load(block, at + 1), b'/');
        url | is(it, b'-') & is(sixth, b'B') | is(sixth, b'~')
    });
    (tokens, noise, rare)
}
