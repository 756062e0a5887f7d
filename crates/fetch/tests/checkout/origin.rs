//! A repository, and a server that offers it over git's HTTP protocol.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fumehood_fetch::checkout::{Checkout, CheckoutError, CommitId, Limits, Repository, Source};
use tempfile::TempDir;

pub struct Origin(TempDir);

impl Origin {
    pub fn new() -> Self {
        let origin = Self(TempDir::new().unwrap());
        fs::create_dir(origin.path("")).unwrap();
        fs::create_dir(origin.scratch()).unwrap();
        origin.git(&["init", "--initial-branch=main"], "");
        origin
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("repo").join(name)
    }

    pub fn scratch(&self) -> PathBuf {
        self.0.path().join("scratch")
    }

    pub fn leftovers(&self) -> usize {
        fs::read_dir(self.scratch()).unwrap().count()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn git(&self, arguments: &[&str], input: &str) -> String {
        String::from_utf8(git(&self.path(""), arguments, input.as_bytes())).unwrap().trim().into()
    }

    pub fn commit(&self) -> CommitId {
        self.git(&["add", "--all"], "");
        self.commit_tree(&self.git(&["write-tree"], ""))
    }

    pub fn commit_tree(&self, tree: &str) -> CommitId {
        let parent = self.git(&["for-each-ref", "--format=%(objectname)", "refs/heads/main"], "");
        let parent = if parent.is_empty() { vec![] } else { vec!["-p", &parent] };
        let commit = self.git(&[&["commit-tree", tree][..], &parent].concat(), "A change");
        self.git(&["update-ref", "refs/heads/main", &commit], "");
        commit.parse().unwrap()
    }

    /// Serves the repository to requests whose head passes `admit`.
    pub fn serve(&self, admit: impl Fn(&str) -> bool + Send + 'static) -> Source {
        let directory = self.path("");
        server(move |head, body, stream| {
            if !admit(head) {
                return reply(stream, "401 Unauthorized", "text/plain", b"");
            }
            let (kind, option) = match head.starts_with("GET") {
                true => ("advertisement", "--advertise-refs"),
                false => ("result", "--no-strict"),
            };
            let pack = git(&directory, &["upload-pack", "--stateless-rpc", option, "."], body);
            reply(stream, "200 OK", &format!("application/x-git-upload-pack-{kind}"), &pack);
        })
    }

    pub async fn open(&self, source: Source, limits: Limits) -> Repository {
        Repository::new(source, self.scratch(), limits).await.unwrap()
    }

    pub async fn check_out(
        &self,
        source: Source,
        limits: Limits,
    ) -> Result<Checkout, CheckoutError> {
        let repository = self.open(source, limits).await;
        let commit = repository.fetch_default().await?;
        repository.check_out(&commit).await
    }
}

/// Calls `answer` with each request's head and body.
pub fn server(answer: impl Fn(&str, &[u8], &TcpStream) + Send + 'static) -> Source {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/repo.git", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut reader, mut head) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            answer(&head, &body, &stream);
        }
    });
    Source::danger_loopback(&url).unwrap()
}

pub fn reply(mut stream: &TcpStream, status: &str, kind: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n");
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
}

fn git(directory: &Path, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_PROTOCOL", "version=2").current_dir(directory);
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]).args(arguments);
    let mut git =
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(input).unwrap();
    git.wait_with_output().unwrap().stdout
}
