//! The formats of tools' settings. Each passes every value through a filter, and drops the comments,
//! where people keep old tokens.

mod ini;
mod lines;
mod properties;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use super::filter::Filter;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// `KEY=VALUE`, as Go writes it.
    Assignments,
    /// The same, as npm does.
    Npmrc,
    /// `KEY VALUE`, as Yarn 1 writes it.
    Yarnrc,
    /// Java's.
    Properties,
    /// Python's.
    Ini,
    Netrc,
    Toml,
    Yaml,
    Xml,
    /// Code, which is carried whole or not at all.
    Script,
}

/// A script that has one of these may hold a password that no redactor would know.
const SCRIPT_WORDS: [&str; 5] = ["passw", "token", "secret", "credentials", "authorization"];

impl Format {
    /// The file that the sandbox gets, or `None` if it cannot be made.
    pub fn filter(self, bytes: &[u8], filter: &mut Filter<'_>) -> Option<String> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        match self {
            _ if text.contains('\0') => None,
            Self::Assignments => Some(lines::filter_assignments(&text, filter)),
            Self::Npmrc => Some(ini::filter_npmrc(&text, filter)),
            Self::Yarnrc => Some(lines::filter_yarnrc(&text, filter)),
            Self::Properties => properties::filter(bytes, filter),
            Self::Ini => ini::filter_pythons(text, filter),
            Self::Netrc => Some(lines::filter_netrc(&text, filter)),
            Self::Toml => tree::filter_toml(&text, filter),
            Self::Yaml => tree::filter_yaml(&text, filter),
            Self::Xml => xml::filter(&text, filter),
            Self::Script => {
                let lower = text.to_lowercase();
                let may_hold_one = SCRIPT_WORDS.iter().any(|word| lower.contains(word));
                filter.script(&text).filter(|_| !may_hold_one)
            }
        }
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// Whether the last backslash is not itself escaped.
fn ends_in_an_escape(text: &str) -> bool {
    (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
}
