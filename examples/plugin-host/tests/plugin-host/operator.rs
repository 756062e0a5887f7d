//! An operator with a home directory of their own, and the command line.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fumehood::gate::Token;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ENV_CANARY: &str = "canary-in-the-environment";
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Operator {
    home: TempDir,
}

impl Operator {
    pub fn new() -> Self {
        let operator = Self { home: tempfile::tempdir().unwrap() };
        fs::DirBuilder::new().mode(0o700).create(operator.path("state")).unwrap();
        operator
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Puts a plugin in place by hand, which needs no sandbox. Its entry exports its `api`.
    pub fn place(&self, name: &str, server: Option<&str>) {
        let mut manifest = manifest(name);
        if let Some(server) = server {
            manifest["server"] = "server.mjs".into();
            self.write(&format!("state/plugins/{name}/server.mjs"), server);
        }
        let entry = "export function mount(container, api) {
            container.textContent = 'mounted';
            window.api = api;
        }";
        self.write(&format!("state/plugins/{name}/index.js"), entry);
        self.write(&format!("state/plugins/{name}/manifest.json"), manifest.to_string());
    }

    pub fn with_probes(self, names: &[&str]) -> Self {
        names.iter().for_each(|name| self.place(name, Some(include_str!("../plugins/probe.mjs"))));
        self
    }

    pub fn set_secret(&self, plugin: &str, key: &str) -> String {
        let value = random();
        self.run_with_input(&["secret", "set", plugin, key], format!("{value}\n")).unwrap();
        value
    }

    /// What the command printed, as an error if it failed.
    pub fn run(&self, args: &[&str]) -> Result<String, String> {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Result<String, String> {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that refuses its arguments reads nothing.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    /// Runs a command line as if it were pasted into a shell, and gives what it printed.
    #[track_caller]
    pub fn run_in_shell(&self, line: &str) -> String {
        let (own, mut shell) = (self.command(&[]), Command::new("sh"));
        let line = format!(r#""$0" {}"#, line.strip_prefix("plugin-host ").unwrap());
        shell.args(["-c", &line]).arg(own.get_program()).env_clear();
        let variables = own.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let output = shell.envs(variables).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plugin-host"));
        let path = format!("{}:{}", self.path("bin").display(), env::var("PATH").unwrap());
        command.args(args).current_dir(self.path("")).env_clear().env("PATH", path);
        command.env("HOME", self.path("")).env("PLUGIN_HOST_STATE", self.path("state"));
        command.env("GIT_SSL_CAINFO", self.path("mocks/cert.pem"));
        command.env("LANG", ENV_CANARY).env("DATABASE_URL", ENV_CANARY);
        command
    }
}

pub fn manifest(name: &str) -> Value {
    json!({ "name": name, "displayName": format!("The {name}"), "entry": "index.js" })
}

pub fn random() -> String {
    format!("r{}r", Token::generate().expose())
}

pub fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Whether any process has this among its arguments.
pub fn is_running(mark: &str) -> bool {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut commands = processes.flat_map(|entry| fs::read_to_string(entry.path().join("cmdline")));
    commands.any(|command| command.contains(mark))
}

#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came true");
        thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}
