//! `fumehood redact`.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to run in, with `input` and `secrets` files.
fn folder(input: impl AsRef<[u8]>, secrets: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("input"), input).unwrap();
    fs::write(folder.path().join("secrets"), secrets).unwrap();
    folder
}

fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
    command.arg("redact").args(args.split_whitespace());
    command.env("KEY", "correct-horse").env("PIN", "1234").env_remove("UNSET");
    command
}

fn run(folder: &TempDir, args: &str) -> Output {
    command(args).current_dir(folder).output().unwrap()
}

#[track_caller]
fn stdout(folder: &TempDir, args: &str) -> String {
    let output = run(folder, args);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn refusal(folder: &TempDir, args: &str) -> String {
    let output = run(folder, args);
    assert_eq!((output.status.code(), &*output.stdout), (Some(125), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn values_and_tokens_are_masked_and_reported() {
    let token = format!("ghp_{}", "aB3".repeat(12));
    let folder = folder(format!("correct%2Dhorse {token}\n"), "");
    let out = stdout(&folder, "--env KEY --report report input");
    assert_eq!(out, "[REDACTED:KEY] [REDACTED:github-token]\n");
    let report = fs::read_to_string(folder.path().join("report")).unwrap();
    let lines: Vec<Value> = report.lines().map(|line| line.parse().unwrap()).collect();
    let line = |name, kind, encoding, start, end| json!({"version": 1, "name": name, "kind": kind, "encoding": encoding, "start": start, "end": end});
    let expected =
        [line("KEY", "value", "escaped", 0, 15), line("github-token", "token", "plain", 16, 56)];
    assert_eq!(lines, expected);
    assert_eq!(
        stdout(&folder, "--env KEY --no-patterns input"),
        format!("[REDACTED:KEY] {token}\n")
    );
}

#[test]
fn binary_input_passes_unchanged() {
    let bytes: Vec<u8> = (0..=255).cycle().take(200_000).collect();
    assert!(run(&folder(&bytes, ""), "--env KEY input").stdout == bytes);
}

#[test]
fn standard_input_is_filtered_as_it_comes() {
    let mut child =
        command("--env KEY").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    input.write_all(b"Password: correct").unwrap();
    let mut prompt = [0; 10];
    output.read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"Password: ");
    input.write_all(b"-horse").unwrap();
    drop(input);
    assert_eq!(std::io::read_to_string(output).unwrap(), "[REDACTED:KEY]");
    assert!(child.wait().unwrap().success());
}

#[test]
fn secrets_file_is_read_without_substitution_however_it_was_saved() {
    let secrets = "# comment\nA=pa$$w0rd$KEY\n\nexport B = 'it is ${KEY}' # note\nEMPTY=\n\
                   C=\"say \\\"hi\\\"\\tnow\"\nD=\"first line\nsecond line\"\nE=before-a#hash # note";
    let input =
        "pa$$w0rd$KEY|it is ${KEY}|say \"hi\"\tnow|first line\nsecond line|before-a#hash|before-a";
    let expected =
        ["A", "B", "C", "D", "E", "E"].map(|name| format!("[REDACTED:{name}]")).join("|");
    for saved in [secrets.to_owned(), format!("\u{feff}{}\r\n", secrets.replace('\n', "\r\n"))] {
        assert_eq!(stdout(&folder(input, saved), "--secrets-file secrets input"), expected);
    }
}

#[test]
fn bad_secrets_file_is_refused_by_line_without_quoting_it() {
    for (secrets, cause) in [
        (&b"A=long-enough\n\nhunter2-alone"[..], "line 3: expected NAME=VALUE"),
        (b"hunter2InBase64Alone==\n", "line 1: expected NAME=VALUE"),
        (b"A=\"hunter2-unclosed\nB=x", "line 1: the quote is never closed"),
        (b"A='hunter2'more", "line 1: there is text after the closing quote"),
        (b"#\nPIN=hunter2", "line 2: the value of PIN is under 8 bytes"),
        (b"hunter2 x=long-enough", "line 1: a name must be"),
        (b"\xff\xfeA\0=\0", "UTF-8"),
    ] {
        let message = refusal(&folder("text", secrets), "--secrets-file secrets input");
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn bad_arguments_are_refused_before_any_output() {
    let folder = folder("text", "");
    for (args, cause) in [
        ("--env UNSET input", "--env names UNSET, which is not set"),
        ("--env hunter2-expanded input", "--env names a variable, which is not set"),
        ("--env KEY=hunter2 input", "not NAME=VALUE"),
        ("--env PIN input", "the value of PIN is under 8 bytes"),
        ("--no-patterns input", "nothing to mask"),
        ("missing", "cannot read missing"),
        (".", "cannot read .: it is a folder"),
        ("--report ./input input", "would overwrite"),
    ] {
        let message = refusal(&folder, args);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(stdout(&folder, "input"), "text");
}

#[test]
fn token_given_in_place_of_a_name_is_not_repeated() {
    let id = format!("AKIA{}", "QWERTYUI".repeat(2));
    let message = refusal(&folder("text", ""), &format!("--env {id} input"));
    assert!(message.contains("--env names a variable, which is not set"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn report_does_not_overwrite_the_file_on_standard_input() {
    let folder = folder("text", "");
    let path = folder.path().join("input");
    let input = fs::File::open(&path).unwrap();
    let output = command("--report input").current_dir(&folder).stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert_eq!(fs::read_to_string(path).unwrap(), "text");
}

#[cfg(unix)]
#[test]
fn report_does_not_replace_an_input_under_another_name() {
    let folder = folder("text", "A=correct-horse");
    for input in ["input", "secrets"] {
        fs::hard_link(folder.path().join(input), folder.path().join(format!("{input}.link")))
            .unwrap();
        let message =
            refusal(&folder, &format!("--secrets-file secrets --report {input}.link input"));
        assert!(message.contains("which is an input"), "{message}");
    }
    assert_eq!(stdout(&folder, "--secrets-file secrets --no-patterns input"), "text");
}
