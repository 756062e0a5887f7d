//! A key as its owner states it.

use secrecy::SecretString;

use crate::HostPattern;

/// A secret that the sandbox may use and never see. [`ProxyBuilder::build`] checks it.
///
/// ```
/// use fumehood_egress::proxy::Key;
///
/// let key = Key::new("MAPS_KEY", "a value from the caller", ["maps.example.com".parse()?])
///     .headers(["x-goog-api-key"]);
/// assert!(!format!("{key:?}").contains("caller"));
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
///
/// [`ProxyBuilder::build`]: crate::proxy::ProxyBuilder::build
#[derive(Clone, Debug)]
pub struct Key {
    pub(super) name: String,
    pub(super) value: SecretString,
    pub(super) hosts: Vec<HostPattern>,
    pub(super) headers: Vec<String>,
}

impl Key {
    /// A key for `hosts`, which the rules must also allow. Inside, the variable `name` holds a
    /// placeholder. White space around `value` is dropped, as HTTP would drop it.
    pub fn new(
        name: impl Into<String>,
        value: impl Into<SecretString>,
        hosts: impl IntoIterator<Item = HostPattern>,
    ) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            hosts: hosts.into_iter().collect(),
            headers: vec!["authorization".into(), "x-api-key".into()],
        }
    }

    /// The only headers in which the placeholder becomes the key. The default is `authorization`
    /// and `x-api-key`.
    #[must_use]
    pub fn headers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.headers = names.into_iter().map(Into::into).collect();
        self
    }
}
