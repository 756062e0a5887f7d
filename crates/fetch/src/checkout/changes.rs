//! Git's diff, a file at a time.

/// A file that was added, changed, renamed or removed. All of it is untrusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Its new path, or its old one if it was removed. Bytes that are not UTF-8 become U+FFFD.
    pub path: String,
    /// Its hunks, from the first `@@` line on. A binary, empty or merely renamed file has none.
    pub patch: Option<String>,
}

/// Joins `--name-status -z`, whose paths are not quoted, to `--patch`, which has the same order.
pub(super) fn pair(names: &[u8], patches: &[u8]) -> Vec<Change> {
    let patches = format!("\n{}", String::from_utf8_lossy(patches));
    // A file's own lines all start with a mark, so none can pass for a header.
    let mut sections = patches.split("\ndiff --git ").skip(1);
    let mut fields = names.split(|byte| *byte == 0);
    let mut changes = Vec::new();
    while let Some(&[status, ..]) = fields.next() {
        let path = fields.nth(usize::from(status == b'R')).unwrap_or_default();
        // A file that became a symlink, or the reverse, is shown as removed and then as added.
        let section = sections.nth(usize::from(status == b'T')).unwrap_or_default();
        let patch = section.find("\n@@ ").map(|start| &section[start + 1..]);
        changes.push(Change {
            path: String::from_utf8_lossy(path).into_owned(),
            patch: patch.map(|patch| patch.strip_suffix('\n').unwrap_or(patch).to_owned()),
        });
    }
    changes
}
