//! Recall, false hits, speed beside Kingfisher, start-up, memory and hostile input.
//!
//! Needs `kingfisher` on the path and the toolchain's `rust-docs` component. Arguments choose
//! sections: `start`, `recall`, `speed`, `peer`, `hostile`, `memory`.

#[path = "../tests/redact/corpus.rs"]
mod corpus;
#[path = "../tests/redact/hostile.rs"]
mod hostile;
#[path = "../tests/redact/samples.rs"]
#[expect(dead_code, reason = "only the tests read a token's kind")]
mod samples;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use corpus::Document;
use fastrand::Rng;
use fumehood_redact::{Redactor, Secret};

const MB: usize = 1_000_000;
const MEMORY_CHILD: &str = "memory-child";

fn main() {
    let sections: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if sections == [MEMORY_CHILD] {
        return stream_a_gigabyte();
    }
    let wants = |name: &str| sections.is_empty() || sections.iter().any(|it| it == name);
    if wants("start") {
        start_up();
    }
    let documents = documents();
    let text: String = documents.iter().map(|(_, text)| &**text).collect();
    println!("corpus: {} MB in {} files", text.len() / MB, documents.len());
    if wants("recall") {
        recall(&documents, &text);
    }
    let clean = speed(&redactor(10), &text);
    println!("token kinds and 10 values: {clean:.0} MB/s");
    if wants("speed") {
        println!("token kinds alone: {:.0} MB/s", speed(&Redactor::new(), &text));
        println!(
            "10 values alone: {:.0} MB/s",
            speed(&Redactor::empty().with_secrets(secrets(10)), &text)
        );
        let broker = Redactor::empty().with_secrets(secrets(1).map(Secret::whole_only));
        println!("one whole-only value alone: {:.0} MB/s", speed(&broker, &text));
        println!("token kinds and 1,000 values: {:.0} MB/s", speed(&redactor(1000), &text));
    }
    if wants("peer") {
        let peer = kingfisher_speed(&text);
        println!("Kingfisher: {peer:.0} MB/s; fumehood is {:.1}x as fast", clean / peer);
    }
    if wants("hostile") {
        for (name, text) in hostile::texts(MB, &values(10)[0]) {
            let speed = speed(&redactor(10), &text);
            println!("hostile, {name}: {speed:.0} MB/s, {:.1}x slower", clean / speed);
        }
    }
    if wants("memory") {
        let child = Command::new(env::current_exe().unwrap()).arg(MEMORY_CHILD).status();
        assert!(child.unwrap().success());
    }
}

/// Keys, and every fifth a password with punctuation and a space.
fn values(count: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(0);
    let mut word = |len| samples::alnum(&mut rng, len);
    let value = |at| {
        if at % 5 == 4 { format!("{}/&{} \"{}!", word(8), word(6), word(5)) } else { word(40) }
    };
    (0..count).map(value).collect()
}

fn secrets(count: usize) -> impl Iterator<Item = Secret> {
    values(count).into_iter().map(|value| Secret::new("KEY", value).unwrap())
}

fn redactor(values: usize) -> Redactor {
    Redactor::new().with_secrets(secrets(values))
}

/// Up to 1 MB of each unpacked crate, to 60 MB in all, then the toolchain's books and API pages.
fn documents() -> Vec<Document> {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let docs =
        PathBuf::from(String::from_utf8(sysroot).unwrap().trim()).join("share/doc/rust/html");
    let size = |documents: &[Document]| documents.iter().map(|(_, text)| text.len()).sum::<usize>();
    let mut documents = Vec::new();
    for folder in corpus::crate_folders() {
        if size(&documents) < 60 * MB {
            documents.extend(corpus::documents(&folder, MB));
        }
    }
    for book in ["book", "cargo", "reference", "rust-by-example", "rustc"] {
        documents.extend(corpus::documents(&docs.join(book), 6 * MB));
    }
    documents
        .extend(corpus::documents(&docs.join("std"), (100 * MB).saturating_sub(size(&documents))));
    assert!(size(&documents) >= 100 * MB, "the rust-docs component is needed");
    documents
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn best_of(runs: usize, mut work: impl FnMut()) -> f64 {
    (0..runs).map(|_| seconds(&mut work)).fold(f64::MAX, f64::min)
}

/// Megabytes a second through a stream, in 64 KiB writes, output included.
fn speed(redactor: &Redactor, text: &str) -> f64 {
    let mut out = Vec::new();
    let time = best_of(3, || {
        let mut stream = redactor.stream();
        for piece in text.as_bytes().chunks(64 * 1024) {
            stream.push(piece, &mut out);
            black_box(&mut out).clear();
        }
        stream.finish(&mut out);
    });
    text.len() as f64 / MB as f64 / time
}

/// Each time includes the first use, which is when values are indexed.
fn start_up() {
    let first_use = |redactor: Redactor| drop(black_box(redactor.redact("some text")));
    println!(
        "start, token kinds and 10 values, cold: {:.3} ms",
        1e3 * seconds(|| first_use(redactor(10)))
    );
    for count in [0, 2, 1000] {
        let time = best_of(9, || first_use(Redactor::empty().with_secrets(secrets(count))));
        println!("start, {count} values: {:.4} ms", 1e3 * time);
    }
}

fn recall(documents: &[Document], text: &str) {
    let redactor = Redactor::new();
    for (context, (masked, planted)) in corpus::recall(&redactor, text, 4000) {
        println!("masked whole {context}: {masked} of {planted}");
    }
    let mut hits = BTreeMap::new();
    for (path, text) in documents {
        for finding in redactor.find(text) {
            *hits.entry((finding.name().to_owned(), path)).or_insert(0) += 1;
        }
    }
    for ((name, path), count) in hits {
        println!("in the clean text: {count} {name} in {}", path.display());
    }
}

/// Scanning alone: the time for a folder with one short file is taken off.
fn kingfisher_speed(text: &str) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let [cache, empty, full] = ["cache", "empty", "full"].map(|name| folder.path().join(name));
    for (inputs, bytes) in [(&empty, &b"text"[..]), (&full, text.as_bytes())] {
        fs::create_dir(inputs).unwrap();
        for (number, piece) in bytes.chunks(MB).enumerate() {
            fs::write(inputs.join(format!("{number}.txt")), piece).unwrap();
        }
    }
    let scan = |inputs: &Path| {
        let mut command = Command::new("kingfisher");
        command.args([
            "scan",
            "--no-validate",
            "--no-update-check",
            "--jobs",
            "1",
            "--format",
            "jsonl",
        ]);
        command.arg("--rule-cache-dir").args([&cache, inputs]);
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        // 200 means that it found something.
        assert!(matches!(status.expect("kingfisher is needed").code(), Some(0 | 200)));
    };
    let start_up = best_of(4, || scan(&empty));
    println!("Kingfisher's start, with its rules cached: {:.0} ms", 1e3 * start_up);
    text.len() as f64 / MB as f64 / (best_of(3, || scan(&full)) - start_up)
}

/// Half is words and half is one endless token, with no line feed anywhere.
fn stream_a_gigabyte() {
    let (mut stream, mut out) = (redactor(10).stream(), Vec::new());
    for unit in ["some words and then ghp_", "aB3dE6gH"] {
        let piece = unit.repeat(64_000 / unit.len());
        for _ in 0..(500 * MB).div_ceil(piece.len()) {
            stream.push(piece.as_bytes(), &mut out);
            black_box(&mut out).clear();
        }
    }
    let status = fs::read_to_string("/proc/self/status").expect("this measurement needs Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    println!("peak memory of the process over 1 GB: {}", peak.trim());
}
