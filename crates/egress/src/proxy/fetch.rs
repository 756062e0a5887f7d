//! An agent's web tool, under the sandbox's own rules.

use std::io::Read;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flate2::read::MultiGzDecoder;
use fumehood_redact::Kind;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::{Instant, timeout};

use super::gate::{Gate, Refusal};
use super::{Limit, Proxy};
use crate::client::{Location, round_trip};
use crate::{ClientError, Denial, Response};

/// What [`Proxy::fetch`] found, of any status. A server wrote every field: treat them as untrusted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The URL after redirects, redacted.
    pub url: String,
    /// The status.
    pub status: StatusCode,
    /// The `Content-Type` header, redacted.
    pub content_type: Option<String>,
    /// The body: decompressed, decoded by its stated charset or as UTF-8, and redacted.
    pub text: String,
}

/// Why a fetch gave no page. Of the URL, only a denial's host and refused path are ever in it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// The rules refused the URL or a redirect.
    #[error(transparent)]
    Denied(Denial),
    /// The URL or a redirect holds a secret, and was not requested.
    #[error("the URL holds a secret, so it was not requested")]
    SecretInUrl,
    /// There were more than five redirects.
    #[error("there were more than {MAX_REDIRECTS} redirects")]
    TooManyRedirects,
    /// The body is compressed with anything but gzip, or is damaged.
    #[error("the reply's compression cannot be read")]
    Compression,
    /// A limit of the proxy was reached.
    #[error("{0}")]
    Limit(Limit),
    /// The URL is malformed, the server failed, or the reply was too slow or too large.
    #[error(transparent)]
    Client(#[from] ClientError),
}

const MAX_REDIRECTS: usize = 5;

impl Proxy {
    /// Gets an `https` or `http` URL as text, following up to five redirects.
    ///
    /// # Security
    ///
    /// Each hop passes the same rules, address check and request count as the sandbox's own
    /// connections, and raises the same events. A URL that holds a brokered key, or a value, token or
    /// pattern that the redactor finds, is refused before any lookup. No key is ever added.
    pub async fn fetch(&self, url: &str) -> Result<Page, FetchError> {
        follow(&self.gate, url).await
    }
}

async fn follow(gate: &Gate, url: &str) -> Result<Page, FetchError> {
    let mut location = Location::parse(url).map_err(ClientError::Url)?;
    // Also as it will be sent: parsing folds the host's case and drops `x/../`.
    for text in [url, location.url.as_str()] {
        // A signed URL is meant to be fetched, so a parameter's name alone refuses nothing.
        check_for_secrets(gate, text, |kind| kind != Kind::Context)?;
    }
    let mut time_left = gate.limits.fetch_time;
    for _ in 0..=MAX_REDIRECTS {
        let response = get(gate, &location, &mut time_left).await?;
        let is_redirect = matches!(response.status.as_u16(), 301 | 302 | 303 | 307 | 308);
        let Some(next) = response.headers.get(LOCATION).filter(|_| is_redirect) else {
            return read_page(gate, &location, response);
        };
        let next = String::from_utf8_lossy(next.as_bytes());
        let joined =
            location.url.join(&next).map_err(|_| ClientError::Url("a redirect is malformed"))?;
        for text in [&next, joined.as_str()] {
            // Servers put tokens of their own in redirects to downloads, and those are no leak.
            check_for_secrets(gate, text, |kind| kind == Kind::Value)?;
        }
        location = Location::parse(joined.as_str()).map_err(ClientError::Url)?;
    }
    Err(FetchError::TooManyRedirects)
}

fn check_for_secrets(gate: &Gate, url: &str, counts: fn(Kind) -> bool) -> Result<(), FetchError> {
    let echo = gate.broker.echo();
    let holds_secret = echo.is_in_any_case(url)
        || echo.swap(url.as_bytes()) != url.as_bytes()
        || gate.redactor.find(url).iter().any(|finding| counts(finding.kind()));
    if holds_secret { Err(FetchError::SecretInUrl) } else { Ok(()) }
}

/// Takes from `time_left` all but the time that a person needs to answer.
async fn get(
    gate: &Gate,
    location: &Location,
    time_left: &mut Duration,
) -> Result<Response, FetchError> {
    let headers = [(ACCEPT, "*/*"), (ACCEPT_ENCODING, "gzip")];
    let headers =
        HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let request = location.request(Method::GET, headers, Default::default());
    let refused = |refusal: Refusal| {
        gate.report(&refusal);
        match refusal {
            Refusal::Denied(denial) => FetchError::Denied(denial),
            Refusal::Limit(limit) => FetchError::Limit(limit),
            Refusal::Malformed(cause) => ClientError::Url(cause).into(),
            Refusal::Failed(_, error) => ClientError::Connect(error).into(),
        }
    };
    gate.count_request().map_err(refused)?;
    let rule = gate.decide(&location.target).await.map_err(refused)?;

    let started = Instant::now();
    let exchange = async {
        let cleared = gate.clear(&location.target, rule).await.map_err(refused)?;
        gate.check_request(&location.target, &request).map_err(refused)?;
        Ok(round_trip(&gate.transport, &cleared, location, request, gate.limits.fetch_bytes)
            .await?)
    };
    let response = timeout(*time_left, exchange).await;
    *time_left = time_left.saturating_sub(started.elapsed());
    response.map_err(|_| ClientError::TimedOut(gate.limits.fetch_time))?
}

fn read_page(gate: &Gate, location: &Location, response: Response) -> Result<Page, FetchError> {
    let redacted = |bytes: &[u8]| String::from_utf8_lossy(&gate.redact(bytes)).into_owned();
    let content_type = response.headers.get(CONTENT_TYPE).map(|value| redacted(value.as_bytes()));
    let encoding = content_type.as_deref().and_then(stated_charset).unwrap_or(UTF_8);
    let body = decompress(&response.headers, response.body, gate.limits.fetch_bytes)?;
    // Before decoding too: a false charset would turn a secret into text that can be turned back.
    let body = match Encoding::for_bom(&body).map_or(encoding, |(by_mark, _)| by_mark) {
        // A marker put into true UTF-16 would shift the rest, and a later key could not be found.
        // There each ASCII character stands alone between NULs, and so waits until it is decoded.
        wide if [UTF_16LE, UTF_16BE].contains(&wide) => {
            let redact = |run: &[u8]| if run.len() > 2 { gate.redact(run) } else { run.to_vec() };
            body.split(|byte| *byte == 0).map(redact).collect::<Vec<_>>().join(&0)
        }
        _ => gate.redact(&body),
    };
    let (decoded, used, _) = encoding.decode(&body);
    let text = if used == UTF_8 { decoded.into_owned() } else { redacted(decoded.as_bytes()) };
    Ok(Page {
        url: redacted(location.url.as_str().as_bytes()),
        status: response.status,
        content_type,
        text,
    })
}

fn stated_charset(content_type: &str) -> Option<&'static Encoding> {
    Encoding::for_label(charset_label(content_type)?.as_bytes())
}

pub(super) fn charset_label(content_type: &str) -> Option<&str> {
    let (_, label) = content_type
        .split(';')
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim().trim_matches('"'))
}

fn decompress(headers: &HeaderMap, body: Vec<u8>, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
    let codings: Vec<_> =
        headers.get_all(CONTENT_ENCODING).iter().map(HeaderValue::as_bytes).collect();
    match &codings.join(&b',').to_ascii_lowercase()[..] {
        _ if body.is_empty() => Ok(body),
        b"" | b"identity" => Ok(body),
        b"gzip" | b"x-gzip" => {
            let mut plain = Vec::new();
            let mut capped =
                MultiGzDecoder::new(&body[..]).take((max_bytes as u64).saturating_add(1));
            capped.read_to_end(&mut plain).map_err(|_| FetchError::Compression)?;
            if plain.len() > max_bytes {
                Err(ClientError::TooLarge(max_bytes).into())
            } else {
                Ok(plain)
            }
        }
        _ => Err(FetchError::Compression),
    }
}
