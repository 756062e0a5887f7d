//! pip's `requirements.txt`. It pins versions, but never says which index served a package.

use crate::scope::origin::{Origin, Pins, Registries};

/// Options that add a source. pip takes any unambiguous prefix of a long option, so prefixes count too.
const SOURCE_OPTIONS: &[&str] = &["--index-url", "--pypi-url", "--extra-index-url", "--find-links"];

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let mut pins = Pins::default();
    for (number, line) in logical_lines(text) {
        if line.starts_with('-') {
            let words: Vec<&str> = line.split_whitespace().collect();
            pins.has_private_index |=
                (0..words.len()).any(|at| is_private_source(&words[at..], registries));
            if ["-r", "-e", "--requirem", "--ed"].iter().any(|option| line.starts_with(option)) {
                pins.add_unpinned(number);
            }
            continue;
        }
        let requirement =
            line.split(';').next().and_then(|text| text.split(" --").next()).unwrap_or_default();
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (name, rest) =
            requirement.split_at(requirement.find(|c| !is_name(c)).unwrap_or(requirement.len()));
        let rest = rest.trim();
        let after_extras = rest.strip_prefix('[').and_then(|extras| extras.split_once(']'));
        let rest = after_extras.map_or(rest, |(_, rest)| rest).trim_matches([' ', '(', ')']);
        let mut clauses = rest.split(',').filter_map(|clause| clause.trim().strip_prefix("=="));
        match clauses.next().map(|version| version.trim_start_matches('=').trim()) {
            _ if rest.starts_with('@') => pins.add(name, "", Origin::Elsewhere),
            Some(version) if !version.contains('*') => pins.add(name, version, Origin::Unproven),
            _ => pins.add_unpinned(number),
        }
    }
    Ok(pins)
}

/// Whether `words` starts with an option that takes packages from somewhere other than a public registry.
fn is_private_source(words: &[&str], registries: &mut Registries<'_>) -> bool {
    let word = words[0];
    let attached = match word.strip_prefix("-i").or(word.strip_prefix("-f")) {
        Some(value) => value,
        None => {
            let (option, value) = word.split_once('=').unwrap_or((word, ""));
            if option.len() < 3 || !SOURCE_OPTIONS.iter().any(|known| known.starts_with(option)) {
                return option.starts_with("--no-i");
            }
            value
        }
    };
    let address = if attached.is_empty() { words.get(1).unwrap_or(&"") } else { attached };
    registries.origin(address.trim_matches(['"', '\''])) > Origin::Unproven
}

/// Joins continued lines and drops comments. Each line keeps the number that it started on.
fn logical_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let mut lines = (1..).zip(text.lines());
    let joined = std::iter::from_fn(move || {
        let (mut first, mut joined) = (None, String::new());
        for (number, line) in lines.by_ref() {
            first.get_or_insert(number);
            let line = format!(" {}", line.replace('\t', " "));
            let code = line.split(" #").next().unwrap_or_default().trim_end();
            joined.push_str(code.strip_suffix('\\').unwrap_or(code));
            if !code.ends_with('\\') {
                break;
            }
        }
        Some((first?, joined.trim().to_owned()))
    });
    joined.filter(|(_, line)| !line.is_empty())
}
