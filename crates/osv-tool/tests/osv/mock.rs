//! A stand-in for the OSV API, which records everything that it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// One connection. It is recorded before anything is read, so an empty one counts too.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub path: String,
    pub body: Value,
}

pub enum Reply {
    Raw(String),
    /// Starts a body with no stated length, and adds this much to it every few milliseconds, for ever.
    Endless(usize),
    Silent,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        let body = body.to_string();
        Self::Raw(format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
    }

    pub fn page(ids: &[&str], token: &str) -> Self {
        let mut page = json!({});
        if !ids.is_empty() {
            page["vulns"] = ids
                .iter()
                .map(|id| json!({ "id": id, "modified": "2026-01-01T00:00:00Z" }))
                .collect();
        }
        if !token.is_empty() {
            page["next_page_token"] = token.into();
        }
        Self::new(200, json!({ "results": [page] }))
    }
}

impl Seen {
    /// The id, if this fetches a record.
    pub fn id(&self) -> Option<&str> {
        self.path.strip_prefix("/v1/vulns/")
    }

    pub fn token(&self) -> &str {
        self.body["queries"][0]["page_token"].as_str().unwrap_or_default()
    }
}

impl Mock {
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let (seen, answer) = (Arc::clone(&mock.seen), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, answer) = (Arc::clone(&seen), Arc::clone(&answer));
                std::thread::spawn(move || serve(stream, &seen, &*answer));
            }
        });
        mock
    }

    /// Lists all of `records` for any query.
    pub fn serving(records: Vec<Value>) -> Self {
        Self::start(move |seen| match seen.id() {
            Some(id) => match records.iter().find(|record| record["id"] == id) {
                Some(record) => Reply::new(200, record),
                None => Reply::new(404, json!({ "code": 5, "message": "Bug not found." })),
            },
            None => Reply::page(
                &records.iter().map(|record| record["id"].as_str().unwrap()).collect::<Vec<_>>(),
                "",
            ),
        })
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: TcpStream,
    log: &Mutex<Vec<Seen>>,
    answer: &dyn Fn(&Seen) -> Reply,
) -> std::io::Result<()> {
    let slot = {
        let mut log = log.lock().unwrap();
        log.push(Seen::default());
        log.len() - 1
    };
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    let seen = Seen { path, body: serde_json::from_slice(&body).unwrap_or_default() };
    log.lock().unwrap()[slot] = seen.clone();
    match answer(&seen) {
        Reply::Raw(text) => stream.write_all(text.as_bytes()),
        Reply::Silent => stream.read(&mut [0]).map(drop),
        Reply::Endless(bytes) => {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                stream.write_all(&vec![b' '; bytes])?;
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
