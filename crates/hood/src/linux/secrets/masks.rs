//! The redactor for what comes out of a sandbox, and the one for what goes in, which follows it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fumehood_egress::HostPattern;
use fumehood_egress::proxy::{Credential, Key, Proxy, ProxyError};
use fumehood_redact::{Redactor, Secret};
use secrecy::SecretString;

use super::named;
use crate::Error;

pub(crate) struct Masks {
    pub(super) outgoing: Redactor,
    incoming: Redactor,
    followed: Mutex<Followed>,
}

#[derive(Default)]
struct Followed {
    /// How many of the outgoing redactor's secrets have been dealt with.
    count: usize,
    placeholders: BTreeMap<String, String>,
}

impl Masks {
    pub(super) fn new(outgoing: Redactor) -> Self {
        Self { outgoing, incoming: Redactor::empty(), followed: Mutex::default() }
    }

    /// Of the secrets so far, only the hood's `own` are withheld. The caller's redactor may hold
    /// values that the caller means to pass to a command.
    pub(super) fn begin(&self, proxy: &Proxy, own: Vec<Secret>) {
        let mut followed = self.lock();
        followed.count = self.outgoing.secrets().len();
        for secret in own {
            if let Some(placeholder) = proxy.placeholder(secret.name()) {
                followed.placeholders.insert(secret.name().to_owned(), placeholder.to_owned());
            }
            self.incoming.add_secret(followed.stand_in_for(secret));
        }
    }

    /// For what goes in: each secret becomes its placeholder, or a marker if it has none.
    pub fn incoming(&self) -> &Redactor {
        let mut followed = self.lock();
        for secret in self.outgoing.secrets().into_iter().skip(followed.count) {
            self.incoming.add_secret(followed.stand_in_for(secret));
            followed.count += 1;
        }
        &self.incoming
    }

    /// For an argument or a variable.
    pub fn withhold(&self, text: &OsStr) -> OsString {
        crate::linux::withhold(self.incoming(), text)
    }

    /// Returns its placeholder, which no command has before the value is masked.
    pub fn add_key(
        &self,
        proxy: &Proxy,
        name: &str,
        value: SecretString,
        hosts: &[HostPattern],
    ) -> Result<String, Error> {
        let secret = named(name, &value)?;
        proxy.add_key(Key::new(name, value, hosts.to_vec())).map_err(|error| match error {
            ProxyError::NoCa => Error::ExpectsNoGrants("commands trust no CA of the proxy's"),
            error => error.into(),
        })?;
        let placeholder = proxy.placeholder(name).unwrap_or_default().to_owned();
        self.lock().placeholders.insert(name.to_owned(), placeholder.clone());
        self.outgoing.add_secret(secret.whole_only());
        Ok(placeholder)
    }

    pub fn rotate_key(&self, proxy: &Proxy, name: &str, value: SecretString) -> Result<(), Error> {
        // Masked before any request can carry it.
        self.outgoing.add_secret(named(name, &value)?.whole_only());
        Ok(proxy.rotate_key(name, Credential::new(value))?)
    }

    fn lock(&self) -> MutexGuard<'_, Followed> {
        self.followed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Followed {
    fn stand_in_for(&self, secret: Secret) -> Secret {
        match self.placeholders.get(secret.name()) {
            Some(placeholder) => secret.whole_only().replace_with(placeholder),
            None => secret.whole_only(),
        }
    }
}
