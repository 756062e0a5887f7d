//! What makes a working day easier, and is off until it is asked for.

use std::path::PathBuf;

use super::Policy;

impl Policy {
    /// Keeps this project's package and build caches between runs, in the user's cache directory and
    /// apart from the host's own and from other projects'. Where `CI` is set, nothing is kept.
    ///
    /// # Security
    ///
    /// A run can leave code in a cache for the project's next run. Runs that hold other secrets or
    /// sockets, and staged ones, have other caches.
    pub fn keep_caches(self) -> Self {
        self.with(|policy| policy.files.caches = Some(true))
    }

    /// Like [`Self::keep_caches`], unless the policy says otherwise.
    pub fn keep_caches_by_default(self) -> Self {
        self.with(|policy| policy.files.caches = policy.files.caches.or(Some(true)))
    }

    /// Uses no kept caches.
    pub fn fresh(self) -> Self {
        self.with(|policy| policy.files.caches = Some(false))
    }

    /// Sets the variables of a dotenv file. Of its secrets, those that [`Self::secret`] names are
    /// brokered, those that [`Self::pass_env`] names are passed, and the rest are left out.
    pub fn env_file(self, file: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.env.files.push(file.into()))
    }

    /// Lets commands read a file or directory of the user's if it exists, but no file in it that
    /// may hold a key. Those are reported as a gap.
    pub fn read_without_keys(self, path: impl Into<PathBuf>) -> Self {
        self.with(|policy| policy.context.read_without_keys.push(path.into()))
    }

    /// Points web clients at the proxy even with no host rule, so that each denial is an event and
    /// not only a name that does not resolve.
    pub fn explain_denials(self) -> Self {
        self.with(|policy| policy.context.explains_denials = true)
    }

    /// Whether a hood may start although this secret is not given: it is optional, or a dotenv file
    /// may have it.
    pub fn may_lack_secret(&self, name: &str) -> bool {
        // An AWS key has several names.
        let is_aws = name.starts_with("AWS_") && !self.secrets.contains_key(name);
        let name = if is_aws { super::AWS_SECRET_ACCESS_KEY } else { name };
        self.optional.secrets.iter().any(|optional| optional == name)
            || !(self.env.files.is_empty() && self.optional.env_files.is_empty())
    }
}
