//! Finds the manual's code blocks, and the comment above each that says how it is checked.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Block {
    /// From the repository's root.
    pub page: String,
    pub line: usize,
    /// What follows the opening fence, such as `sh` or `rust,no_run`.
    pub language: String,
    pub code: String,
    pub mark: Option<Mark>,
}

#[derive(Debug)]
pub enum Mark {
    /// `<!-- needs: a real service -->`
    Needs,
    /// `<!-- run by: a_test, a/script -->`
    RunBy(Vec<String>),
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(&path)).unwrap_or_else(|_| panic!("no {:?}", path.as_ref()))
}

pub fn pages() -> Vec<String> {
    let list = |directory: &'static str| {
        let entries = fs::read_dir(root().join(directory)).unwrap();
        entries.map(move |entry| format!("{directory}{}", entry.unwrap().file_name().display()))
    };
    let directories = list("crates/").chain(list("examples/")).chain(["python".to_owned()]);
    let readmes = directories.map(|directory| directory + "/README.md");
    list("").chain(list("docs/")).chain(readmes).filter(|path| path.ends_with(".md")).collect()
}

pub fn all() -> Vec<Block> {
    pages().iter().flat_map(|page| of_page(page)).collect()
}

fn of_page(page: &str) -> Vec<Block> {
    let text = read(page);
    let (mut lines, mut above, mut blocks) = (text.lines().zip(1..), "", Vec::new());
    while let Some((text, line)) = lines.next() {
        if let Some(language) = text.trim_start().strip_prefix("```") {
            let inside = lines.by_ref().take_while(|(text, _)| text.trim() != "```");
            let code = inside.map(|(text, _)| format!("{text}\n")).collect();
            let (page, language) = (page.into(), language.into());
            blocks.push(Block { page, line, language, code, mark: Mark::parse(above) });
        }
        above = text;
    }
    blocks
}

impl Block {
    pub fn place(&self) -> String {
        format!("{}:{}", self.page, self.line)
    }

    /// The commands, without prompts, comments and line continuations.
    pub fn commands(&self) -> Vec<String> {
        let code = self.code.replace("\\\n", "");
        let typed = code.lines().filter_map(|line| match self.language.as_str() {
            "console" => line.strip_prefix("$ "),
            _ => Some(line),
        });
        let bare = typed.map(|line| line.split(" # ").next().unwrap().trim());
        bare.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
    }
}

impl Mark {
    fn parse(line: &str) -> Option<Self> {
        match line.trim().strip_prefix("<!-- ")?.strip_suffix(" -->")?.split_once(": ")? {
            ("needs", _) => Some(Self::Needs),
            ("run by", names) => Some(Self::RunBy(names.split(", ").map(String::from).collect())),
            _ => None,
        }
    }
}
