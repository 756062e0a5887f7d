//! Applies hunks to text.

use super::parse::{Hunk, Kind};
use crate::tools::edit::has_crlf;

const BOM: &str = "\u{feff}";

/// The text keeps its BOM, and new lines end as its first does.
pub(super) fn apply(old: &str, hunks: &[Hunk<'_>]) -> Result<String, String> {
    let line_end = if has_crlf(old) { "\r\n" } else { "\n" };
    let mut text = String::from(if old.starts_with(BOM) { BOM } else { "" });
    let bare: Vec<_> = old[text.len()..].lines().collect();
    let whole: Vec<_> = old[text.len()..].split_inclusive('\n').collect();
    let mut lines: Vec<String> = Vec::new();
    let mut next = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let start = find(&bare, next, hunk).map_err(|why| format!("hunk {number} {why}"))?;
        lines.extend(whole[next..start].iter().map(|line| line.to_string()));
        next = start;
        for line in &hunk.lines {
            match line.kind {
                Kind::Context => lines.push(whole[next].into()),
                Kind::Removed => {}
                Kind::Added if line.has_end => lines.push([line.text, line_end].concat()),
                Kind::Added => lines.push(line.text.into()),
            }
            next += usize::from(line.kind != Kind::Added);
        }
    }
    lines.extend(whole[next..].iter().map(|line| line.to_string()));
    for (index, line) in lines.iter().enumerate() {
        text += if index == 0 && !text.is_empty() { line.trim_start_matches(BOM) } else { line };
        // What was the last line may no longer be.
        if !line.ends_with('\n') && index + 1 < lines.len() {
            text += line_end;
        }
    }
    Ok(text)
}

/// Where the hunk's old lines are, at or after `from`.
fn find(lines: &[&str], from: usize, hunk: &Hunk<'_>) -> Result<usize, &'static str> {
    let old = hunk.lines.iter().filter(|line| line.kind != Kind::Added);
    let old: Vec<_> = old.map(|line| line.text.trim_start_matches(BOM)).collect();
    if old.is_empty() {
        let start = hunk.start.or(lines.is_empty().then_some(0));
        return start.filter(|at| (from..=lines.len()).contains(at)).ok_or("needs context");
    }
    let places: Vec<_> = (from..lines.len()).filter(|at| lines[*at..].starts_with(&old)).collect();
    match places[..] {
        [] => Err("does not match; read the file again"),
        [only] => Ok(only),
        // The nearest would be a guess.
        _ => places
            .into_iter()
            .find(|at| hunk.start == Some(at + 1))
            .ok_or("matches in several places; give more context, or its exact line number"),
    }
}
