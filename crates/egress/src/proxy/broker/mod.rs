//! The key broker: placeholders become keys on the way out, and keys placeholders on the way back.

mod aws;
mod brokered;
mod ca;
mod key;
mod list;
pub(super) mod mask;
mod placeholder;
mod refresh;
mod request_keys;
mod stray;

use std::sync::{Arc, Mutex, PoisonError};

use brokered::{Brokered, Usage, Value};
pub(super) use ca::Ca;
pub use key::{Credential, Key};
use list::KeyList;
use mask::Echo;
pub(super) use request_keys::RequestKeys;
pub(super) use stray::BodyWatch;

use super::ProxyError;
use crate::{Rules, Target};

pub(super) struct Broker {
    keys: KeyList,
    /// Held while a key is checked against the others and added.
    adding: Mutex<()>,
    echo: Arc<Echo>,
}

impl Broker {
    pub(super) fn new(stated: Vec<Key>, rules: &Rules) -> Result<Self, ProxyError> {
        let broker =
            Self { keys: KeyList::default(), adding: Mutex::new(()), echo: Arc::default() };
        for key in stated {
            broker.add(key, rules)?;
        }
        Ok(broker)
    }

    pub(super) fn add(&self, key: Key, rules: &Rules) -> Result<(), ProxyError> {
        let _adding = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Brokered::new(key, rules, &self.keys.to_vec())?;
        // Masked before any request can carry it.
        self.echo.add(&key.current().secrets, &key.placeholder);
        self.keys.push(&Arc::new(key));
        Ok(())
    }

    pub(super) fn rotate(&self, name: &str, credential: Credential) -> Result<(), ProxyError> {
        let refuse = |cause: String| ProxyError::Key { key: name.into(), cause };
        let key = self.keys.iter().find(|key| key.name == name);
        let key = key.ok_or_else(|| refuse("no key has that name".into()))?;
        let value = Value::new(name, credential, &key.usage).map_err(refuse)?;
        self.echo.add(&value.secrets, &key.placeholder);
        key.replace(value);
        Ok(())
    }

    pub(super) fn serves(&self, target: &Target) -> bool {
        self.keys.iter().any(|key| key.is_for(target))
    }

    pub(super) fn limit(&self, name: &str, requests: Option<u64>) {
        for key in self.keys.iter().filter(|key| key.name == name) {
            key.limit(requests);
        }
    }

    pub(super) fn echo(&self) -> &Arc<Echo> {
        &self.echo
    }

    /// Each variable's name, and its placeholder.
    pub(super) fn placeholders(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter().flat_map(|key| {
            let aws_id = match &key.usage {
                Usage::Aws(signer) => Some(("AWS_ACCESS_KEY_ID", signer.placeholder_id())),
                Usage::Headers(_) => None,
            };
            [(&*key.name, &*key.placeholder)].into_iter().chain(aws_id)
        })
    }
}
