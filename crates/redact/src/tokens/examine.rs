//! Decides whether a token starts at one anchor.

use std::cell::Cell;
use std::collections::VecDeque;

use super::class::{ANY, BASE64, Seen};
use super::kinds::{Guard, KINDS, Shape, TokenKind};
use super::prefixes::{AZURE, Prefixes};
use super::source::{SPELLINGS, Source, Spelling, unwrapped};
use super::{body, jwt, named, pem, url};
use crate::Encoding;
use crate::read::{Cursor, Escapes, base64, escape, is_special, noise};
use crate::scan::{Hit, Text, Verdict};

/// A token that starts in another's last bytes, which may be its prefix, can outlast it.
const OVERLAP: usize = 32;
/// How many characters before a prefix show that it is in the midst of base64.
const BLOB: usize = 24;

/// The attempts at one anchor.
pub(super) struct Anchor<'a> {
    prefixes: &'a Prefixes,
    bytes: &'a [u8],
    at: usize,
    mask_ends: &'a VecDeque<usize>,
    ran_out: &'a Cell<bool>,
    best: Option<Token>,
    /// The first start of any attempt that ran out of input.
    hold: Option<usize>,
}

#[derive(Clone, Copy)]
struct Token {
    row: usize,
    start: usize,
    end: usize,
    encoding: Encoding,
}

/// Whether a token starts at `at`, and if so whether it goes on beyond the window.
#[inline]
pub(super) fn examine(
    prefixes: &Prefixes,
    text: Text<'_>,
    at: usize,
    mask_ends: &VecDeque<usize>,
) -> (Verdict, bool) {
    let (bytes, ran_out) = (text.window(at), &Cell::new(false));
    let mut anchor = Anchor { prefixes, bytes, at, mask_ends, ran_out, best: None, hold: None };
    anchor.try_all();
    let start = anchor.best.map(|token| token.start);
    if let Some(hold) = anchor.hold.filter(|_| text.may_grow(at)) {
        return (Verdict::Wait { hold: start.map_or(hold, |start| start.min(hold)) }, false);
    }
    let Some(Token { row, start, end, encoding }) = anchor.best else {
        return (Verdict::Nothing, false);
    };
    let label = prefixes.labels[row].clone();
    let hit = Hit { start, end, label, encoding };
    let goes_on = anchor.hold.is_some() && bytes.len() == at + crate::scan::WINDOW;
    (Verdict::Found { hit, resume: end.saturating_sub(OVERLAP) }, goes_on && end + 1 >= bytes.len())
}

impl<'a> Anchor<'a> {
    fn try_all(&mut self) {
        let first = self.bytes[self.at];
        if !ANY.has(first) && first != b':' || noise::is_between_sequences(self.bytes, self.at) {
            return;
        }
        let mut spellings = self.spellings() & !AZURE;
        // Every prefix is ASCII, which no encoding starts with punctuation.
        if !first.is_ascii_alphanumeric() {
            spellings &= 1;
        }
        for bit in crate::lanes::offsets(spellings.into()) {
            self.try_prefixes(SPELLINGS[bit]);
        }
        if let Some(from) = named::body_start(self.bytes, self.at) {
            self.try_named(from);
        }
        self.try_azure();
    }

    /// An Azure secret's prefix is its fourth to sixth bytes.
    fn try_azure(&mut self) {
        let rest = &self.bytes[self.at..];
        if rest.len() >= 10 && rest[5] != b'~' && !self.has_azure_prefix_soon(rest) {
            return;
        }
        let is_plain = rest.get(5).is_none_or(|&it| it == b'~')
            && !rest.iter().take(6).any(|&it| is_special(it));
        let mut spellings = u8::from(is_plain && self.starts_word());
        for (characters, among) in [(4, 0b01110), (6, 0b10000)] {
            let found = match rest.get(characters..).and_then(<[u8]>::first_chunk) {
                Some(&quad) => self.prefixes.spellings(quad),
                None if rest[0].is_ascii_alphanumeric()
                    && rest.iter().all(|&byte| ANY.has(byte)) =>
                {
                    u8::MAX
                }
                None => 0,
            };
            if found & AZURE != 0 && rest.iter().take(characters + 3).all(|&byte| ANY.has(byte)) {
                spellings |= found & among;
            }
        }
        for bit in crate::lanes::offsets(spellings.into()) {
            let mut source = self.source(SPELLINGS[bit]);
            let end = body::azure_from_start(&mut source);
            self.conclude(|| row_of("azure-client-secret"), &source, end);
        }
    }

    fn has_azure_prefix_soon(&self, rest: &[u8]) -> bool {
        let at = |at: usize| {
            self.prefixes.spellings([rest[at], rest[at + 1], rest[at + 2], rest[at + 3]])
        };
        (at(4) | at(6)) & AZURE != 0
    }

    /// One bit for each of the [`SPELLINGS`] in which a prefix may start here.
    fn spellings(&self) -> u8 {
        if let Some(&quad) = self.bytes[self.at..].first_chunk::<4>()
            && !quad.iter().any(|&byte| is_special(byte))
        {
            return self.prefixes.spellings(quad);
        }
        let ran_out = Cell::new(false);
        let mut cursor = Cursor::new(self.bytes, self.at, Escapes::IN_TOKENS, &ran_out);
        let quad = [(); 4].map(|()| unwrapped(&mut cursor, true).unwrap_or_default());
        if ran_out.get() { (1 << SPELLINGS.len()) - 1 } else { self.prefixes.spellings(quad) }
    }

    fn try_prefixes(&mut self, spelling: Spelling) {
        let mut source = self.source(spelling);
        let (mut node, mut head, mut len) = (0, [0; 3], 0);
        while let Some(byte) = source.next()
            && let Some((child, rows)) = self.prefixes.step(node, byte)
        {
            if let Some(slot) = head.get_mut(len) {
                *slot = byte;
            }
            (node, len) = (child, len + 1);
            for &row in rows {
                if self.allows(KINDS[row].guard, &source)
                    && !is_plainly_absent(&KINDS[row], &source)
                {
                    let mut source = source;
                    let end = read(&KINDS[row], &mut source, &head);
                    self.conclude(|| row, &source, end);
                }
            }
        }
        self.conclude(|| 0, &source, None);
    }

    fn try_named(&mut self, from: usize) {
        if from == self.bytes.len() {
            // Only the end of a colour code has come.
            self.hold.get_or_insert(from);
            return;
        }
        let Some(row) = named::announced_by(&self.bytes[..from]).map(row_of) else { return };
        let mut source = Source::new(self.bytes, from, Spelling::Plain, self.ran_out);
        let end = read(&KINDS[row], &mut source, &[]);
        self.conclude(|| row, &source, end);
    }

    fn source(&self, spelling: Spelling) -> Source<'a> {
        Source::new(self.bytes, self.at, spelling, self.ran_out)
    }

    /// Notes how an attempt went.
    #[inline(always)]
    fn conclude(
        &mut self,
        row: impl FnOnce() -> usize,
        source: &Source<'a>,
        mut end: Option<usize>,
    ) {
        if let (Some(end), Spelling::Base64 { .. }) = (&mut end, source.spelling) {
            *end = base64::padding_end(Cursor::new(
                self.bytes,
                *end,
                Escapes::IN_TOKENS,
                self.ran_out,
            ));
        }
        if self.ran_out.take() {
            self.hold = Some(self.hold.map_or(source.start, |hold| hold.min(source.start)));
        }
        if let Some(end) = end.filter(|&end| self.best.is_none_or(|best| end > best.end)) {
            self.best =
                Some(Token { row: row(), start: source.start, end, encoding: source.encoding() });
        }
    }

    #[inline(always)]
    fn allows(&self, guard: Guard, source: &Source<'_>) -> bool {
        match guard {
            _ if !source.is_plain() => true,
            Guard::Anywhere => true,
            Guard::WordStart => self.starts_word(),
            Guard::Chance => self.starts_word() && !self.is_in_base64(),
            Guard::Encoded => false,
        }
    }

    #[inline(always)]
    fn starts_word(&self) -> bool {
        let before = &self.bytes[..self.at];
        !before.last().is_some_and(u8::is_ascii_alphanumeric)
            || escape::ends(before)
            || noise::sequence_start(before).is_some()
            || self.follows_mask_within(0)
    }

    fn is_in_base64(&self) -> bool {
        let before = &self.bytes[..self.at];
        if !matches!(before, [.., b'+' | b'/']) || BASE64.run_ending(before, BLOB) < BLOB {
            return false;
        }
        let (mut seen, blob) = (Seen::default(), &before[self.at - BLOB..]);
        blob.iter().for_each(|&byte| seen.add(byte));
        let capitals = blob.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        seen.has_both_cases() && capitals >= 4 && !self.follows_mask_within(BLOB)
    }

    #[inline]
    fn follows_mask_within(&self, distance: usize) -> bool {
        let first = self.mask_ends.partition_point(|&end| end + distance < self.at);
        self.mask_ends.get(first).is_some_and(|&end| end <= self.at)
    }
}

/// Reads what follows a prefix of `kind`, whose first bytes are `head`, and returns its end.
fn read(kind: &TokenKind, source: &mut Source<'_>, head: &[u8]) -> Option<usize> {
    match kind.shape {
        Shape::Body(shape) => {
            // Looking first keeps a long run of one prefix from being read once for each.
            if kind.guard == Guard::Chance && !body::starts_varied(*source, shape)
                || body::is_placeholder(*source, shape)
            {
                return None;
            }
            body::run(source, shape)
        }
        Shape::NumberedBody(shape) => {
            let mut ahead = *source;
            if !ahead.next()?.is_ascii_digit() || body::is_placeholder(*source, shape) {
                return None;
            }
            body::run(source, shape)
        }
        Shape::Named { min } => named::read(source, min),
        Shape::EncodedText => body::encoded_text(source),
        Shape::AzureSecret => body::azure(source),
        Shape::Jwt => jwt::read(source, head),
        Shape::PrivateKey => pem::read(source),
        // In a URL that is itself percent-encoded, delimiters and the password look alike.
        Shape::UrlPassword if source.cursor.bytes[source.start..source.at()].contains(&b'%') => {
            None
        }
        Shape::UrlPassword => url::read(source),
    }
}

/// A quick no for a prefix whose body stops short at an ordinary byte, or starts no JWT header.
#[inline(always)]
fn is_plainly_absent(kind: &TokenKind, source: &Source<'_>) -> bool {
    match kind.shape {
        _ if !source.is_plain() => false,
        Shape::Body(body) | Shape::NumberedBody(body) => {
            let mut rest = source.cursor.bytes[source.at()..].iter().take(body.min);
            rest.find(|&&it| !body.class.has(it)).is_some_and(|&it| !is_special(it))
        }
        Shape::Jwt => jwt::is_plainly_binary(&source.cursor.bytes[source.start..]),
        _ => false,
    }
}

fn row_of(name: &str) -> usize {
    KINDS.iter().position(|kind| kind.name == name).expect("the name is in the table")
}
