//! `read_file`, and the paths that the tools which read may be given.

use std::path::{Path, PathBuf};

use fumehood_contain::RelPath;
use fumehood_hood::{Files, Hood};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Result;
use super::text::{MAX_LINE_BYTES, Page, shortened};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// Absolute, or from the project's root.
    path: String,
    /// Counted from 1.
    first_line: Option<usize>,
    /// The last line to show.
    last_line: Option<usize>,
}

pub(super) struct Project {
    pub files: Files,
    root: PathBuf,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// All that commands can read.
    Sandbox,
    /// Only the project, whose author may want to hide something in it.
    UnderReview,
}

impl Project {
    pub fn whole(hood: &Hood) -> Self {
        let files = hood.files().max_bytes(MAX_FILE_BYTES);
        Self { files, root: hood.current_dir().into(), scope: Scope::Sandbox }
    }

    pub fn under_review(hood: &Hood) -> Self {
        Self { scope: Scope::UnderReview, ..Self::whole(hood) }
    }

    pub async fn read(&self, asked: Read) -> Result<String> {
        let text = self.text_of(&self.locate(&asked.path)?).await?;
        let wanted = asked.first_line.unwrap_or(1)..=asked.last_line.unwrap_or(usize::MAX);
        let mut page = Page::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(number, _)| wanted.contains(number))
        {
            if !page.add(format_args!("{number}\t{}", shortened(line, MAX_LINE_BYTES))) {
                return Ok(page.cut(&format!("go on with first_line {number}")));
            }
        }
        Ok(page.or(&format!("no such lines; the file has {}", text.lines().count())))
    }

    /// The path as replies show it: from the root if it is beneath that. The root itself is empty.
    pub fn locate(&self, named: &str) -> Result<PathBuf> {
        let path = Path::new(named).strip_prefix(&self.root).unwrap_or(Path::new(named));
        let path: PathBuf = path.iter().filter(|name| *name != ".").collect();
        let is_root = path.as_os_str().is_empty();
        if self.scope == Scope::UnderReview && !is_root && RelPath::new(&path).is_err() {
            return Err(format!("{named:?} is not in the project").into());
        }
        Ok(path)
    }

    pub async fn text_of(&self, path: &Path) -> Result<String> {
        let bytes = self.files.read(path).await?;
        if bytes.contains(&0) {
            return Err(
                format!("{path:?} is not text: it holds NUL bytes, as UTF-16 does too").into()
            );
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
