//! A git server and a package registry, which serve what a test puts in the operator's `mocks` directory.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::operator::Operator;

/// An install script that leaves a file in the plugin's directory, wherever npm runs it from.
const TELLTALE: &str = r#"touch "$INIT_CWD/ran-$npm_package_name-$npm_lifecycle_event""#;

pub struct Mocks<'a> {
    operator: &'a Operator,
    process: Child,
    git_port: u16,
    pub registry_port: u16,
}

impl<'a> Mocks<'a> {
    /// Also makes the mock the registry of the operator's npm.
    pub fn start(operator: &'a Operator) -> Self {
        let script = operator.write("mocks/mocks.mjs", include_str!("../plugins/mocks.mjs"));
        let directory = operator.path("mocks");
        shell(
            &directory,
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock \
             -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
        );
        let mut node = Command::new("node");
        // Node would leave an inherited pipe non-blocking for the tests that follow.
        node.stderr(fs::File::create(directory.join("errors.log")).unwrap());
        let mut process =
            node.arg(script).current_dir(directory).stdout(Stdio::piped()).spawn().unwrap();
        let ports = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let [git_port, registry_port] = serde_json::from_str(&ports).unwrap();
        operator.write(".npmrc", format!("registry=http://127.0.0.1:{registry_port}/\n"));
        Self { operator, process, git_port, registry_port }
    }

    pub fn publish(&self, name: &str, code: &str) {
        let directory = format!("mocks/packages/{name}/package");
        self.operator.write(&format!("{directory}/package.json"), package(name).to_string());
        self.operator.write(&format!("{directory}/index.js"), code);
    }

    /// Commits the files, and gives the repository's URL.
    pub fn repository(&self, name: &str, files: &[(&str, &str)]) -> String {
        for (path, text) in files {
            self.operator.write(&format!("mocks/{name}/{path}"), text);
        }
        let commit = "git -c user.name=Test -c user.email=test@mock.test commit -qm files";
        shell(
            &self.operator.path(&format!("mocks/{name}")),
            &format!(
                "git init -q && find . -path '*/.bin/*' -exec chmod +x {{}} + && git add -A && {commit}"
            ),
        );
        format!("https://127.0.0.1:{}/{name}/.git", self.git_port)
    }

    pub fn requests(&self) -> String {
        fs::read_to_string(self.operator.path("mocks/requests.log")).unwrap_or_default()
    }
}

impl Drop for Mocks<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A `package.json` with every kind of install script.
pub fn package(name: &str) -> Value {
    let events = ["preinstall", "install", "postinstall", "prepublish", "prepare", "dependencies"];
    let scripts: Value = events.into_iter().map(|event| (event, TELLTALE)).collect();
    json!({ "name": name, "version": "1.0.0", "main": "index.js", "scripts": scripts })
}

/// With a cleared environment, and a home of its own.
#[track_caller]
pub fn shell(directory: &Path, script: &str) {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(directory).env_clear().env("HOME", directory);
    let output = command.env("PATH", env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}
