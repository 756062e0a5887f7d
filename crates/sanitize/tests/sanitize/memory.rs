//! Peak resident memory on input of the largest size. Each case runs in a process of its own.

use std::process::Command;

use fumehood_sanitize::{Kind, MAX_MARKDOWN_BYTES, Sanitizer};

const CASE_VARIABLE: &str = "FUMEHOOD_TEST_MEMORY_CASE";

/// A mode, then a start and how often it is repeated, then a unit that is repeated to the size limit.
type Case = (&'static str, (&'static str, usize), &'static str);

const NO_START: (&str, usize) = ("", 0);

/// Each strains another list or buffer.
const CASES: &[Case] = &[
    ("terminal", NO_START, "\0"),
    ("terminal", NO_START, "\x1b[31ma\x1b[0m\n"),
    ("title", ("` `` ", 1), "@ada-l "),
    ("markdown", NO_START, "@a\n"),
    ("markdown", NO_START, "#1 "),
    ("markdown", NO_START, "\n"),
    ("markdown", NO_START, "*a"),
    ("markdown", NO_START, "[a]: b\n"),
    ("markdown", NO_START, "<b>a</b>"),
    ("markdown", ("a|b\n-|-\n", 1), "|a"),
    ("markdown", ("```\n", 1), "\0"),
    ("markdown", ("`\0` ", 70_000), "`"),
    ("markdown", ("[a](b) ", 30_000), "words "),
];

/// The peak is measured from before the input is made, so it includes the input.
#[test]
fn peak_memory_is_at_most_twenty_times_the_input() {
    if let Ok(index) = std::env::var(CASE_VARIABLE) {
        return measure(CASES[index.parse::<usize>().unwrap()]);
    }
    for (index, case) in CASES.iter().enumerate() {
        let output = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "memory::peak_memory_is_at_most_twenty_times_the_input",
                "--nocapture",
            ])
            .env(CASE_VARIABLE, index.to_string())
            .output()
            .unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && report.contains("times"), "{case:?}: {report}");
        print!("{case:?}: {report}");
    }
}

fn measure((mode, (start, times), unit): Case) {
    let before = peak_bytes();
    let start = start.repeat(times);
    let mut input = unit.repeat((MAX_MARKDOWN_BYTES - start.len()) / unit.len());
    input.insert_str(0, &start);
    let sanitizer = Sanitizer::new();
    let findings = match mode {
        "terminal" => sanitizer.terminal(&input).findings().to_vec(),
        "title" => sanitizer.title(&input).findings().to_vec(),
        _ => sanitizer.markdown(&input).unwrap().findings().to_vec(),
    };
    let ratio = (peak_bytes() - before) as f64 / input.len() as f64;
    let fenced = findings.iter().any(|finding| finding.kind == Kind::Unverifiable);
    eprintln!("{ratio:.1} times{}", if fenced { ", as one code block" } else { "" });
    assert!(ratio <= 20.0);
}

fn peak_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() * 1024
}
