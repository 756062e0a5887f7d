//! A project that is not trusted, such as a checkout: its dependencies and its build.

use std::path::Path;

use fumehood_contain::{RelPath, Root};
use serde_json::Value;

use super::lockfile::read_json;
use super::npm::{Dev, NO_SCRIPTS};
use super::{Npm, PackageError};

impl Npm {
    /// Installs the dependencies of the `package.json` in `directory`, without their scripts. If it has
    /// a `build` script, runs that with no network, and then removes the development dependencies.
    ///
    /// # Security
    ///
    /// The build is the project's code, and can change all of `directory`. Its `.npmrc` is deleted.
    pub async fn build_project(&self, directory: &Path) -> Result<(), PackageError> {
        let manifest: Value = read_json(&Root::open(directory)?, &RelPath::new("package.json")?)?;
        if !manifest["scripts"]["build"].is_string() {
            return self.install(directory, Dev::Omit).await.map(drop);
        }
        self.install(directory, Dev::Include).await?;
        self.npm_in(directory, self.policy.clone(), &["run", "build"], &[]).await?;
        let options = [NO_SCRIPTS, &["--omit=dev", "--offline"]];
        self.npm_in(directory, self.policy.clone(), &["prune"], &options).await.map(drop)
    }
}
