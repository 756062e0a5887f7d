//! What goes into the settings, and the record that lets it be taken out.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::splice::{Container, Document};
use crate::hook::{EDIT_TOOLS, Event};
use crate::store::sha256;

/// `attach` could take another's name, so it asks the user. A rule matches a prefix, so plain
/// `release` would match `--force`; `--own` makes the parser refuse that, however it is quoted.
const EVERYDAY: [&str; 9] =
    ["message", "inbox", "reply", "ack", "claim", "release --own", "work", "finish", "status"];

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

/// Adds whatever is not there yet. Hooks run `program`; rules allow each of `spellings`.
pub fn add(
    document: &mut Document,
    program: &str,
    spellings: &[String],
) -> Result<Vec<Addition>, String> {
    let mut added = Vec::new();
    for event in Event::value_variants() {
        let command = format!("{program} hook {event:?}");
        let mut entry =
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": 5 }] });
        if *event == Event::PreToolUse {
            entry["matcher"] = EDIT_TOOLS.join("|").into();
        }
        add_entry(document, ["hooks", &format!("{event:?}")], &entry, &mut added)?;
    }
    for spelling in spellings {
        for verb in EVERYDAY {
            let rule = format!("Bash({spelling} {verb}:*)").into();
            add_entry(document, ["permissions", "allow"], &rule, &mut added)?;
        }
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

/// Whether a hook in the settings runs `program`, whoever wrote it there.
pub fn runs_hooks(document: &Document, program: &str) -> bool {
    Event::value_variants().iter().any(|event| {
        let command = Value::from(format!("{program} hook {event:?}")).to_string();
        document.text().contains(command.as_str())
    })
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
fn fingerprint(mut entry: Value) -> String {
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
            let additions = add(&mut document, "c", &["c".into()]).unwrap();
            let mut document = Document::parse(document.text().into()).unwrap();
            prop_assert!(add(&mut document, "c", &["c".into()]).unwrap().is_empty());
            prop_assert_eq!(remove(&mut document, &additions), Ok(0));
            prop_assert_eq!(document.text(), original);
        }
    }
}
