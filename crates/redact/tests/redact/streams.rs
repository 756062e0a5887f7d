//! What a stream holds back, and for how long.

use fastrand::Rng;
use fumehood_redact::{Redactor, Secret, Stream};

use crate::check::{knowing, streamed};
use crate::{hostile, samples};

const VALUE: &str = "q7Zp2m.Xw9Lk4Rt8vBn3Hs6Jd";

/// What each step shows. `None` is an idle release.
fn shown<const N: usize>(redactor: &Redactor, steps: [Option<&str>; N]) -> [String; N] {
    let mut stream = redactor.stream();
    steps.map(|step| {
        let mut out = Vec::new();
        match step {
            Some(text) => stream.push(text.as_bytes(), &mut out),
            None => stream.release(&mut out),
        }
        String::from_utf8(out).unwrap()
    })
}

#[test]
fn prompts_and_progress_dots_appear_at_once() {
    let steps = ["Password: ", ".", ".", ".", "\r[####  ] ", "Continue? [y/N]", "\n", "$ "];
    assert_eq!(shown(&knowing(VALUE).with_token_kinds(), steps.map(Some)), steps);
}

#[test]
fn finished_lines_appear_at_once() {
    let (redactor, mut rng) = (knowing(VALUE).with_token_kinds(), Rng::with_seed(9));
    let ends = [
        "q",
        "q7Z",
        "Lk4Rt8v",
        "\x1b[32mok\x1b[0m",
        "on http://localhost:3000",
        "sk-",
        "ghp_",
        "Password:",
        "- name: API_TOKEN",
        "token = x",
        "kind: Secret",
        "curl -u",
    ];
    let words = (1..200).map(|len| samples::alnum(&mut rng, len));
    for end in ends.map(String::from).into_iter().chain(words) {
        for line in [format!("ready {end}\n"), format!("{end}\r\n")] {
            assert_eq!(shown(&redactor, [Some(&line)]), [line]);
        }
    }
}

#[test]
fn possible_prefix_is_held_until_it_is_decided() {
    assert_eq!(shown(&knowing(VALUE), [Some("a q7Zp"), Some("!")]), ["a ", "q7Zp!"]);
    assert_eq!(shown(&Redactor::new(), [Some("a ghp_123"), Some(" ")]), ["a ", "ghp_123 "]);
}

#[test]
fn empty_redactor_holds_nothing() {
    assert_eq!(shown(&Redactor::empty(), [Some("a\\"), Some("ghp_")]), ["a\\", "ghp_"]);
}

#[test]
fn release_shows_what_was_held_and_masks_the_rest() {
    let steps = [Some("> q7Zp"), None, Some(&VALUE[4..]), Some(" ok\n")];
    assert_eq!(shown(&knowing(VALUE), steps).concat(), "> q7Zp[REDACTED:K] ok\n");
    assert_eq!(shown(&knowing(VALUE), [Some("q7"), None, None, Some("!")]), ["", "q7", "", "!"]);
}

#[test]
fn release_does_not_show_what_is_already_recognisable() {
    let token = format!("ghp_{}", samples::alnum(&mut Rng::with_seed(10), 36));
    let out = shown(&Redactor::new(), [Some(&token), None, Some("more"), None, Some(" ok\n")]);
    assert_eq!(out, ["", "[REDACTED:github-token]", "", "", " ok\n"]);
    let out = shown(&knowing(VALUE), [Some(&VALUE[..14]), None, Some(&VALUE[14..]), Some("\n")]);
    assert_eq!(out, ["", "[REDACTED:K]", "", "\n"]);
}

#[test]
fn value_added_while_a_stream_runs_is_masked_from_then_on() {
    let redactor = Redactor::empty();
    let (separate, mut out) = (redactor.with_token_kinds(), Vec::new());
    let mut stream = redactor.clone().stream();
    stream.push(b"hunter2! ", &mut out);
    redactor.add_secret(Secret::new("A", "hunter2!").unwrap());
    stream.push(b"hunter2! hunt", &mut out);
    redactor.add_secret(Secret::new("B", "huntsman").unwrap());
    stream.push(b"sman", &mut out);
    stream.finish(&mut out);
    assert_eq!(out, b"hunter2! [REDACTED:A] [REDACTED:B]");
    assert!(!separate.is_match("hunter2!"));
}

#[test]
fn spans_count_from_the_start_of_the_stream() {
    let text = format!("{}{VALUE}", "filler ".repeat(30_000));
    let (_, findings) = streamed(&knowing(VALUE), text.as_bytes().chunks(999));
    assert_eq!(findings.iter().map(|it| it.span()).collect::<Vec<_>>(), vec![210_000..210_025; 1]);
}

#[test]
fn hostile_input_is_linear_and_its_hold_back_is_bounded() {
    let redactor = knowing(VALUE).with_token_kinds();
    let endless = [
        "https://user:",
        "-----BEGIN PRIVATE KEY-----\n",
        "eyJhbGciOiJub25lIn0.",
        "xai-",
        "token=",
    ];
    let endless = endless.map(|start| (start, format!("{start}{}", "aB3".repeat(30_000))));
    // Quadratic work on any of these would take minutes.
    for (name, text) in hostile::texts(70_000, VALUE).into_iter().chain(endless) {
        let (mut stream, mut out) = (redactor.stream(), Vec::new());
        for piece in text.as_bytes().chunks(4099) {
            stream.push(piece, &mut out);
            assert!(stream.held() <= Stream::MAX_HELD, "{name}");
        }
        stream.finish(&mut out);
        assert!(out == *redactor.redact_bytes(text.as_bytes()), "{name}");
    }
}
