//! TOML and YAML.

use serde_json::Value;

use crate::settings::filter::Filter;

pub(super) fn filter_toml(text: &str, filter: &mut Filter<'_>) -> Option<String> {
    let mut table: toml::Table = toml::from_str(text).ok()?;
    table.retain(|key, value| keep_toml(key, value, filter));
    toml::to_string(&table).ok()
}

/// Gives JSON, which is YAML too.
pub(super) fn filter_yaml(text: &str, filter: &mut Filter<'_>) -> Option<String> {
    let mut map = match serde_saphyr::from_str(text).ok()? {
        Value::Object(map) => map,
        Value::Null => return Some(String::new()),
        _ => return None,
    };
    map.retain(|key, value| keep_yaml(key, value, filter));
    Some(format!("{:#}\n", Value::Object(map)))
}

fn keep_toml(path: &str, value: &mut toml::Value, filter: &mut Filter<'_>) -> bool {
    match value {
        toml::Value::Table(table) => {
            table.retain(|key, value| keep_toml(&format!("{path}.{key}"), value, filter));
            !table.is_empty()
        }
        toml::Value::Array(items) if !items.is_empty() => {
            // Half of a command line would mean something else.
            let count = items.len();
            items.retain_mut(|item| keep_toml(path, item, filter));
            items.len() == count
        }
        toml::Value::String(text) => filter.value(path, text).map(|kept| *text = kept).is_some(),
        other => filter.value(path, &other.to_string()).is_some(),
    }
}

fn keep_yaml(path: &str, value: &mut Value, filter: &mut Filter<'_>) -> bool {
    match value {
        Value::Object(map) => {
            map.retain(|key, value| keep_yaml(&format!("{path}.{key}"), value, filter));
            !map.is_empty()
        }
        Value::Array(items) if !items.is_empty() => {
            items.retain_mut(|item| keep_yaml(path, item, filter));
            !items.is_empty()
        }
        Value::String(text) => filter.value(path, text).map(|kept| *text = kept).is_some(),
        other => filter.value(path, &other.to_string()).is_some(),
    }
}
