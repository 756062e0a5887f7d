//! Recall, false hits, speed beside Kingfisher, start-up, memory and hostile input.
//!
//! Needs Linux, `kingfisher` on the path and the toolchain's `rust-docs` component. Arguments choose
//! sections: `start`, `recall`, `tools`, `speed`, `peer`, `hostile`, `memory`.

#[path = "../tests/redact/corpus.rs"]
mod corpus;
#[path = "../tests/redact/hostile.rs"]
mod hostile;
#[path = "../tests/redact/samples.rs"]
#[expect(dead_code, reason = "only the tests read a token's kind")]
mod samples;
#[path = "../tests/redact/tool_output.rs"]
mod tool_output;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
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
    if wants("tools") {
        tools();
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
    for directory in corpus::crate_directories() {
        if size(&documents) < 60 * MB {
            documents.extend(corpus::documents(&directory, MB));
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

/// The processor time of this process and its finished children, which other work disturbs less
/// than it does the clock.
fn cpu_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this measurement needs Linux");
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    fields.skip(11).take(4).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// The best of three. Short work is repeated, since the kernel counts in hundredths of a second.
fn best_cpu_seconds(mut work: impl FnMut()) -> f64 {
    let mut best = f64::MAX;
    for _ in 0..3 {
        let (start, mut runs) = (cpu_seconds(), 0.0);
        while cpu_seconds() - start < 0.2 {
            work();
            runs += 1.0;
        }
        best = best.min((cpu_seconds() - start) / runs);
    }
    best
}

/// Megabytes a second through a stream, in 64 KiB writes, output included.
fn speed(redactor: &Redactor, text: &str) -> f64 {
    let mut out = Vec::new();
    let time = best_cpu_seconds(|| {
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
    for (path, text) in documents {
        for finding in redactor.find(text) {
            let line = text.as_bytes()[..finding.span().start as usize].split(|&it| it == b'\n');
            println!(
                "in the clean text: {} at {}:{}",
                finding.name(),
                path.display(),
                line.count()
            );
        }
    }
}

/// Ten samples of each kind of output. Kingfisher reports and does not mask, so a secret counts for
/// it if any finding touches the secret's lines.
fn tools() {
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(100));
    let mut samples: Vec<_> = (0..10).flat_map(|_| tool_output::samples(&mut rng)).collect();
    // Kingfisher passes over credentials for example hosts. The new name is as long as the old.
    samples.iter_mut().for_each(|sample| sample.text = sample.text.replace(".example", ".company"));
    let directory = tempfile::tempdir().unwrap();
    let [cache, inputs] = ["cache", "inputs"].map(|name| directory.path().join(name));
    fs::create_dir(&inputs).unwrap();
    for (number, sample) in samples.iter().enumerate() {
        fs::write(inputs.join(number.to_string()), &sample.text).unwrap();
    }
    let report = kingfisher(&cache, &inputs, &["--confidence", "low", "--no-dedup"]);
    let mut reported = vec![Vec::new(); samples.len()];
    for line in report.lines() {
        let finding = &line.parse::<serde_json::Value>().unwrap()["finding"];
        let Some(path) = finding["path"].as_str() else { continue };
        let number: usize = path.rsplit('/').next().unwrap().parse().unwrap();
        let first = finding["line"].as_u64().unwrap() as usize;
        reported[number]
            .push(first..=first + finding["snippet"].as_str().unwrap().matches('\n').count());
    }
    let (mut planted, mut masked, mut found, mut missed) = (0, 0, 0, BTreeMap::new());
    for (sample, reported) in samples.iter().zip(reported) {
        let line_of = |at: usize| sample.text[..at].matches('\n').count() + 1;
        let is_found = |secret: &&Range<usize>| {
            let (first, last) = (line_of(secret.start), line_of(secret.end));
            reported.iter().any(|lines| *lines.start() <= last && first <= *lines.end())
        };
        let count = sample.masked_by(&redactor);
        planted += sample.secrets.len();
        masked += count;
        found += sample.secrets.iter().filter(is_found).count();
        if count < sample.secrets.len() {
            *missed.entry(sample.name).or_insert(0) += sample.secrets.len() - count;
        }
    }
    println!("tools: {} kinds, {planted} secrets", samples.len() / 10);
    println!("tools: {masked} masked whole; missed: {missed:?}");
    println!("tools: Kingfisher reports {found}");
}

fn kingfisher(cache: &Path, inputs: &Path, options: &[&str]) -> String {
    let mut command = Command::new("kingfisher");
    command.args("scan --no-validate --no-update-check --jobs 1 --format jsonl".split(' '));
    command.args(options).arg("--rule-cache-dir").args([cache, inputs]);
    let output = command.output().expect("kingfisher is needed");
    // 200 means that it found something.
    assert!(matches!(output.status.code(), Some(0 | 200)), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Scanning alone: the time for a directory with one short file is taken off.
fn kingfisher_speed(text: &str) -> f64 {
    let directory = tempfile::tempdir().unwrap();
    let [cache, empty, full] = ["cache", "empty", "full"].map(|name| directory.path().join(name));
    for (inputs, bytes) in [(&empty, &b"text"[..]), (&full, text.as_bytes())] {
        fs::create_dir(inputs).unwrap();
        for (number, piece) in bytes.chunks(MB).enumerate() {
            fs::write(inputs.join(format!("{number}.txt")), piece).unwrap();
        }
    }
    let scan = |inputs| drop(kingfisher(&cache, inputs, &[]));
    let start_up = best_cpu_seconds(|| scan(&empty));
    println!("Kingfisher's start, with its rules cached: {:.0} ms", 1e3 * start_up);
    text.len() as f64 / MB as f64 / (best_cpu_seconds(|| scan(&full)) - start_up)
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
