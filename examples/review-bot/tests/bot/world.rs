//! A repository, its mock GitHub, a stand-in for the agent, and the bot.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use fumehood::gate::Token;
use ring::signature::RsaKeyPair;
use rustls_pki_types::PrivatePkcs1KeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::github::{APP_ID, GitHub, INSTALLATION, REPOSITORY_ID};
use crate::postgres::{Database, Kind};
use crate::repo::Repo;
use crate::running::Bot;

/// Makes a test for each database of each function, which takes its [`Kind`].
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            #[ignore = "needs the sandbox and openssl"]
            fn $name() {
                super::$name(crate::postgres::Kind::Sqlite);
            })*
        }
        mod on_postgres {
            $(#[test]
            #[ignore = "needs the sandbox, openssl and Postgres"]
            fn $name() {
                super::$name(crate::postgres::Kind::Postgres);
            })*
        }
    };
}
pub(crate) use cases;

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
    pub database: Option<Database>,
    directory: TempDir,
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
    pub fn new(base_files: &[(&str, &str)]) -> Self {
        Self::with(None, base_files)
    }

    pub fn on(kind: Kind, base_files: &[(&str, &str)]) -> Self {
        Self::with((kind == Kind::Postgres).then(Database::new), base_files)
    }

    /// The pull request adds `a.py`, and the agent finds one flaw in it.
    pub fn with(database: Option<Database>, base_files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let repo = Repo::new(directory.path().join("repo"), base_files);
        repo.commit(&[("a.py", "first = 1\nsecond = 2\n")]);
        let der = PrivatePkcs1KeyDer::from_pem_slice(APP_KEY.as_bytes()).unwrap();
        let public_key =
            RsaKeyPair::from_der(der.secret_pkcs1_der()).unwrap().public().as_ref().into();
        let world =
            Self { github: GitHub::start(repo.clone(), public_key), repo, database, directory };
        fs::write(world.path("app.pem"), &*APP_KEY).unwrap();
        fs::create_dir(world.path("tmp")).unwrap();
        world.agent_finds(&[finding("a.py", 2, "A flaw")]);
        if let Some(database) = &world.database {
            let mut migrate = world.command("migrate");
            crate::local::printed(migrate.env("REVIEW_BOT_DATABASE_URL", database.url("setup")))
                .unwrap();
        }
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(name)
    }

    pub fn script(&self, name: &str, body: &str) -> String {
        self.executable(name, &format!("#!/bin/sh\n{body}\n"))
    }

    /// Replaces it in one step.
    pub fn executable(&self, name: &str, text: &str) -> String {
        fs::write(self.path("source"), text).unwrap();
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
        bot.envs(self.database.iter().map(|it| ("REVIEW_BOT_DATABASE_URL", it.url("review_bot"))));
        for name in ["REVIEW_BOT_API_URL", "REVIEW_BOT_GIT_URL", "REVIEW_BOT_OSV_URL"] {
            bot.env(name, &self.github.url);
        }
        bot.env("REVIEW_BOT_APP_ID", APP_ID.to_string()).arg(verb);
        if matches!(verb, "review" | "serve" | "worker") {
            bot.arg(format!("--program=claude={}", self.path("claude").display()));
        }
        if matches!(verb, "serve" | "api") {
            bot.env("REVIEW_BOT_WEBHOOK_SECRET", WEBHOOK_SECRET);
        }
        if matches!(verb, "serve" | "worker") {
            bot.arg("--retry-delay=10ms");
        }
        if matches!(verb, "serve" | "api" | "worker") {
            bot.arg("--listen=127.0.0.1:0");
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
        let repository = json!({ "id": REPOSITORY_ID, "full_name": site.name });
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

    /// Ends every lease now.
    pub fn expire_leases(&self) {
        let sql = "UPDATE reviews SET due_at = 0; UPDATE installations SET due_at = 0";
        match &self.database {
            Some(database) => drop(database.sql(sql)),
            None => rusqlite::Connection::open(self.path("state/store.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
        }
    }

    /// Meanwhile every write to the reviews waits.
    pub fn with_store_locked(&self, meanwhile: impl FnOnce()) {
        let Some(database) = &self.database else {
            let db = rusqlite::Connection::open(self.path("state/store.db")).unwrap();
            db.execute_batch("BEGIN EXCLUSIVE").unwrap();
            return meanwhile();
        };
        let hold = "DO $$ BEGIN LOCK reviews IN EXCLUSIVE MODE; PERFORM pg_sleep(180); \
                    EXCEPTION WHEN query_canceled THEN END $$";
        let release = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity \
                       WHERE wait_event = 'PgSleep' AND datname = current_database()";
        std::thread::scope(|scope| {
            scope.spawn(|| database.sql(hold));
            meanwhile();
            assert_eq!(database.sql(release), "t");
        });
    }

    pub fn stored(&self) -> String {
        if let Some(database) = &self.database {
            return database.dump();
        }
        String::from_utf8_lossy(&fs::read(self.path("state/store.db")).unwrap()).into_owned()
    }
}
