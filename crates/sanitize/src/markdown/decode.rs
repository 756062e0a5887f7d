//! Prose as it is displayed, with entities and backslash escapes resolved.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use comrak::nodes::NodeValue;

/// `&CounterClockwiseContourIntegral;` is the longest.
const MAX_ENTITY_BYTES: usize = 33;

/// More than HTML defines. Text can make up any number of names.
const MAX_CACHED_ENTITIES: usize = 4096;

pub(super) struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The offsets just after each entity or escape: in `text`, and in the source.
    marks: Vec<(usize, usize)>,
    pub has_entities: bool,
}

/// Named entities, looked up in the parser's own table.
#[derive(Default)]
pub(super) struct Entities<'a>(HashMap<&'a str, Option<String>>);

impl<'a> Decoded<'a> {
    pub fn new(source: &'a str, entities: &mut Entities<'a>) -> Self {
        let (mut text, mut marks, mut has_entities) = (String::new(), Vec::new(), false);
        let mut copied = 0;
        for at in memchr::memchr2_iter(b'\\', b'&', source.as_bytes()) {
            if at < copied {
                continue;
            }
            let rest = &source[at..];
            let resolved = match rest.as_bytes() {
                [b'\\', next, ..] if next.is_ascii_punctuation() => {
                    Some((2, Cow::Borrowed(&rest[1..2])))
                }
                [b'&', ..] => entities.resolve(rest).inspect(|_| has_entities = true),
                _ => None,
            };
            if let Some((len, shown)) = resolved {
                text.extend([&source[copied..at], &shown]);
                copied = at + len;
                marks.push((text.len(), copied));
            }
        }
        let text = if marks.is_empty() {
            Cow::Borrowed(source)
        } else {
            Cow::Owned(text + &source[copied..])
        };
        Self { text, marks, has_entities }
    }

    /// The bytes of the source that `range` of the text came from.
    pub fn in_source(&self, range: &Range<usize>) -> Range<usize> {
        let offset = |at: usize| {
            let passed = self.marks.partition_point(|&(shown, _)| shown <= at);
            self.marks[..passed].last().map_or(at, |&(shown, source)| source + at - shown)
        };
        offset(range.start)..offset(range.end)
    }
}

impl<'a> Entities<'a> {
    /// The length and the meaning of the entity that `text` starts with.
    fn resolve(&mut self, text: &'a str) -> Option<(usize, Cow<'_, str>)> {
        let name = text
            .bytes()
            .skip(1)
            .take(MAX_ENTITY_BYTES)
            .take_while(|&b| b.is_ascii_alphanumeric() || b == b'#');
        let entity = text.get(..name.count() + 2).filter(|entity| entity.ends_with(';'))?;
        let shown = match entity[1..entity.len() - 1].strip_prefix('#') {
            Some(number) => Cow::Owned(numeric(number)?.to_string()),
            None if entity == "&lt;" => Cow::Borrowed("<"),
            None => {
                if self.0.len() == MAX_CACHED_ENTITIES {
                    self.0.clear();
                }
                Cow::Borrowed(self.0.entry(entity).or_insert_with(|| named(entity)).as_deref()?)
            }
        };
        Some((entity.len(), shown))
    }
}

/// GitHub takes up to eight digits, which is more than the specification does.
fn numeric(number: &str) -> Option<char> {
    let (digits, radix) =
        number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| digits.len() <= 8)?;
    Some(char::from_u32(code).filter(|&c| c != '\0').unwrap_or(char::REPLACEMENT_CHARACTER))
}

fn named(entity: &str) -> Option<String> {
    let arena = comrak::Arena::new();
    // The dots keep white space from being trimmed.
    let root = comrak::parse_document(&arena, &format!(".{entity}."), &comrak::Options::default());
    match &root.first_child()?.first_child()?.data().value {
        NodeValue::Text(text) => {
            Some(text.get(1..text.len() - 1)?.to_owned()).filter(|shown| shown != entity)
        }
        _ => None,
    }
}
