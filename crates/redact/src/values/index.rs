//! A suffix array of all the forms, and the longest match in it at one anchor.

use std::cell::Cell;

use secrecy::zeroize::{DefaultIsZeroes, Zeroizing};

use super::forms::Form;
use crate::grams::{Grams, fold};
use crate::read::{Reader, Reading, Unit, base64, is_continuation, is_special, noise};
use crate::scan::{Hit, Text, Verdict};
use crate::{Encoding, Secret};

/// Every match is at least this long, and is looked up by this many bytes.
const KEY: usize = Secret::MIN_LEN;
/// A longer value is matched as overlapping fragments of this length.
const MAX_FRAGMENT: usize = 1024;
/// Whatever overlaps the end of a match has a fragment that starts within this many bytes of it.
const OVERLAP: usize = 2 * Secret::MIN_FRAGMENT + ENCODED_STEP;
/// Fragments of base64 and hex start at every so many characters, which keeps the index small.
const ENCODED_STEP: usize = 4;

pub(crate) struct Index {
    forms: Vec<Form>,
    /// Sorted by their bytes.
    suffixes: Zeroizing<Vec<Suffix>>,
    /// Every four bytes in a row of any form.
    pub(super) quads: Grams,
    /// The keys of the suffixes.
    keys: Grams,
    /// Which bytes any form holds.
    alphabet: Zeroizing<[bool; 256]>,
    /// Which bytes come before a space in any form.
    pub(super) before_space: Zeroizing<[bool; 256]>,
    /// No match is shorter.
    pub(super) shortest: usize,
    pub(super) readings: Vec<Reading>,
}

/// A place in a form where a match may start.
#[derive(Clone, Copy, Default)]
struct Suffix {
    /// Its first [`KEY`] bytes, the first highest.
    key: u64,
    form: u32,
    offset: u32,
}

impl DefaultIsZeroes for Suffix {}

struct Match {
    suffix: Suffix,
    start: usize,
    /// Where the form's own bytes end. The mask may take in the rest of a base64 group.
    own_end: usize,
    end: usize,
    len: usize,
    reading: Reading,
    decoded: bool,
}

impl Index {
    pub(super) fn new(forms: Vec<Form>) -> Option<Self> {
        let total: usize = forms.iter().map(|form| form.bytes.len()).sum();
        let count = forms.iter().map(|form| starts(form).count()).sum();
        if count == 0 {
            return None;
        }
        let mut suffixes = Zeroizing::new(Vec::with_capacity(count));
        let (mut quads, mut keys) = (Grams::with_capacity(total), Grams::with_capacity(count));
        let mut alphabet = Zeroizing::new([false; 256]);
        let mut before_space = alphabet.clone();
        for (number, form) in (0..).zip(&forms) {
            form.bytes.iter().for_each(|&byte| alphabet[usize::from(byte)] = true);
            for &[byte, next] in form.bytes.array_windows() {
                before_space[usize::from(byte)] |= next == b' ';
            }
            for &quad in form.bytes.array_windows() {
                quads.insert(u32::from_le_bytes(quad));
            }
            for offset in starts(form) {
                let key =
                    form.bytes[offset..].first_chunk().map_or(0, |&it| u64::from_be_bytes(it));
                keys.insert(fold(key));
                suffixes.push(Suffix { key, form: number, offset: offset as u32 });
            }
        }
        suffixes.sort_unstable_by(|a, b| {
            let rest = |it: &Suffix| (bytes_of(&forms, *it), it.offset, it.form);
            a.key.cmp(&b.key).then_with(|| rest(a).cmp(&rest(b)))
        });
        let mut readings = vec![Reading::Unwrapped, Reading::Unescaped];
        readings.extend(alphabet[usize::from(b' ')].then_some(Reading::Joined));
        readings.extend(alphabet[usize::from(b'\\')].then_some(Reading::Xml));
        let least = |form: &Form| form.bytes.len().min(form.min_fragment.unwrap_or(usize::MAX));
        let shortest = forms.iter().map(least).min()?;
        Some(Self { forms, suffixes, quads, keys, alphabet, before_space, shortest, readings })
    }

    /// Whether any form holds `byte`.
    #[inline(always)]
    pub(super) fn has(&self, byte: u8) -> bool {
        self.alphabet[usize::from(byte)]
    }

    /// A quick no for an anchor in ordinary text.
    #[inline]
    pub(super) fn may_start(&self, bytes: &[u8], anchor: usize) -> bool {
        let Some(key) = literal_key(bytes, anchor) else { return true };
        let last = bytes.get(anchor + KEY..anchor + Secret::MIN_FRAGMENT);
        let last = last.filter(|_| self.shortest >= Secret::MIN_FRAGMENT);
        self.keys.may_hold(fold(key))
            && last.is_none_or(|last| self.has_quad(last) || last.iter().any(|&it| is_special(it)))
    }

    /// Whether a value starts at `anchor`.
    #[inline(never)]
    pub(super) fn examine(&self, text: Text<'_>, anchor: usize) -> Verdict {
        let bytes = text.window(anchor);
        if noise::is_between_sequences(bytes, anchor) {
            return Verdict::Nothing;
        }
        let (mut best, mut hold) = (None::<Match>, None::<usize>);
        for &reading in &self.readings {
            let ran_out = Cell::new(false);
            let mut reader = Reader::new(bytes, anchor, reading, &ran_out);
            let (found, undecided) = self.longest(&mut reader, reading);
            if let Some(from) = undecided.filter(|_| text.may_grow(anchor)) {
                hold = Some(hold.map_or(from, |hold| hold.min(from)));
            }
            if found.as_ref().map(|it| it.end) > best.as_ref().map(|it| it.end) {
                best = found;
            }
            let seen = &bytes[anchor..bytes.len().min(reader.cursor.at + 2)];
            if !seen.iter().any(|&byte| is_special(byte)) {
                break; // The readings differ only at such bytes.
            }
        }
        match (hold, best) {
            (Some(hold), best) => {
                Verdict::Wait { hold: best.map_or(hold, |it| it.start.min(hold)) }
            }
            (None, Some(found)) => self.verdict(bytes, anchor, &found),
            (None, None) => Verdict::Nothing,
        }
    }

    /// The longest match that `reader` starts with, and where to hold from if more input could
    /// make a longer one.
    fn longest(&self, reader: &mut Reader<'_>, reading: Reading) -> (Option<Match>, Option<usize>) {
        let mut suffixes = self.by_key(reader);
        let mut best = None;
        let mut depth = reader.count;
        while depth >= KEY
            && let Some(&first) = suffixes.first()
        {
            let form = &self.forms[first.form as usize];
            let bytes = bytes_of(&self.forms, first);
            let reach = first.offset as usize + depth;
            if depth == bytes.len() || ends_a_fragment(form, depth, reach) {
                let (start, decoded) = (mask_from(reader, first), reader.cursor.decoded);
                let own_end = reader.cursor.at;
                let end = if reach == form.bytes.len() && form.encoding == Encoding::Base64 {
                    base64_end(*reader, form)
                } else {
                    own_end
                };
                best = Some(Match {
                    suffix: first,
                    start,
                    own_end,
                    end,
                    len: depth,
                    reading,
                    decoded,
                });
            }
            if depth == bytes.len() {
                let ended =
                    suffixes.partition_point(|&it| bytes_of(&self.forms, it).len() == depth);
                if ended == suffixes.len() {
                    break;
                }
                suffixes = &suffixes[ended..];
            }
            let Some(byte) = reader.next() else { break };
            if reader.cursor.has_run_out() && reading != Reading::Joined {
                break; // An unfinished escape, which may yet be any byte.
            }
            let narrowed = self.narrow(suffixes, depth, byte);
            if narrowed.is_empty() && reader.cursor.has_run_out() && byte != b' ' {
                break;
            }
            (suffixes, depth) = (narrowed, depth + 1);
        }
        let undecided = reader.cursor.has_run_out() && !suffixes.is_empty();
        let hold = undecided.then(|| {
            let differ = reader.mask_from[0] != reader.mask_from[1];
            reader.mask_from[usize::from(differ && suffixes.iter().all(|it| it.offset != 0))]
        });
        (best, hold)
    }

    /// Reads a key, or as much of one as has come, and returns the suffixes that start so.
    fn by_key(&self, reader: &mut Reader<'_>) -> &[Suffix] {
        let mut ahead = reader.cursor;
        let unit = ahead.next();
        let unfinished =
            ahead.has_run_out() && reader.cursor.bytes[reader.cursor.at] != crate::read::ESC;
        if !matches!(unit, Unit::Byte(_)) && !unfinished {
            return &[];
        }
        let (mut key, mut len) = (0, 0);
        if let Some(literal) = literal_key(reader.cursor.bytes, reader.cursor.at) {
            (key, len, reader.count) = (literal, KEY, KEY);
            reader.cursor.at += KEY;
        }
        while len < KEY
            && let Some(byte) = reader.next()
        {
            // A byte read while running out is a guess, except the space that a line break is.
            if reader.cursor.has_run_out() && byte != b' ' {
                reader.count = len;
                break;
            }
            if !self.has(byte) {
                return &[];
            }
            key |= u64::from(byte) << (56 - 8 * len);
            len += 1;
        }
        let possible =
            if len == KEY { self.keys.may_hold(fold(key)) } else { reader.cursor.has_run_out() };
        if !possible {
            return &[];
        }
        let last = key | u64::MAX.unbounded_shr(8 * len as u32);
        let from = &self.suffixes[self.suffixes.partition_point(|it| it.key < key)..];
        // Few suffixes share a key, so a short look usually spares the second search.
        let near = if from.get(2).is_some_and(|it| it.key > last) { &from[..2] } else { from };
        &near[..near.partition_point(|it| it.key <= last)]
    }

    /// Those of `suffixes`, which agree up to `depth`, that have `byte` there.
    #[inline]
    fn narrow<'a>(&self, suffixes: &'a [Suffix], depth: usize, byte: u8) -> &'a [Suffix] {
        let byte_of = |it: &Suffix| self.forms[it.form as usize].bytes[it.offset as usize + depth];
        if let [first, .., last] | [first @ last] = suffixes
            && byte_of(first) == byte_of(last)
        {
            return if byte_of(first) == byte { suffixes } else { &[] };
        }
        let from = &suffixes[suffixes.partition_point(|it| byte_of(it) < byte)..];
        &from[..from.partition_point(|it| byte_of(it) == byte)]
    }

    /// Whether it is plain that no match which has come as far as `end` goes on.
    fn stops_at(&self, bytes: &[u8], end: usize) -> bool {
        let is_literal =
            end >= 2 * KEY && !bytes[end - 2 * KEY..end].iter().any(|&it| is_special(it));
        is_literal
            && self.readings.iter().all(|&reading| {
                let ran_out = Cell::new(false);
                let next = Reader::new(bytes, end, reading, &ran_out).next();
                let goes_on =
                    |next| self.has_quad(&[bytes[end - 3], bytes[end - 2], bytes[end - 1], next]);
                !ran_out.get() && !next.is_some_and(goes_on)
            })
    }

    fn verdict(&self, bytes: &[u8], anchor: usize, found: &Match) -> Verdict {
        let form = &self.forms[found.suffix.form as usize];
        let ran_out = Cell::new(false);
        let mut reader = Reader::new(bytes, anchor, found.reading, &ran_out);
        if self.stops_at(bytes, found.own_end) {
            reader.cursor.at = found.own_end;
        } else if form.min_fragment.is_some() {
            while reader.count + OVERLAP < found.len && reader.next().is_some() {}
        }
        let escaped = found.decoded && form.encoding == Encoding::Plain;
        let encoding = if escaped { Encoding::Escaped } else { form.encoding };
        let hit = Hit { start: found.start, end: found.end, label: form.label.clone(), encoding };
        Verdict::Found { hit, resume: reader.cursor.at }
    }
}

/// The key at `at`, if every reading takes its bytes as they stand.
#[inline(always)]
fn literal_key(bytes: &[u8], at: usize) -> Option<u64> {
    let key = *bytes[at..].first_chunk::<KEY>()?;
    (!key.iter().fold(false, |any, &byte| any | is_special(byte))).then(|| u64::from_be_bytes(key))
}

/// The offsets in `form` where a match may start. A fragment starts and ends with a letter or a
/// digit, so that progress dots are never held and the punctuation around a fragment is kept.
fn starts(form: &Form) -> impl Iterator<Item = usize> {
    let last = form.min_fragment.map_or(0, |min| form.bytes.len().saturating_sub(min));
    let is_encoded = matches!(form.encoding, Encoding::Base64 | Encoding::Hex);
    (0..=last).step_by(if is_encoded { ENCODED_STEP } else { 1 }).filter(|&offset| {
        offset == 0 || form.bytes[offset].is_ascii_alphanumeric() || form.bytes[offset] >= 0xc0
    })
}

fn ends_a_fragment(form: &Form, len: usize, reach: usize) -> bool {
    let last = form.bytes[reach - 1];
    form.min_fragment.is_some_and(|min| len >= min && reach >= form.secret_from)
        && (last.is_ascii_alphanumeric() || !last.is_ascii() && !is_continuation(form.bytes[reach]))
}

#[inline]
fn bytes_of(forms: &[Form], suffix: Suffix) -> &[u8] {
    let form = &forms[suffix.form as usize];
    let bytes = &form.bytes[suffix.offset as usize..];
    if form.min_fragment.is_some() { &bytes[..bytes.len().min(MAX_FRAGMENT)] } else { bytes }
}

fn mask_from(reader: &Reader<'_>, suffix: Suffix) -> usize {
    reader.mask_from[usize::from(suffix.offset != 0)]
}

fn base64_end(mut reader: Reader<'_>, form: &Form) -> usize {
    let end = reader.cursor.at;
    if form.spills && reader.next().and_then(base64::sextet).is_none() {
        return end;
    }
    base64::padding_end(reader.cursor)
}
