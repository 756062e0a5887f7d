//! Picks the anchors at which a context might start: the places where a stem stands, in any case.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use secrecy::zeroize::Zeroizing;

use super::reader::{Attempt, Reader, Width};
use super::{assignment, kubernetes, positions};
use crate::scan::{Text, Verdict, Walk};

/// The text is searched in pieces of this size, in a lower-case copy that stays in cache.
const PIECE: usize = 4096;
/// The length of the longest stem, in UTF-16.
const MAX_STEM: usize = 2 * "identified".len();

/// Reads on from the start of a stem, and masks what it finds.
type Rule = fn(Reader<'_>) -> Option<()>;

type Stem = (&'static str, &'static [Rule]);

/// Every word in [`names`](super::names) contains a stem. Each group is searched for in one
/// vectorised pass, which compares as many bytes as the group's shortest stem has. Larger groups,
/// or short stems among long ones, give so many false candidates that further passes cost less.
const STEMS: [&[Stem]; 3] = [SHORT_STEMS, NAME_STEMS, POSITION_STEMS];

const SHORT_STEMS: &[Stem] = &[
    ("key", &[assignment::read]),
    ("pwd", &[assignment::read]),
    ("_pw", &[assignment::read]),
    ("psk", &[assignment::read]),
    (":aa", &[positions::telegram_token]),
    ("\"d\"", &[positions::jwk_member]),
    ("\"p\"", &[positions::jwk_member]),
    ("\"q\"", &[positions::jwk_member]),
];

const NAME_STEMS: &[Stem] = &[
    ("pass", &[assignment::read, positions::command]),
    ("secret", &[assignment::read, kubernetes::after_kind]),
    ("token", &[assignment::read]),
    ("auth", &[assignment::read]),
    ("credential", &[assignment::read]),
    ("bearer", &[assignment::read]),
    ("rootpw", &[assignment::read]),
    ("bindpw", &[assignment::read]),
    ("_pat=", &[assignment::read]),
    ("_salt", &[assignment::read]),
    ("sig=", &[assignment::read]),
    ("signature=", &[assignment::read]),
    ("cookie", &[assignment::read, positions::cookie_header]),
    ("apiversion", &[kubernetes::after_version]),
    ("identified", &[positions::sql_user]),
];

const POSITION_STEMS: &[Stem] = &[
    ("\"k\":", &[positions::jwk_member]),
    ("\"dp\"", &[positions::jwk_member]),
    ("\"dq\"", &[positions::jwk_member]),
    ("\"qi\"", &[positions::jwk_member]),
    ("\"d\\\"", &[positions::jwk_member]),
    ("curl ", &[positions::command]),
    ("mysql", &[positions::command]),
    ("mariadb", &[positions::command]),
    ("mongo", &[positions::command]),
    ("login ", &[positions::command]),
    ("redis-cli", &[positions::command]),
    (":5432:", &[positions::pgpass]),
    ("e-lines:", &[positions::putty_key]),
    ("\ttrue\t", &[positions::cookie_jar]),
    ("\tfalse\t", &[positions::cookie_jar]),
];

static NARROW: LazyLock<Vec<AhoCorasick>> = LazyLock::new(|| searches(|stem| stem.into()));
/// The stems with a NUL between their letters, which fits UTF-16 of either byte order.
static WIDE: LazyLock<Vec<AhoCorasick>> =
    LazyLock::new(|| searches(|stem| stem.bytes().flat_map(|byte| [0, byte]).skip(1).collect()));

fn searches(spell: fn(&str) -> Vec<u8>) -> Vec<AhoCorasick> {
    let search = |stems: &[Stem]| {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(stems.iter().map(|(stem, _)| spell(stem)))
            .expect("a few short stems are within every limit")
    };
    STEMS.map(search).into()
}

pub(crate) fn search(text: Text<'_>, walk: &mut Walk<'_>) {
    let (bytes, first) = (text.bytes, walk.next);
    let longest_piece = (bytes.len() - first).min(PIECE + MAX_STEM);
    let mut lower = Zeroizing::new(Vec::with_capacity(longest_piece));
    let mut anchors = Vec::new();
    let mut start = first;
    while start < walk.hold {
        let piece = &bytes[start..bytes.len().min(start + PIECE + MAX_STEM)];
        lower.clear();
        lower.extend(piece.iter().map(u8::to_ascii_lowercase));
        find_stems(&NARROW, &lower, Width::Narrow, &mut anchors);
        if memchr::memchr(0, piece).is_some() {
            find_stems(&WIDE, &lower, Width::Wide, &mut anchors);
        }
        anchors.sort_by_key(|&(offset, ..)| offset);
        for (offset, rules, width) in anchors.drain(..) {
            if offset < PIECE && start + offset < walk.hold {
                examine(text, start + offset, rules, width, walk);
            }
        }
        start += PIECE;
    }
    if !text.complete {
        // The last bytes may be the start of a stem. They are asked again, but need not be held.
        let tail = first.max(bytes.len().saturating_sub(MAX_STEM)).min(walk.hold);
        walk.ask_again_from(tail);
    }
}

type Anchor = (usize, &'static [Rule], Width);

fn find_stems(searches: &[AhoCorasick], lower: &[u8], width: Width, anchors: &mut Vec<Anchor>) {
    for (search, stems) in searches.iter().zip(STEMS) {
        let mut from = 0;
        while let Some(found) = search.find(&lower[from..]) {
            let offset = from + found.start();
            anchors.push((offset, stems[found.pattern().as_usize()].1, width));
            from = offset + 1;
        }
    }
}

fn examine(text: Text<'_>, anchor: usize, rules: &[Rule], width: Width, walk: &mut Walk<'_>) {
    for rule in rules {
        let attempt = Attempt::new(text, anchor, width);
        rule(attempt.reader());
        let (hits, hold) = attempt.finish();
        for hit in hits {
            walk.record(anchor, Verdict::Found { hit, resume: anchor });
        }
        if let Some(hold) = hold {
            walk.record(anchor, Verdict::Wait { hold });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_STEM, STEMS};
    use crate::context::names::WORDS;

    #[test]
    fn stems_fit_the_search_and_reach_every_word() {
        let stems = STEMS.concat();
        for (stem, _) in &stems {
            assert!((3..=MAX_STEM / 2).contains(&stem.len()), "{stem}");
            // A search finds one stem at each place.
            assert_eq!(stems.iter().filter(|(other, _)| other.starts_with(stem)).count(), 1);
        }
        for word in WORDS {
            let assignment = format!("_{}=", word.text);
            assert!(stems.iter().any(|(stem, _)| assignment.contains(stem)), "{}", word.text);
        }
    }
}
