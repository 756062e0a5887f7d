//! A real Postgres server, which ends with the test process.
#![allow(dead_code, reason = "the unit tests and the program's tests each use a part")]

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

/// Every role's. A URL has it percent-encoded.
pub const PASSWORD: &str = "a dummy/database@password";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
}

pub struct Server {
    host: String,
    port: u16,
    directory: PathBuf,
    script: Mutex<(Child, BufReader<ChildStdout>)>,
}

/// An empty database that the role `setup` owns. The role `review_bot` has no right in it yet.
pub struct Database {
    pub server: Arc<Server>,
    name: String,
}

fn next_number() -> u16 {
    static COUNT: AtomicU16 = AtomicU16::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl Server {
    pub fn start() -> Arc<Self> {
        // An address of this process's own, so that nothing takes the port during a restart.
        let [_, high, middle, low] = std::process::id().to_be_bytes();
        let (host, port) = (format!("127.{}.{middle}.{low}", high + 1), 15432 + next_number());
        let mut script =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres/server"));
        script.env_clear().env("PATH", "/usr/bin:/bin").args([&host, &port.to_string()]);
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(script.stdout.take().unwrap());
        let directory = started(&mut output);
        let server = Self { host, port, directory, script: Mutex::new((script, output)) };
        for role in ["setup", "review_bot"] {
            server.sql("postgres", &format!("CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'"));
        }
        Arc::new(server)
    }

    pub fn crash_and_restart(&self) {
        let (script, output) = &mut *self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap()).unwrap();
        started(output);
    }

    pub fn certificate(&self) -> PathBuf {
        self.directory.join("data/server.crt")
    }

    fn sql(&self, database: &str, sql: &str) -> String {
        self.run("psql", database, &["-XqAt", "--command", sql])
    }

    fn run(&self, program: &str, database: &str, arguments: &[&str]) -> String {
        let mut client = Command::new(program);
        client.env_clear().env("PATH", "/usr/bin:/bin").env("PGHOST", &self.directory);
        client.env("PGPORT", self.port.to_string()).env("PGUSER", "postgres");
        client.env("PGDATABASE", database).env("PGOPTIONS", "-c search_path=review_bot");
        let output = client.args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }
}

fn started(output: &mut impl BufRead) -> PathBuf {
    output.lines().next().expect("install Debian's postgresql").unwrap().into()
}

impl Database {
    /// On a server that this process's tests share.
    pub fn new() -> Self {
        static SHARED: LazyLock<Arc<Server>> = LazyLock::new(Server::start);
        Self::on(SHARED.clone())
    }

    pub fn on(server: Arc<Server>) -> Self {
        let name = format!("bot_{}", next_number());
        server.sql("postgres", &format!("CREATE DATABASE {name} OWNER setup"));
        Self { server, name }
    }

    pub fn url(&self, role: &str) -> String {
        let Server { host, port, .. } = &*self.server;
        let password = PASSWORD.replace(' ', "%20").replace('/', "%2F").replace('@', "%40");
        format!("postgres://{role}:{password}@{host}:{port}/{}?sslmode=disable", self.name)
    }

    /// As the superuser. It gives a line for each row.
    pub fn sql(&self, sql: &str) -> String {
        self.server.sql(&self.name, sql)
    }

    pub fn dump(&self) -> String {
        self.server.run("pg_dump", &self.name, &["--data-only"])
    }
}
