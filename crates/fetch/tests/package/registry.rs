//! An npm registry on loopback, which can misbehave.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

pub struct MockRegistry {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By package name.
    pub metadata: BTreeMap<String, Value>,
    /// By `NAME@VERSION.tgz`.
    pub archives: BTreeMap<String, Vec<u8>>,
    /// This path's reply ends half-way.
    pub cut: Option<String>,
    /// This path's reply stops half-way, until the client leaves.
    pub stalled: Option<String>,
    pub requests: Vec<String>,
}

impl MockRegistry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                thread::spawn(move || answer(&stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.state.lock().unwrap())
    }

    /// Publishes a `package.json` and one more file, `program`, and tags them `latest`.
    pub fn publish(&self, manifest: &Value, program: impl AsRef<[u8]>) {
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap());
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("package")).unwrap();
        fs::write(directory.path().join("package/package.json"), manifest.to_string()).unwrap();
        fs::write(directory.path().join("package/program"), program).unwrap();
        let mut tar = Command::new("tar");
        let archive = tar.args(["-c", "-I", "gzip -1", "package"]).current_dir(&directory);
        let archive = archive.output().unwrap().stdout;

        let file = format!("{name}@{version}.tgz");
        let mut listed = manifest.clone();
        listed["dist"] =
            json!({ "tarball": format!("{}{file}", self.url), "integrity": integrity(&archive) });
        self.with(|state| {
            state.archives.insert(file, archive);
            let metadata = state.metadata.entry(name.into()).or_insert(json!({ "name": name }));
            metadata["versions"][version] = listed;
            metadata["dist-tags"]["latest"] = version.into();
        });
    }
}

impl State {
    pub fn dist(&mut self, name: &str, version: &str) -> &mut Value {
        &mut self.metadata.get_mut(name).unwrap()["versions"][version]["dist"]
    }
}

pub fn integrity(archive: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(archive)))
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let head = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<String> = head.take_while(|line| !line.is_empty()).collect();
    let path = head.first()?.split(' ').nth(1)?[1..].replace("%2f", "/");

    let mut state = state.lock().unwrap();
    state.requests.push(path.clone());
    let metadata = state.metadata.get(&path).map(|it| it.to_string().into_bytes());
    let (status, body) = match metadata.or_else(|| state.archives.get(&path).cloned()) {
        Some(body) => ("200 OK", body),
        None => ("404 Not Found", b"{}".to_vec()),
    };
    let [is_cut, is_stalled] = [&state.cut, &state.stalled].map(|it| it.as_ref() == Some(&path));
    drop(state);

    let length = body.len();
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")
        .ok()?;
    stream.write_all(&body[..if is_cut || is_stalled { length / 2 } else { length }]).ok()?;
    if is_stalled {
        stream.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}
