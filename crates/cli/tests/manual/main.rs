//! Every command and snippet in the README and the manual is run, or says what it needs.
//! CONTRIBUTING.md gives the rules.
#![cfg(target_os = "linux")]

mod blocks;
mod reader;

use std::process::Command;

use blocks::{Block, Mark, read, root};
use reader::Reader;

#[test]
fn every_block_is_run_or_marked() {
    let blocks = blocks::all();
    assert!(blocks.len() > 40);
    let faults =
        blocks.iter().filter_map(|block| Some(format!("{}: {}", block.place(), fault(block)?)));
    assert_none(faults);
}

#[test]
#[ignore = "needs user namespaces and unshare"]
fn shell_blocks_run() {
    let blocks: Vec<_> = blocks::all().into_iter().filter(is_run_here).collect();
    assert!(blocks.len() > 4);
    assert_none(blocks.iter().filter_map(|block| {
        Some(format!("{}: {}", block.place(), Reader::new().pastes(&block.code).err()?))
    }));
}

#[test]
fn policy_blocks_open() {
    let blocks: Vec<_> = blocks::all().into_iter().filter(is_policy).collect();
    assert!(!blocks.is_empty());
    assert_none(blocks.iter().filter_map(|block| {
        let policy = fumehood::Policy::from_toml(&block.code).and_then(|policy| policy.validate());
        Some(format!("{}: {}", block.place(), policy.err()?))
    }));
}

/// This also covers synopses, and commands that need a real service.
#[test]
fn every_option_shown_exists() {
    let mut faults = Vec::new();
    for block in
        blocks::all().iter().filter(|it| ["sh", "console", "text"].contains(&&*it.language))
    {
        for command in block.commands() {
            for call in command.split(" | ").filter_map(|part| part.strip_prefix("fumehood ")) {
                let unknown = unknown_options(call.split(" -- ").next().unwrap());
                faults.extend(unknown.iter().map(|option| format!("{}: {option}", block.place())));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn links_between_pages_lead_somewhere() {
    let mut faults = Vec::new();
    for page in blocks::pages().iter().filter(|page| !page.starts_with("crates/")) {
        let text = read(page);
        let prose: String = text.split('`').step_by(2).collect();
        for target in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            if !target.contains("://") && !root().join(page).with_file_name(target).exists() {
                faults.push(format!("{page}: {target}"));
            }
        }
    }
    assert_none(faults);
}

fn fault(block: &Block) -> Option<String> {
    match (block.language.as_str(), &block.mark) {
        (language, _) if language.starts_with("rust") && !is_doctest(block) => {
            Some("rustdoc does not compile it; list its page in tests/pages.rs".into())
        }
        (_, Some(Mark::RunBy(runners))) => not_run_by(block, runners),
        (_, Some(Mark::Needs)) | ("rust" | "sh" | "text" | "json", None) => None,
        _ if is_policy(block) => None,
        _ => Some("put `<!-- needs: WHAT -->` or `<!-- run by: NAME -->` above it".into()),
    }
}

/// A test must exist, and scripts must hold each command.
fn not_run_by(block: &Block, runners: &[String]) -> Option<String> {
    let (scripts, tests): (Vec<_>, Vec<_>) = runners.iter().partition(|name| name.contains('/'));
    let exists = |test| ["crates", "examples"].iter().any(|it| is_test(&root().join(it), test));
    if let Some(test) = tests.iter().find(|test| !exists(test)) {
        return Some(format!("there is no test {test}"));
    }
    let scripts: String = scripts.iter().map(read).collect();
    let wanted = match block.language.as_str() {
        _ if !tests.is_empty() => Vec::new(),
        "sh" | "console" => block.commands(),
        _ => vec![format!("/{}", block.page)],
    };
    let missing = wanted.into_iter().find(|text| !scripts.contains(text))?;
    Some(format!("{runners:?} do not hold `{missing}`"))
}

fn is_test(path: &std::path::Path, name: &str) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|entry| is_test(&entry.unwrap().path(), name)),
        Err(_) => {
            path.extension() == Some("rs".as_ref()) && read(path).contains(&format!("fn {name}("))
        }
    }
}

fn is_doctest(block: &Block) -> bool {
    let is_included = match block.page.strip_prefix("crates/") {
        Some(_) => read(block.page.replace("README.md", "src/lib.rs")).contains("../README.md"),
        None => read("tests/pages.rs").contains(&format!("\"../{}\"", block.page)),
    };
    is_included && !block.language.contains("ignore")
}

/// `scripts/figures` runs the blocks of the performance page.
fn is_run_here(block: &Block) -> bool {
    block.language == "sh" && block.mark.is_none() && block.page != "docs/performance.md"
}

fn is_policy(block: &Block) -> bool {
    block.language == "toml" && block.code.starts_with("version = ") && block.mark.is_none()
}

fn unknown_options(call: &str) -> Vec<String> {
    let help = |verbs: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_fumehood")).arg("help").args(verbs).output();
        output.ok().filter(|it| it.status.success()).map(|it| String::from_utf8(it.stdout).unwrap())
    };
    let words: Vec<_> = call.split([' ', '[', ']', '=']).filter(|word| !word.is_empty()).collect();
    let Some(help) = words.get(..2).and_then(help).or_else(|| help(&words[..1])) else {
        return vec![words[0].into()];
    };
    let known: Vec<_> = help.split([' ', '\n', '[']).collect();
    words
        .into_iter()
        .filter(|it| it.starts_with("--") && !known.contains(it))
        .map(String::from)
        .collect()
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
