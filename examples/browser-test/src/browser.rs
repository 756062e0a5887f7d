//! One browser, and the few WebDriver commands that the tests need.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The Tab key, for [`Browser::press`].
pub const TAB: &str = "\u{e004}";
/// The Enter key, for [`Browser::press`].
pub const ENTER: &str = "\u{e007}";

const PATIENCE: Duration = Duration::from_secs(30);
const FLAGS: &[&str] = &[
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--window-size=1000,900",
];

/// A headless Chromium with a fresh profile. Dropping it closes the browser.
#[derive(Debug)]
pub struct Browser {
    driver: Child,
    client: ureq::Agent,
    url: String,
    _home: TempDir,
}

impl Browser {
    /// Starts the browser, on a blank tab.
    pub fn start() -> Self {
        Self::start_with(&json!({}), &[])
    }

    /// As [`start`](Self::start), with these preferences in its profile and variables in its environment.
    pub fn start_with(preferences: &Value, variables: &[(&str, String)]) -> Self {
        let home = tempfile::tempdir().expect("a temporary directory");
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .envs(variables.iter().cloned())
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver starts; install chromium and chromium-driver");
        let output = BufReader::new(driver.stdout.take().expect("it is piped"));
        let mut lines = output.lines().map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .expect("chromedriver names its port");
        thread::spawn(move || lines.count());

        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let client = config.timeout_global(Some(2 * PATIENCE)).build().into();
        let url = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { driver, client, url, _home: home };
        let wanted = json!({ "goog:chromeOptions": { "args": FLAGS, "prefs": preferences } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.url = format!("{}/{}", browser.url, text(&session["sessionId"]));
        browser
    }

    /// Loads `url` in the current tab.
    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    /// Loads `url` in a new tab, and returns a handle for [`switch_to`](Self::switch_to).
    pub fn open_tab(&self, url: &str) -> String {
        let tab = text(&self.post("/window/new", json!({ "type": "tab" }))["handle"]);
        self.switch_to(&tab);
        self.open(url);
        tab
    }

    /// Makes `tab` the current tab.
    pub fn switch_to(&self, tab: &str) {
        self.post("/window", json!({ "handle": tab }));
    }

    /// Sends later commands to the frame that matches a CSS selector.
    pub fn enter_frame(&self, selector: &str) {
        self.post("/frame", json!({ "id": self.find(selector) }));
    }

    /// Sends later commands to the tab's top page.
    pub fn leave_frame(&self) {
        self.post("/frame", json!({ "id": null }));
    }

    /// Runs the body of an async function in the page, and returns its result.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        succeeded(self.try_run(script))
    }

    /// Runs a script that leaves the page, which can lose the reply. Wait for the new page next.
    pub fn navigate_by(&self, script: &str) {
        let _ = self.try_run(script);
    }

    /// Waits until a JavaScript expression is truthy, and returns its value. It is tried again after
    /// an error, since the page may be changing.
    #[track_caller]
    pub fn wait_for(&self, expression: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.try_run(&format!("return ({expression}) || null")) {
                Ok(Value::Null) | Err(_) if Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(50));
                }
                Ok(Value::Null) => break,
                last => return succeeded(last),
            }
        }
        panic!("never true: {expression}\npage: {}", self.run("return document.body.innerText"));
    }

    /// Waits until the element that matches `selector` shows `part`, and returns its whole text.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, part: &str) -> String {
        let shown = format!("document.querySelector({})?.innerText", json!(selector));
        text(&self.wait_for(&format!("{shown}?.includes({}) && {shown}", json!(part))))
    }

    /// Clicks the element that matches `selector`, as the mouse would.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.find(selector);
        let id = text(&element["element-6066-11e4-a52e-4f735466cecf"]);
        self.post(&format!("/element/{id}/click"), json!({}));
    }

    /// Types text, [`TAB`] and [`ENTER`] at whatever has the focus.
    pub fn press(&self, keys: &[&str]) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = keys.concat().chars().flat_map(stroke).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// Saves `NAME.png` in the directory that `BROWSER_TEST_SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        let Some(directory) = env::var_os("BROWSER_TEST_SCREENSHOTS") else { return };
        let encoded =
            succeeded(result_of(self.client.get(format!("{}/screenshot", self.url)).call()));
        let picture = BASE64_STANDARD.decode(text(&encoded)).expect("it is base64");
        fs::create_dir_all(&directory).expect("the screenshots' directory can be made");
        fs::write(Path::new(&directory).join(format!("{name}.png")), picture).expect("it is saved");
    }

    /// Sends any other WebDriver command, by its path beneath the session.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        succeeded(self.try_post(path, body))
    }

    fn try_post(&self, path: &str, body: Value) -> Result<Value, Value> {
        result_of(self.client.post(format!("{}{path}", self.url)).send(body.to_string()))
    }

    fn try_run(&self, script: &str) -> Result<Value, Value> {
        let script = format!("return (async () => {{ {script} }})()");
        self.try_post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Value {
        self.wait_for(&format!("document.querySelector({})", json!(selector)))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing only the driver would leave the browser running.
        let _ = self.client.delete(&self.url).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

/// The value of a reply, or its error's message.
fn result_of(reply: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<Value, Value> {
    let mut reply = reply.expect("chromedriver answers");
    let mut body: Value =
        serde_json::from_reader(reply.body_mut().as_reader()).expect("it is JSON");
    let mut value = body["value"].take();
    if reply.status().is_success() { Ok(value) } else { Err(value["message"].take()) }
}

#[track_caller]
fn succeeded(result: Result<Value, Value>) -> Value {
    result.expect("the WebDriver command succeeds")
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().expect("the value is text").to_owned()
}
