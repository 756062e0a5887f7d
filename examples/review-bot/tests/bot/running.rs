//! A running bot.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use fumehood::gate::{Token, WebhookSecret};
use serde_json::Value;

use crate::world::{WEBHOOK_SECRET, wait_for};

/// `review-bot serve`, `api` or `worker`. Dropping it sends SIGKILL.
pub struct Bot {
    pub process: Child,
    pub url: String,
    pub log: PathBuf,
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
        if std::thread::panicking() {
            eprint!("{}", self.log());
        }
    }
}
