//! Reading where a request goes, and rewriting heads for the next hop.

use encoding_rs::Encoding;
use http::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE,
    TRAILER, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version};

use crate::proxy::fetch::charset_label;
use crate::proxy::gate::Refusal;
use crate::transport::Scheme;
use crate::{Denial, Reason, Target};

const HOP_BY_HOP: [HeaderName; 9] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION,
    TE,
    TRAILER,
    TRANSFER_ENCODING,
    UPGRADE,
];

pub(super) fn connect_target(uri: &Uri) -> Result<Target, Refusal> {
    let authority = uri.authority().filter(|_| uri.scheme().is_none());
    let authority = authority.ok_or(Refusal::Malformed("CONNECT takes HOST:PORT"))?;
    Target::from_authority(authority.as_str(), None).map_err(Refusal::Malformed)
}

pub(super) fn url_target(uri: &Uri) -> Result<(Target, Scheme), Refusal> {
    let (authority, scheme, port) = match (uri.authority(), uri.scheme_str()) {
        (Some(authority), Some("http" | "ws")) => (authority, Scheme::Http, 80),
        (Some(authority), Some("https" | "wss")) => (authority, Scheme::Https, 443),
        _ => return Err(Refusal::Malformed("a proxy takes a whole http or https URL")),
    };
    let target = Target::from_authority(authority.as_str(), Some(port));
    Ok((target.map_err(Refusal::Malformed)?, scheme))
}

/// Refuses a request that names any host but `target`.
pub(super) fn check_names<B>(request: &Request<B>, target: &Target) -> Result<(), Refusal> {
    let in_uri = request.uri().authority().map(|authority| authority.as_str());
    let in_header =
        request.headers().get_all(HOST).iter().map(|value| value.to_str().unwrap_or_default());
    let agrees = |text| {
        Target::from_authority(text, Some(target.port())).is_ok_and(|named| {
            named.port() == target.port() && named.host().is_same_as(target.host())
        })
    };
    if in_uri.into_iter().chain(in_header).all(agrees) {
        return Ok(());
    }
    Err(Refusal::Denied(Denial::new(target, Reason::NameMismatch)))
}

/// Rewrites a request for the server, and says whether it asks for a WebSocket. No other upgrade
/// is passed on, since the proxy could not read what followed.
pub(super) fn prepare_request<B>(
    request: &mut Request<B>,
    target: &Target,
) -> Result<bool, Refusal> {
    // Whoever answers it, a company's proxy included, sends back the credentials that it was given.
    if request.method().as_str().eq_ignore_ascii_case("TRACE") {
        return Err(Refusal::Malformed("TRACE is not passed on"));
    }
    let path = match request.uri().query() {
        Some(query) => format!("{}?{query}", request.uri().path()),
        None => request.uri().path().to_owned(),
    };
    if !path.starts_with('/') && path != "*" {
        return Err(Refusal::Malformed("the request has no path"));
    }
    let stated = request.uri().authority().and_then(|authority| authority.as_str().try_into().ok());
    let host = request
        .headers()
        .get(HOST)
        .cloned()
        .or(stated)
        .or_else(|| target.to_string().try_into().ok());
    *request.uri_mut() =
        path.try_into().map_err(|_| Refusal::Malformed("the path cannot be sent"))?;
    let is_http2 = request.version() == Version::HTTP_2;
    *request.version_mut() = Version::HTTP_11;

    let headers = request.headers_mut();
    if has_unknown_transfer_coding(headers) {
        return Err(Refusal::Malformed("its Transfer-Encoding is not just `chunked`"));
    }
    let is_chunked = headers.contains_key(TRANSFER_ENCODING);
    // gRPC servers require it, as proof that trailers reach the client.
    let takes_trailers = is_http2 && tokens(headers, TE).any(|token| token == b"trailers");
    let is_websocket = strip_hop_by_hop(headers);
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    if is_chunked {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if let Some(host) = host {
        headers.insert(HOST, host);
    }
    Ok(is_websocket)
}

/// Removes what concerns one connection only. A WebSocket upgrade is kept, and reported.
pub(super) fn strip_hop_by_hop(headers: &mut HeaderMap) -> bool {
    let is_websocket =
        tokens(headers, UPGRADE).any(|token| token.eq_ignore_ascii_case(b"websocket"));
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let named: Vec<_> = tokens(headers, CONNECTION).flat_map(HeaderName::from_bytes).collect();
    for name in named.into_iter().chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if is_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    is_websocket
}

/// Whether the body is wrapped in anything but one layer of chunks, which is all that hyper undoes.
pub(super) fn has_unknown_transfer_coding(headers: &HeaderMap) -> bool {
    tokens(headers, TRANSFER_ENCODING)
        .enumerate()
        .any(|(index, token)| index > 0 || !token.eq_ignore_ascii_case(b"chunked"))
}

/// Whether the body may spell ASCII with other bytes, as UTF-16 and EBCDIC do.
pub(super) fn has_unreadable_charset(headers: &HeaderMap) -> bool {
    let is_readable = |label: &str| {
        label.eq_ignore_ascii_case("binary")
            || Encoding::for_label(label.as_bytes()).is_some_and(Encoding::is_ascii_compatible)
    };
    headers.get_all(CONTENT_TYPE).iter().any(|value| {
        let content_type = String::from_utf8_lossy(value.as_bytes());
        charset_label(&content_type).is_some_and(|label| !is_readable(label))
    })
}

pub(super) fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
