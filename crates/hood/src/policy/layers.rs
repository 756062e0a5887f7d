//! A policy made of several files.

use std::path::Path;

use toml::{Table, Value};

use super::{Policy, PolicyError};

impl Policy {
    /// Reads policy files, each of which adds to those before it: lists and tables are joined, and
    /// any other value is replaced. With none, it is the default policy.
    pub fn load_all(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self, PolicyError> {
        let mut layers = Vec::new();
        for path in paths {
            layers.push(Self::load_with_text(path.as_ref())?);
        }
        if layers.len() <= 1 {
            return Ok(layers.pop().map(|(policy, _)| policy).unwrap_or_default());
        }
        let syntax = |error: toml::de::Error| PolicyError::Syntax(error.message().to_owned());
        let (mut joined, mut sources) = (Table::new(), Vec::new());
        for (policy, text) in layers {
            join(&mut joined, toml::from_str(&text.replace("\r\n", "\n")).map_err(syntax)?);
            sources.extend(policy.context.sources);
        }
        let policy: Self = joined.try_into().map_err(syntax)?;
        Ok(policy.with(|policy| policy.context.sources = sources))
    }
}

fn join(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(layer)) => join(base, layer),
            (Some(Value::Array(base)), Value::Array(layer)) => base.extend(layer),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
