//! A running host, and a caller that has its token.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::operator::{Operator, PATIENCE, eventually};

pub struct Host {
    pub operator: Operator,
    pub process: Child,
    /// The address that it printed.
    pub page: String,
    pub origin: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Host {
    pub fn start(operator: Operator, options: &[&str]) -> Self {
        let mut command = operator.command(&[&["serve", "--port", "0"], options].concat());
        command.stdout(Stdio::piped()).stderr(File::create(operator.path("log")).unwrap());
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{}", operator.read("log"))).unwrap();
        let page = line.strip_prefix("Open ").unwrap().to_owned();
        let (origin, token) =
            (page.split_once("/view").unwrap().0, page.split_once('#').unwrap().1);
        Self { operator, process, origin: origin.into(), token: token.into(), page }
    }

    /// Another host, on another port, for the same operator.
    pub fn restart(mut self) -> Self {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        Self::start(std::mem::replace(&mut self.operator, Operator::new()), &[])
    }

    pub fn with_probes(names: &[&str], options: &[&str]) -> Self {
        Self::start(Operator::new().with_probes(names), options)
    }

    /// Sends only the given headers.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let config = config.max_redirects(0).allow_non_standard_methods(true);
        let agent = ureq::Agent::from(config.timeout_global(Some(PATIENCE)).build());
        let request = Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let request =
            headers.iter().fold(request, |request, (name, it)| request.header(*name, *it));
        let reply = match body {
            [] => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = reply.unwrap().into_parts();
        let text = body.with_config().lossy_utf8(true).read_to_string().unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    /// With the token, beneath `/api/plugins`.
    pub fn call(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        let bearer = format!("Bearer {}", self.token);
        self.send(
            method,
            &format!("/api/plugins{path}"),
            &[("authorization", &bearer)],
            body.as_ref(),
        )
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, "")
    }

    /// Starts a request that a client library would not send. `rest` follows the token's header.
    pub fn begin(&self, method: &str, path: &str, rest: impl AsRef<[u8]>) -> TcpStream {
        let (host, token) = (self.origin.trim_start_matches("http://"), &self.token);
        let mut stream = TcpStream::connect(host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!(
            "{method} /api/plugins{path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n"
        );
        // The host may refuse before it has read it all.
        let _ = stream.write_all(&[head.as_bytes(), rest.as_ref()].concat());
        stream
    }

    /// Has a probe try something, and gives the result or the error's code.
    #[track_caller]
    pub fn attempt(&self, plugin: &str, action: &str, argument: impl serde::Serialize) -> Value {
        let body = json!([action, argument]).to_string();
        self.call("POST", &format!("/{plugin}/rpc/attempt"), body).json(200)
    }

    /// What a plugin was denied and the command for it, once there are `N` of them.
    #[track_caller]
    pub fn denied<const N: usize>(&self, plugin: &str) -> [[String; 2]; N] {
        let mut list = Value::Null;
        eventually(|| {
            list = self.get(&format!("/{plugin}/manifest")).json(200)["denied"].take();
            !list[N - 1].is_null()
        });
        assert!(list[N].is_null(), "{list}");
        std::array::from_fn(|n| ["what", "command"].map(|it| list[n][it].as_str().unwrap().into()))
    }

    pub fn enable(&self, plugin: &str, enabled: bool) {
        self.call("PUT", &format!("/{plugin}/enable"), json!({ "enabled": enabled }).to_string())
            .json(200);
    }

    /// The whole log, once it has `part`.
    #[track_caller]
    pub fn log_with(&self, part: &str) -> String {
        eventually(|| self.operator.read("log").contains(part));
        self.operator.read("log")
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("The host's log:\n{:.3000}", self.operator.read("log"));
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.500}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The error's text, which never has a path of the host's.
    #[track_caller]
    pub fn error(&self, status: u16, code: &str) -> String {
        let body = self.json(status);
        assert_eq!(body["code"], code, "{body}");
        assert!(!self.text.contains("/state"), "{body}");
        body["error"].as_str().unwrap().into()
    }
}

pub fn status_of(mut stream: TcpStream) -> u16 {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

pub fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}
