//! Entries in a JSON file, and the record that lets them be taken out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::splice::{Container, Document};
use crate::store::sha256;

/// A value for the list at a path of two keys.
pub struct Entry {
    pub path: [&'static str; 2],
    pub value: Value,
}

/// One member that was added to the container at `parent`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Addition {
    parent: Vec<String>,
    what: Added,
    displaced: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Added {
    /// An object or list with this key, which is ours to remove only while it is empty.
    Container(String),
    /// A list entry with this SHA-256.
    Entry(String),
}

/// Adds whatever is not there yet.
pub fn add(document: &mut Document, entries: &[Entry]) -> Result<Vec<Addition>, String> {
    let mut added = Vec::new();
    for entry in entries {
        add_entry(document, entry.path, &entry.value, &mut added)?;
    }
    Ok(added)
}

/// Takes out what still matches, last first, and counts the entries that no longer do.
pub fn remove(document: &mut Document, additions: &[Addition]) -> Result<usize, String> {
    let mut changed = 0;
    for addition in additions.iter().rev() {
        match addition.find(document)? {
            Some((parent, index)) => document.remove(&parent, index, &addition.displaced),
            None => changed += usize::from(matches!(addition.what, Added::Entry(_))),
        }
    }
    Ok(changed)
}

/// Whether `entries` have all that `additions` once added.
pub fn are_still_wanted(additions: &[Addition], entries: &[Entry]) -> bool {
    additions.iter().all(|addition| match &addition.what {
        Added::Entry(hash) => (entries.iter()).any(|entry| {
            addition.parent == entry.path && fingerprint(entry.value.clone()) == *hash
        }),
        Added::Container(_) => true,
    })
}

/// Where in its list an entry stands.
pub fn position(document: &Document, entry: &Entry) -> Option<usize> {
    let list = document.container(&entry.path.map(str::to_owned)).ok()??;
    list.members.iter().position(|member| document.value(member) == entry.value)
}

impl Addition {
    fn find(&self, document: &Document) -> Result<Option<(Container, usize)>, String> {
        let Some(parent) = document.container(&self.parent)? else { return Ok(None) };
        let index = parent.members.iter().rposition(|member| match &self.what {
            Added::Entry(hash) => fingerprint(document.value(member)) == *hash,
            Added::Container(key) => {
                member.key == *key && [json!({}), json!([])].contains(&document.value(member))
            }
        });
        Ok(index.map(|index| (parent, index)))
    }
}

fn add_entry(
    document: &mut Document,
    path: [&str; 2],
    entry: &Value,
    added: &mut Vec<Addition>,
) -> Result<(), String> {
    let path = path.map(str::to_owned);
    let existing = |document: &Document, depth: usize| {
        let is_list = depth == path.len();
        let found = document.container(&path[..depth])?.filter(|found| found.is_array == is_list);
        let wanted = if is_list { "a list" } else { "an object" };
        found.ok_or_else(|| format!("`{}` is not {wanted}", path[..depth].join(".")))
    };
    for (depth, empty) in [json!({}), json!([])].iter().enumerate() {
        let (parent, key) = (existing(document, depth)?, &path[depth]);
        if !parent.members.iter().any(|member| member.key == *key) {
            let displaced = document.append(&parent, Some(key), empty);
            let what = Added::Container(key.clone());
            added.push(Addition { parent: path[..depth].into(), what, displaced });
        }
    }
    let list = existing(document, path.len())?;
    if !list.members.iter().any(|member| document.value(member) == *entry) {
        let displaced = document.append(&list, None, entry);
        let what = Added::Entry(fingerprint(entry.clone()));
        added.push(Addition { parent: path.into(), what, displaced });
    }
    Ok(())
}

/// The same for an entry that the client has only reformatted.
pub fn fingerprint(mut entry: Value) -> String {
    entry.sort_all_objects();
    sha256(&entry.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Settings with some of the containers that get added to, and `~` wherever space may go.
    const SHAPES: &str = concat!(
        r#"\x{feff}?~\{~(|"é,":~"\]\}"~|"#,
        r#"("a"~:~1\.50~,~)?"hooks"~:~\{~("PreToolUse":~\[~(\{"hooks":\[\]\}~)?\]~|"Stop":\[\])?\}~"#,
        r#"(,~"permissions":~\{~("allow"~:~\[~("Read"~(,~"Bash\(c ack:\*\)"~)?)?\]~)?\}~)?)\}~"#,
    );

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn removing_what_was_added_restores_every_byte(
            original in proptest::string::string_regex(&SHAPES.replace('~', r"( |\t|\n|\r\n){0,3}")).unwrap()
        ) {
            let mut document = Document::parse(original.clone()).unwrap();
            let entries = [
                Entry { path: ["hooks", "PreToolUse"], value: json!({ "hooks": [{ "command": "c" }] }) },
                Entry { path: ["hooks", "SessionEnd"], value: json!({ "hooks": [] }) },
                Entry { path: ["permissions", "allow"], value: json!("Bash(c ack:*)") },
                Entry { path: ["permissions", "allow"], value: json!("Bash(c inbox:*)") },
            ];
            let additions = add(&mut document, &entries).unwrap();
            let mut document = Document::parse(document.text().into()).unwrap();
            prop_assert!(add(&mut document, &entries).unwrap().is_empty());
            prop_assert_eq!(remove(&mut document, &additions), Ok(0));
            prop_assert_eq!(document.text(), original);
        }
    }
}
