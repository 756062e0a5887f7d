//! npm in a sandbox. A step that has a network runs no package's code, and a step that runs such code
//! has no network.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use fumehood_contain::{RelPath, Root};
use fumehood_egress::proxy;
use fumehood_hood::{Event, Hood, Policy};

use super::lockfile::Lockfile;
use super::{Node, Package, PackageError, PackageName, Registry, Release};

const STEP_TIMEOUT: Duration = Duration::from_secs(600);
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);
/// How much of a step's output is kept.
const MAX_OUTPUT_BYTES: usize = 16 << 10;
const MAX_DENIALS_SHOWN: usize = 5;

const ALWAYS: &[&str] = &["--no-audit", "--no-fund", "--no-update-notifier"];
/// By default npm waits ten seconds before its first retry, and a minute before the next.
const RETRY: &[&str] = &["--fetch-retries=2", "--fetch-retry-mintimeout=100"];
pub(super) const NO_SCRIPTS: &[&str] = &[
    "--ignore-scripts",
    // Despite that option, npm runs `prepare` for a dependency that is a directory or a git repository.
    // It would look a bare name up in the project's own `node_modules/.bin`.
    "--script-shell=/bin/true",
    "--git=/bin/false",
];

/// The user's npm, confined. Each step has a sandbox of its own, and ten minutes.
#[derive(Clone, Debug)]
pub struct Npm {
    node: Node,
    registry: Registry,
    pub(super) policy: Policy,
}

/// Whether a project's development dependencies are installed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dev {
    Include,
    Omit,
}

impl Npm {
    /// `policy` is [`Policy::system`] with your backend and limits. Every step gets the files
    /// and hosts that it grants, and none of its variables.
    pub fn new(registry: Registry, policy: Policy) -> Result<Self, PackageError> {
        let node = Node::find()?;
        Ok(Self { policy: node.grant_npm(policy), node, registry })
    }

    /// The release that the registry tags `latest`. It may be a prerelease.
    pub async fn latest(&self, name: &PackageName) -> Result<Release, PackageError> {
        let online = self.registry.grant(self.policy.clone());
        let verb = ["view", name.as_str(), "dist-tags.latest"];
        let printed = self.npm(online, &verb, &[RETRY]).await?;
        format!("{name}@{}", printed.trim()).parse()
    }

    /// Runs one of a package's [programs](Package::program) for up to a minute, in a sandbox that reads
    /// that package and has no network. Gives its standard output, if it succeeds.
    pub async fn trial(
        &self,
        package: &Package,
        program: Option<&str>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String, PackageError> {
        let policy = self.policy.clone().read(package.path()).timeout(TRIAL_TIMEOUT);
        let doing = format!("the trial of {}", package.release());
        run(doing, policy, package.program(program)?.as_os_str(), arguments).await
    }

    /// A [`trial`](Self::trial) that reads only the program's own file, for a caller that will copy that
    /// out of its package. A launcher, which needs the files beside it, fails.
    pub async fn trial_alone(
        &self,
        package: &Package,
        program: Option<&str>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String, PackageError> {
        let file = package.program(program)?;
        let policy = self.policy.clone().read(file.as_path()).timeout(TRIAL_TIMEOUT);
        let doing = format!("the trial of {} without its other files", package.release());
        run(doing, policy, file.as_os_str(), arguments).await
    }

    /// Installs what the `package.json` in `directory` asks for, and checks that all of it was verified.
    pub(super) async fn install(
        &self,
        directory: &Path,
        dev: Dev,
    ) -> Result<Lockfile, PackageError> {
        let wanted = if dev == Dev::Include { "--include=dev" } else { "--omit=dev" };
        let options = [NO_SCRIPTS, RETRY, &[wanted, "--lockfile-version=3"]];
        let online = self.registry.grant(self.policy.clone());
        self.npm_in(directory, online, &["install"], &options).await?;

        let files = Root::open(directory)?;
        let lockfile = Lockfile::read(&files)?;
        lockfile.require_hashes(dev)?;
        lockfile.require_platform_parts(&files, &self.node, dev)?;
        Ok(lockfile)
    }

    pub(super) async fn npm_in(
        &self,
        directory: &Path,
        policy: Policy,
        verb: &[&str],
        options: &[&[&str]],
    ) -> Result<String, PackageError> {
        // The project's own settings could name programs for npm to run.
        match Root::open(directory)?.remove_tree(&RelPath::new(".npmrc")?) {
            Err(error) if error.is_not_found() => {}
            removed => removed?,
        }
        self.npm(policy.write(directory).current_dir(directory), verb, options).await
    }

    async fn npm(
        &self,
        policy: Policy,
        verb: &[&str],
        options: &[&[&str]],
    ) -> Result<String, PackageError> {
        let words = [verb, &options.concat(), ALWAYS].concat();
        let mut arguments: Vec<String> = words.into_iter().map(String::from).collect();
        arguments.extend(self.registry.options());
        let doing = format!("`npm {}`", verb.join(" "));
        run(doing, policy.timeout(STEP_TIMEOUT), "npm".as_ref(), arguments).await
    }
}

/// Nothing that one step starts is there for the next.
async fn run(
    doing: String,
    policy: Policy,
    program: &OsStr,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<String, PackageError> {
    let hood = Hood::start(policy).await?;
    let mut command = hood.command(program);
    command.env_clear();
    for name in ["PATH", "HOME", "TMPDIR"] {
        if let Some(value) = hood.variable(name) {
            command.env(name, value);
        }
    }
    let output = match command.args(arguments).output_cap(MAX_OUTPUT_BYTES).output().await {
        Ok(output) => output,
        Err(cause) => return Err(PackageError::NotStarted { doing, cause }),
    };
    if output.outcome.success() {
        return Ok(output.stdout.to_string());
    }
    let events = hood.events().list;
    let denials = events.iter().filter(|event| !event.is_routine()).take(MAX_DENIALS_SHOWN);
    let denials: String = denials.map(|event| describe(event) + "\n").collect();
    let printed = format!("{denials}{}{}", output.stdout, output.stderr);
    let printed = fumehood_sanitize::terminal(printed.trim_end()).to_string();
    Err(PackageError::Failed { doing, outcome: output.outcome, printed })
}

fn describe(event: &Event) -> String {
    match event {
        // Its own text goes on to name an option of `fumehood run`.
        Event::Network(proxy::Event::Denied(denial)) => {
            format!("denied {}: {}", denial.target, denial.reason)
        }
        _ => event.to_string(),
    }
}
