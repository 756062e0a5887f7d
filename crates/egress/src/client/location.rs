//! A URL, parsed once.

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Uri};
use http_body_util::Full;
use url::{Position, Url};

use crate::Target;
use crate::transport::Scheme;

const MAX_URL_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) url: Url,
    pub(crate) scheme: Scheme,
    pub(crate) target: Target,
    host_header: HeaderValue,
    path_and_query: Uri,
}

impl Location {
    /// The error never holds any of `text`.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.len() > MAX_URL_BYTES {
            return Err("it is longer than 32 KiB");
        }
        // The URL parser would drop tabs and line breaks silently.
        if text.trim().contains(char::is_control) {
            return Err("it holds a control character");
        }
        let url =
            Url::parse(text).map_err(|_| "it is not an absolute URL with a valid host and port")?;
        let scheme = match url.scheme() {
            "https" => Scheme::Https,
            "http" => Scheme::Http,
            _ => return Err("its scheme is neither https nor http"),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("it holds a user name or password");
        }
        let target = Target::from_url(&url)?;
        let authority =
            if url.port().is_some() { target.to_string() } else { target.host().to_string() };
        let host_header = authority.try_into().map_err(|_| "its host cannot be sent")?;
        let path_and_query = url[Position::BeforePath..Position::AfterQuery].parse();
        let path_and_query = path_and_query.map_err(|_| "its path or query cannot be sent")?;
        Ok(Self { url, scheme, target, host_header, path_and_query })
    }

    /// Whether this is `base` or lies beneath it.
    pub(super) fn is_within(&self, base: &Self) -> bool {
        let rest = self.url.path().strip_prefix(base.url.path().trim_end_matches('/'));
        self.scheme == base.scheme
            && self.target == base.target
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(crate) fn request(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> http::Request<Full<Bytes>> {
        const AGENT: &str = concat!("fumehood/", env!("CARGO_PKG_VERSION"));
        headers.insert(HOST, self.host_header.clone());
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        let mut request = http::Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = self.path_and_query.clone();
        *request.headers_mut() = headers;
        request
    }
}
