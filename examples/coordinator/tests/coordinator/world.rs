//! A home, a checkout and the agents in it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_coordinator");

pub const VERIFIED_CLAUDE: &str = "claude-code_2-1-358_harness";

pub struct World {
    pub base: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    _dir: tempfile::TempDir,
}

#[derive(Clone)]
pub struct Agent<'a> {
    world: &'a World,
    pub session: String,
    pub generation: String,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// The client's end of `coordinator mcp`.
pub struct Mcp {
    pub child: Child,
    replies: BufReader<ChildStdout>,
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let base = dir.path().canonicalize().unwrap();
        let (home, workspace) = (base.join("home"), base.join("work"));
        fs::create_dir(&home).unwrap();
        fs::create_dir_all(workspace.join(".git")).unwrap();
        fs::write(workspace.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
        fs::create_dir(workspace.join("src")).unwrap();
        Self { base, home, workspace, _dir: dir }
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).current_dir(&self.workspace);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args), "")
    }

    pub fn attach(&self, name: &str) -> Agent<'_> {
        self.agent(&self.run(&["attach", "--participant", name]).ok())
    }

    /// Attaches as Claude Code does. The client's own session id is `name` too.
    pub fn start(&self, name: &str) -> Agent<'_> {
        self.agent(&self.hook("SessionStart", name, json!({ "source": "startup" })).context())
    }

    /// The agent whose options are somewhere in `text`.
    pub fn agent(&self, text: &str) -> Agent<'_> {
        let after =
            |flag| text.split(flag).nth(1).unwrap().split([' ', '`', '\n']).next().unwrap().into();
        Agent { world: self, session: after("--session "), generation: after("--generation ") }
    }

    pub fn hook(&self, event: &str, client: &str, mut input: Value) -> Outcome {
        input["session_id"] = client.into();
        input["cwd"] = json!(self.workspace);
        let mut command = self.command(&["hook", event]);
        command.env("AI_AGENT", VERIFIED_CLAUDE);
        Outcome::of(command.env("COORDINATOR_PARTICIPANT", client), &input.to_string())
    }

    pub fn prompt(&self, client: &str) -> String {
        self.hook("UserPromptSubmit", client, json!({ "prompt": "go on" })).context()
    }

    pub fn edit(&self, client: &str, path: &str) -> Outcome {
        let input = json!({ "tool_name": "Edit", "tool_input": { "file_path": path } });
        self.hook("PreToolUse", client, input)
    }

    pub fn store_dir(&self) -> PathBuf {
        self.home.join(".local/state/coordinator")
    }

    pub fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.store_dir().join("store.db")).unwrap()
    }

    /// Every row of every table.
    pub fn dump(&self) -> String {
        let db = self.db();
        let mut tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
        let mut dump = String::new();
        for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap() {
            let mut select = db.prepare(&format!("SELECT * FROM {}", table.unwrap())).unwrap();
            let width = select.column_count();
            let cells = |row: &rusqlite::Row<'_>| (0..width).map(|at| row.get(at)).collect();
            for row in select.query_map([], cells).unwrap() {
                let row: Vec<rusqlite::types::Value> = row.unwrap();
                dump += &format!("{row:?}\n");
            }
        }
        dump
    }

    pub fn mcp(&self, args: &[&str], client_name: &str) -> Mcp {
        Self::mcp_by(self.command(&["mcp"]).args(args), client_name)
    }

    pub fn mcp_by(command: &mut Command, client_name: &str) -> Mcp {
        let mut child = command.stderr(Stdio::inherit()).spawn().unwrap();
        let mut mcp = Mcp { replies: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({ "name": client_name, "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        mcp.request("initialize", hello);
        mcp.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        mcp
    }
}

impl Agent<'_> {
    pub fn flags(&self) -> [&str; 4] {
        ["--session", &self.session, "--generation", &self.generation]
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.command(args);
        command.args(self.flags());
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args), "")
    }

    /// For arguments that hold no spaces.
    pub fn line(&self, line: &str) -> Outcome {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn json(&self, line: &str) -> Value {
        self.line(&format!("{line} --json")).json()
    }

    pub fn send(&self, to: &str, kind: &str, body: &str) -> String {
        let args =
            ["message", "--to", to, "--kind", kind, "--subject", "S", "--body", body, "--json"];
        self.run(&args).json()["id"].as_str().unwrap().into()
    }

    /// The first receipt of a message: its state, then any error code.
    pub fn receipt(&self, id: &str) -> String {
        let receipt = &self.json(&format!("status --message {id}"))["receipts"][0];
        let words = [&receipt["state"], &receipt["error"]].into_iter().filter_map(Value::as_str);
        words.collect::<Vec<_>>().join(" ")
    }
}

impl Outcome {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        // The program may rightly exit without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        let said = self
            .err
            .replace("using the landlock backend, since this host forbids namespaces\n", "");
        assert_eq!((self.code, said.as_str()), (0, ""), "{}", self.out);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn refused(self, code: i32, because: &str) -> String {
        assert!(self.code == code && self.err.contains(because), "{self:?}");
        self.err
    }

    /// A hook's answer; `Null` if it had nothing to say.
    #[track_caller]
    pub fn answer(self) -> Value {
        serde_json::from_str::<Value>(&self.ok()).unwrap_or_default()["hookSpecificOutput"].take()
    }

    #[track_caller]
    pub fn context(self) -> String {
        self.answer()["additionalContext"].as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn failed_open(self, because: &str) {
        assert!(self.code == 0 && self.out.is_empty() && self.err.contains(because), "{self:?}");
    }
}

impl Mcp {
    pub fn write(&mut self, message: &Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn ask(&mut self, method: &str, params: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.ask(method, params);
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().ok_or("no such tool")?.to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
