//! A git repository with a branch `main`, and a branch `change` that is checked out.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[derive(Clone)]
pub struct Repo(pub PathBuf);

impl Repo {
    pub fn new(directory: PathBuf, base_files: &[(&str, &str)]) -> Self {
        fs::create_dir(&directory).unwrap();
        let repo = Self(directory);
        repo.git(&["init", "--initial-branch=main"]);
        repo.commit(base_files);
        repo.git(&["switch", "--create", "change"]);
        repo
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            let path = self.0.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message=A change"]);
    }

    pub fn sha(&self, branch: &str) -> String {
        self.git(&["rev-parse", branch]).trim().into()
    }

    /// Each changed path, and its hunks unless it is binary.
    pub fn changes(&self, base: &str) -> Vec<(String, Option<String>)> {
        let range = format!("{base}...change");
        let names = self.git(&["diff", "--name-only", "-z", &range]);
        let diff = self.git(&["diff", &range]);
        let hunks = |file: &str| Some(file[file.find("\n@@")? + 1..].trim_end_matches('\n').into());
        names
            .split_terminator('\0')
            .map(String::from)
            .zip(diff.split("\ndiff --git").map(hunks))
            .collect()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.git_with_input(arguments, b"")).unwrap()
    }

    pub fn git_with_input(&self, arguments: &[&str], input: &[u8]) -> Vec<u8> {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&self.0);
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_PROTOCOL", "version=2");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = git.spawn().unwrap();
        git.stdin.take().unwrap().write_all(input).unwrap();
        let output = git.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }
}
