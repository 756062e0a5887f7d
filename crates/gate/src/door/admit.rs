//! Decides who a request is from, and whether that is enough for its route.

use http::header::{ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderName, Method};

use super::reply::{Answer, Audience};
use super::{Access, Caller, Door};
use crate::{Origin, OverLimit, TokenHash};

/// Who may read the reply; and the caller for the handler, or the door's own answer.
type Verdict = (Audience, Result<Caller, Answer>);

const FORBIDDEN: Verdict = (Audience::Local, Err(Answer::Forbidden));

/// What the `Origin` header says.
#[derive(PartialEq)]
enum Source {
    Absent,
    Own,
    Opaque,
    Site(Origin),
}

/// A header that is repeated or not text. Two readers could take it differently.
struct Ambiguous;

impl Door {
    pub(super) fn admit(&self, head: &Parts) -> Verdict {
        let Some((host, source)) = self.source(head) else { return FORBIDDEN };
        let (access, rest) = self.access(head.uri.path());
        let pass = rest.split('/').nth(1).unwrap_or_default();
        match access {
            Access::Approval => {
                let question = self.pairing.as_ref().and_then(|pairing| pairing.question(pass));
                admit_page(head, &source, question.map(|question| question.origin.to_string()))
            }
            Access::Page(passes) => admit_page(head, &source, passes.scope(pass)),
            Access::Asset(passes) => {
                let route = head.uri.path().strip_suffix(rest).unwrap_or_default();
                admit_asset(
                    head,
                    &source,
                    passes.scope(pass),
                    format!("http://{host}{route}/{pass}/"),
                )
            }
            _ => match source {
                Source::Absent | Source::Own => (Audience::Local, self.admit_local(head, &source)),
                Source::Site(origin) => self.admit_site(head, origin, access),
                Source::Opaque => FORBIDDEN,
            },
        }
    }

    /// Gives `None` for a foreign `Host`, and for an `Origin` that no browser would send.
    fn source(&self, head: &Parts) -> Option<(&str, Source)> {
        let authority = head.uri.authority().map(|authority| authority.as_str());
        let host = single_header(head, HOST).ok()?.or(authority)?;
        let host = self.hosts.iter().find(|ours| ours.eq_ignore_ascii_case(host))?;
        if authority.is_some_and(|authority| !authority.eq_ignore_ascii_case(host)) {
            return None;
        }
        let source = match single_header(head, ORIGIN).ok()? {
            None => Source::Absent,
            Some("null") => Source::Opaque,
            // Only this request's own spelling: `localhost` may be another program, on IPv6.
            Some(text) if text.strip_prefix("http://") == Some(host) => Source::Own,
            Some(text) => {
                let origin: Origin = text.parse().ok()?;
                // A browser sends only the canonical spelling.
                if origin.as_str() != text {
                    return None;
                }
                Source::Site(origin)
            }
        };
        Some((host, source))
    }

    /// The rule for `path`, and the part of the path that follows the rule's own.
    fn access<'a>(&self, path: &'a str) -> (&Access, &'a str) {
        let matching = self.routes.iter().filter_map(|(prefix, access)| {
            let rest = path.strip_prefix(prefix.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then_some((access, rest))
        });
        match matching.min_by_key(|(_, rest)| rest.len()) {
            Some((access, rest)) if !has_parent_segment(rest) => (access, rest),
            _ => (&Access::Token, path),
        }
    }

    fn admit_local(&self, head: &Parts, source: &Source) -> Result<Caller, Answer> {
        let token = bearer(head).ok_or(Answer::NotPaired)?;
        if self.owner == Some(TokenHash::of(token)) {
            return Ok(Caller::Owner);
        }
        let holder = self.holder(token).filter(|_| *source == Source::Absent);
        self.check_rate(holder.ok_or(Answer::NotPaired)?)
    }

    fn admit_site(&self, head: &Parts, origin: Origin, access: &Access) -> Verdict {
        let Some(pairing) = &self.pairing else { return FORBIDDEN };
        let known = pairing.knows(&origin);
        let may_get_reply =
            known || (matches!(access, Access::Claim) && pairing.is_open_to_any_site());
        if !may_get_reply {
            return FORBIDDEN;
        }
        let audience = Audience::Site(origin.clone());
        if head.method == Method::OPTIONS
            && head.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
        {
            return (audience, Err(Answer::Preflight));
        }
        let is_authorized = match access {
            Access::KnownSite | Access::Claim => true,
            Access::PairedSite => pairing.sites().contains(&origin),
            _ => self.has_token_of(head, &origin),
        };
        let verdict = match (is_authorized, known) {
            (false, _) => Err(Answer::NotPaired),
            (true, true) => self.check_rate(origin),
            // Strangers are not counted: endless subdomains would crowd paired sites out of the table.
            (true, false) => Ok(Caller::Site(origin)),
        };
        (audience, verdict)
    }

    pub(super) fn has_token_of(&self, head: &Parts, origin: &Origin) -> bool {
        bearer(head).and_then(|token| self.holder(token)).as_ref() == Some(origin)
    }

    fn holder(&self, token: &str) -> Option<Origin> {
        self.pairing.as_ref()?.sites().holder(token)
    }

    fn check_rate(&self, origin: Origin) -> Result<Caller, Answer> {
        match self.rate.as_ref().map(|rate| rate.check(&origin)) {
            Some(Err(OverLimit::Rate(wait))) => Err(Answer::RateLimited(wait)),
            _ => Ok(Caller::Site(origin)),
        }
    }
}

fn admit_page(head: &Parts, source: &Source, scope: Option<String>) -> Verdict {
    match (source, is_get_or_head(head)) {
        (Source::Own, _) | (Source::Absent, true) => {
            (Audience::Page, scope.map(Caller::Pass).ok_or(Answer::Expired))
        }
        _ => FORBIDDEN,
    }
}

fn admit_asset(head: &Parts, source: &Source, scope: Option<String>, own_files: String) -> Verdict {
    match (source, scope) {
        _ if !is_get_or_head(head) => FORBIDDEN,
        // Any site can make itself opaque, so without a pass `null` learns nothing.
        (Source::Site(_), _) | (Source::Opaque, None) => FORBIDDEN,
        (_, None) => (Audience::Local, Err(Answer::Expired)),
        (_, Some(scope)) => (Audience::Frame { own_files }, Ok(Caller::Pass(scope))),
    }
}

fn is_get_or_head(head: &Parts) -> bool {
    matches!(head.method, Method::GET | Method::HEAD)
}

/// Whether a router that decodes or normalises paths could take this one out of its rule.
fn has_parent_segment(path: &str) -> bool {
    let path =
        path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    path.split(['/', '\\']).any(|segment| segment == "..")
}

fn bearer(head: &Parts) -> Option<&str> {
    let (scheme, token) = single_header(head, AUTHORIZATION).ok()??.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_start())
}

fn single_header(head: &Parts, name: HeaderName) -> Result<Option<&str>, Ambiguous> {
    let mut values = head.headers.get_all(name).into_iter();
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(value), None) => value.to_str().map(Some).map_err(|_| Ambiguous),
        _ => Err(Ambiguous),
    }
}
