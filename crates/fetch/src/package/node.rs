//! The user's Node, and no more of their toolchains.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use fumehood_hood::Policy;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::PackageError;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";
/// Node itself knows where it is, whichever version manager's shim started it.
const DESCRIBE: &str = "const { sharedObjects, header } = process.report.getReport();
    JSON.stringify({
        path: process.execPath, version: process.versions.node, libraries: sharedObjects,
        os: process.platform, cpu: process.arch, libc: header.glibcVersionRuntime ? 'glibc' : 'musl',
    })";

/// The `node` on the caller's `PATH`, with the libraries that it loads.
#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    path: PathBuf,
    version: String,
    libraries: Vec<PathBuf>,
    pub(super) os: String,
    pub(super) cpu: String,
    pub(super) libc: String,
}

impl Node {
    /// Runs it once on the host, in `/`, to ask.
    pub fn find() -> Result<Self, PackageError> {
        ask_host("node", &["--print", DESCRIBE])
    }

    /// The real executable.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Such as `24.1.0`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Puts this Node on the sandbox's `PATH`, in place of the host's toolchains. The rest of its
    /// directory stays out of sight: that may be `~/bin`.
    pub fn grant(&self, policy: Policy) -> Policy {
        let files = self.libraries.iter().chain([&self.path]).filter(|file| file.is_absolute());
        let directory = self.path.parent().unwrap_or(&self.path).display();
        let mut policy = policy.without_toolchains();
        for file in files {
            policy = policy.read(file);
        }
        policy.env("PATH", format!("{directory}:{SYSTEM_PATH}"))
    }

    /// Adds the npm that came with it. One that is packaged apart from Node is among the system's programs.
    pub(super) fn grant_npm(&self, policy: Policy) -> Policy {
        let mut policy = self.grant(policy);
        for command in ["npm", "npx"].map(|name| self.path.with_file_name(name)) {
            let Ok(real) = command.canonicalize() else { continue };
            if let Some(package) = real.ancestors().find(|above| above.ends_with("npm")) {
                policy = policy.read(package);
            }
            policy = policy.read(command);
        }
        // A version manager may have put a script of its own in the place of npm's symlink.
        let prefix = self.path.ancestors().nth(2).unwrap_or(&self.path);
        let bundled = prefix.join("lib/node_modules/npm");
        if bundled.is_dir() { policy.read(bundled) } else { policy }
    }
}

/// Runs one of the user's own programs, and reads the JSON that it prints.
pub(super) fn ask_host<T: DeserializeOwned>(
    program: &'static str,
    arguments: &[&str],
) -> Result<T, PackageError> {
    let ask = || {
        let path = env::var_os("PATH").unwrap_or_default();
        let absolute = env::split_paths(&path).filter(|directory| directory.is_absolute());
        let mut command = Command::new(program);
        command.env("PATH", env::join_paths(absolute).map_err(io::Error::other)?);
        let output = command.args(arguments).current_dir("/").stdin(Stdio::null()).output()?;
        if !output.status.success() {
            return Err(io::Error::other(format!("it ended with {}", output.status)));
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    ask().map_err(|cause| PackageError::Tool { program, cause })
}
