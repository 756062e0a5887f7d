//! `fumehood frame`.

use std::process::{Command, Output};

use fumehood::frame::{Framer, parse};

fn frame(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    Command::new(env!("CARGO_BIN_EXE_fumehood"))
        .arg("frame")
        .args(args)
        .stdin(file.reopen().unwrap())
        .output()
        .unwrap()
}

fn printed(args: &[&str], input: &str) -> String {
    let output = frame(args, input);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_run_prints_one_frame_with_a_new_boundary() {
    let runs =
        ["a <s>\r\n", "\u{FEFF}a <s>\r\n"].map(|input| printed(&["--source", "web\npage"], input));
    let frames: Vec<_> = runs.iter().flat_map(|run| parse(run).unwrap()).collect();
    let [first, second] = &frames[..] else { panic!("{runs:?}") };
    assert_ne!(first.boundary, second.boundary);
    assert_eq!(first.attribution, [("source", "web\npage".to_owned().into())]);
    assert_eq!([*first.body.danger_raw(), *second.body.danger_raw()], ["a <·s>\r\n"; 2]);
}

#[test]
fn max_bytes_caps_the_whole_output() {
    let text =
        printed(&["--source", "log", "--datamark", "--max-bytes", "250"], &"a word ".repeat(100));
    assert!(
        (245..=250).contains(&text.len()) && text.ends_with("Raise --max-bytes for the rest.\n"),
        "{text}"
    );
    assert!(parse(&text).unwrap()[0].body.danger_raw().starts_with("ˆaˆwordˆ"));

    let refused = frame(&["--source", "log", "--max-bytes", "20"], "text");
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(125), 0));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--max-bytes is too small"));
}

#[test]
fn the_preamble_is_printed_on_request() {
    assert_eq!(printed(&["--preamble"], "").trim_end(), Framer::new().unwrap().preamble());
}

#[test]
fn frame_gives_the_offset_of_invalid_utf8() {
    let output = frame(&["--source", "a"], b"ab\xff");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(125), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("invalid byte at offset 2"));
}

#[cfg(unix)]
#[test]
fn a_source_with_invalid_utf8_gives_the_offset() {
    use std::os::unix::ffi::OsStrExt;

    let output = Command::new(env!("CARGO_BIN_EXE_fumehood"))
        .args(["frame", "--source"])
        .arg(std::ffi::OsStr::from_bytes(b"ab\xff"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(125));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains("--source is not UTF-8: invalid byte at offset 2"), "{message}");
}
