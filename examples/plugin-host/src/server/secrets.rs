//! The secrets that a plugin's servers have been sent since the host started.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::http::{HeaderMap, HeaderValue};
use fumehood::gate::ExposeSecret;
use fumehood::redact::{Redactor, Secret};

use crate::store::{Plugin, Store};

pub struct Secrets {
    store: Arc<Store>,
    /// It keeps replaced values too, since a server may still hold them, or have saved them.
    redactor: Redactor,
    /// By their sealed text, which is new each time that a secret is set.
    opened: Mutex<HashMap<String, HeaderValue>>,
}

impl Secrets {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, redactor: Redactor::empty(), opened: Mutex::default() }
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The plugin's present secrets. The redactor learns each before it can be sent.
    pub fn headers(&self, plugin: &Plugin) -> Result<HeaderMap> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let mut headers = HeaderMap::new();
        for (key, sealed) in &plugin.settings.secrets {
            let value = match opened.entry(sealed.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let value = self.store.open_secret(plugin, key, sealed)?;
                    let mut header = HeaderValue::from_str(value.expose_secret())?;
                    header.set_sensitive(true);
                    self.redactor.add_secret(Secret::new(key.as_str(), value)?);
                    new.insert(header)
                }
            };
            headers.insert(key.header(), value.clone());
        }
        Ok(headers)
    }
}
