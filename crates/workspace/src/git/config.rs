//! Git's config format.

use std::ffi::OsStr;
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Git's own limit on nesting, and ours on files in all, since includes can fan out.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 100;
/// Each setting holds a copy of its section's name.
const MAX_COPIED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// In lower case.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    /// In lower case.
    pub key: String,
    pub value: Vec<u8>,
}

/// Settings in the order that git reads them, and the files that they come from or would.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Vec<Setting>,
    pub files: Vec<PathBuf>,
    /// The size of those files. No more are read once it is past [`Self::MAX_BYTES`].
    pub bytes: usize,
}

/// Whether an `includeIf` with this condition, in this file, applies.
pub type Applies<'a> = &'a dyn Fn(&[u8], &Path) -> bool;

impl Setting {
    pub fn new(
        section: &str,
        subsection: Option<&[u8]>,
        key: &str,
        value: impl AsRef<OsStr>,
    ) -> Self {
        let (subsection, value) = (subsection.map(Vec::from), value.as_ref().as_bytes().to_vec());
        Self { section: section.into(), subsection, key: key.into(), value }
    }

    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    /// The value as a path, with `~/` expanded.
    pub fn path(&self, home: &Path) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(&self.value));
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| home.join(rest))
    }
}

impl Config {
    pub const MAX_BYTES: usize = 8 << 20;

    /// Adds a file and those that it includes. Git stops at one that it cannot parse, so such a file
    /// sets nothing.
    pub fn add(&mut self, file: &Path, home: &Path, applies: Applies<'_>) {
        self.add_nested(file, home, applies, 0);
    }

    pub fn all(&self, section: &str, key: &str) -> impl DoubleEndedIterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.is(section, key))
    }

    fn add_nested(&mut self, file: &Path, home: &Path, applies: Applies<'_>, depth: usize) {
        if depth > MAX_INCLUDE_DEPTH
            || self.files.len() >= MAX_FILES
            || self.bytes > Self::MAX_BYTES
        {
            return;
        }
        self.files.push(file.to_owned());
        let text = super::read(file, super::MAX_TEXT_BYTES).unwrap_or_default();
        self.bytes += text.len();
        for setting in parse(&text).into_iter().flatten() {
            match (&*setting.section, &setting.subsection, &*setting.key) {
                ("includeif", Some(condition), "path") if !applies(condition, file) => {}
                ("include", None, "path") | ("includeif", Some(_), "path") => {
                    let included = file.parent().unwrap_or(file).join(setting.path(home));
                    self.add_nested(&included, home, applies, depth + 1);
                }
                _ => self.settings.push(setting),
            }
        }
    }
}

/// `None` if git would refuse the text, or it is made to exhaust memory.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let is_line_end_return = |at: usize| text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
    let mut bytes =
        (0..text.len()).filter(|at| !is_line_end_return(*at)).map(|at| text[at]).peekable();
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
                (copied <= MAX_COPIED_BYTES).then_some(())?;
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

/// Everything is quoted, so no value can become a key.
pub fn write(settings: &[Setting]) -> Vec<u8> {
    let quoted = |bytes: &[u8]| {
        let escaped = bytes.iter().flat_map(|byte| match byte {
            b'"' => b"\\\"",
            b'\\' => b"\\\\",
            b'\n' => b"\\n",
            _ => std::slice::from_ref(byte),
        });
        b"\"".iter().chain(escaped).chain(b"\"").copied().collect::<Vec<_>>()
    };
    let mut text = Vec::new();
    for group in
        settings.chunk_by(|a, b| (&a.section, &a.subsection) == (&b.section, &b.subsection))
    {
        let subsection =
            group[0].subsection.as_deref().map(|name| [b" ", &quoted(name)[..]].concat());
        text.extend(
            [b"[", group[0].section.as_bytes(), &subsection.unwrap_or_default(), b"]\n"].concat(),
        );
        for Setting { key, value, .. } in group {
            text.extend([b"\t", key.as_bytes(), b" = ", &quoted(value), b"\n"].concat());
        }
    }
    text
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
                value.extend((!value.is_empty()).then_some(byte));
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
    value.truncate(value.iter().position(|byte| *byte == 0).unwrap_or(kept).min(kept));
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
