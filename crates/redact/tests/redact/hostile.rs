//! Input made to be slow.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;

use crate::samples;

/// Named texts of about `len` bytes each. `value` is a known value.
pub fn texts(len: usize, value: &str) -> Vec<(&'static str, String)> {
    let mut rng = Rng::with_seed(2);
    let noise: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
    let token = format!("ghp_{} ", samples::alnum(&mut rng, 36));
    let repeated = [
        ("`eyJ`", "eyJ"),
        ("`eyJh-`", "eyJh-"),
        ("`eyJh` in base64", &STANDARD.encode("eyJheyJheyJh")),
        ("`ghp_`", "ghp_"),
        ("`glpat-`", "glpat-"),
        ("`sk-`", "sk-"),
        ("`AKIA`", "AKIA"),
        ("`cio`", "cio"),
        ("`://a:`", "://a:"),
        ("BEGIN lines", "-----BEGIN PRIVATE KEY-----\n"),
        ("`token=`", "token="),
        ("`key`", "key"),
        ("assignments with nothing between them", &format!("token={}", &value[..5])),
        ("quoted passwords", "password=\"a1\\\""),
        ("`curl`", "curl "),
        ("`mysqld`", "mysqld "),
        ("cookie headers", "cookie:a=b;"),
        ("`kind: Secret`", "kind: Secret\n"),
        ("NULs", "\0"),
        ("UTF-16", "a\0"),
        ("whole tokens", &token),
        ("a value's first 11 bytes", &format!("{} ", &value[..11])),
        ("a whole value", &format!("{value} ")),
        ("one letter", "a"),
        ("line feeds", "\n"),
        ("one letter a line", "a\n"),
        ("backslashes", "\\"),
        ("percent escapes", "%41"),
        ("entities", "&#65;"),
        ("colour codes", "\x1b[0m"),
        ("a colour for each letter", "a\x1b[31m"),
        ("invisible characters", "a\u{200b}"),
    ];
    let mut texts = repeated.map(|(name, unit)| (name, unit.repeat(len / unit.len()))).to_vec();
    let base64 = STANDARD.encode(&noise[..len / 4 * 3]);
    texts.push(("wrapped base64", samples::wrap(&base64, 76, "\n")));
    texts.push(("base64", base64));
    texts.push(("hex", samples::hex(&noise[..len / 2])));
    texts
}
