//! Blocks of lines at the end of a TOML or rules file, which leave every other byte as it was.

use serde::{Deserialize, Serialize};
use toml::Table;

use crate::store::sha256;

pub struct Block {
    /// The keys that lead to the TOML table that `text` defines. Empty in a file that is not TOML.
    pub table: Vec<String>,
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Appended {
    table: Vec<String>,
    lines: usize,
    sha256: String,
    /// The line ends that were put before it.
    gap: String,
}

/// Appends each block whose table the file does not have. Gives those, and the others that differ.
pub fn append<'a>(
    text: &mut String,
    blocks: &'a [Block],
) -> Result<(Vec<Appended>, Vec<&'a Block>), String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut appended, mut in_the_way) = (Vec::new(), Vec::new());
    for block in blocks {
        if let Some(theirs) = find_table(text, &block.table)? {
            if Some(theirs) != find_table(&block.text, &block.table)? {
                in_the_way.push(block);
            }
            continue;
        }
        let gap = newline.repeat(match text.chars().last() {
            None => 0,
            Some('\n') => 1,
            Some(_) => 2,
        });
        *text += &(gap.clone() + &block.text.replace('\n', newline));
        // As when the table above it was written inline.
        find_table(text, &block.table)
            .map_err(|_| format!("a table cannot be added to its `{}`", block.table[0]))?;
        let lines: Vec<_> = block.text.lines().collect();
        let (table, sha256) = (block.table.clone(), hash(&lines));
        appended.push(Appended { table, lines: lines.len(), sha256, gap });
    }
    Ok((appended, in_the_way))
}

/// Takes out what still matches, last first, and counts the blocks that no longer do.
pub fn remove(text: &mut String, blocks: &[Appended]) -> Result<usize, String> {
    let mut changed = 0;
    for block in blocks.iter().rev() {
        find_table(text, &block.table)?;
        match without(text, block) {
            Some(rest) => *text = rest,
            None => changed += 1,
        }
    }
    Ok(changed)
}

fn without(text: &str, block: &Appended) -> Option<String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let start = lines.windows(block.lines.max(1)).rposition(|lines| hash(lines) == block.sha256)?;
    let (before, after) = (lines[..start].concat(), lines[start + block.lines..].concat());
    // A key that was added to the table would pass to the one above it.
    let next = after.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    if !block.table.is_empty() && next.is_some_and(|line| !line.starts_with('[')) {
        return None;
    }
    let joins_lines = |kept: &str| !kept.ends_with('\n') && !after.is_empty();
    let kept = before.strip_suffix(&block.gap).filter(|kept| !joins_lines(kept));
    let rest = kept.unwrap_or(&before).to_owned() + &after;
    // A table beneath it would be left as half of a setting.
    (find_table(&rest, &block.table) == Ok(None)).then_some(rest)
}

/// The same for lines whose ends the client has changed.
fn hash(lines: &[&str]) -> String {
    sha256(&lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"))
}

fn find_table(text: &str, keys: &[String]) -> Result<Option<toml::Value>, String> {
    if keys.is_empty() {
        return Ok(None);
    }
    // The parser's own message quotes the line, which may hold a key.
    let whole: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
        format!("it is not valid TOML at line {}", before.matches('\n').count() + 1)
    })?;
    let whole = toml::Value::Table(whole);
    Ok(keys.iter().try_fold(&whole, |value, key| value.get(key)).cloned())
}
