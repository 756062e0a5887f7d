//! A file's hunks, and the lines on which GitHub takes a comment.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

/// The files under review, by path.
pub type Diff = BTreeMap<String, Patch>;

/// One file's hunks. It displays with the new file's number before each line that has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    hunks: Vec<Hunk>,
}

/// A patch that is not in the unified format, or whose hunks disagree with their headers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the patch {problem}")]
pub struct PatchError {
    line: usize,
    problem: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Hunk {
    /// The new file's lines: added ones and context.
    right: std::ops::Range<u32>,
    lines: Vec<String>,
}

impl Patch {
    /// Reads hunks as git and GitHub give them, from the first `@@` line on.
    pub fn parse(text: &str) -> Result<Self, PatchError> {
        let mut hunks = Vec::<Hunk>::new();
        let (mut left_due, mut right_due, mut count) = (0, 0, 0);
        // Only a line feed ends a line: a carriage return can be in the middle of one.
        for line in text.split_terminator('\n') {
            count += 1;
            let refuse = |problem| PatchError { line: count, problem };
            if line.starts_with('\\') && !hunks.is_empty() {
                continue;
            }
            let Some(hunk) = hunks.last_mut().filter(|_| (left_due, right_due) != (0, 0)) else {
                let (left, right) = header(line).ok_or(refuse("is not a hunk's header"))?;
                if hunks.last().is_some_and(|last| right.start < last.right.end) {
                    return Err(refuse("starts a hunk that does not follow the one before"));
                }
                (left_due, right_due) = (left.len(), right.len());
                hunks.push(Hunk { right, lines: Vec::new() });
                continue;
            };
            let (left, right) = match line.as_bytes().first() {
                Some(b'+') => (0, 1),
                Some(b'-') => (1, 0),
                Some(b' ') | None => (1, 1),
                Some(_) => return Err(refuse("starts with none of `+`, `-` and a space")),
            };
            let due = left_due.checked_sub(left).zip(right_due.checked_sub(right));
            (left_due, right_due) = due.ok_or(refuse("is more than its hunk's header counts"))?;
            hunk.lines.push(line.to_owned());
        }
        if (left_due, right_due) != (0, 0) {
            return Err(PatchError { line: count, problem: "ends a hunk early" });
        }
        Ok(Self { hunks })
    }

    /// Whether the new file's lines from `first` to `last` are all in one hunk.
    pub fn has_range(&self, first: u32, last: u32) -> bool {
        let holds = |hunk: &Hunk| hunk.right.contains(&first) && hunk.right.contains(&last);
        first <= last && self.hunks.iter().any(holds)
    }

    /// How many lines are added or removed.
    pub fn changed_lines(&self) -> usize {
        let lines = self.hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.starts_with(['+', '-'])).count()
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for hunk in &self.hunks {
            out.write_str("@@\n")?;
            let mut numbers = hunk.right.clone();
            for line in &hunk.lines {
                if let Some(number) = (!line.starts_with('-')).then(|| numbers.next()).flatten() {
                    write!(out, "{number}")?;
                }
                write!(out, "\t{line}")?;
                out.write_char('\n')?;
            }
        }
        Ok(())
    }
}

/// The two sides of `@@ -1,2 +3,4 @@ heading`.
fn header(line: &str) -> Option<(std::ops::Range<u32>, std::ops::Range<u32>)> {
    let number = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
    let side = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let (start, count) = (number(start)?, number(count)?);
        // An empty side names the line before the place.
        let start = start.checked_add(u32::from(count == 0)).filter(|start| *start > 0)?;
        Some(start..start.checked_add(count)?)
    };
    let (left, right) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    side(left).zip(side(right))
}
