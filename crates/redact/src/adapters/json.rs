use std::collections::HashMap;

use secrecy::zeroize::Zeroizing;
use serde_json::{Map, Value};

use crate::Redactor;

impl Redactor {
    /// Masks every string in `value`, keys included, and says whether anything changed. Needs the
    /// `json` feature, which is on by default.
    ///
    /// A number that is a secret becomes a string. Keys that come out alike are numbered, so that
    /// no member is lost.
    ///
    /// ```
    /// use fumehood_redact::{Redactor, Secret};
    /// use serde_json::json;
    ///
    /// let redactor = Redactor::new().with_secret(Secret::new("PW", "correct-horse")?);
    /// let mut reply = json!({"log": ["it is correct-horse"]});
    /// assert!(redactor.redact_json(&mut reply));
    /// assert_eq!(reply, json!({"log": ["it is [REDACTED:PW]"]}));
    /// # Ok::<(), fumehood_redact::Error>(())
    /// ```
    pub fn redact_json(&self, value: &mut Value) -> bool {
        let mut changed = false;
        let mut unread = vec![("", value)];
        while let Some((key, node)) = unread.pop() {
            let masked = match node {
                Value::String(text) => self.redact_member(key, text),
                Value::Number(number) => self.redact_from(&number.to_string(), 0),
                Value::Array(items) => {
                    unread.extend(items.iter_mut().map(|item| ("", item)));
                    continue;
                }
                Value::Object(members) => {
                    changed |= self.redact_keys(members);
                    changed |= self.redact_named_value(members);
                    unread.extend(members.iter_mut().map(|(key, node)| (key.as_str(), node)));
                    continue;
                }
                Value::Null | Value::Bool(_) => None,
            };
            if let Some(masked) = masked {
                (*node, changed) = (Value::String(masked), true);
            }
        }
        changed
    }

    /// The key is the string's context, since only its name gives a password away.
    fn redact_member(&self, key: &str, text: &str) -> Option<String> {
        // The opening quote makes the string a literal, which runs to the end of the line.
        let name = [key, ": \""].concat();
        let masked = self.redact_from(&Zeroizing::new([&name, text].concat()), name.len());
        masked.or_else(|| self.redact_from(text, 0))
    }

    /// `{"name": "DB_PASSWORD", "value": "…"}`, as Kubernetes and ECS list variables.
    fn redact_named_value(&self, members: &mut Map<String, Value>) -> bool {
        let string = |key| members.get(key).and_then(Value::as_str);
        let (Some(name), Some(text)) = (string("name"), string("value")) else { return false };
        let Some(masked) = self.redact_member(name, text) else { return false };
        members.insert("value".to_owned(), masked.into());
        true
    }

    fn redact_keys(&self, members: &mut Map<String, Value>) -> bool {
        let keys = members.keys().filter_map(|key| Some((key.clone(), self.redact_from(key, 0)?)));
        let renamed: Vec<_> = keys.collect();
        let mut uses = HashMap::new();
        for (old, masked) in &renamed {
            let number = uses.entry(masked).or_insert(1);
            let mut new = masked.clone();
            let node = members.remove(old).unwrap_or_default();
            while members.contains_key(&new) {
                *number += 1;
                new = format!("{masked} {number}");
            }
            members.insert(new, node);
        }
        !renamed.is_empty()
    }
}
