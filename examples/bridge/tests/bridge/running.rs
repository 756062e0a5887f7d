//! A visitor with a home directory of their own, and the bridge that they run.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use fumehood::gate::Token;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::{Site, post};

pub const ENV_CANARY: &str = "canary-in-the-environment";
pub const PATIENCE: Duration = Duration::from_secs(60);
pub static KEY: LazyLock<String> = LazyLock::new(nonce);

pub struct Visitor {
    pub home: TempDir,
}

pub struct Bridge {
    pub visitor: Visitor,
    pub url: String,
    pub process: Child,
    output: Mutex<Receiver<String>>,
}

impl Visitor {
    pub fn new() -> Self {
        let visitor = Self { home: tempfile::tempdir().unwrap() };
        fs::DirBuilder::new().mode(0o700).create(visitor.state("")).unwrap();
        visitor
    }

    /// `settings` are more lines of `agent.toml`.
    pub fn with_agent(self, script: &str, settings: &str) -> Self {
        let program = self.home.path().join("agent.py");
        // `cp` holds the file open for writing in a process of its own. A copy made here could be
        // inherited by another test's fork, and then fail to run as "busy".
        let source = format!("{}/tests/agents/{script}", env!("CARGO_MANIFEST_DIR"));
        assert!(Command::new("cp").arg(source).arg(&program).status().unwrap().success());
        let text = format!("version = 1\nprogram = \"~/agent.py\"\n{settings}");
        fs::write(self.state("agent.toml"), text).unwrap();
        self
    }

    pub fn with_file(self, name: &str, text: &str) -> Self {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.home.path().join("state").join(name)
    }

    /// What the command printed, as an error if it failed.
    pub fn run(&self, args: &[&str]) -> Result<String, String> {
        let output = self.command(args).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    pub fn test_and_serve(self) -> Bridge {
        self.run(&["test"]).unwrap();
        self.serve(&[])
    }

    pub fn serve(self, options: &[&str]) -> Bridge {
        let mut command = self.command(&[&["serve", "--port", "0"], options].concat());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut bridge =
            Bridge { visitor: self, url: String::new(), process, output: output.into() };
        bridge.url = bridge.printed_address("Bridge:");
        bridge
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bridge"));
        let path = format!("{}/bin:{}", self.home.path().display(), env::var("PATH").unwrap());
        command.args(args).env_clear().env("PATH", path);
        command.env("HOME", self.home.path()).env("BRIDGE_STATE", self.state(""));
        command.env("MODEL_KEY", &*KEY);
        command.env("GIT_AUTHOR_NAME", ENV_CANARY).env("DATABASE_URL", ENV_CANARY);
        command.env("ANTHROPIC_API_KEY", &*KEY).env("OPENAI_API_KEY", &*KEY);
        command
    }
}

impl Bridge {
    pub fn start() -> Self {
        Visitor::new().serve(&[])
    }

    /// The last word of the next line of output that starts with `label`.
    pub fn printed_address(&self, label: &str) -> String {
        let output = self.output.lock().unwrap();
        let mut lines = std::iter::repeat_with(|| output.recv_timeout(PATIENCE).unwrap());
        last_word(&lines.find(|line| line.starts_with(label)).unwrap())
    }

    /// The approval page's address.
    pub fn link(&self, origin: &str, nonce: &str) -> String {
        last_word(&self.visitor.run(&["link", origin, nonce]).unwrap())
    }

    pub fn decide(&self, page: &str, allow: bool) {
        let body = json!({ "allow": allow }).to_string();
        assert_eq!(post(&format!("{page}/decide"), &[("origin", &self.url)], &body).status, 204);
    }

    pub fn stranger(&self, origin: &str) -> Site {
        Site { bridge: self.url.clone(), origin: origin.into(), token: String::new() }
    }

    pub fn pair(&self, origin: &str) -> Site {
        let (site, nonce) = (self.stranger(origin), nonce());
        self.decide(&self.link(origin, &nonce), true);
        Site { token: site.claim(&nonce)["token"].as_str().unwrap().into(), ..site }
    }

    pub fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.visitor.state("audit.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        rest.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn nonce() -> String {
    Token::generate().expose().into()
}

fn last_word(line: &str) -> String {
    line.split_whitespace().last().unwrap().into()
}
