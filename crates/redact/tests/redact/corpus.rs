//! Real documents and code, as any machine that builds Rust has them, with tokens planted in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fastrand::Rng;
use fumehood_redact::Redactor;

use crate::samples;

/// A file and its text.
pub type Document = (PathBuf, String);

/// The directories of the crates that Cargo has unpacked, in order of name.
pub fn crate_directories() -> Vec<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo"))).expect("a home directory");
    entries(&home.join("registry/src")).iter().flat_map(|registry| entries(registry)).collect()
}

/// The text files under `directory`, in order of name, until they come to `limit` bytes.
pub fn documents(directory: &Path, limit: usize) -> Vec<Document> {
    let (mut unread, mut documents, mut total) = (vec![directory.to_owned()], Vec::new(), 0);
    while let Some(path) = unread.pop().filter(|_| total < limit) {
        if path.is_dir() {
            unread.extend(entries(&path).into_iter().rev());
        } else if let Ok(text) = fs::read_to_string(&path) {
            total += text.len();
            documents.push((path, text));
        }
    }
    documents
}

/// For each context, how many tokens were masked whole and how many were planted. A token goes
/// after the first line to end every `spacing` bytes.
pub fn recall(
    redactor: &Redactor,
    text: &str,
    spacing: usize,
) -> BTreeMap<&'static str, (usize, usize)> {
    let mut rng = Rng::with_seed(1);
    let (mut corpus, mut places, mut stock) = (String::new(), Vec::new(), Vec::new());
    let mut due = spacing;
    for line in text.split_inclusive('\n') {
        corpus.push_str(line);
        if corpus.len() < due {
            continue;
        }
        if stock.is_empty() {
            let tokens = samples::tokens(&mut rng);
            stock.extend(tokens.iter().flat_map(|token| samples::contexts(token, &mut rng)));
        }
        let planted = stock.pop().expect("it was just filled");
        let at = corpus.len() as u64;
        places.push((
            planted.context,
            at + planted.secret.start as u64..at + planted.secret.end as u64,
        ));
        corpus.extend([&planted.text, "\n"]);
        due = corpus.len() + spacing;
    }
    let findings = redactor.find(&corpus);
    let mut counts = BTreeMap::new();
    for (context, secret) in places {
        let next = findings.partition_point(|finding| finding.span().end < secret.end);
        let is_masked = findings.get(next).is_some_and(|it| it.span().start <= secret.start);
        let (masked, planted) = counts.entry(context).or_insert((0, 0));
        (*masked, *planted) = (*masked + usize::from(is_masked), *planted + 1);
    }
    counts
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap_or_else(|error| panic!("{directory:?}: {error}"));
    let mut paths: Vec<_> =
        entries.map(|entry| entry.expect("a readable directory").path()).collect();
    paths.sort();
    paths
}
