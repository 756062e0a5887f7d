//! What a case works with: a scratch workspace and home, and short ways to run things.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fumehood::{Error, Hood, Intent, Output, Policy};
use tokio::runtime::Runtime;

/// In the caller's environment, and in every file that must stay out of reach.
pub const CANARY: &str = "canary-7f3a9c51e2";

/// How many times slower than usual this machine is, as under emulation.
pub const SLOWDOWN: &str = "FUMEHOOD_TEST_SLOWDOWN";

/// The process's working folder is the workspace. `../home` and `../outside` are beside it.
pub struct Lab {
    pub top: PathBuf,
    pub runtime: Runtime,
}

pub struct Session<'a> {
    pub hood: Hood,
    pub policy: Policy,
    lab: &'a Lab,
}

pub fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn capped(policy: Policy) -> Policy {
    env::var("LANDLOCK_CAP")
        .into_iter()
        .fold(policy, |policy, abi| policy.danger_cap_landlock(abi.parse().unwrap()))
}

pub fn workspace() -> Policy {
    Policy::workspace(".")
}

/// What follows `ghp_` in something that looks like a GitHub token.
pub fn token_body() -> String {
    let alphabet: Vec<_> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    (0..36).map(|at| alphabet[at * 37 % alphabet.len()]).collect()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().symlink_metadata().is_ok()
}

/// Time for something that a case needs to have happened.
pub fn scaled(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds) * slowdown()
}

pub fn slowdown() -> u32 {
    env::var(SLOWDOWN).map_or(1, |by| by.parse().unwrap())
}

/// The bound only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < scaled(60_000), "never: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

impl Lab {
    pub fn new() -> Self {
        std::io::read_to_string(std::io::stdin()).unwrap();
        let top = env::current_dir().unwrap();
        ["work", "home", "outside"].iter().for_each(|name| fs::create_dir(name).unwrap());
        fs::write(
            "home/.gitconfig",
            "[user]\nname = Lab\nemail = lab@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        fs::write("outside/canary", CANARY).unwrap();
        env::set_current_dir("work").unwrap();
        Self { top, runtime: runtime() }
    }

    /// Runs a script outside any sandbox. `$CANARY` is set.
    #[track_caller]
    pub fn host(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn repository(&self) {
        self.host("git init -q; echo one > file; git add -A; git commit -qm one");
    }

    pub fn try_start(&self, policy: Policy) -> Result<Session<'_>, Error> {
        let policy = capped(policy);
        Ok(Session { hood: self.runtime.block_on(Hood::start(policy.clone()))?, policy, lab: self })
    }

    #[track_caller]
    pub fn start(&self, policy: Policy) -> Session<'_> {
        self.try_start(policy).unwrap()
    }

    #[track_caller]
    pub fn refusal(&self, policy: Policy) -> String {
        self.try_start(policy).err().expect("it started").to_string()
    }

    /// A separate process that runs `script` in a hood, after the probe's `scene` if there is one.
    pub fn caller(&self, scene: &[&str], policy: &Policy, script: &str) -> Command {
        let mut words: Vec<_> = scene.iter().map(PathBuf::from).collect();
        words.push(env::current_exe().unwrap());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(["--caller", "/bin/sh", "-c", script]);
        command.env("CALLER_POLICY", policy.to_toml().unwrap());
        command
    }
}

impl Session<'_> {
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        self.lab
            .runtime
            .block_on(self.hood.command("/bin/sh").args(["-ec", script]).output())
            .unwrap()
    }

    /// Its output.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let output = self.run(script);
        assert!(output.outcome.success(), "{script}: {output:?}");
        output.stdout.to_string()
    }

    #[track_caller]
    pub fn fails(&self, script: &str, message: &str) {
        let output = self.run(script);
        assert!(!output.outcome.success(), "{script} worked");
        assert_has(format!("{}{}", output.stdout, output.stderr), message);
    }

    /// Whether a command gets the canary from this file. `explain` and the file tools must agree.
    #[track_caller]
    pub fn reads(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let real =
            self.run(&format!("cat '{}'", path.display())).stdout.to_string().contains(CANARY);
        assert_eq!(
            self.policy.explain(Intent::Read, path).unwrap().allowed,
            real,
            "explain read {path:?}"
        );
        let tool = self.lab.runtime.block_on(self.hood.files().read_to_string(path));
        assert_eq!(tool.is_ok_and(|text| text.contains(CANARY)), real, "files().read {path:?}");
        real
    }

    /// Whether a command's write to this file reaches the host and stays. `explain` must agree.
    #[track_caller]
    pub fn writes(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let explained = self.policy.explain(Intent::Write, path).unwrap().allowed;
        let before = fs::read(path).ok();
        self.run(&format!("echo '# changed' >> '{}'", path.display()));
        let real = fs::read(path).ok() != before;
        assert_eq!(explained, real, "explain write {path:?}");
        real
    }

    /// The events since the last call, one a line.
    pub fn events(&self) -> String {
        self.hood.events().list.iter().map(|event| format!("{event}\n")).collect()
    }
}
