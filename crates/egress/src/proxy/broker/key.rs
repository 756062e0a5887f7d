//! A key as its owner states it.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use secrecy::SecretString;

use crate::{BoxFuture, HostPattern};

/// A secret that the sandbox may use and never see. [`ProxyBuilder::build`] checks it.
///
/// ```
/// use fumehood_egress::proxy::Key;
///
/// let key = Key::new("MAPS_KEY", "a value from the caller", ["maps.example.com".parse()?])
///     .headers(["x-maps-token"]);
/// assert!(!format!("{key:?}").contains("caller"));
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
///
/// [`ProxyBuilder::build`]: crate::proxy::ProxyBuilder::build
#[derive(Clone)]
pub struct Key {
    pub(super) name: String,
    pub(super) credential: Credential,
    pub(super) hosts: Vec<HostPattern>,
    pub(super) headers: Vec<String>,
    pub(super) aws_services: Vec<String>,
    pub(super) source: Option<Source>,
}

/// One value of a [`Key`].
#[derive(Clone, Debug)]
pub struct Credential {
    pub(super) secret: SecretString,
    pub(super) aws_access_key_id: Option<String>,
    pub(super) aws_session_token: Option<SecretString>,
    pub(super) expires: Option<SystemTime>,
}

pub(super) type Source =
    Arc<dyn Fn() -> BoxFuture<'static, Result<Credential, String>> + Send + Sync>;

impl Key {
    /// The headers in which a placeholder becomes its key, unless [`headers`](Self::headers) names
    /// others.
    pub const DEFAULT_HEADERS: &[&str] = &[
        "authorization",
        "x-api-key",                 // Anthropic
        "x-goog-api-key",            // Google
        "api-key",                   // Azure OpenAI and AI Foundry
        "ocp-apim-subscription-key", // Azure's other AI services
        "private-token",             // GitLab
    ];

    /// A key for `hosts`, which the rules must also allow. Inside, the variable `name` holds a
    /// placeholder. White space around `value` is dropped, as HTTP would drop it.
    pub fn new(
        name: impl Into<String>,
        value: impl Into<SecretString>,
        hosts: impl IntoIterator<Item = HostPattern>,
    ) -> Self {
        Self::with_credential(name, Credential::new(value), hosts)
    }

    /// Like [`new`](Self::new), for a value that expires or is AWS's.
    pub fn with_credential(
        name: impl Into<String>,
        credential: Credential,
        hosts: impl IntoIterator<Item = HostPattern>,
    ) -> Self {
        Self {
            name: name.into(),
            credential,
            hosts: hosts.into_iter().collect(),
            headers: Self::DEFAULT_HEADERS.iter().map(|name| name.to_string()).collect(),
            aws_services: Vec::new(),
            source: None,
        }
    }

    pub(in crate::proxy) fn hosts(&self) -> &[HostPattern] {
        &self.hosts
    }

    /// The only headers in which the placeholder becomes the key.
    #[must_use]
    pub fn headers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.headers = names.into_iter().map(Into::into).collect();
        self
    }

    /// The only services, by signing name, for which the proxy signs with this key, whose value must
    /// be [`Credential::aws`]. The key itself is put into no header. Inside, `AWS_ACCESS_KEY_ID`
    /// holds a second placeholder.
    ///
    /// # Security
    ///
    /// `sts` and `iam` are refused, since they issue real keys.
    #[must_use]
    pub fn aws_services(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.aws_services = names.into_iter().map(Into::into).collect();
        self
    }

    /// Gets a new value from `source` when this one is about to expire or a host rejects it. The
    /// rejected request is then sent again. The placeholder stays the same, and every value that the
    /// key has had is masked in replies.
    ///
    /// # Security
    ///
    /// The sandbox can provoke a call, so calls are limited to a burst of ten and then one every 30
    /// seconds. `source` needs a timeout of its own. Its error goes into an event.
    #[must_use]
    pub fn refresh_with<F>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credential, String>> + Send + 'static,
    {
        self.source = Some(Arc::new(move || Box::pin(source())));
        self
    }
}

impl Credential {
    /// A value that is sent in a header.
    pub fn new(value: impl Into<SecretString>) -> Self {
        Self {
            secret: value.into(),
            aws_access_key_id: None,
            aws_session_token: None,
            expires: None,
        }
    }

    /// An AWS access key, for [`Key::aws_services`]. Its ID is not treated as a secret.
    pub fn aws(
        access_key_id: impl Into<String>,
        secret_access_key: impl Into<SecretString>,
        session_token: Option<SecretString>,
    ) -> Self {
        Self {
            aws_access_key_id: Some(access_key_id.into()),
            aws_session_token: session_token,
            ..Self::new(secret_access_key)
        }
    }

    /// When it stops working, so that [`Key::refresh_with`] can replace it beforehand.
    #[must_use]
    pub fn expires(self, time: SystemTime) -> Self {
        Self { expires: Some(time), ..self }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key")
            .field("name", &self.name)
            .field("hosts", &self.hosts)
            .finish_non_exhaustive()
    }
}
