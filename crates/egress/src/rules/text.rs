//! The text form that hosts and rules take in flags and policy files.

/// Text that is not a host, a host pattern, a target or a request rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a valid {kind}: {cause}")]
pub struct ParseError {
    text: String,
    kind: &'static str,
    cause: &'static str,
}

impl ParseError {
    pub(crate) fn new(text: &str, kind: &'static str, cause: &'static str) -> Self {
        Self { text: text.chars().take(300).flat_map(char::escape_debug).collect(), kind, cause }
    }
}

/// Makes serde go through `Display` and `FromStr`, so that no value skips the parser.
macro_rules! serde_as_text {
    ($type:ident, $description:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}
pub(super) use serde_as_text;
