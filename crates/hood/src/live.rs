//! Granting and revoking while commands run.

use std::path::Path;
use std::sync::Arc;

use fumehood_egress::HostPattern;
use secrecy::SecretString;
use serde_json::json;

use crate::hood::blocking;
use crate::{Error, Hood, Policy, PolicyError};

impl Policy {
    /// Gives commands the proxy and its CA even with no host rule or secret, so that [`Hood::allow`]
    /// and [`Hood::add_secret`] can add those while commands run. It grants nothing.
    pub fn expect_grants(mut self) -> Self {
        self.context.expects_grants = true;
        self
    }
}

impl Hood {
    /// Allows more hosts, as [`Policy::allow`] does, for running commands too. It also lifts
    /// [`Self::revoke`] of the same hosts, but never [`Policy::deny`].
    ///
    /// ```
    /// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
    /// hood.allow("*.example.com")?;
    /// hood.revoke("admin.example.com")?;
    /// let refusal = hood.fetch("https://admin.example.com/").await.unwrap_err();
    /// assert!(refusal.to_string().starts_with("denied admin.example.com:443"));
    /// # Ok(()) }
    /// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
    /// ```
    ///
    /// # Errors
    ///
    /// Also if commands have no proxy, because the policy had neither a host rule nor
    /// [`Policy::expect_grants`]. A loopback port needs none.
    pub fn allow(&self, hosts: impl AsRef<str>) -> Result<(), Error> {
        let hosts = parse(hosts.as_ref())?;
        self.live.allow(self, &hosts, || self.proxy.allow(hosts.clone()))?;
        self.shared.journal.audit(|| json!({"event": "granted", "hosts": hosts}));
        Ok(())
    }

    /// Like [`Self::allow`], for a host whose address is not public.
    pub fn allow_private(&self, hosts: impl AsRef<str>) -> Result<(), Error> {
        let hosts = parse(hosts.as_ref())?;
        self.live.allow(self, &hosts, || self.proxy.allow_private(hosts.clone()))?;
        self.shared.journal.audit(|| json!({"event": "granted", "private_hosts": hosts}));
        Ok(())
    }

    /// Stops allowing these hosts, on every port unless one is named, whichever rule or answer had
    /// allowed them. Commands' open connections to them are reset.
    pub fn revoke(&self, hosts: impl AsRef<str>) -> Result<(), Error> {
        let hosts = parse(hosts.as_ref())?;
        self.proxy.revoke(&hosts);
        self.shared.journal.audit(|| json!({"event": "revoked", "hosts": hosts}));
        Ok(())
    }

    /// Adds a secret, as [`Policy::secret`] and [`HoodBuilder::secret`](crate::HoodBuilder::secret)
    /// do. Commands that are prepared from now on have its placeholder in the variable `name`.
    ///
    /// ```
    /// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
    /// hood.allow("api.example.com")?;
    /// hood.add_secret("API_KEY", "first-dummy-key", ["api.example.com"])?;
    /// hood.rotate_secret("API_KEY", "second-dummy-key")?;
    /// let said = hood.command("sh").args(["-c", "printf %s $API_KEY"]).output().await?.stdout;
    /// assert_eq!(Some(&*said.to_string()), hood.placeholder("API_KEY"));
    /// assert_eq!(hood.redactor().redact("first-dummy-key"), "[REDACTED:API_KEY]");
    /// # Ok(()) }
    /// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
    /// ```
    ///
    /// # Errors
    ///
    /// Also if commands trust no CA of the proxy's, because the policy had neither a secret nor
    /// [`Policy::expect_grants`].
    pub fn add_secret(
        &self,
        name: &str,
        value: impl Into<SecretString>,
        hosts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        let hosts =
            hosts.into_iter().map(|it| parse(it.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let placeholder = self.shared.masks.add_key(&self.proxy, name, value.into(), &hosts)?;
        self.shared.late().variables.push((name.to_owned(), placeholder.into()));
        self.shared.journal.audit(|| json!({"event": "key_added", "key": name, "hosts": hosts}));
        Ok(())
    }

    /// Gives a brokered secret a new value. Its placeholder stays the same, so running commands go on
    /// with the new one. Every value that it has had stays masked.
    pub fn rotate_secret(&self, name: &str, value: impl Into<SecretString>) -> Result<(), Error> {
        self.shared.masks.rotate_key(&self.proxy, name, value.into())
    }

    /// Lets commands read one more file or directory, as [`Policy::read`] does, running ones too.
    ///
    /// ```
    /// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
    /// let data = tempfile::tempdir()?;
    /// std::fs::write(data.path().join("prices"), "1 2 3")?;
    /// hood.allow_read(data.path()).await?;
    /// assert_eq!(hood.files().read_to_string(data.path().join("prices")).await?, "1 2 3");
    /// # Ok(()) }
    /// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
    /// ```
    ///
    /// # Errors
    ///
    /// Also for a path that is hidden, or that holds anything hidden or writable, and on the Docker
    /// backend. Those take a new hood.
    pub async fn allow_read(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (live, shared) = (Arc::clone(&self.live), Arc::clone(&self.shared));
        let path = path.as_ref().to_owned();
        blocking(move || live.allow_read(&shared, &path)).await
    }
}

fn parse(hosts: &str) -> Result<HostPattern, Error> {
    Ok(hosts.parse::<HostPattern>().map_err(PolicyError::from)?)
}
