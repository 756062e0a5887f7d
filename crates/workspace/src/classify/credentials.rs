//! The credentials that a git config can hold.

use crate::git::config::{self, Setting};

/// As in `http.extraHeader`, `sendemail.smtpPass` and `github.token`.
#[rustfmt::skip]
const KEY_ENDINGS: &[&str] = &[
    "extraheader", "pass", "passphrase", "passwd", "password", "token", "secret", "apikey", "api-key",
    "accesskey", "secretkey",
];
/// What stands before a credential in a command, such as an inline `credential.helper`.
const MARKS: &[&str] = &["password=", "token=", "secret=", "authorization:", "token:", "sshpass "];

/// A copy of a git config without its credentials and comments, or `None` if it holds no credential.
/// A file that does not parse gives an empty copy.
///
/// ```
/// use fumehood_workspace::classify::without_credentials;
///
/// let copy = without_credentials(b"[remote \"a\"]\nurl = https://me:dummy@git.example.com/r").unwrap();
/// assert_eq!(copy, b"[remote \"a\"]\n\turl = \"https://git.example.com/r\"\n");
/// ```
pub fn without_credentials(text: &[u8]) -> Option<Vec<u8>> {
    let Some(settings) = config::parse(text) else { return Some(Vec::new()) };
    let cleaned: Vec<_> = settings.iter().cloned().filter_map(clean).collect();
    let is_in_a_comment = text.split(|byte| *byte == b'\n').any(|line| {
        let start = line.iter().position(|byte| b"#;".contains(byte));
        start.is_some_and(|start| comment_holds_one(&line[start + 1..]))
    });
    (cleaned != settings || is_in_a_comment).then(|| config::write(&cleaned))
}

/// `None` if nothing of the setting can be shown.
fn clean(mut setting: Setting) -> Option<Setting> {
    let is_switch = matches!(&setting.value[..], b"" | b"true" | b"false");
    if setting.section != "alias" && names_a_credential(&setting.key) && !is_switch {
        return None;
    }
    setting.subsection = setting.subsection.as_deref().map(without_user_info);
    let mut value = without_user_info(&setting.value);
    // A proxy needs no scheme.
    if setting.key == "proxy"
        && let Some(at) = value.iter().rposition(|byte| *byte == b'@')
    {
        value.drain(..=at);
    }
    if value.starts_with(b"http")
        && let Some(query) = value.iter().position(|byte| *byte == b'?')
    {
        value.truncate(query);
    }
    setting.value = value;
    let is_marked = has_mark(&setting.value) || setting.subsection.as_deref().is_some_and(has_mark);
    (!is_marked).then_some(setting)
}

/// People keep an old setting by commenting it out.
fn comment_holds_one(comment: &[u8]) -> bool {
    let key = comment.iter().position(|byte| *byte == b'=').map(|at| comment[..at].trim_ascii());
    key.is_some_and(|key| names_a_credential(&String::from_utf8_lossy(key).to_lowercase()))
        || has_mark(comment)
        || without_user_info(comment) != comment
}

fn names_a_credential(key: &str) -> bool {
    key != "askpass" && KEY_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

fn has_mark(value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value).to_lowercase();
    // A variable's name is no credential, and is how a helper is given one that the sandbox has.
    let is_written_out = |rest: &str| {
        let rest = rest.trim_start_matches([' ', '"', '\'']);
        !rest.trim_start_matches("bearer ").starts_with('$')
    };
    MARKS.iter().any(|mark| value.split(mark).skip(1).any(is_written_out))
}

/// Takes `USER:PASSWORD@` out of each URL. A token can stand as the user, except with ssh, which
/// needs that name.
pub(super) fn without_user_info(mut text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some(at) = memchr::memmem::find(text, b"://") {
        let (before, rest) = text.split_at(at + 3);
        kept.extend(before);
        let end = rest.iter().position(|byte| *byte == b'/' || byte.is_ascii_whitespace());
        let authority = &rest[..end.unwrap_or(rest.len())];
        text = match authority.iter().rposition(|byte| *byte == b'@') {
            Some(at) if !before.ends_with(b"ssh://") || authority[..at].contains(&b':') => {
                &rest[at + 1..]
            }
            _ => rest,
        };
    }
    kept.extend(text);
    kept
}
