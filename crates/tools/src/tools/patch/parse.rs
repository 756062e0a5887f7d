//! Reads a unified diff. Models miscount a hunk's lines, so the counts are not used.

#[derive(Default)]
pub(super) struct FilePatch<'a> {
    /// Absent if it is created.
    pub old: Option<&'a str>,
    /// Absent if it is deleted.
    pub new: Option<&'a str>,
    pub hunks: Vec<Hunk<'a>>,
    pub sets_mode: bool,
}

pub(super) struct Hunk<'a> {
    /// The old line at which it says that it starts.
    pub start: Option<usize>,
    pub lines: Vec<Line<'a>>,
}

pub(super) struct Line<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub has_end: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Context,
    Removed,
    Added,
}

const FORMAT: &str =
    "write a `--- a/PATH` line, a `+++ b/PATH` line, and hunks that start with `@@`";

pub(super) fn parse(text: &str) -> Result<Vec<FilePatch<'_>>, String> {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    let lines: Vec<_> = text.lines().collect();
    let (mut patches, mut rest) = (Vec::new(), &lines[..]);
    // What a `diff --git` line and the headers after it have said so far.
    let mut started: Option<FilePatch> = None;
    while let [line, after @ ..] = rest {
        if starts_file(rest) {
            let (old, new) = (path(&line[4..], "a/")?, path(&after[0][4..], "b/")?);
            rest = &after[1..];
            let hunks = hunks(&mut rest)?;
            patches.push(FilePatch { old, new, hunks, ..started.take().unwrap_or_default() });
            continue;
        }
        if line.starts_with("diff --git ") {
            patches.extend(started.replace(FilePatch::default()));
        } else if line.starts_with("@@") {
            return Err(format!("a hunk has no file; {FORMAT}"));
        } else if let Some(patch) = &mut started {
            if let Some(old) = line.strip_prefix("rename from ") {
                patch.old = path(old, "")?;
            } else if let Some(new) = line.strip_prefix("rename to ") {
                patch.new = path(new, "")?;
            } else if line.starts_with("new mode ") || *line == "new file mode 100755" {
                patch.sets_mode = true;
            } else if line.starts_with("copy from ") || line.contains("mode 120000") {
                return Err("a patch cannot copy a file or make a symlink; use the shell".into());
            } else if line.starts_with("Binary files ") || *line == "GIT binary patch" {
                return Err("a patch cannot change a binary file; use the shell".into());
            }
        }
        rest = after;
    }
    patches.extend(started);
    let is_blank = |it: &FilePatch| match (it.old, it.new) {
        (None, None) => true,
        (old, new) => it.hunks.is_empty() && (old.is_none() || new.is_none()),
    };
    if patches.is_empty() || patches.iter().any(is_blank) {
        return Err(format!("there is a file with no change to its text, or no file; {FORMAT}"));
    }
    Ok(patches)
}

fn starts_file(lines: &[&str]) -> bool {
    matches!(lines, [old, new, hunk, ..]
        if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"))
}

fn path<'a>(header: &'a str, prefix: &str) -> Result<Option<&'a str>, String> {
    match header.split('\t').next().unwrap_or_default() {
        "/dev/null" => Ok(None),
        name if name.starts_with('"') => Err(format!("write the path {name} without quoting it")),
        name => Ok(Some(name.strip_prefix(prefix).unwrap_or(name))),
    }
}

fn hunks<'a>(rest: &mut &[&'a str]) -> Result<Vec<Hunk<'a>>, String> {
    let ends_file = |lines: &[&str]| {
        lines.first().is_none_or(|it| it.starts_with("diff ")) || starts_file(lines)
    };
    let mut hunks: Vec<Hunk> = Vec::new();
    while !ends_file(rest) {
        let line = rest[0];
        *rest = &rest[1..];
        if let Some(header) = line.strip_prefix("@@") {
            let number = header.trim_start().trim_start_matches('-').split([',', ' ']).next();
            hunks.push(Hunk { start: number.and_then(|it| it.parse().ok()), lines: Vec::new() });
            continue;
        }
        let Some(Hunk { lines, .. }) = hunks.last_mut() else { break };
        let kind = match line.bytes().next() {
            None if ends_file(rest) => continue,
            // Editors and models drop the space from an empty line of context.
            None | Some(b' ') => Kind::Context,
            Some(b'-') => Kind::Removed,
            Some(b'+') => Kind::Added,
            Some(b'\\') => {
                if let Some(last) = lines.last_mut() {
                    last.has_end = false;
                }
                continue;
            }
            Some(_) => {
                return Err(format!("{line:?} is in a hunk, but starts with no space, - or +"));
            }
        };
        lines.push(Line { kind, text: line.get(1..).unwrap_or_default(), has_end: true });
    }
    Ok(hunks)
}
