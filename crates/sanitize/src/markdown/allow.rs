//! Which links may stay live.

use url::Url;

/// A link rule that cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{rule:?} is not a link rule: {reason}; write one like example.com, *.example.com or https://example.com/docs"
)]
pub struct LinkRuleError {
    rule: String,
    reason: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Links {
    web: Vec<WebRule>,
    mail_domains: Vec<String>,
    pub relative: bool,
}

#[derive(Clone, Debug)]
struct WebRule {
    /// `None` is HTTP or HTTPS.
    scheme: Option<String>,
    /// With a leading dot, the subdomains of what follows.
    host: String,
    port: Option<u16>,
    /// With no slash at the end.
    path: String,
}

impl Links {
    pub fn allow(&mut self, rule: &str) -> Result<(), LinkRuleError> {
        let refuse =
            |reason: &str| LinkRuleError { rule: rule.to_owned(), reason: reason.to_owned() };
        let trimmed = rule.trim();
        if let Some(domain) = strip_scheme(trimmed, "mailto:") {
            if !is_plain_host(domain) {
                return Err(refuse("mailto: takes a domain"));
            }
            self.mail_domains.push(domain.to_ascii_lowercase());
            return Ok(());
        }
        let (scheme, rest) = trimmed
            .split_once("://")
            .map_or((None, trimmed), |(scheme, rest)| (Some(scheme), rest));
        let scheme = scheme.map(str::to_ascii_lowercase);
        if !matches!(scheme.as_deref(), None | Some("http" | "https")) {
            return Err(refuse("the scheme is not http, https or mailto"));
        }
        let (dot, rest) = rest.strip_prefix("*.").map_or(("", rest), |rest| (".", rest));
        let url = Url::parse(&format!("{}://{rest}", scheme.as_deref().unwrap_or("https")))
            .map_err(|error| refuse(&error.to_string()))?;
        let host = url
            .host_str()
            .filter(|host| is_plain_host(host))
            .ok_or_else(|| refuse("the host is not a name"))?;
        if url.authority().contains('@')
            || url.query().is_some()
            || url.fragment().is_some()
            || rest.contains('*')
        {
            return Err(refuse("it has a user, a query, a fragment or a wildcard in the path"));
        }
        let path = url.path().trim_end_matches('/').to_owned();
        self.web.push(WebRule { scheme, host: format!("{dot}{host}"), port: url.port(), path });
        Ok(())
    }

    /// Whether `link` is allowed, and is written so plainly that every renderer and browser finds the same place.
    pub fn allows(&self, link: &str) -> bool {
        if link.contains(|c: char| {
            c == '\\' || crate::hidden::is_invisible(c) || (c.is_whitespace() && c != ' ')
        }) {
            return false;
        }
        if let Some(address) = strip_scheme(link, "mailto:") {
            return address.split_once('@').is_some_and(|(user, domain)| {
                user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-_".contains(&byte))
                    && self.mail_domains.iter().any(|allowed| domain.eq_ignore_ascii_case(allowed))
            });
        }
        match strip_scheme(link, "https://").or_else(|| strip_scheme(link, "http://")) {
            Some(rest) => self.allows_web(link, rest),
            None => self.relative && !leaves_the_site(link),
        }
    }

    fn allows_web(&self, link: &str, after_scheme: &str) -> bool {
        let (authority, rest) =
            after_scheme.split_at(after_scheme.find(['/', '?', '#']).unwrap_or(after_scheme.len()));
        let host = authority
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .strip_suffix(':')
            .unwrap_or(authority);
        let host = host.to_ascii_lowercase();
        let covers = |rule: &&WebRule| {
            if rule.host.starts_with('.') { host.ends_with(&rule.host) } else { host == rule.host }
        };
        let mut rules = self.web.iter().filter(covers).peekable();
        if rules.peek().is_none() || !is_plain_host(&host) {
            return false;
        }
        let Ok(url) = Url::parse(link) else { return false };
        rules.any(|rule| {
            let beneath =
                |below: &str| (below.is_empty() || below.starts_with('/')) && !climbs(rest);
            rule.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
                && rule.port == url.port()
                && (rule.path.is_empty()
                    || url.path().strip_prefix(&rule.path).is_some_and(beneath))
        })
    }
}

/// Whether `link` has a scheme or a host of its own.
pub(super) fn leaves_the_site(link: &str) -> bool {
    let link = link.trim_start();
    let after_scheme =
        link.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+.-".contains(c));
    (after_scheme.starts_with(':') && link.starts_with(|c: char| c.is_ascii_alphabetic()))
        || matches!(link.as_bytes(), [b'/' | b'\\', b'/' | b'\\', ..])
}

pub(super) fn strip_scheme<'a>(link: &'a str, scheme: &str) -> Option<&'a str> {
    link.split_at_checked(scheme.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(scheme))
        .map(|(_, rest)| rest)
}

/// An autolinker stops at an odd label, which would leave a link to the labels before it.
fn is_plain_host(host: &str) -> bool {
    host.split('.').all(|label| {
        (1..64).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    })
}

/// Whether a path has a `..` in any spelling that a browser or a server resolves.
fn climbs(path: &str) -> bool {
    let decoded =
        path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    decoded.split(['/', ';', '?', '#']).any(|segment| segment.trim() == "..")
}
