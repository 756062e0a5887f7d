//! `fumehood redact`.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A directory to run in, with `input` and `secrets` files.
fn directory(input: impl AsRef<[u8]>, secrets: impl AsRef<[u8]>) -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("input"), input).unwrap();
    fs::write(directory.path().join("secrets"), secrets).unwrap();
    directory
}

fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
    command.arg("redact").args(args.split_whitespace());
    command.env("KEY", "correct-horse").env("PIN", "1234").env_remove("UNSET");
    command
}

fn run(directory: &TempDir, args: &str) -> Output {
    command(args).current_dir(directory).output().unwrap()
}

#[track_caller]
fn stdout(directory: &TempDir, args: &str) -> String {
    let output = run(directory, args);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn refusal(directory: &TempDir, args: &str) -> String {
    let output = run(directory, args);
    assert_eq!((output.status.code(), &*output.stdout), (Some(125), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn values_and_tokens_are_masked_and_reported() {
    let token = format!("ghp_{}", "aB3".repeat(12));
    let directory = directory(format!("correct%2Dhorse {token}\n"), "");
    let out = stdout(&directory, "--env KEY --report report input");
    assert_eq!(out, "[REDACTED:KEY] [REDACTED:github-token]\n");
    let report = fs::read_to_string(directory.path().join("report")).unwrap();
    let lines: Vec<Value> = report.lines().map(|line| line.parse().unwrap()).collect();
    let line = |name, kind, encoding, start, end| json!({"version": 1, "name": name, "kind": kind, "encoding": encoding, "start": start, "end": end});
    let expected =
        [line("KEY", "value", "escaped", 0, 15), line("github-token", "token", "plain", 16, 56)];
    assert_eq!(lines, expected);
    assert_eq!(
        stdout(&directory, "--env KEY --no-patterns input"),
        format!("[REDACTED:KEY] {token}\n")
    );
}

#[test]
fn binary_input_passes_unchanged() {
    let bytes: Vec<u8> = (0..=255).cycle().take(200_000).collect();
    assert!(run(&directory(&bytes, ""), "--env KEY input").stdout == bytes);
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
        assert_eq!(stdout(&directory(input, saved), "--secrets-file secrets input"), expected);
    }
}

#[test]
fn ordinary_dotenv_has_its_secrets_masked_and_not_its_settings() {
    let secrets = "PORT=3000\nNODE_ENV=development\nDB_PASSWORD=swordfish\n\
                   DATABASE_URL=postgres://app:correct-horse@database.example/app\n";
    let input = "development on 3000 at database.example: swordfish, correct-horse";
    let expected =
        "development on 3000 at database.example: [REDACTED:DB_PASSWORD], [REDACTED:DATABASE_URL]";
    for saved in [secrets.into(), utf16(&format!("\u{feff}{secrets}"), u16::to_le_bytes)] {
        assert_eq!(stdout(&directory(input, saved), "--secrets-file secrets input"), expected);
    }
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn utf16_with_a_byte_order_mark_is_masked_and_written_as_utf8() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let input = utf16("\u{feff}é correct-horse\r\nDB_PASSWORD=hunter2\r\n", bytes_of);
        let out = stdout(&directory(input, ""), "--env KEY input");
        assert_eq!(out, "é [REDACTED:KEY]\r\nDB_PASSWORD=[REDACTED:password]\r\n");
    }
}

#[test]
fn sanitizing_what_was_redacted_puts_no_secret_back_together() {
    let body = "Xk9fLw7Rz4pB2mQv8sT1Hn6Jd3Yc5Ga0EuWi";
    let (head, tail) = body.split_at(18);
    let splitters =
        ["\0", "\x01", "\u{85}", "\u{200b}", "\x1bc", "\x1bPq\x1b\\", "<!-- -->", "<sub>"];
    let mut inputs = splitters.map(|it| format!("ghp_{head}{it}{tail}\n").into_bytes()).to_vec();
    inputs.push(utf16(&format!("ghp_{body}\nDB_PASSWORD={body}\n"), u16::to_le_bytes));
    for input in inputs {
        let directory = directory(&input, "");
        fs::write(directory.path().join("redacted"), run(&directory, "input").stdout).unwrap();
        for mode in ["markdown", "title", "terminal"] {
            let mut sanitize = Command::new(env!("CARGO_BIN_EXE_fumehood"));
            sanitize.args(["sanitize", "--as", mode, "redacted"]).current_dir(&directory);
            let output = sanitize.output().unwrap();
            let out = String::from_utf8_lossy(&output.stdout);
            assert!(!out.contains(body), "{mode}: {}", input.escape_ascii());
            assert!(output.status.success(), "{output:?}");
        }
    }
}

#[test]
fn bad_secrets_file_is_refused_by_line_without_quoting_it() {
    for (secrets, cause) in [
        (&b"A=long-enough\n\nhunter2-alone"[..], "line 3: expected NAME=VALUE"),
        (b"hunter2InBase64Alone==\n", "line 1: expected NAME=VALUE"),
        (b"A=\"hunter2-unclosed\nB=x", "line 1: the quote is never closed"),
        (b"A='hunter2'more", "line 1: there is text after the closing quote"),
        (b"#\nDB_PASS=hunter2", "line 2: the value of DB_PASS is under 8 bytes"),
        (b"hunter2 x=long-enough", "line 1: a name must be"),
        (b"A=hunter2-\xe9", "UTF-8"),
    ] {
        let message = refusal(&directory("text", secrets), "--secrets-file secrets input");
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn bad_arguments_are_refused_before_any_output() {
    let directory = directory("text", "");
    for (args, cause) in [
        ("--env UNSET input", "--env names UNSET, which is not set"),
        ("--env hunter2-expanded input", "--env names a variable, which is not set"),
        ("--env KEY=hunter2 input", "not NAME=VALUE"),
        ("--env PIN input", "the value of PIN is under 8 bytes"),
        ("--no-patterns input", "nothing to mask"),
        ("missing", "cannot read missing"),
        (".", "cannot read .: it is a directory"),
        ("--report ./input input", "would overwrite"),
    ] {
        let message = refusal(&directory, args);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(stdout(&directory, "input"), "text");
}

#[test]
fn token_given_in_place_of_a_name_is_not_repeated() {
    let id = format!("AKIA{}", "QWERTYUI".repeat(2));
    let message = refusal(&directory("text", ""), &format!("--env {id} input"));
    assert!(message.contains("--env names a variable, which is not set"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn report_does_not_overwrite_the_file_on_standard_input() {
    let directory = directory("text", "");
    let path = directory.path().join("input");
    let input = fs::File::open(&path).unwrap();
    let output = command("--report input").current_dir(&directory).stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert_eq!(fs::read_to_string(path).unwrap(), "text");
}

#[cfg(unix)]
#[test]
fn report_does_not_replace_an_input_under_another_name() {
    let directory = directory("text", "A=correct-horse");
    for input in ["input", "secrets"] {
        fs::hard_link(directory.path().join(input), directory.path().join(format!("{input}.link")))
            .unwrap();
        let message =
            refusal(&directory, &format!("--secrets-file secrets --report {input}.link input"));
        assert!(message.contains("which is an input"), "{message}");
    }
    assert_eq!(stdout(&directory, "--secrets-file secrets --no-patterns input"), "text");
}
