//! The scripts that git's config makes it run.

use std::ffi::OsString;
use std::mem;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::git::config::Setting;

/// Keys that hold a command line, in any section or subsection: `core.fsmonitor`, `filter.*.clean`...
#[rustfmt::skip]
const COMMAND_KEYS: &[&str] = &[
    "askpass", "clean", "difffilter", "driver", "editor", "external", "fsmonitor", "gitproxy", "helper",
    "httpd", "pager", "process", "program", "receivepack", "smtpserver", "smudge", "textconv", "tunnel",
    "uploadpack",
];
/// As in `core.sshCommand`, `mergetool.*.cmd` and `uploadpack.packObjectsHook`.
const COMMAND_KEY_ENDINGS: &[&str] = &["cmd", "command", "hook"];
/// In these sections, `path` names a program.
const PATH_SECTIONS: &[&str] = &["browser", "difftool", "lfs", "man", "mergetool"];

/// How a command line spells the places that git runs it from.
#[rustfmt::skip]
const PLACES: &[(&str, &str)] = &[
    ("$(git rev-parse --show-toplevel)", "."), ("`git rev-parse --show-toplevel`", "."), ("$(pwd)", "."),
    ("${PWD}", "."), ("$PWD", "."), ("$(git rev-parse --git-dir)", ".git"), ("${GIT_DIR}", ".git"),
    ("$GIT_DIR", ".git"), ("${HOME}", "~"), ("$HOME", "~"),
];
/// Words after which the program is still to come.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "run", "then", "time",
];
const SHELLS: &[&str] = &["bash", "dash", "fish", "ksh", "sh", "zsh"];
/// Their first argument is a script.
#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    ".", "bun", "deno", "lua", "node", "perl", "php", "pwsh", "python", "ruby", "source", "tsx", "uv",
];
/// After one of these, an interpreter's argument is code or a module's name.
const INLINE_OPTIONS: &[&str] = &["-c", "-e", "-m", "-ne", "-pe"];
const MAX_NESTING: usize = 4;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

/// The files that a setting makes git run: relative to the top of the work tree, absolute, or
/// starting with `~`. Programs that are found on `PATH` are left out.
///
/// ```
/// use std::path::Path;
///
/// use fumehood_workspace::{classify, git};
///
/// let settings = git::config::parse(b"[diff \"x\"]\ntextconv = python3 show.py README").unwrap();
/// assert_eq!(classify::scripts_run_by(&settings[0]), [Path::new("show.py")]);
/// ```
pub fn scripts_run_by(setting: &Setting) -> Vec<PathBuf> {
    let (section, key, value) = (&*setting.section, &*setting.key, &setting.value[..]);
    let is_path = key == "path" && PATH_SECTIONS.contains(&section);
    let is_command = section == "pager"
        || COMMAND_KEYS.contains(&key)
        || COMMAND_KEY_ENDINGS.iter().any(|ending| key.ends_with(ending));
    let mut scripts = Vec::new();
    match value.strip_prefix(b"!") {
        Some(line)
            if is_command || section == "alias" || (section, key) == ("submodule", "update") =>
        {
            add_scripts(line, 0, &mut scripts);
        }
        None if is_path || (is_command && section != "alias") => {
            add_scripts(value, 0, &mut scripts)
        }
        _ => {}
    }
    // Git runs these with no shell, so a space is part of the name.
    if (is_path || matches!(key, "askpass" | "program")) && value.contains(&b'/') {
        scripts.push(value.to_vec());
    }
    scripts.dedup();
    scripts.retain(|script| is_plain_path(script));
    scripts.into_iter().map(|script| OsString::from_vec(script).into()).collect()
}

fn add_scripts(line: &[u8], nesting: usize, scripts: &mut Vec<Vec<u8>>) {
    for words in simple_commands(line) {
        let mut interpreter = None;
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let text = String::from_utf8_lossy(&word);
            let is_in_shell = interpreter.is_some_and(|name| SHELLS.contains(&name));
            if is_in_shell
                && text.starts_with('-')
                && !text.starts_with("--")
                && text.ends_with('c')
            {
                if let Some(inner) = words.next().filter(|_| nesting < MAX_NESTING) {
                    add_scripts(&inner, nesting + 1, scripts);
                }
                break;
            }
            if !is_in_shell && INLINE_OPTIONS.contains(&&*text) {
                break;
            }
            if text.starts_with('-') || text.contains('=') || PREFIXES.contains(&&*text) {
                continue;
            }
            let name = text.rsplit('/').next().unwrap_or_default();
            if PREFIXES.contains(&name) && text.starts_with("/usr/") {
                continue;
            }
            let next_interpreter = interpreter_called(name);
            if text.contains('/') || (interpreter.is_some() && next_interpreter.is_none()) {
                scripts.push(word.clone());
            }
            if next_interpreter.is_none() {
                break;
            }
            interpreter = next_interpreter;
        }
    }
}

/// The name may have a version, as in `python3.12`.
fn interpreter_called(name: &str) -> Option<&'static str> {
    let is_version = |rest: &str| rest.chars().all(|it| it.is_ascii_digit() || it == '.');
    let mut all = SHELLS.iter().chain(INTERPRETERS).copied();
    all.find(|listed| name.strip_prefix(listed).is_some_and(is_version))
}

/// The words of each command in a line of shell, without their quotes.
fn simple_commands(mut line: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), Vec::new());
    let mut quote = None;
    loop {
        if let Some((spelling, place)) =
            PLACES.iter().find(|(it, _)| line.starts_with(it.as_bytes()))
        {
            word.extend(place.bytes());
            line = &line[spelling.len()..];
            continue;
        }
        let byte = line.split_off_first().copied();
        match (byte, quote) {
            (Some(_), Some(_)) if byte == quote => quote = None,
            (Some(b'\\'), None | Some(b'"')) => word.extend(line.split_off_first()),
            (Some(byte), Some(_)) => word.push(byte),
            (Some(b'"' | b'\''), None) => quote = byte,
            (None | Some(b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'`'), _) => {
                if !word.is_empty() {
                    words.push(mem::take(&mut word));
                }
                if !matches!(byte, Some(b' ' | b'\t')) && !words.is_empty() {
                    commands.push(mem::take(&mut words));
                }
                if byte.is_none() {
                    return commands;
                }
            }
            (Some(byte), None) => word.push(byte),
        }
    }
}

/// Not a variable, a glob, a redirection or one of git's placeholders, and short enough to exist.
fn is_plain_path(word: &[u8]) -> bool {
    word.len() <= MAX_PATH_BYTES
        && word.split(|byte| *byte == b'/').all(|name| name.len() <= MAX_NAME_BYTES)
        && !word.iter().any(|byte| b"$%*<>\n".contains(byte))
}
