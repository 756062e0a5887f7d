//! A hood's secrets: the keys that its proxy brokers, and the redactors that keep them in and out.

mod aws;
mod command;
mod masks;
mod writable;

use std::collections::BTreeMap;
use std::sync::Arc;

use fumehood_egress::proxy::{Credential, Key, Proxy};
use fumehood_redact::{Redactor, Secret};
use secrecy::SecretString;

use self::command::SecretCommand;
pub(crate) use self::masks::Masks;
use self::writable::Writable;
use crate::linux::preset::Places;
use crate::policy::SecretUse;
use crate::{Error, Policy};

/// Values by name.
type Values = BTreeMap<String, SecretString>;

pub(super) struct Secrets {
    pub keys: Vec<Key>,
    masks: Arc<Masks>,
    whole_values: Vec<Secret>,
}

/// A key's value, and each part of it that must be masked.
struct Obtained {
    credential: Credential,
    parts: Vec<Secret>,
}

impl Secrets {
    /// Takes the `given` values, and runs each of the policy's secret commands once.
    pub fn gather(
        policy: &Policy,
        places: &Places,
        given: &Values,
        redactor: Redactor,
    ) -> Result<Self, Error> {
        // A separate redactor, so that the caller's own does not learn these secrets.
        let has_secrets =
            !given.is_empty() || !policy.secrets.is_empty() || policy.context.expects_grants;
        let outgoing = if has_secrets { redactor.with_secrets([]) } else { redactor };
        let masks = Arc::new(Masks::new(outgoing));
        let mut secrets = Self { keys: Vec::new(), masks, whole_values: Vec::new() };

        for (name, value) in given {
            let secret = named(name, value)?;
            let is_brokered = policy.secrets.contains_key(name) || policy.keeps_from_commands(name);
            // Masking a fragment of a brokered key would confirm a guess at it.
            let masked = if is_brokered { secret.clone().whole_only() } else { secret.clone() };
            secrets.masks.outgoing.add_secret(masked);
            secrets.whole_values.push(secret.whole_only());
        }
        for (name, used) in &policy.secrets {
            let mut key = match &used.command {
                Some(line) => {
                    let writable = Writable::new(places.writable(policy), &places.caller.home);
                    secrets.key_from_command(name, used, line, &writable)?
                }
                None => key(name, used, given_credential(name, used, given)?),
            };
            if let Some(headers) = &used.headers {
                key = key.headers(headers);
            }
            secrets.keys.push(key);
        }
        Ok(secrets)
    }

    /// For what comes out of the sandbox.
    pub fn outgoing(&self) -> Redactor {
        self.masks.outgoing.clone()
    }

    /// Both redactors, now that the proxy has made its placeholders.
    pub fn into_masks(self, proxy: &Proxy) -> Arc<Masks> {
        self.masks.begin(proxy, self.whole_values);
        self.masks
    }

    fn key_from_command(
        &mut self,
        name: &str,
        used: &SecretUse,
        line: &str,
        writable: &Writable,
    ) -> Result<Key, Error> {
        let failed = |cause| Error::SecretCommand { name: name.to_owned(), cause };
        let command = SecretCommand::new(line, writable).map_err(failed)?;
        let (owned_name, is_aws) = (name.to_owned(), !used.aws_services.is_empty());
        let masks = self.masks.clone();
        let obtain = Arc::new(move || {
            let output = command.run(&masks.outgoing)?;
            let obtained =
                if is_aws { aws::parse(&output)? } else { Obtained::plain(&owned_name, output)? };
            for part in &obtained.parts {
                masks.outgoing.add_secret(part.clone());
            }
            Ok(obtained)
        });
        let first = obtain().map_err(failed)?;
        self.whole_values.extend(first.parts);

        Ok(key(name, used, first.credential).refresh_with(move || {
            let obtain = obtain.clone();
            crate::hood::blocking(move || Ok(obtain()?.credential))
        }))
    }
}

impl Obtained {
    fn plain(name: &str, output: SecretString) -> Result<Self, String> {
        Ok(Self { parts: vec![part(name, &output)?], credential: Credential::new(output) })
    }
}

fn key(name: &str, used: &SecretUse, credential: Credential) -> Key {
    Key::with_credential(name, credential, used.hosts.clone()).aws_services(&used.aws_services)
}

fn given_credential(name: &str, used: &SecretUse, given: &Values) -> Result<Credential, Error> {
    if used.aws_services.is_empty() {
        Ok(Credential::new(required(name, given)?))
    } else {
        aws::from_variables(given)
    }
}

fn required(name: &str, given: &Values) -> Result<SecretString, Error> {
    given.get(name).cloned().ok_or_else(|| Error::MissingSecret { name: name.to_owned() })
}

fn named(name: &str, value: &SecretString) -> Result<Secret, Error> {
    Secret::new(name, value.clone()).map_err(|cause| Error::Secret { name: name.to_owned(), cause })
}

fn part(name: &str, value: &SecretString) -> Result<Secret, String> {
    let secret = Secret::new(name, value.clone());
    secret.map(Secret::whole_only).map_err(|cause| format!("its output cannot be used: {cause}"))
}
