//! A website of fixed files.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// A website on a loopback port of its own, and so with an origin of its own. Any origin may read
/// its replies. It serves until the process ends.
#[derive(Debug)]
pub struct Site {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Serves each `(path, content type, body)`.
    pub fn serve(files: &[(&str, &str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
        let address = listener.local_addr().expect("the listener has an address");
        let files: Arc<[[String; 3]]> =
            files.iter().map(|&file| <[&str; 3]>::from(file).map(str::to_owned)).collect();
        let site = Self { address, requests: Arc::default() };
        let requests = Arc::clone(&site.requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (files, requests) = (Arc::clone(&files), Arc::clone(&requests));
                // Browsers open spare connections and leave them idle.
                thread::spawn(move || answer(&stream, &files, &requests));
            }
        });
        site
    }

    /// `http://127.0.0.1:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The path and query of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().expect("no request panicked").clone()
    }
}

fn answer(
    mut stream: &TcpStream,
    files: &[[String; 3]],
    log: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    log.lock().expect("no request panicked").push(target.to_owned());
    let (status, kind, body) =
        match files.iter().find(|[path, ..]| target.split('?').next() == Some(path)) {
            Some([_, kind, body]) => ("200 OK", kind.as_str(), body.as_str()),
            None => ("404 Not Found", "text/plain", "not found"),
        };
    write!(
        stream,
        "HTTP/1.1 {status}\r\ncontent-type: {kind}; charset=utf-8\r\ncontent-length: {}\r\n\
         access-control-allow-origin: *\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}
