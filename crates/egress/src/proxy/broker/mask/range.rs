//! Ranged reads. A key fetched in parts would never be seen whole, so the proxy asks for a wider
//! range, masks that, and cuts out what the client asked for.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, IF_RANGE, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, request, response};

use super::{Echo, Withheld};

/// What became of a request's range.
pub(in crate::proxy) enum Ranged {
    No,
    /// It was sent as it is, since it is not a read of bytes: a page of rows, or a write.
    Unchanged,
    Widened {
        wanted: Wanted,
        margin: u64,
        is_conditional: bool,
    },
}

#[derive(Clone, Copy)]
pub(in crate::proxy) enum Wanted {
    From { first: u64, last: Option<u64> },
    Suffix(u64),
}

/// Cuts the wanted bytes out of a masked body.
pub(in crate::proxy) struct Window {
    skip: u64,
    take: u64,
    /// How much the server has still to send.
    expected: u64,
    /// The last wanted bytes wait for the server's end. The client would otherwise be done first,
    /// and the connection to the server would be closed with the margin unread.
    last: Bytes,
}

/// Azure Storage reads its own header in preference to `Range`.
const RANGE_HEADERS: [HeaderName; 2] = [HeaderName::from_static("x-ms-range"), RANGE];
/// Room for a key that is wrapped over indented lines, too.
const MIN_MARGIN: usize = 4096;
const UNCHECKABLE: Withheld = "it sent a byte range that cannot be checked for the key";

impl Ranged {
    pub(in crate::proxy) fn widen(request: &mut request::Parts, echo: &Echo) -> Self {
        let headers = &mut request.headers;
        let found = RANGE_HEADERS.into_iter().find_map(|name| {
            let text = String::from_utf8_lossy(headers.get(&name)?.as_bytes()).to_ascii_lowercase();
            Some((name, text))
        });
        let Some((name, text)) = found else { return Self::No };
        let Some(range) = text.strip_prefix("bytes=").filter(|_| request.method == Method::GET)
        else {
            return Self::Unchanged;
        };
        for name in RANGE_HEADERS {
            headers.remove(name);
        }
        // Several ranges at once get the whole body, as they do from S3.
        let Some(wanted) = Wanted::parse(range) else { return Self::No };
        let margin = echo.max_length().max(MIN_MARGIN) as u64;
        headers.insert(name, header(wanted.widened_by(margin)));
        Self::Widened { wanted, margin, is_conditional: headers.contains_key(IF_RANGE) }
    }

    /// Rewrites the head of a reply that has a body, as the answer to the client's own range.
    pub(in crate::proxy) fn narrow(
        &self,
        reply: &mut response::Parts,
    ) -> Result<Option<Window>, Withheld> {
        let is_partial = reply.status == StatusCode::PARTIAL_CONTENT;
        let (wanted, margin, is_conditional) = match *self {
            Self::Widened { wanted, margin, is_conditional } => (wanted, margin, is_conditional),
            Self::Unchanged if is_partial && !counts_other_units(&reply.headers) => {
                return Err(UNCHECKABLE);
            }
            _ => return Ok(None),
        };
        let served = if is_partial {
            Served::read(&reply.headers).ok_or(UNCHECKABLE)?
        } else {
            // Some servers answer 200 to a range that spans the file, as only the wider one does.
            let whole = Served::whole(&reply.headers).filter(|whole| {
                reply.status == StatusCode::OK && !is_conditional && wanted.spans(whole.end, margin)
            });
            let Some(whole) = whole else { return Ok(None) };
            whole
        };

        let (start, end) = wanted.within(served.total.unwrap_or(served.end));
        let total = served.total.map_or("*".into(), |total| total.to_string());
        // Within a margin of an edge that is not the file's own, there may be part of a key.
        let safe_start = if served.start == 0 { 0 } else { served.start.saturating_add(margin) };
        let is_to_the_end = served.total == Some(served.end);
        let end =
            end.min(if is_to_the_end { served.end } else { served.end.saturating_sub(margin) });
        let (range, skip, take) = if served.total.is_some_and(|total| start >= total) {
            reply.status = StatusCode::RANGE_NOT_SATISFIABLE;
            (format!("bytes */{total}"), 0, 0)
        } else if start >= safe_start && start < end {
            reply.status = StatusCode::PARTIAL_CONTENT;
            (format!("bytes {start}-{}/{total}", end - 1), start - served.start, end - start)
        } else {
            return Err(UNCHECKABLE);
        };
        let expected = served.end - served.start;
        if take != expected {
            remove_digests(&mut reply.headers);
        }
        reply.headers.insert(CONTENT_RANGE, header(range));
        reply.headers.insert(CONTENT_LENGTH, take.into());
        Ok(Some(Window { skip, take, expected, last: Bytes::new() }))
    }
}

impl Wanted {
    fn parse(text: &str) -> Option<Self> {
        match text.trim().split_once('-')? {
            ("", length) => Some(Self::Suffix(length.parse().ok()?)),
            (first, "") => Some(Self::From { first: first.parse().ok()?, last: None }),
            (first, last) => {
                let (first, last) = (first.parse().ok()?, last.parse().ok()?);
                (first <= last).then_some(Self::From { first, last: Some(last) })
            }
        }
    }

    fn widened_by(self, margin: u64) -> String {
        // Servers read these numbers as signed.
        let plus_margin = |number: u64| number.saturating_add(margin).min(i64::MAX as u64);
        match self {
            Self::From { first, last } => {
                let last = last.map(|last| plus_margin(last).to_string()).unwrap_or_default();
                format!("bytes={}-{last}", first.saturating_sub(margin))
            }
            Self::Suffix(length) => format!("bytes=-{}", plus_margin(length)),
        }
    }

    /// The start and the exclusive end, in a file of `total` bytes.
    fn within(self, total: u64) -> (u64, u64) {
        match self {
            Self::From { first, last } => {
                (first, last.map_or(total, |last| last.saturating_add(1)))
            }
            Self::Suffix(length) => (total.saturating_sub(length), total),
        }
    }

    fn spans(self, total: u64, margin: u64) -> bool {
        let (start, end) = self.within(total);
        start <= margin && end.saturating_add(margin) >= total
    }
}

/// The part of a file that a reply holds. `end` is exclusive.
struct Served {
    start: u64,
    end: u64,
    total: Option<u64>,
}

impl Served {
    fn read(headers: &HeaderMap) -> Option<Self> {
        let text = headers.get(CONTENT_RANGE)?.to_str().ok()?.to_ascii_lowercase();
        let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let (start, end) = (first.parse().ok()?, last.parse::<u64>().ok()?.checked_add(1)?);
        let total = if total == "*" { None } else { Some(total.parse().ok()?) };
        (start < end && total.is_none_or(|total| end <= total)).then_some(Self {
            start,
            end,
            total,
        })
    }

    fn whole(headers: &HeaderMap) -> Option<Self> {
        let length = headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()?;
        Some(Self { start: 0, end: length, total: Some(length) })
    }
}

impl Window {
    pub(super) fn push(&mut self, mut piece: Bytes) -> Bytes {
        let length = piece.len() as u64;
        self.expected = self.expected.wrapping_sub(length);
        let skipped = self.skip.min(length);
        let taken = self.take.min(length - skipped);
        self.skip -= skipped;
        self.take -= taken;
        piece = piece.slice(skipped as usize..(skipped + taken) as usize);
        if taken > 0 && self.take == 0 {
            self.last = std::mem::take(&mut piece);
        }
        piece
    }

    pub(super) fn finish(mut self, piece: Bytes) -> Result<Bytes, Withheld> {
        let passed = self.push(piece);
        if self.expected != 0 {
            return Err("its reply is not as long as its Content-Range says");
        }
        Ok([passed, self.last].concat().into())
    }
}

/// As in `items 0-24/300`, or PostgREST's `0-24/300`.
fn counts_other_units(headers: &HeaderMap) -> bool {
    let range = headers.get(CONTENT_RANGE);
    range.is_some_and(|range| !range.as_bytes().to_ascii_lowercase().starts_with(b"bytes"))
}

/// They describe the wider range, so a client that checked them would fail.
fn remove_digests(headers: &mut HeaderMap) {
    let is_digest = |name: &&HeaderName| {
        ["content-md5", "content-digest", "x-ms-content-crc64", "x-amz-checksum-"]
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
    };
    for name in headers.keys().filter(is_digest).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

fn header(text: String) -> HeaderValue {
    HeaderValue::try_from(text).expect("digits and ASCII punctuation make a valid header")
}
