//! A repository, its mock GitHub, a stand-in for the agent, and the bot.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use fumehood::gate::{Token, WebhookSecret};
use ring::signature::RsaKeyPair;
use rustls_pki_types::PrivatePkcs1KeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::github::{APP_ID, GitHub, INSTALLATION, REPOSITORY_ID};
use crate::repo::Repo;

pub const MODEL_KEY: &str = "a-dummy-key-that-only-the-scripted-model-takes";
pub const WEBHOOK_SECRET: &str = "a dummy webhook secret";

/// In PKCS #1, as GitHub gives it.
pub static APP_KEY: LazyLock<String> = LazyLock::new(|| {
    let made = Command::new("openssl").args(["genrsa", "-traditional", "2048"]).output();
    String::from_utf8(made.expect("install openssl").stdout).unwrap()
});

pub struct World {
    pub repo: Repo,
    pub github: GitHub,
    directory: TempDir,
}

/// `review-bot serve`. Dropping it sends SIGKILL.
pub struct Bot {
    pub process: Child,
    url: String,
    log: PathBuf,
}

pub fn finding(path: &str, line: u32, title: &str) -> Value {
    json!({
        "path": path, "line": line, "start_line": null, "severity": "high", "category": "bug",
        "title": title, "body": "Why it matters.", "suggestion": null,
    })
}

pub fn wait_for<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let polls = std::iter::repeat_with(|| {
        std::thread::sleep(Duration::from_millis(50));
        found()
    });
    polls.take(3000).flatten().next().unwrap_or_else(|| panic!("never saw {what}"))
}

impl World {
    /// The pull request adds `a.py`, and the agent finds one flaw in it.
    pub fn new(base_files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let repo = Repo::new(directory.path().join("repo"), base_files);
        repo.commit(&[("a.py", "first = 1\nsecond = 2\n")]);
        let der = PrivatePkcs1KeyDer::from_pem_slice(APP_KEY.as_bytes()).unwrap();
        let public_key =
            RsaKeyPair::from_der(der.secret_pkcs1_der()).unwrap().public().as_ref().into();
        let world = Self { github: GitHub::start(repo.clone(), public_key), repo, directory };
        fs::write(world.path("app.pem"), &*APP_KEY).unwrap();
        fs::create_dir(world.path("tmp")).unwrap();
        world.agent_finds(&[finding("a.py", 2, "A flaw")]);
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(name)
    }

    /// Replaces a shell script in one step.
    pub fn script(&self, name: &str, body: &str) -> String {
        fs::write(self.path("source"), format!("#!/bin/sh\n{body}\n")).unwrap();
        // Another test's fork could inherit a file that is written here, which then cannot be executed.
        let copy =
            Command::new("install").args(["source", "draft"].map(|it| self.path(it))).status();
        assert!(copy.unwrap().success());
        fs::rename(self.path("draft"), self.path(name)).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    /// In `body`, `answer SUMMARY [FINDINGS]` ends the run as Claude Code does.
    pub fn agent_runs(&self, body: &str) {
        let start = r#"[ "$1" = --version ] && exec echo '9.9.9 (Claude Code)'
            answer() { printf '{"type":"result","subtype":"success","is_error":false,"structured_output":{"summary":"%s","findings":%s}}\n' "$1" "${2:-[]}"; }"#;
        self.script("claude", &format!("{start}\n{body}"));
    }

    pub fn agent_finds(&self, findings: &[Value]) {
        self.agent_runs(&format!("answer 'The summary.' '{}'", json!(findings)));
    }

    /// A command that never ends, and that [`Self::is_hanging`] can tell from other tests'.
    pub fn hang(&self) -> String {
        format!("sh -c 'sleep 600; :' {:?}", self.path("hanging"))
    }

    pub fn is_hanging(&self) -> bool {
        let mark = self.path("hanging");
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        let line =
            |it: fs::DirEntry| fs::read_to_string(it.path().join("cmdline")).unwrap_or_default();
        processes.any(|process| line(process).contains(mark.to_str().unwrap()))
    }

    /// The bot, with a cleared environment, and nothing but mocks to talk to.
    pub fn command(&self, verb: &str) -> Command {
        let mut bot = Command::new(env!("CARGO_BIN_EXE_review-bot"));
        bot.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.path("home"));
        bot.env("TMPDIR", self.path("tmp")).current_dir(self.path("tmp")).stdin(Stdio::null());
        bot.env("ANTHROPIC_API_KEY", MODEL_KEY).env("ANTHROPIC_BASE_URL", &self.github.url);
        bot.env("REVIEW_BOT_STATE", self.path("state"))
            .env("REVIEW_BOT_APP_KEY", self.path("app.pem"));
        bot.args([verb, "--osv-url", &self.github.url]);
        if verb != "digest" {
            bot.arg(format!("--program=claude={}", self.path("claude").display()));
        }
        if verb == "serve" {
            bot.env("REVIEW_BOT_WEBHOOK_SECRET", WEBHOOK_SECRET).arg(format!("--app-id={APP_ID}"));
            bot.args(["--api-url", &self.github.url, "--git-url", &self.github.url]);
            bot.args(["--listen=127.0.0.1:0", "--retry-delay=10ms"]);
        }
        bot
    }

    /// With no cgroup, which a killed bot would leave behind.
    pub fn serve(&self, arguments: &[&str]) -> Bot {
        self.start(self.command("serve").arg("--danger-no-limits").args(arguments))
    }

    pub fn start(&self, command: &mut Command) -> Bot {
        let log = self.path(&format!("log-{}", Token::generate().expose()));
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut bot = Bot { process, url: String::new(), log };
        bot.url = wait_for("the bot listen", || {
            assert_eq!(bot.process.try_wait().unwrap(), None);
            Some(bot.log().split_once("listening on ")?.1.split_once('\n')?.0.into())
        });
        bot
    }

    /// The body of a `pull_request` webhook for the pull request as it is now.
    pub fn event(&self, action: &str) -> String {
        let mut site = self.github.site();
        site.clock += 1;
        let repository = json!({ "id": REPOSITORY_ID, "full_name": "acme/app" });
        let (installation, pull_request) = (json!({ "id": INSTALLATION }), site.pull_request());
        json!({ "action": action, "installation": installation, "repository": repository, "pull_request": pull_request })
            .to_string()
    }

    pub fn only_review(&self) -> Value {
        let reviews = self.github.site().reviews.clone();
        assert_eq!(reviews.len(), 1, "{reviews:#?}");
        reviews[0].clone()
    }

    pub fn checkouts(&self) -> usize {
        fs::read_dir(self.path("state/checkouts")).unwrap().count()
    }

    pub fn stored(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("state/store.db")).unwrap()).into_owned()
    }
}

impl Bot {
    /// `line` is a method and a path.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let client = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let mut reply = client.new_agent().run(request.body(body).unwrap()).unwrap();
        (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
    }

    pub fn deliver(&self, event: &str, id: &str, body: &str) -> (u16, String) {
        let signature = WebhookSecret::new(WEBHOOK_SECRET).unwrap().sign(body.as_bytes());
        let headers = [
            ("x-github-event", event),
            ("x-github-delivery", id),
            ("x-hub-signature-256", &signature),
        ];
        self.request("POST /webhook", &headers, body)
    }

    pub fn tell(&self, body: &str) {
        assert_eq!(self.deliver("pull_request", Token::generate().expose(), body).0, 202);
    }

    pub fn records(&self, user: &str) -> Vec<Value> {
        let (status, body) =
            self.request("GET /api/reviews", &[("authorization", &format!("Bearer {user}"))], "");
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["reviews"].as_array().unwrap().clone()
    }

    /// The latest record, once no review is queued or running.
    pub fn settled(&self) -> Value {
        let is_busy =
            |record: &Value| record["status"] == "queued" || record["status"] == "running";
        wait_for("the queue empty", || {
            Some(self.records("owner")).filter(|it| !it.iter().any(is_busy))
        })
        .remove(0)
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Returns once every thread has stopped, which is some time after the signal is sent.
    pub fn suspend(&self) {
        self.signal("STOP");
        let is_stopped = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("status")).is_ok_and(|it| it.contains("(stopped)"))
        };
        let tasks = || fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().flatten();
        wait_for("the bot stop", || tasks().all(is_stopped).then_some(()));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        eprint!("{}", self.log());
    }
}
