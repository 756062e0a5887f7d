//! `fumehood sanitize`.

use std::io::{Seek, Write};
use std::process::Command;

/// Standard output, or else standard error after a failure of fumehood's own.
fn sanitize(args: &[&str], input: impl AsRef<[u8]>) -> Result<String, String> {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_fumehood"))
        .arg("sanitize")
        .args(args)
        .stdin(stdin)
        .output()
        .unwrap();
    match (output.status.code(), &output.stdout[..], &output.stderr[..]) {
        (Some(0), _, []) => Ok(String::from_utf8(output.stdout).unwrap()),
        (Some(125), [], _) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

#[test]
fn each_mode_filters_standard_input() {
    let input = "<b> @ada\n\x1b[2J\n";
    assert_eq!(sanitize(&[], input).unwrap(), "&lt;b> `@ada`\n\n");
    assert_eq!(sanitize(&["--as", "title", "-"], input).unwrap(), "<b> `@ada`\n");
    assert_eq!(sanitize(&["--as", "terminal"], input).unwrap(), "<b> @ada\n⟨U+001B⟩[2J\n");
    assert_eq!(sanitize(&["--as", "title", "--max-chars", "3"], input).unwrap(), "<b…");
}

#[test]
fn flags_keep_links_and_references_live() {
    let input = "https://a.example https://b.example [c](#d) #1";
    let flags = [
        "--allow-link",
        "a.example",
        "--allow-link",
        "b.example",
        "--allow-relative-links",
        "--allow-references",
    ];
    assert_eq!(sanitize(&flags, input).unwrap(), input);
    assert_eq!(
        sanitize(&flags[..2], input).unwrap(),
        "https://a.example `https://b.example` c (`#d`) `#1`"
    );
    assert!(
        sanitize(&["--allow-link", "*"], input).unwrap_err().contains("\"*\" is not a link rule")
    );
}

#[test]
fn the_report_gives_places_and_never_replaces_the_input() {
    let directory = tempfile::tempdir().unwrap();
    let [input, report] = ["in.md", "report.jsonl"]
        .map(|name| directory.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&input, "é\nThanks @ada").unwrap();
    assert_eq!(
        sanitize(&["--report", &input, &input], "").unwrap_err(),
        "fumehood: --report would overwrite the input\n"
    );
    assert_eq!(sanitize(&["--report", &report, &input], "").unwrap(), "é\nThanks `@ada`");
    assert_eq!(
        std::fs::read_to_string(report).unwrap(),
        "{\"version\":1,\"kind\":\"mention\",\"action\":\"disarmed\",\"line\":2,\"column\":8,\"start\":10,\"end\":14}\n"
    );
}

#[test]
fn sanitize_gives_the_offset_of_invalid_utf8() {
    let expected = "fumehood: standard input is not UTF-8: invalid byte at offset 3; convert it to UTF-8 first\n";
    assert_eq!(sanitize(&[], b"caf\xe9!").unwrap_err(), expected);
}

#[test]
fn a_missing_or_oversized_input_is_named() {
    assert!(
        sanitize(&["no-such-file.md"], "")
            .unwrap_err()
            .starts_with("fumehood: cannot read no-such-file.md: ")
    );
    assert!(
        sanitize(&[], vec![b'['; 5 << 20])
            .unwrap_err()
            .contains("standard input is over the limit of 4 MiB")
    );
}

#[cfg(unix)]
#[test]
fn the_report_never_replaces_redirected_input() {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, "@ada").unwrap();
    for file in [None, Some("-")] {
        let output = Command::new(env!("CARGO_BIN_EXE_fumehood"))
            .args(["sanitize", "--report"])
            .arg(input.path())
            .args(file)
            .stdin(input.reopen().unwrap())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert_eq!(output.stderr, b"fumehood: --report would overwrite the input\n");
        assert_eq!(std::fs::read_to_string(&input).unwrap(), "@ada");
    }
}

#[cfg(unix)]
#[test]
fn a_link_rule_with_invalid_utf8_gives_the_offset() {
    use std::os::unix::ffi::OsStrExt;

    let output = Command::new(env!("CARGO_BIN_EXE_fumehood"))
        .args(["sanitize", "--allow-link"])
        .arg(std::ffi::OsStr::from_bytes(b"caf\xe9.example"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(125));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains("--allow-link is not UTF-8: invalid byte at offset 3"), "{message}");
}
