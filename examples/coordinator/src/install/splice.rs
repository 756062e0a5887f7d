//! Adds members to JSON text and takes them out again, leaving every other byte as it was.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// Text that is known to be a JSON object, perhaps after a byte order mark.
pub struct Document(String);

/// An object or array in a document, valid until the document changes.
pub struct Container {
    /// The bytes between its brackets.
    inside: Range<usize>,
    depth: usize,
    pub is_array: bool,
    pub members: Vec<Member>,
}

pub struct Member {
    /// Empty in an array.
    pub key: String,
    value: Range<usize>,
}

impl Document {
    pub fn parse(text: String) -> Result<Self, String> {
        let document = Self(text);
        match serde_json::from_str(document.json()) {
            Ok(Value::Object(_)) => Ok(document),
            Ok(_) => Err("it is not a JSON object".into()),
            Err(error) => Err(format!("it is not valid JSON: {error}")),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The container that the keys in `path` lead to; `None` if one is missing.
    pub fn container(&self, path: &[String]) -> Result<Option<Container>, String> {
        let mut container = self.read(self.json().trim(), 0).ok_or("it is not a JSON object")?;
        for (depth, key) in path.iter().enumerate() {
            let mut matching = container.members.iter().filter(|member| member.key == *key);
            let Some(member) = matching.next() else { return Ok(None) };
            if matching.next().is_some() {
                return Err(format!("it has `{key}` twice"));
            }
            let inner = self.read(&self.0[member.value.clone()], depth + 1);
            container = inner.ok_or_else(|| format!("`{key}` is not an object or a list"))?;
        }
        Ok(Some(container))
    }

    pub fn value(&self, member: &Member) -> Value {
        serde_json::from_str(&self.0[member.value.clone()]).unwrap_or_default()
    }

    /// Adds a last member. Returns the white space that it displaced from an empty container.
    pub fn append(&mut self, to: &Container, key: Option<&str>, value: &Value) -> String {
        let newline = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let indent = self.indent();
        let margin = |depth| format!("{newline}{}", indent.repeat(depth));
        let key = key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        let pretty = format!("{key}{value:#}");
        let lines = pretty.lines().map(|line| {
            let text = line.trim_start();
            margin(to.depth + 1 + (line.len() - text.len()) / 2) + text
        });
        let member: String = lines.collect();
        if let Some(last) = to.members.last() {
            self.0.insert_str(last.value.end, &format!(",{member}"));
            return String::new();
        }
        let displaced = self.0[to.inside.clone()].to_owned();
        self.0.replace_range(to.inside.clone(), &(member + &margin(to.depth)));
        displaced
    }

    /// Undoes [`append`](Self::append). `blank` fills a container that ends up empty.
    pub fn remove(&mut self, from: &Container, index: usize, blank: &str) {
        let end = from.members[index].value.end;
        if index > 0 {
            self.0.replace_range(from.members[index - 1].value.end..end, "");
        } else if let Some(comma) = self.0[end..from.inside.end].find(',') {
            self.0.replace_range(from.inside.start..=end + comma, "");
        } else {
            self.0.replace_range(from.inside.clone(), blank);
        }
    }

    fn json(&self) -> &str {
        self.0.strip_prefix('\u{feff}').unwrap_or(&self.0)
    }

    /// The file's own unit of indentation.
    fn indent(&self) -> String {
        let mut margins = self.0.lines().filter_map(|line| {
            let text = line.trim_start();
            (text.starts_with('"') && text.len() < line.len())
                .then(|| &line[..line.len() - text.len()])
        });
        margins.next().unwrap_or("  ").to_owned()
    }

    /// `text` is a slice of the document, as are the raw values in it, so addresses give offsets.
    fn read(&self, text: &str, depth: usize) -> Option<Container> {
        let span = |part: &str| {
            let start = part.as_ptr().addr() - self.0.as_ptr().addr();
            start..start + part.len()
        };
        let members = serde_json::Deserializer::from_str(text).deserialize_any(Members).ok()?;
        let members = members.into_iter().map(|(key, raw)| Member { key, value: span(raw.get()) });
        Some(Container {
            inside: span(&text[1..text.len() - 1]),
            depth,
            is_array: text.starts_with('['),
            members: members.collect(),
        })
    }
}

/// Lists members in order and with any repeated key, which a map would hide.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let values = std::iter::from_fn(|| seq.next_element().transpose());
        values.map(|value| Ok((String::new(), value?))).collect()
    }
}
