//! The syntax of a git config file.

use std::iter::Peekable;

use super::Setting;

/// Each setting holds a copy of its section's name.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// The settings in a file, or `None` if git would refuse it or it is made to exhaust memory.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let is_cr_of_crlf = |at: usize| text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
    let mut bytes = (0..text.len()).filter(|at| !is_cr_of_crlf(*at)).map(|at| text[at]).peekable();
    let (mut settings, mut header, mut copied) = (Vec::new(), None, 0);
    while let Some(&byte) = bytes.peek() {
        match byte {
            b' ' | b'\t' | b'\n' | b'\r' => drop(bytes.next()),
            b'#' | b';' => drop(bytes.find(|byte| *byte == b'\n')),
            b'[' => header = Some(parse_header(&mut bytes)?),
            _ if byte.is_ascii_alphabetic() => {
                let (section, subsection): (String, Option<Vec<u8>>) =
                    header.clone().unwrap_or_default();
                copied += section.len() + subsection.as_ref().map_or(0, Vec::len);
                if copied > MAX_COPIED_BYTES {
                    return None;
                }
                let key = parse_name(&mut bytes, b"-");
                while bytes.next_if(|byte| b" \t".contains(byte)).is_some() {}
                let value = match bytes.next() {
                    None | Some(b'\n') => b"true".to_vec(),
                    Some(b'=') => parse_value(&mut bytes)?,
                    Some(_) => return None,
                };
                settings.push(Setting { section, subsection, key, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

/// The settings as a file. Everything is quoted, so no value can become a key.
pub fn write(settings: &[Setting]) -> Vec<u8> {
    let mut text = Vec::new();
    for group in settings.chunk_by(|a, b| a.section == b.section && a.subsection == b.subsection) {
        text.extend(format!("[{}", group[0].section).bytes());
        if let Some(subsection) = &group[0].subsection {
            text.push(b' ');
            push_quoted(&mut text, subsection);
        }
        text.extend(b"]\n");
        for Setting { key, value, .. } in group {
            text.extend(format!("\t{key} = ").bytes());
            push_quoted(&mut text, value);
            text.push(b'\n');
        }
    }
    text
}

fn push_quoted(text: &mut Vec<u8>, bytes: &[u8]) {
    text.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}

fn parse_name(bytes: &mut Peekable<impl Iterator<Item = u8>>, also: &[u8]) -> String {
    let next = || bytes.next_if(|byte| byte.is_ascii_alphanumeric() || also.contains(byte));
    std::iter::from_fn(next).map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

fn parse_header(
    bytes: &mut Peekable<impl Iterator<Item = u8>>,
) -> Option<(String, Option<Vec<u8>>)> {
    bytes.next();
    let name = parse_name(bytes, b"-.");
    if bytes.next_if_eq(&b']').is_some() {
        return Some(match name.split_once('.') {
            Some((section, old_style)) => (section.to_owned(), Some(old_style.into())),
            None => (name, None),
        });
    }
    bytes.find(|byte| !b" \t\r".contains(byte)).filter(|byte| *byte == b'"')?;
    let mut subsection = Vec::new();
    loop {
        match bytes.next().filter(|byte| !b"\n\0".contains(byte))? {
            b'"' => return bytes.next_if_eq(&b']').map(|_| (name, Some(subsection))),
            b'\\' => subsection.push(bytes.next().filter(|byte| !b"\n\0".contains(byte))?),
            byte => subsection.push(byte),
        }
    }
}

fn parse_value(bytes: &mut impl Iterator<Item = u8>) -> Option<Vec<u8>> {
    let (mut value, mut kept, mut quoted) = (Vec::new(), 0, false);
    loop {
        match bytes.next().unwrap_or(b'\n') {
            b'\n' if quoted => return None,
            b'\n' => break,
            b'#' | b';' if !quoted => {
                bytes.find(|byte| *byte == b'\n');
                break;
            }
            // White space counts only once something follows it.
            byte @ (b' ' | b'\t' | b'\r') if !quoted => {
                if !value.is_empty() {
                    value.push(byte);
                }
                continue;
            }
            b'"' => quoted = !quoted,
            b'\\' => value.extend(match bytes.next().unwrap_or(b'\n') {
                b'\n' => None,
                b'n' => Some(b'\n'),
                b't' => Some(b'\t'),
                b'b' => Some(8),
                byte @ (b'\\' | b'"') => Some(byte),
                _ => return None,
            }),
            byte => value.push(byte),
        }
        kept = value.len();
    }
    // Git keeps values as C strings.
    let first_nul = value.iter().position(|byte| *byte == 0).unwrap_or(value.len());
    value.truncate(kept.min(first_nul));
    Some(value)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn as_git_reads(text: &[u8]) -> Option<Vec<u8>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut git = Command::new("git");
        let listed =
            git.args(["config", "--list", "-z", "--file"]).arg(file.path()).output().unwrap();
        listed.status.success().then_some(listed.stdout)
    }

    proptest! {
        #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn git_reads_the_same_settings_from_what_we_write_back(
            lines in prop::collection::vec(prop_oneof![
                Just("[Core]".to_owned()),
                Just("[a.B] k = v".to_owned()),
                r#"\[remote "[a-c \\"]{0,3}"\]"#,
                r#"[ \t]?[kK][a-c-]? ?= ?([ab #;]|\\[n"\\]|\\\n|"[a #]{0,2}"|"){0,6}"#,
                "[#;][a-c\\[]{0,4}",
            ], 0..6),
            line_end in "\r?\n",
        ) {
            let text = format!("\u{feff}[x]{line_end}{}", lines.join(&line_end));
            let rewritten = parse(text.as_bytes()).map(|settings| write(&settings));
            prop_assert_eq!(rewritten.and_then(|text| as_git_reads(&text)), as_git_reads(text.as_bytes()));
        }
    }
}
