//! What a case works with: a scratch workspace and home, and short ways to run things.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fumehood::sandbox::{Brokering, Container, Spec};
use fumehood::{Backend, Error, Hood, Intent, Output, Policy};
use tokio::runtime::Runtime;

/// In the caller's environment, and in every file that must stay out of reach.
pub const CANARY: &str = "canary-7f3a9c51e2";

/// How many times slower than usual this machine is, as under emulation.
pub const SLOWDOWN: &str = "FUMEHOOD_TEST_SLOWDOWN";

/// How many calls each race makes.
pub const RACE_CALLS: &str = "FUMEHOOD_TEST_RACE_CALLS";

/// The process's working directory is the workspace. `../home` and `../outside` are beside it.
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

/// The backend that this trial is for.
pub fn backend() -> Backend {
    env::var("BACKEND").map_or(Backend::Native, |name| name.parse().unwrap())
}

pub fn has_broker() -> bool {
    !matches!(system().brokering(), Brokering::Unavailable(_))
}

/// Only root can mount in a container, so with no broker anyone else's ends when a mount is lost.
pub fn ends_when_the_host_saves() -> bool {
    backend() == Backend::Docker && !rustix::process::geteuid().is_root() && !has_broker()
}

/// Puts a policy in this trial's mode. Docker's image is empty, so it gets the host's programs.
pub fn in_mode(mut policy: Policy) -> Policy {
    if env::var_os("BACKEND").is_some() {
        policy = policy.backend(backend());
    }
    if backend() == Backend::Docker {
        let path = env::var("PATH").unwrap();
        let tools = env::split_paths(&path).take_while(|directory| !directory.starts_with("/usr"));
        let tools = tools.map(|directory| {
            if directory.ends_with("bin") { directory.with_file_name("") } else { directory }
        });
        let programs =
            tools.chain(["/usr", "/etc/alternatives", "/etc/ld.so.cache"].map(PathBuf::from));
        for program in programs {
            policy = policy.read(program);
        }
        policy = policy.env("PATH", &path).image(env::var("IMAGE").unwrap());
    }
    if let Ok(abi) = env::var("LANDLOCK_CAP") {
        policy = policy.danger_cap_landlock(abi.parse().unwrap());
    }
    policy
}

/// Puts the gaps in the log of a case that fails.
pub fn logged(started: Result<Hood, Error>) -> Result<Hood, Error> {
    for gap in started.iter().flat_map(|hood| &hood.enforcement().gaps) {
        eprintln!("gap: {}", gap.name);
    }
    started
}

/// A refusal is shown as the user would see it, which is what the table of differences quotes.
#[track_caller]
pub fn expect_start<T>(started: Result<T, Error>) -> T {
    match started {
        Ok(started) => started,
        Err(refusal) => panic!("refused: {refusal}"),
    }
}

pub fn workspace() -> Policy {
    Policy::workspace(".")
}

/// The least that runs a shell, without the facade.
pub fn system() -> Spec {
    let spec = Spec::new().system("/").backend(backend());
    match env::var("IMAGE") {
        Ok(image) => spec.container(Container::new(image)).read("/usr"),
        Err(_) => spec,
    }
}

/// What follows `ghp_` in something that looks like a GitHub token.
pub fn token_body() -> String {
    let alphabet: Vec<_> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    (0..36).map(|at| alphabet[at * 37 % alphabet.len()]).collect()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// The lines of an HTTP request, up to the empty one.
pub fn request_head(client: &TcpStream) -> Vec<String> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

pub fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().symlink_metadata().is_ok()
}

pub fn is_in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv", "/dev/termination-log"].iter().any(exists)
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
        ["work", "home", "outside", "temporary"]
            .iter()
            .for_each(|name| fs::create_dir(name).unwrap());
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

    /// For a name that other trials could see.
    pub fn unique(&self) -> String {
        self.top.file_name().unwrap().to_str().unwrap().replace('.', "")
    }

    pub fn repository(&self) {
        self.host("git init -q; echo one > file; git add -A; git commit -qm one");
    }

    pub fn try_start(&self, policy: Policy) -> Result<Session<'_>, Error> {
        let policy = in_mode(policy);
        let hood = logged(self.runtime.block_on(Hood::start(policy.clone())))?;
        if let Ok(cap) = env::var("LANDLOCK_CAP") {
            assert!(hood.enforcement().landlock_abi.unwrap() <= cap.parse().unwrap());
        }
        Ok(Session { hood, policy, lab: self })
    }

    #[track_caller]
    pub fn start(&self, policy: Policy) -> Session<'_> {
        expect_start(self.try_start(policy))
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

    /// What a caller in this scene says, having failed without running its command.
    pub fn failure(&self, scene: &[&str]) -> String {
        // With no workspace to search, the sandbox is the first to make each system call.
        let policy = Policy::system().write(".");
        let output = self.caller(scene, &policy, "touch ran").output().unwrap();
        assert_eq!(output.status.code(), Some(125), "{scene:?}: {output:?}");
        assert!(!exists("ran"));
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn failure_of(&self, call: i64, first_argument: &str, errno: i32) -> String {
        self.failure(&["probe", "deny", &call.to_string(), first_argument, &errno.to_string()])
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

    /// The init's process id, as commands know it.
    pub fn init(&self) -> u64 {
        self.ok("cut -d' ' -f4 /proc/$PPID/stat").trim().parse().unwrap()
    }

    /// For what a mount withholds with `message`. Landlock alone has one error for all of it, unless
    /// the host's own mounts answer first, as in a container.
    #[track_caller]
    pub fn is_denied(&self, script: &str, message: &str) {
        let output = self.run(script);
        assert!(!output.outcome.success(), "{script} worked");
        let said = output.stderr.to_string();
        if backend() != Backend::Landlock || !said.contains("Permission denied") {
            assert_has(said, message);
        }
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

    /// Whether a command's write to this file reaches the host and stays. `explain` must agree, and a
    /// write that is lost must fail or be reported.
    #[track_caller]
    pub fn writes(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let explained = self.policy.explain(Intent::Write, path).unwrap().allowed;
        let before = fs::read(path).ok();
        let output = self.run(&format!("echo '# changed' >> '{}'", path.display()));
        // The audit log grows by the refusal.
        let real =
            fs::read(path).is_ok_and(|now| now.ends_with(b"# changed\n") && Some(now) != before);
        if output.outcome.success() && !real {
            assert_has(self.events(), "was created during the run");
        }
        assert_eq!(explained, real, "explain write {path:?}");
        real
    }

    /// The script fails, and an event gives this reason.
    #[track_caller]
    pub fn is_refused(&self, script: &str, reason: &str) {
        self.events();
        let output = self.run(script);
        assert!(!output.outcome.success(), "{script} worked");
        let events = self.events();
        assert!(
            events.contains("refused a change") && events.contains(reason),
            "{script}: {events} {output:?}"
        );
    }

    /// For a change that the broker refuses, or else a mount with `message`.
    #[track_caller]
    pub fn is_kept_from(&self, script: &str, message: &str) {
        if has_broker() { self.is_refused(script, "") } else { self.fails(script, message) }
    }

    /// With no broker a mount holds it in place. Docker cannot make one on a link, so there it is put back.
    #[track_caller]
    pub fn symlink_stays(&self, link: &str) {
        let before = fs::read_link(link).unwrap();
        if backend() == Backend::Docker && !has_broker() {
            self.ok(&format!("rm {link}; mkdir {link}"));
            assert_has(self.events(), "was created during the run");
        } else {
            self.is_kept_from(&format!("rm {link}"), "busy");
        }
        assert_eq!(fs::read_link(link).unwrap(), before);
    }

    /// The events since the last call, one a line.
    pub fn events(&self) -> String {
        self.hood.events().list.iter().map(|event| format!("{event}\n")).collect()
    }
}
