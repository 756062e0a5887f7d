//! Reads frames back out of a prompt, by the rule that the preamble gives the model.

use memchr::memmem;

use crate::Untrusted;
use crate::attribution::parse_line;
use crate::boundary::{BEGIN, END, HEX_DIGITS};

/// A frame as the model sees it: special tokens stay broken and datamarks stay in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParsedFrame<'a> {
    /// The frame's 32 hexadecimal digits.
    pub boundary: &'a str,
    /// The names and unquoted values of the attribution, in order.
    pub attribution: Vec<(&'a str, Untrusted<String>)>,
    /// The body.
    pub body: Untrusted<&'a str>,
    /// The bytes of the prompt that the frame takes, with both markers.
    pub range: std::ops::Range<usize>,
}

/// A prompt in which a frame is damaged.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The end marker is missing.
    #[error("the frame at byte {offset} has no end marker; was the prompt cut after framing?")]
    Unclosed {
        /// Where the frame starts.
        offset: usize,
    },
    /// The attribution is not `name: "value"` lines and then a blank line.
    #[error("the frame at byte {offset} has a malformed attribution")]
    BadAttribution {
        /// Where the frame starts.
        offset: usize,
    },
}

/// Every frame in `prompt`, in order. A marker inside a frame is part of its body.
///
/// # Security
///
/// This checks structure, not origin: untrusted text that was put in the prompt with no frame can hold one of its own.
pub fn parse(prompt: &str) -> Result<Vec<ParsedFrame<'_>>, ParseError> {
    let mut frames = Vec::new();
    let mut offset = 0;
    while let Some(line) = prompt[offset..].split_inclusive('\n').next() {
        match opening_boundary(line) {
            Some(boundary) => {
                let frame = read_frame(prompt, offset, offset + line.len(), boundary)?;
                offset = frame.range.end;
                frames.push(frame);
            }
            None => offset += line.len(),
        }
    }
    Ok(frames)
}

fn opening_boundary(line: &str) -> Option<&str> {
    let boundary = line.strip_prefix(BEGIN)?.trim_end_matches(['\r', '\n']).strip_suffix(']')?;
    (boundary.len() == HEX_DIGITS && boundary.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(boundary)
}

fn read_frame<'a>(
    prompt: &'a str,
    offset: usize,
    content: usize,
    boundary: &'a str,
) -> Result<ParsedFrame<'a>, ParseError> {
    let marker = format!("\n{END}{boundary}]");
    let len = memmem::find(&prompt.as_bytes()[content..], marker.as_bytes())
        .ok_or(ParseError::Unclosed { offset })?;
    let malformed = || ParseError::BadAttribution { offset };
    let (header, body) = prompt[content..content + len].split_once("\n\n").ok_or_else(malformed)?;
    let attribution =
        header.split('\n').map(|line| parse_line(line).map(|(name, value)| (name, value.into())));
    let end = content + len + marker.len();
    Ok(ParsedFrame {
        boundary,
        attribution: attribution.collect::<Option<_>>().ok_or_else(malformed)?,
        body: body.into(),
        range: offset..end + usize::from(prompt[end..].starts_with('\n')),
    })
}
