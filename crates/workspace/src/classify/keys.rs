//! The names of key files. Case is ignored, because some file systems ignore it.

use std::ffi::OsStr;

use super::{Class, Danger, Kind, fold};

const KEY: Danger = Danger { class: Class::Key, because: "it usually holds keys" };
pub(crate) const HAS_KEY: Danger = Danger { class: Class::Key, because: "it holds a key" };

#[rustfmt::skip]
const FILES: &[&str] = &[
    ".flaskenv", ".git-credentials", ".netrc", "_netrc", ".npmrc", ".pgpass", ".pypirc", ".vault-token",
    ".my.cnf", ".s3cfg", ".secrets", ".terraformrc", "credentials.tfrc.json", "master.key",
    "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_rsa",
];
const DIRECTORIES: &[&str] = &[".aws", ".gnupg", ".ssh"];
/// Each counts alone, and with a variant after it, as in `.env.local` or `.env-prod`.
const STEMS: &[&str] = &[".env", ".envrc", ".dev.vars"];
/// Test keys and settings with no key in them have these too, and are then committed.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    ".env", ".env.local", ".envrc", ".key", ".jks", ".keystore", ".p12", ".pfx", ".ppk", ".tfvars", ".tfvars.json",
];
/// A name with one of these among its words is there to be read.
const EXAMPLE_WORDS: &[&str] = &["example", "sample", "template"];
/// As in `.env.dist` and `jwt.pub.key`. A word such as `public` in `.env.public` promises less.
const EXAMPLE_ENDINGS: &[&str] = &[".dist", ".tmpl", ".tpl", ".pub.key", "public.key", ".d.ts"];
/// What editors, `patch`, merges, people and the quarantine add to a copy's name.
#[rustfmt::skip]
const BACKUP_ENDINGS: &[&str] = &[
    "~", ".bak", ".backup", ".bkp", ".old", ".orig", ".save", ".tmp", " copy", ".fumehood-blocked",
];
const VIM_ENDINGS: &[&str] = &[".swp", ".swo", ".swn", ".un~"];

/// Judges a file's contents.
type KeyTest = fn(&[u8]) -> Option<Danger>;

/// Files that tools need, and that hold a key only now and then.
const BY_CONTENTS: &[(&str, KeyTest)] = &[
    (".yarnrc.yml", registry_token),
    (".yarnrc.yaml", registry_token),
    (".yarnrc", registry_token),
    (".pem", private_key),
    (".p8", private_key),
];

pub(crate) fn key(name: &OsStr, kind: Kind) -> Option<Danger> {
    let name = &*fold(name);
    let is_directory = || DIRECTORIES.iter().any(|listed| name.eq_ignore_ascii_case(listed));
    let is_file = || originals(name.as_encoded_bytes()).into_iter().flatten().any(is_key_file);
    let is_key = match kind {
        Kind::File => is_file(),
        // A directory called `.env` is a Python environment.
        Kind::Directory => is_directory(),
        Kind::Symlink => is_file() || is_directory(),
    };
    is_key.then_some(KEY)
}

/// The test for a file whose name alone does not tell whether it holds a key.
pub(crate) fn key_test(name: &OsStr) -> Option<KeyTest> {
    originals(fold(name).as_encoded_bytes()).into_iter().flatten().find_map(|name| {
        let (_, test) =
            BY_CONTENTS.iter().find(|(ending, _)| strip_ending(name, ending).is_some())?;
        (!is_example(name)).then_some(*test)
    })
}

/// Whether projects commit key files of this name on purpose, as test keys or shared settings.
pub(crate) fn is_often_committed(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    !is_in(FILES, name) && !has_stem(name, ".env") && !has_stem(name, ".dev.vars")
}

fn is_key_file(name: &[u8]) -> bool {
    let is_listed = is_in(FILES, name)
        || STEMS.iter().any(|stem| has_stem(name, stem))
        || ENDINGS.iter().any(|ending| strip_ending(name, ending).is_some());
    is_listed && !is_example(name)
}

/// The names that this one could be, or be a backup of.
fn originals(mut name: &[u8]) -> [Option<&[u8]>; 2] {
    // Emacs saves `NAME` as `#NAME#`, and numbers its backups `NAME.~1~`.
    if let [b'#', inner @ .., b'#'] = name {
        name = inner;
    }
    // Vim puts a dot before the name, unless it has one.
    if let Some(rest) = VIM_ENDINGS.iter().find_map(|ending| strip_ending(name, ending)) {
        return [Some(rest), rest.strip_prefix(b".")];
    }
    while let Some(rest) = without_backup_ending(name) {
        name = rest;
    }
    [Some(name), None]
}

fn without_backup_ending(name: &[u8]) -> Option<&[u8]> {
    if let Some(rest) = BACKUP_ENDINGS.iter().find_map(|ending| strip_ending(name, ending)) {
        return Some(rest);
    }
    // A number or a date, as in `NAME.1`, `NAME.~1` and `NAME.2026-01-31`.
    name.last().filter(|last| last.is_ascii_digit())?;
    let dot = name.iter().rposition(|byte| *byte == b'.')?;
    let is_number =
        name[dot + 1..].iter().all(|byte| byte.is_ascii_digit() || b"~-_".contains(byte));
    is_number.then_some(&name[..dot])
}

/// `example.com.key` and `.env.example.local` are no examples: the word must come last, or be all
/// that stands before the last.
fn is_example(name: &[u8]) -> bool {
    let words: Vec<_> =
        name.split(|byte| b".-_".contains(byte)).filter(|word| !word.is_empty()).collect();
    let is_example_word = |word: &[u8]| is_in(EXAMPLE_WORDS, word);
    let is_marked = match words[..] {
        [.., last] if is_example_word(last) => true,
        [.., before, _] => is_example_word(before) && !has_stem(name, ".env"),
        _ => false,
    };
    is_marked || EXAMPLE_ENDINGS.iter().any(|ending| strip_ending(name, ending).is_some())
}

fn has_stem(name: &[u8], stem: &str) -> bool {
    name.split_at_checked(stem.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(stem.as_bytes()) && matches!(rest, [] | [b'.' | b'-' | b'_', ..])
    })
}

fn is_in(table: &[&str], name: &[u8]) -> bool {
    table.iter().any(|listed| name.eq_ignore_ascii_case(listed.as_bytes()))
}

fn strip_ending<'a>(name: &'a [u8], ending: &str) -> Option<&'a [u8]> {
    let (rest, end) = name.split_at(name.len().checked_sub(ending.len())?);
    end.eq_ignore_ascii_case(ending.as_bytes()).then_some(rest)
}

/// Most PEM files hold only certificates.
fn private_key(contents: &[u8]) -> Option<Danger> {
    memchr::memmem::find(contents, b"PRIVATE KEY-----").map(|_| HAS_KEY)
}

/// Yarn's settings, with a token or password that is written out and not taken from a variable.
fn registry_token(contents: &[u8]) -> Option<Danger> {
    let text = String::from_utf8_lossy(contents).to_lowercase();
    let is_written_out = |after_key: &str| {
        let value = after_key.trim_start_matches(['"', '\'', ':', '=', ' ', '\t']);
        let variable = value.strip_prefix("${").and_then(|rest| rest.split_once('}'));
        // `${NAME:-fallback}` can hold one too.
        variable
            .is_none_or(|(inner, _)| inner.split_once('-').is_some_and(|(_, it)| !it.is_empty()))
    };
    let has_token = ["authtoken", "authident", "_password"]
        .iter()
        .any(|key| text.split(key).skip(1).any(is_written_out));
    let has_password = super::credentials::without_user_info(text.as_bytes()) != text.as_bytes();
    (has_token || has_password).then_some(HAS_KEY)
}
