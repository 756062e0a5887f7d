//! Replaces text in a file whose secrets its editor has seen only as markers.
//!
//! The text to replace is looked for in what a read gives, and not in the real bytes. Otherwise each
//! edit would confirm or refute a guess at a secret.

use std::collections::HashSet;
use std::ops::Range;

use fumehood_redact::Redactor;
use memchr::memmem;

/// Why an edit changed nothing.
///
/// ```
/// use fumehood_hood::{EditError, FileError};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.files().write("list", "a a").await?;
/// let refusal = hood.files().edit("list", "a", "b").await.unwrap_err();
/// assert!(matches!(refusal, FileError::Edit { cause: EditError::Ambiguous(2), .. }));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum EditError {
    #[error("the text to replace is empty")]
    Empty,
    #[error("the text to replace is not in it")]
    NotFound,
    #[error("the text to replace is in it {0} times; include more of what is around it")]
    Ambiguous(usize),
    #[error("the text to replace has part of a [REDACTED] marker; include all of it, or none")]
    SplitsMarker,
    #[error("it is not clear which value {0} stands for; leave that marker out of the edit")]
    UnclearMarker(String),
    #[error(
        "the secret behind {0} would no longer be recognised; leave what is next to it as it is"
    )]
    WouldReveal(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matches {
    One,
    All,
}

/// A secret, and where its marker is in what a read gives.
struct Masked<'a> {
    value: &'a [u8],
    marker: String,
    shown_at: Range<usize>,
}

#[derive(Default)]
struct Edited<'a> {
    bytes: Vec<u8>,
    /// Where each secret now is.
    secrets: Vec<(Range<usize>, &'a str)>,
}

/// The new bytes, and how many matches were replaced. A marker that is in both `old` and `new` keeps
/// its value.
pub(crate) fn replace(
    redactor: &Redactor,
    real: &[u8],
    [old, new]: [&[u8]; 2],
    wanted: Matches,
) -> Result<(Vec<u8>, usize), EditError> {
    if old.is_empty() {
        return Err(EditError::Empty);
    }
    let (shown, masked) = mask(redactor, real);
    let starts: Vec<_> = memmem::find_iter(&shown, old).collect();
    match starts.len() {
        0 => return Err(EditError::NotFound),
        count @ 2.. if wanted == Matches::One => return Err(EditError::Ambiguous(count)),
        _ => {}
    }
    let (mut edited, mut done) = (Edited::default(), 0);
    for &start in &starts {
        edited.keep(&shown, done..start, &masked)?;
        done = start + old.len();
        edited.insert([old, new], within(&masked, start..done)?, &masked)?;
    }
    edited.keep(&shown, done..shown.len(), &masked)?;

    let found = redactor.find(&edited.bytes);
    for (at, marker) in edited.secrets {
        let next = found.get(found.partition_point(|it| it.span().end < at.end as u64));
        if next.is_none_or(|finding| finding.span().start > at.start as u64) {
            return Err(EditError::WouldReveal(marker.to_owned()));
        }
    }
    Ok((edited.bytes, starts.len()))
}

fn mask<'a>(redactor: &Redactor, real: &'a [u8]) -> (Vec<u8>, Vec<Masked<'a>>) {
    let (mut shown, mut masked, mut done) = (Vec::new(), Vec::new(), 0);
    for finding in redactor.find(real) {
        let (start, end) = (finding.span().start as usize, finding.span().end as usize);
        shown.extend(&real[done..start]);
        let marker = finding.replacement().to_owned();
        let shown_at = shown.len()..shown.len() + marker.len();
        shown.extend(marker.as_bytes());
        masked.push(Masked { value: &real[start..end], marker, shown_at });
        done = end;
    }
    shown.extend(&real[done..]);
    (shown, masked)
}

fn within<'m, 'a>(
    all: &'m [Masked<'a>],
    part: Range<usize>,
) -> Result<&'m [Masked<'a>], EditError> {
    let rest = &all[all.partition_point(|it| it.shown_at.end <= part.start)..];
    let touched = &rest[..rest.partition_point(|it| it.shown_at.start < part.end)];
    let is_whole = |it: &Masked<'_>| part.start <= it.shown_at.start && it.shown_at.end <= part.end;
    if touched.iter().all(is_whole) { Ok(touched) } else { Err(EditError::SplitsMarker) }
}

/// Values are matched to markers by their order, so it would be wrong if their names changed places.
fn moves_a_word_past(marker: &str, old: &[u8], new: &[u8]) -> bool {
    let texts = [old, new].map(String::from_utf8_lossy);
    // Each word, with the number of markers before it.
    let [old, new] = texts.each_ref().map(|text| {
        let parts = text.split(marker).enumerate();
        let words = parts.flat_map(|(at, part)| {
            part.split(|c: char| !c.is_alphanumeric() && c != '_').map(move |word| (word, at))
        });
        words.filter(|(word, _)| !word.is_empty()).collect::<HashSet<_>>()
    });
    let gone: HashSet<_> = old.difference(&new).map(|(word, _)| word).collect();
    new.difference(&old).any(|(word, _)| gone.contains(word))
}

impl<'a> Edited<'a> {
    fn keep(
        &mut self,
        shown: &[u8],
        part: Range<usize>,
        all: &'a [Masked<'a>],
    ) -> Result<(), EditError> {
        let mut done = part.start;
        for secret in within(all, part.clone())? {
            self.bytes.extend(&shown[done..secret.shown_at.start]);
            self.push_secret(secret);
            done = secret.shown_at.end;
        }
        self.bytes.extend(&shown[done..part.end]);
        Ok(())
    }

    /// Markers that look alike can stand for different values, so all of those must stay, or none.
    fn insert(
        &mut self,
        [old, new]: [&[u8]; 2],
        replaced: &'a [Masked<'a>],
        all: &[Masked<'_>],
    ) -> Result<(), EditError> {
        let mut markers: Vec<_> = all.iter().map(|it| it.marker.as_str()).collect();
        markers.sort_unstable();
        markers.dedup();
        let mut kept = Vec::new();
        for marker in markers.into_iter().filter(|marker| !marker.is_empty()) {
            let starts: Vec<_> = memmem::find_iter(new, marker).collect();
            let values: Vec<_> = replaced.iter().filter(|it| it.marker == marker).collect();
            let differ = values.iter().any(|it| it.value != values[0].value);
            let keeps_their_order = || !differ || !moves_a_word_past(marker, old, new);
            if !starts.is_empty() && (starts.len() != values.len() || !keeps_their_order()) {
                return Err(EditError::UnclearMarker(marker.to_owned()));
            }
            kept.extend(starts.into_iter().zip(values));
        }
        kept.sort_by_key(|(start, _)| *start);
        let mut done = 0;
        for (start, secret) in kept {
            let unclear = || EditError::UnclearMarker(secret.marker.clone());
            self.bytes.extend(new.get(done..start).ok_or_else(unclear)?);
            self.push_secret(secret);
            done = start + secret.marker.len();
        }
        self.bytes.extend(&new[done..]);
        Ok(())
    }

    fn push_secret(&mut self, secret: &'a Masked<'a>) {
        let start = self.bytes.len();
        self.bytes.extend(secret.value);
        self.secrets.push((start..self.bytes.len(), &secret.marker));
    }
}
