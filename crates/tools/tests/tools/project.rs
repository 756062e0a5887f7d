//! A scratch project and its tools.

use std::fs;
use std::path::PathBuf;

use fumehood_hood::{Hood, Policy, Upstream};
use fumehood_tools::Tools;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const SECRET: &str = "a-dummy-secret-of-the-callers";

pub struct Project {
    pub tools: Tools,
    directory: TempDir,
}

pub fn token() -> String {
    ["ghp", "_", "Zx81kQm4Vt7Lp0Rw3Yb6Nc9Hd2Fg5Js8Ae1U"].concat()
}

impl Project {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        Self::with(files, |policy| policy).await
    }

    pub async fn with(files: &[(&str, &str)], change: impl FnOnce(Policy) -> Policy) -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().join("repo");
        fs::create_dir(&root).unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        let policy = change(Policy::workspace(root).upstream(Upstream::None).redact());
        let hood = Hood::builder(policy).secret("SECRET", SECRET).start().await.unwrap();
        Self { tools: Tools::new(hood).unwrap(), directory }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join("repo").join(name)
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The body of the reply, which must be one frame and nothing else.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let reply = self.tools.call(name, arguments).await;
        let [frame] = &fumehood_untrusted_frame::parse(&reply.text).unwrap()[..] else {
            panic!("{reply:?}")
        };
        assert_eq!(reply.text[frame.range.clone()].trim(), reply.text.trim());
        assert!(reply.text.len() < 41_000);
        assert!(!reply.text.contains(SECRET) && !reply.text.contains(&token()), "{reply:?}");
        let body = frame.body.danger_raw().to_string();
        if reply.is_error { Err(body) } else { Ok(body) }
    }

    pub async fn shell(&self, command: &str) -> String {
        self.call("shell", json!({ "command": command })).await.unwrap()
    }

    pub async fn refuses(&self, name: &str, arguments: Value, because: &str) {
        let error = self.call(name, arguments).await.unwrap_err();
        assert!(error.contains(because), "{error}");
    }

    /// Waits until no process has this in its command line.
    pub async fn sees_the_end_of(&self, word: &str) {
        let (first, rest) = word.split_at(1);
        let wait =
            format!("while grep -qs '[{first}]{rest}' /proc/[0-9]*/cmdline; do sleep 0.05; done");
        assert_eq!(self.shell(&wait).await, "[exited with code 0]");
    }
}
