//! The secrets that one server has been sent.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use fumehood_redact::{Redactor, Secret};
use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::RelayError;
use crate::{TokenHash, lock};

/// Remembers each secret that a server is sent, since it may hold or have saved one that was replaced.
/// Clones share them.
///
/// ```
/// use fumehood_gate::Secrets;
///
/// let secrets = Secrets::new("x-plugin-secret-");
/// let for_a_request = secrets.headers([("api_key", "a dummy value".into())])?;
/// assert!(!secrets.redactor().redact("log: a dummy value").contains("dummy"));
/// # Ok::<(), fumehood_gate::RelayError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Secrets {
    prefix: &'static str,
    redactor: Redactor,
    known: Arc<Mutex<HashSet<TokenHash>>>,
}

/// Headers for one request, whose values its reply's redactor already knows.
#[derive(Debug)]
pub struct SecretHeaders {
    pub(super) headers: HeaderMap,
    pub(super) redactor: Redactor,
}

impl Secrets {
    /// A secret's header is `prefix` and then its key.
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, redactor: Redactor::empty(), known: Arc::default() }
    }

    /// For the server's other output, such as its log. It learns of later secrets too.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Takes a variable that the server is given. Its value is redacted unless it is plainly a setting.
    pub fn add_variable(&self, name: &str, value: &str) -> Result<(), fumehood_redact::Error> {
        let secrets = Secret::in_variable(name, value)?;
        if !secrets.is_empty() && lock(&self.known).insert(TokenHash::of(format!("{name}={value}")))
        {
            secrets.into_iter().for_each(|secret| self.redactor.add_secret(secret));
        }
        Ok(())
    }

    /// Takes the server's present secrets, by key.
    pub fn headers<'a>(
        &self,
        present: impl IntoIterator<Item = (&'a str, SecretString)>,
    ) -> Result<SecretHeaders, RelayError> {
        let (mut known, mut headers) = (lock(&self.known), HeaderMap::new());
        for (key, value) in present {
            let unfit = || RelayError::Secret(key.into());
            let name =
                HeaderName::try_from(format!("{}{key}", self.prefix)).map_err(|_| unfit())?;
            let mut header = HeaderValue::from_str(value.expose_secret()).map_err(|_| unfit())?;
            header.set_sensitive(true);
            let hash = TokenHash::of(value.expose_secret());
            if !known.contains(&hash) {
                self.redactor.add_secret(Secret::new(key, value).map_err(|_| unfit())?);
                known.insert(hash);
            }
            headers.try_insert(name, header).map_err(|_| unfit())?;
        }
        Ok(SecretHeaders { headers, redactor: self.redactor.clone() })
    }
}
