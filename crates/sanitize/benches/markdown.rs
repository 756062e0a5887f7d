//! Times the sanitizer beside a bare comrak parse, on the READMEs of the crates that Cargo has downloaded.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use fumehood_sanitize::{Kind, MAX_MARKDOWN_BYTES, Sanitizer};

fn main() {
    let sanitizer = Sanitizer::new().allow_link("github.com").unwrap().allow_relative_links();
    let readmes = readmes();
    let outputs: Vec<_> = readmes.iter().map(|text| sanitizer.markdown(text).unwrap()).collect();
    let fenced = outputs
        .iter()
        .filter(|safe| safe.findings().iter().any(|f| f.kind == Kind::Unverifiable))
        .count();
    println!("{} READMEs, of which {fenced} became one code block", readmes.len());

    let (clean, dirty): (Vec<_>, Vec<_>) =
        readmes.iter().zip(&outputs).partition(|(text, safe)| *text == safe.as_str());
    for (name, texts) in [
        ("clean as published", clean.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>()),
        ("clean once sanitized", outputs.iter().map(|safe| safe.as_str()).collect()),
        ("needs edits", dirty.iter().map(|(text, _)| text.as_str()).collect()),
    ] {
        let (mut ours, mut bare) = (f64::MAX, f64::MAX);
        for _ in 0..25 {
            ours = ours.min(seconds(|| {
                texts.iter().for_each(|text| drop(black_box(sanitizer.markdown(text))))
            }));
            bare = bare.min(seconds(|| texts.iter().for_each(|text| parse(text))));
        }
        let megabytes = texts.iter().map(|text| text.len()).sum::<usize>() as f64 / 1e6;
        let speeds = format!("{:.0} MB/s, comrak {:.0} MB/s", megabytes / ours, megabytes / bare);
        println!(
            "{name:22} {:3} files, {megabytes:.2} MB: {speeds}, {:.2}x",
            texts.len(),
            bare / ours
        );
    }

    println!("\n{:24} {:>10} {:>10} {:>6} {:>7}", "repeated", "100 kB", "1 MB", "growth", "comrak");
    let rising_ticks = |bytes: usize| {
        (1..(bytes * 2).isqrt()).map(|len| "`".repeat(len) + "a").collect::<String>() + " @a"
    };
    scale("rising backtick runs", &sanitizer, rising_ticks);
    for (open, close) in
        [("> ", ""), ("- ", ""), ("*a ", " a*"), ("[", "]"), ("[", "](a)"), ("![", "](a)")]
    {
        let nested = |bytes: usize| {
            let depth = bytes / (open.len() + close.len());
            format!("{}@a{}", open.repeat(depth), close.repeat(depth))
        };
        scale(&format!("nested {open:?} {close:?}"), &sanitizer, nested);
    }
    for unit in [
        "[",
        "]",
        "`",
        "` ``",
        "[a](",
        "[a]: ",
        "[a]: b\n",
        "[^a]:",
        "[^a]: b\n",
        "<",
        "<a b=\"",
        "<p>\n",
        "\\",
        "@",
        "@a ",
        "a@b.",
        "#1",
        "&a;",
        "&#8203;",
        "\u{202E}a",
        "http://",
        "www.",
        "//",
        "/a\n",
        "|a\n|-\n",
        "```\n",
        " ",
        "https://github.com/ ",
    ] {
        scale(&format!("{unit:?}"), &sanitizer, |bytes| unit.repeat(bytes / unit.len()));
    }

    let too_large = "[".repeat(MAX_MARKDOWN_BYTES + 1);
    println!(
        "\nrefusal past the limit: {:.1} µs",
        1e6 * seconds(|| assert!(sanitizer.markdown(&too_large).is_err()))
    );
}

fn scale(name: &str, sanitizer: &Sanitizer, make: impl Fn(usize) -> String) {
    let texts = [make(100_000), make(1_000_000)];
    let best = |run: &dyn Fn(&str)| {
        texts
            .each_ref()
            .map(|text| (0..3).map(|_| seconds(|| run(text))).fold(f64::MAX, f64::min) * 1e3)
    };
    let [small, large] = best(&|text| drop(black_box(sanitizer.markdown(text))));
    let [bare_small, bare_large] = best(&parse);
    println!(
        "{name:24} {small:7.1} ms {large:7.1} ms {:5.1}x {:6.1}x",
        large / small,
        bare_large / bare_small
    );
}

/// With GitHub's extensions, and no rendering.
fn parse(text: &str) {
    let mut options = comrak::Options::default();
    let extension = &mut options.extension;
    (extension.table, extension.footnotes, extension.autolink) = (true, true, true);
    (extension.strikethrough, extension.tasklist) = (true, true);
    black_box(comrak::parse_document(&comrak::Arena::new(), text, &options));
}

fn seconds(run: impl FnOnce()) -> f64 {
    let start = Instant::now();
    run();
    start.elapsed().as_secs_f64()
}

fn readmes() -> Vec<String> {
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
    let children = |directory: PathBuf| {
        directory.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let crates = children(home.join("registry/src")).flat_map(children);
    let mut readmes: Vec<_> = crates
        .filter_map(|directory| std::fs::read_to_string(directory.join("README.md")).ok())
        .collect();
    readmes.sort();
    readmes.dedup();
    assert!(readmes.len() >= 50, "too few READMEs under {}; run `cargo fetch`", home.display());
    readmes
}
