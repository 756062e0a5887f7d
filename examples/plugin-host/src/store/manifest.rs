//! A plugin's `manifest.json`.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use fumehood::contain::{RelPath, Root};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::names::PluginName;

const MAX_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: PluginName,
    pub display_name: String,
    pub entry: PluginFile,
    pub server: Option<PluginFile>,
    pub version: Option<String>,
    description: Option<String>,
    author: Option<String>,
    icon: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    slot: Option<String>,
    /// Passed on for display. They grant nothing.
    permissions: Vec<String>,
}

/// The path of a file beneath the plugin's directory.
#[derive(Clone, Debug, PartialEq)]
pub struct PluginFile(pub RelPath);

struct Members(Map<String, Value>);

impl Manifest {
    pub fn read(plugin: &Root) -> Result<Self> {
        let bytes = plugin.read(&RelPath::new("manifest.json")?, MAX_BYTES)?;
        Self::parse(&bytes).context("manifest.json")
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).ok().context("it is not UTF-8; save it as that")?;
        let Value::Object(members) =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not JSON")?
        else {
            bail!("it is not a JSON object");
        };
        let mut members = Members(members);
        let inside =
            |key: &str, text: String| PluginFile::new(&text).with_context(|| format!("`{key}`"));
        Ok(Self {
            name: members.required("name")?.parse().context("`name`")?,
            display_name: members.required("displayName")?,
            entry: inside("entry", members.required("entry")?)?,
            server: members.text("server")?.map(|text| inside("server", text)).transpose()?,
            version: members.text("version")?,
            description: members.text("description")?,
            author: members.text("author")?,
            icon: members.text("icon")?,
            kind: members.text("type")?,
            slot: members.text("slot")?,
            permissions: members.take("permissions", "a list of strings")?.unwrap_or_default(),
        })
    }
}

impl Members {
    fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?.with_context(|| format!("`{key}` is required"))
    }

    /// A blank string counts as absent.
    fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.take::<String>(key, "a string")?.filter(|text| !text.trim().is_empty()))
    }

    fn take<T: DeserializeOwned>(&mut self, key: &str, wanted: &str) -> Result<Option<T>> {
        let Some(value) = self.0.remove(key) else {
            // Otherwise a plugin with `Server` would install, and silently have none.
            let near = self.0.keys().find(|other| other.eq_ignore_ascii_case(key));
            return near.map_or(Ok(None), |near| bail!("`{near}` must be spelled `{key}`"));
        };
        serde_json::from_value(value).ok().with_context(|| format!("`{key}` must be {wanted}"))
    }
}

impl PluginFile {
    fn new(text: &str) -> Result<Self> {
        ensure!(!text.contains('\\'), "write the path with `/`, not `\\`");
        let path = RelPath::new(text)?;
        ensure!(!path.is_root(), "it must name a file");
        Ok(Self(path))
    }
}

impl fmt::Display for PluginFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for PluginFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_path().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_accepted_entry_stays_inside(entry in r"(/|\.|\.\.|\\|é|a|\x00| ){0,6}") {
            let text = json!({ "name": "a", "displayName": "A", "entry": entry }).to_string();
            if let Ok(manifest) = Manifest::parse(text.as_bytes()) {
                let mut parts = manifest.entry.0.as_path().components();
                prop_assert!(parts.all(|part| matches!(part, Component::Normal(_))));
            }
        }
    }
}
