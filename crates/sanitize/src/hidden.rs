//! Finds characters that a reader cannot see, and spares those that a script or an emoji needs.

use std::fmt::Write;
use std::ops::Range;

use icu_properties::props::{
    DefaultIgnorableCodePoint, Emoji, EmojiModifier, ExtendedPictographic, Math, Script,
};
use icu_properties::{CodePointMapData, CodePointSetData};

use crate::draft::Edit;
use crate::{Action, Kind, bidi};

/// What follows a black flag to make England's, Scotland's or Wales's: the only tag sequences in use.
const FLAG_TAGS: [&str; 3] = [
    "\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Which direction marks and isolates [`find`] passes over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Directions {
    /// None: the text is code, which they could make read differently from how it runs.
    Hidden,
    /// A mark next to a right-to-left letter: the text may be prose or code.
    MarksBesideLetters,
    /// All: the text is prose, and [`bidi::remove_misplaced`] comes next.
    Skipped,
}

/// One hidden character, or one whole escape sequence.
#[derive(Debug)]
pub(crate) struct Hidden {
    pub range: Range<usize>,
    pub kind: Kind,
}

impl Hidden {
    pub fn remove(self) -> Edit {
        // Removing a line break would join two words.
        let (with, action) = if self.kind == Kind::LineBreak {
            ("\n", Action::Disarmed)
        } else {
            ("", Action::Removed)
        };
        Edit::new(self.range, with, self.kind, action)
    }

    pub fn reveal(self, text: &str) -> Edit {
        let mut shown = String::new();
        for c in text[self.range.clone()].chars() {
            if matches!(c, ' '..='~') {
                shown.push(c);
            } else {
                let _ = write!(shown, "⟨U+{:04X}⟩", u32::from(c));
            }
        }
        Edit::new(self.range, shown, self.kind, Action::Revealed)
    }
}

/// Everything hidden in `text`, in order. Tabs, line feeds and CRLF are not hidden.
pub(crate) fn find(text: &str, directions: Directions) -> impl Iterator<Item = Hidden> {
    let (mut at, mut last_hidden_end) = (0, None);
    std::iter::from_fn(move || {
        loop {
            let start = at + first_unusual(&text.as_bytes()[at..])?;
            // Next to something hidden, even a joiner is only a way to spell out bits.
            let before =
                text[..start].chars().next_back().filter(|_| last_hidden_end != Some(start));
            let (len, kind) = classify(before, &text[start..], directions)?;
            at = start + len;
            if let Some(kind) = kind {
                last_hidden_end = Some(at);
                return Some(Hidden { range: start..at, kind });
            }
        }
    })
}

/// The length of what `rest` starts with, and its kind if it is hidden.
fn classify(
    before: Option<char>,
    rest: &str,
    directions: Directions,
) -> Option<(usize, Option<Kind>)> {
    let c = rest.chars().next()?;
    Some(match c {
        '\r' if rest.starts_with("\r\n") => (2, None),
        '\r' | '\u{B}' | '\u{C}' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
            (c.len_utf8(), Some(Kind::LineBreak))
        }
        '\u{1B}' => (escape_sequence_len(rest.as_bytes()), Some(Kind::EscapeSequence)),
        '\0'..='\u{9F}' => (c.len_utf8(), Some(Kind::HiddenCharacter)),
        '\u{E0067}'
            if before == Some('🏴') && FLAG_TAGS.iter().any(|tags| rest.starts_with(tags)) =>
        {
            (FLAG_TAGS[0].len(), None)
        }
        _ if is_invisible(c) => {
            let needed = match directions {
                Directions::Hidden if bidi::is_control(c) => false,
                Directions::Skipped if bidi::is_control(c) => true,
                _ => before.is_some_and(|before| is_needed(before, c, rest.chars().nth(1))),
            };
            (c.len_utf8(), (!needed).then_some(Kind::HiddenCharacter))
        }
        _ => (c.len_utf8(), None),
    })
}

pub(crate) fn is_right_to_left(c: char) -> bool {
    runs_right_to_left(CodePointMapData::<Script>::new().get(c))
}

/// Whether `c` draws nothing, whatever is beside it.
pub(crate) fn is_invisible(c: char) -> bool {
    match c {
        '\t' | '\n' | ' '..='~' => false,
        '\0'..='\u{9F}' | '\u{2028}' | '\u{2029}' | '\u{FFF9}'..='\u{FFFB}' => true,
        _ => CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c),
    }
}

fn first_unusual(bytes: &[u8]) -> Option<usize> {
    let unusual = |byte: u8| (byte >= 0x7F) | ((byte < b' ') & (byte != b'\n') & (byte != b'\t'));
    // With no early exit inside a block, the compiler tests the whole block at once.
    let (blocks, _) = bytes.as_chunks::<16>();
    let usual = 16
        * blocks
            .iter()
            .take_while(|block| !block.iter().fold(false, |any, &b| any | unusual(b)))
            .count();
    bytes[usual..].iter().position(|&byte| unusual(byte)).map(|at| usual + at)
}

/// Whether the invisible `c` changes how its neighbours are drawn.
fn is_needed(before: char, c: char, after: Option<char>) -> bool {
    let script = |c| CodePointMapData::<Script>::new().get(c);
    let pictograph = |c| CodePointSetData::new::<ExtendedPictographic>().contains(c);
    if c == '\u{200D}' && after.is_some_and(pictograph) {
        let modifier =
            before == '\u{FE0F}' || CodePointSetData::new::<EmojiModifier>().contains(before);
        if modifier || pictograph(before) {
            return true;
        }
    }
    if is_invisible(before) {
        return false;
    }
    let beside = |wanted: fn(Script) -> bool| {
        wanted(script(before))
            || after.is_some_and(|after| !is_invisible(after) && wanted(script(after)))
    };
    match c {
        '\u{200C}' | '\u{200D}' => beside(uses_joiners),
        _ if bidi::is_mark(c) => beside(runs_right_to_left),
        '\u{200B}' => beside(has_no_spaces),
        '\u{FE0E}' | '\u{FE0F}' if before.is_ascii() => {
            matches!(before, '0'..='9' | '#' | '*') && after == Some('\u{20E3}')
        }
        '\u{FE0E}' | '\u{FE0F}' => CodePointSetData::new::<Emoji>().contains(before),
        '\u{FE00}' if !before.is_ascii() && CodePointSetData::new::<Math>().contains(before) => {
            true
        }
        // Registered variants of an ideograph stay far below 32, and each further one is a bit to hide data in.
        '\u{FE00}'..='\u{FE02}' | '\u{E0100}'..='\u{E011F}' => script(before) == Script::Han,
        '\u{180B}'..='\u{180F}' => script(before) == Script::Mongolian,
        _ => false,
    }
}

fn uses_joiners(script: Script) -> bool {
    use Script as S;
    let indic = [
        S::Bengali,
        S::Devanagari,
        S::Gujarati,
        S::Gurmukhi,
        S::Kannada,
        S::Malayalam,
        S::Oriya,
        S::Sinhala,
        S::Tamil,
        S::Telugu,
    ];
    indic.contains(&script)
        || script == S::Mongolian
        || runs_right_to_left(script)
        || has_no_spaces(script)
}

fn runs_right_to_left(script: Script) -> bool {
    [Script::Arabic, Script::Hebrew, Script::Syriac, Script::Thaana, Script::Nko, Script::Adlam]
        .contains(&script)
}

/// Scripts that mark the ends of words with a zero-width space.
fn has_no_spaces(script: Script) -> bool {
    [Script::Thai, Script::Lao, Script::Khmer, Script::Myanmar, Script::Tibetan].contains(&script)
}

/// The length of the ECMA-48 sequence that `bytes` starts with. An unfinished one is only its `ESC`.
fn escape_sequence_len(bytes: &[u8]) -> usize {
    let skip = |from: usize, wanted: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|&&b| wanted(b)).count()
    };
    match bytes.get(1) {
        Some(b'[') => {
            let end = skip(2, |byte| matches!(byte, 0x30..=0x3F));
            if matches!(bytes.get(end), Some(0x40..=0x7E)) { end + 1 } else { 1 }
        }
        Some(b']' | b'P' | b'X' | b'^' | b'_') => {
            let end = skip(2, |byte| byte >= b' ');
            match bytes[end..] {
                [0x07, ..] => end + 1,
                [0x1B, b'\\', ..] => end + 2,
                _ => 1,
            }
        }
        Some(b'(' | b')') if bytes.get(2).is_some_and(u8::is_ascii_alphanumeric) => 3,
        _ => 1,
    }
}
