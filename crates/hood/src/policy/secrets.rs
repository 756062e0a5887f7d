//! The policy's `secrets` tables: where each key may go, and where its value comes from.

use fumehood_egress::HostPattern;
use fumehood_egress::proxy::Key;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, PolicyError};

pub(crate) const AWS_ACCESS_KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub(crate) const AWS_SECRET_ACCESS_KEY: &str = "AWS_SECRET_ACCESS_KEY";
pub(crate) const AWS_SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";

/// Where a key may go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretUse {
    /// The hosts that get it. They must be allowed too.
    pub hosts: Vec<HostPattern>,
    /// The only headers that carry it. The default is `authorization`, `x-api-key`, `x-goog-api-key`,
    /// `api-key`, `ocp-apim-subscription-key` and `private-token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Vec<String>>,
    /// A command that prints its value. It runs on the host, at the start and when the value expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// For `AWS_SECRET_ACCESS_KEY`: the only services for which requests are signed with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aws_services: Vec<String>,
}

impl Policy {
    /// Gives commands a placeholder in the variable `name`, which the proxy swaps for the key in
    /// requests to `hosts`. They must be allowed too. [`HoodBuilder::secret`] takes the key.
    ///
    /// [`HoodBuilder::secret`]: crate::HoodBuilder::secret
    pub fn secret(mut self, name: &str, hosts: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.secret_use(name);
        for hosts in hosts {
            self = self.parsed(hosts, |policy, hosts| policy.secret_use(name).hosts.push(hosts));
        }
        self
    }

    /// The only headers that carry this secret, in place of [`Key::DEFAULT_HEADERS`].
    ///
    /// ```
    /// let policy = fumehood_hood::Policy::system().secret("KEY", ["a.test"]).secret_headers("KEY", ["x-key"]);
    /// assert!(policy.to_toml()?.contains(r#"headers = ["x-key"]"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn secret_headers(
        mut self,
        name: &str,
        headers: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        self.secret_use(name).headers = Some(headers.into_iter().map(Into::into).collect());
        self
    }

    /// Adds a header to those that carry this secret.
    pub fn secret_header(mut self, name: &str, header: impl Into<String>) -> Self {
        let defaults = || Key::DEFAULT_HEADERS.iter().map(|header| header.to_string()).collect();
        self.secret_use(name).headers.get_or_insert_with(defaults).push(header.into());
        self
    }

    /// Gets this secret's value from what `command` prints: at the start, and again when the value
    /// expires or its host rejects it. The command is split into words, and no shell reads it.
    ///
    /// # Security
    ///
    /// It runs on the host, so the hood does not start if its program or an argument is a path that
    /// the sandbox can write.
    pub fn secret_command(mut self, name: &str, command: impl Into<String>) -> Self {
        self.secret_use(name).command = Some(command.into());
        self
    }

    /// Has the proxy sign requests for this AWS service, such as `s3` or `bedrock`, with the secret
    /// `AWS_SECRET_ACCESS_KEY`, whose hosts [`Self::secret`] names. `sts` and `iam` are refused.
    pub fn aws_service(mut self, signing_name: impl Into<String>) -> Self {
        self.secret_use(AWS_SECRET_ACCESS_KEY).aws_services.push(signing_name.into());
        self
    }

    /// The names whose values [`HoodBuilder::secret`](crate::HoodBuilder::secret) must get: each
    /// secret that has no command. An AWS key adds `AWS_ACCESS_KEY_ID` and `AWS_SESSION_TOKEN`,
    /// which only a temporary key needs.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        let given = self.secrets.iter().filter(|(_, used)| used.command.is_none());
        given.flat_map(|(name, used)| {
            let more: &[_] = if used.aws_services.is_empty() {
                &[]
            } else {
                &[AWS_ACCESS_KEY_ID, AWS_SESSION_TOKEN]
            };
            [name.as_str()].into_iter().chain(more.iter().copied())
        })
    }

    /// Whether commands must never get a value of this name, whether or not the proxy uses it.
    #[cfg(target_os = "linux")]
    pub(crate) fn keeps_from_commands(&self, name: &str) -> bool {
        self.secret_names().any(|secret| secret == name)
            || self.context.withheld_secrets.iter().any(|secret| secret == name)
    }

    /// Whether it has a secret of this name, with a command or without.
    pub fn has_secret(&self, name: &str) -> bool {
        self.secrets.contains_key(name)
    }

    pub(super) fn validate_secrets(&self) -> Result<(), PolicyError> {
        for (name, used) in &self.secrets {
            let is_aws = !used.aws_services.is_empty();
            let has_settings = is_aws || used.headers.is_some() || used.command.is_some();
            let conflict = if has_settings && used.hosts.is_empty() {
                "a secret has a header, a command or an AWS service, but no host; name its hosts"
            } else if is_aws && name != AWS_SECRET_ACCESS_KEY {
                "only the secret AWS_SECRET_ACCESS_KEY can have `aws_services`"
            } else if is_aws && used.headers.is_some() {
                "an AWS key signs requests and is put into no header; remove its headers"
            } else {
                continue;
            };
            return Err(PolicyError::Conflict(conflict));
        }
        Ok(())
    }

    fn secret_use(&mut self, name: &str) -> &mut SecretUse {
        self.secrets.entry(name.to_owned()).or_default()
    }
}
