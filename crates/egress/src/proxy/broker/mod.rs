//! The key broker: placeholders become keys on the way out, and keys placeholders on the way back.

mod aws;
mod brokered;
mod ca;
mod key;
pub(super) mod mask;
mod placeholder;
mod refresh;
mod request_keys;
mod stray;

use std::sync::Arc;

use brokered::{Brokered, Usage};
pub(super) use ca::Ca;
pub use key::{Credential, Key};
use mask::Echo;
pub(super) use request_keys::RequestKeys;
pub(super) use stray::BodyWatch;

use super::ProxyError;
use crate::{Rules, Target};

pub(super) struct Broker {
    keys: Vec<Arc<Brokered>>,
    echo: Arc<Echo>,
}

impl Broker {
    pub(super) fn new(stated: Vec<Key>, rules: &Rules) -> Result<Self, ProxyError> {
        let (mut keys, echo) = (Vec::new(), Echo::default());
        for key in stated {
            let key = Brokered::new(key, rules, &keys)?;
            echo.add(&key.current().secrets, &key.placeholder);
            keys.push(Arc::new(key));
        }
        Ok(Self { keys, echo: Arc::new(echo) })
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
