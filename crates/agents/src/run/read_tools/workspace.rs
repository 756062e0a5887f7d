//! Reading, listing and searching one directory through the sandbox's own view of it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use fumehood_contain::RelPath;
use globset::GlobBuilder;
use regex::RegexBuilder;
use serde::Deserialize;

use fumehood_hood::Files;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Codex cuts the middle out of a longer result, where this says how to go on.
const MAX_REPLY_BYTES: usize = 32 << 10;
const MAX_LINE_CHARS: usize = 2000;
const MAX_FILES: usize = 500_000;
const MAX_REGEX_BYTES: usize = 1 << 20;

pub(super) struct Workspace {
    files: Files,
    root: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    path: String,
    first_line: Option<usize>,
    last_line: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    path: Option<String>,
    glob: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

/// Lines up to the cap, and then a note of where they stopped.
#[derive(Default)]
struct Reply(String);

impl Workspace {
    pub fn new(files: Files, root: String) -> Self {
        Self { files: files.max_bytes(MAX_FILE_BYTES), root: root.into() }
    }

    pub async fn read(&self, asked: Read) -> Result<String, String> {
        let text = self.text_of(&self.beneath_root(&asked.path)?).await?;
        let wanted = asked.first_line.unwrap_or(1)..=asked.last_line.unwrap_or(usize::MAX);
        let mut reply = Reply::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(number, _)| wanted.contains(number))
        {
            if !reply.add(format_args!("{number}\t{}", shortened(line))) {
                return Ok(reply.cut(&format!("go on with first_line {number}")));
            }
        }
        Ok(reply.or("no lines"))
    }

    pub async fn list(&self, asked: List) -> Result<String, String> {
        let mut reply = Reply::default();
        for path in self.walk(asked.path, asked.glob).await? {
            if !reply.add(format_args!("{}", path.display())) {
                return Ok(reply.cut("narrow it with path or glob"));
            }
        }
        Ok(reply.or("no files"))
    }

    pub async fn search(&self, asked: Search) -> Result<String, String> {
        let pattern = RegexBuilder::new(&asked.pattern).size_limit(MAX_REGEX_BYTES).build();
        let pattern = pattern.map_err(|error| error.to_string())?;
        let mut reply = Reply::default();
        for path in self.walk(asked.path, asked.glob).await? {
            // The text is redacted before it is matched, so a pattern cannot test guesses at a secret.
            let Ok(text) = self.text_of(&path).await else { continue };
            for (number, line) in (1..).zip(text.lines()).filter(|(_, it)| pattern.is_match(it)) {
                if !reply.add(format_args!("{}:{number}:{}", path.display(), shortened(line))) {
                    return Ok(reply.cut("narrow it with pattern, path or glob"));
                }
            }
        }
        Ok(reply.or("no matches"))
    }

    fn beneath_root(&self, path: &str) -> Result<PathBuf, String> {
        let relative = Path::new(path).strip_prefix(&self.root).unwrap_or(Path::new(path));
        if relative.iter().all(|name| name == ".") {
            return Ok(PathBuf::new());
        }
        let checked = RelPath::new(relative).map_err(|_| format!("{path:?} is not in the project"));
        Ok(checked?.as_path().into())
    }

    async fn text_of(&self, path: &Path) -> Result<String, String> {
        let bytes = self.files.read(self.root.join(path)).await.map_err(|why| why.to_string())?;
        if bytes.contains(&0) {
            return Err(format!("{path:?} is not text"));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The files at or beneath `start`, in order. It enters neither a symlink nor `.git`.
    async fn walk(
        &self,
        start: Option<String>,
        glob: Option<String>,
    ) -> Result<Vec<PathBuf>, String> {
        let start = self.beneath_root(start.as_deref().unwrap_or("."))?;
        let glob = GlobBuilder::new(glob.as_deref().unwrap_or("*")).build();
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        let (mut found, mut directories, mut seen) = (Vec::new(), vec![start.clone()], 0);
        while let Some(directory) = directories.pop() {
            let entries = match self.files.list(self.root.join(&directory)).await {
                Ok(entries) => entries,
                Err(_) if directory == start => {
                    return self.text_of(&start).await.map(|_| vec![start]);
                }
                Err(_) => continue,
            };
            seen += entries.len();
            if seen > MAX_FILES {
                return Err(format!("there are over {MAX_FILES} files; narrow it with path"));
            }
            for entry in entries.into_iter().filter(|entry| entry.name != ".git") {
                let path = directory.join(&entry.name);
                let from_start = path.strip_prefix(&start).unwrap_or(&path);
                if entry.is_dir {
                    directories.push(path);
                } else if [&path, from_start, entry.name.as_ref()]
                    .iter()
                    .any(|it| glob.is_match(it))
                {
                    found.push(path);
                }
            }
        }
        found.sort();
        Ok(found)
    }
}

impl Reply {
    fn add(&mut self, line: std::fmt::Arguments<'_>) -> bool {
        self.0.len() < MAX_REPLY_BYTES && writeln!(self.0, "{line}").is_ok()
    }

    fn cut(self, advice: &str) -> String {
        format!("{}[there is more: {advice}]", self.0)
    }

    fn or(self, nothing: &str) -> String {
        if self.0.is_empty() { format!("[{nothing}]") } else { self.0 }
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{}[{} more bytes]", &line[..end], line.len() - end),
        None => line.into(),
    }
}
