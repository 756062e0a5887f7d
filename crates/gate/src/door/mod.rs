//! The tower layer in front of a loopback server.

mod admit; // decides
mod reply; // writes refusals, and the headers of every reply

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::header::{AUTHORIZATION, COOKIE};
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use crate::{Origin, Pairing, Passes, RateLimit, TokenHash};

/// Checks the `Host`, `Origin` and token of each request before any handler sees it.
///
/// A new door admits nobody. Wrap the whole router in it, so that unknown paths are guarded too.
/// An admitted request carries a [`Caller`] in its extensions, and has lost its `Authorization` and
/// `Cookie` headers.
///
/// # Security
///
/// The door does not bind the socket: listen on `127.0.0.1` yourself. Only browsers are truthful
/// about `Origin`, so against other local programs it is the tokens and passes that hold.
#[derive(Debug, Clone)]
pub struct Door {
    hosts: [String; 2],
    owner: Option<TokenHash>,
    pairing: Option<Pairing>,
    rate: Option<RateLimit>,
    routes: Vec<(String, Access)>,
}

/// What a request needs in order to reach a route.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Access {
    /// A bearer token, sent from its holder's own origin or with no `Origin`. This is the default.
    Token,
    /// A paired site's `Origin`, or a token. It is for WebSockets, where a browser can send no
    /// token: the handler must then ask for a pass.
    PairedSite,
    /// The `Origin` of a site that is paired or has a question open, or a token.
    KnownSite,
    /// As `KnownSite`, but any site if pairing is open. It is for the route that calls
    /// [`Pairing::claim`].
    Claim,
    /// As `Page`, with the id of a waiting [`Question`](crate::Question) for a pass. The scope is
    /// the origin that asks.
    Approval,
    /// One of these passes, as the path's next segment. Methods other than `GET` and `HEAD` also
    /// need the server's own `Origin`. The reply cannot be framed.
    Page(Passes),
    /// One of these passes, as the path's next segment, for `GET` and `HEAD` only. A sandboxed
    /// frame (`Origin: null`) may read the reply, which never runs as the server's origin.
    Asset(Passes),
}

/// Who the door admitted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// The holder of the token given to [`Door::owner`].
    Owner,
    /// A site, which has shown what the route's [`Access`] asks for.
    Site(Origin),
    /// The holder of a pass with this scope.
    Pass(String),
}

/// In a request's extensions if a [`Caller::Site`] sent its own token, even where none was needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TokenShown;

/// A service behind a [`Door`].
#[derive(Debug, Clone)]
pub struct Guarded<S> {
    door: Arc<Door>,
    inner: S,
}

impl Door {
    /// A door for `127.0.0.1:port` and `localhost:port`. Give the port that was really bound.
    pub fn new(port: u16) -> Self {
        let port = if port == 80 { String::new() } else { format!(":{port}") };
        let hosts = ["127.0.0.1", "localhost"].map(|host| format!("{host}{port}"));
        Self { hosts, owner: None, pairing: None, rate: None, routes: Vec::new() }
    }

    /// Admits this token from the server's own pages, and from programs that send no `Origin`.
    #[must_use]
    pub fn owner(self, token: TokenHash) -> Self {
        Self { owner: Some(token), ..self }
    }

    /// Admits the sites that `pairing` has paired, and answers those that it is asking about.
    #[must_use]
    pub fn sites(self, pairing: Pairing) -> Self {
        Self { pairing: Some(pairing), ..self }
    }

    /// Answers 429 to a known site whose admitted requests go over `limit`.
    #[must_use]
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        Self { rate: Some(limit), ..self }
    }

    /// Sets what `path` and everything beneath it need. The longest matching path decides.
    #[must_use]
    pub fn route(mut self, path: &str, access: Access) -> Self {
        self.routes.push((path.trim_end_matches('/').to_owned(), access));
        self
    }
}

impl<S> Layer<S> for Door {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { door: Arc::new(self.clone()), inner }
    }
}

impl<S, In, Out> Service<Request<In>> for Guarded<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    S::Future: Send + 'static,
    Out: From<String>,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let (audience, verdict) = self.door.admit(&head);
        let handled = verdict.map(|caller| {
            if matches!(&caller, Caller::Site(origin) if self.door.has_token_of(&head, origin)) {
                head.extensions.insert(TokenShown);
            }
            head.headers.remove(AUTHORIZATION);
            head.headers.remove(COOKIE);
            head.extensions.insert(caller);
            self.inner.call(Request::from_parts(head, body))
        });
        Box::pin(async move {
            let mut response = match handled {
                Ok(handler) => handler.await?,
                Err(answer) => answer.into_response().map(Out::from),
            };
            audience.set_headers(response.headers_mut());
            Ok(response)
        })
    }
}
