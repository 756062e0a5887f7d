//! A profile made concrete for one sandbox.

use std::collections::BTreeMap;

use serde_json::Value;

/// What a launch needs to know of its sandbox. Paths are absolute, as the agent sees them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Site {
    pub(crate) workspace: String,
    pub(crate) home: String,
    pub(crate) placeholder: Option<String>,
}

/// How to start an agent. Add the key, or its placeholder, under [`Key::variable`](crate::Key::variable).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The arguments after the program's name.
    pub args: Vec<String>,
    /// Variables to set, on top of a clean environment.
    pub env: BTreeMap<String, String>,
    /// Directories to make first, parents before children.
    pub directories: Vec<String>,
    /// Files to write in them.
    pub files: Vec<ConfigFile>,
    /// Where to start.
    pub current_dir: String,
    /// What to write to standard input before closing it. An interactive launch has none.
    pub input: Option<String>,
}

/// A generated configuration file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigFile {
    path: String,
    contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Contents {
    Whole(String),
    JsonPatch(Value),
}

impl Site {
    /// `home` is a writable directory for the agent's settings and state. For [`Tools::All`] it may
    /// be kept between runs. Otherwise it must be new and empty, and outside `workspace`.
    ///
    /// [`Tools::All`]: crate::Tools::All
    pub fn new(workspace: impl Into<String>, home: impl Into<String>) -> Self {
        Self { workspace: workspace.into(), home: home.into(), placeholder: None }
    }

    /// What stands for the key in the sandbox. An interactive Claude Code asks about each API key
    /// that it has not seen, which would be at every start.
    pub fn placeholder(mut self, placeholder: impl Into<String>) -> Self {
        self.placeholder = Some(placeholder.into());
        self
    }

    pub(crate) fn in_home(&self, name: &str) -> String {
        format!("{}/{name}", self.home.trim_end_matches('/'))
    }
}

impl Launch {
    pub(crate) fn arg(&mut self, arg: impl Into<String>) {
        self.args.push(arg.into());
    }

    pub(crate) fn args<'a>(&mut self, args: impl IntoIterator<Item = &'a str>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.into(), value.into());
    }

    pub(crate) fn directory(&mut self, path: String) -> String {
        self.directories.push(path.clone());
        path
    }
}

impl ConfigFile {
    /// Where it goes.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What to write, given what the file holds now (nothing, if it is absent). The agent's own
    /// state in it is kept.
    ///
    /// # Errors
    ///
    /// If the file holds state that is not JSON, which writing would lose.
    pub fn contents(&self, existing: &[u8]) -> Result<String, serde_json::Error> {
        match &self.contents {
            Contents::Whole(text) => Ok(text.clone()),
            Contents::JsonPatch(patch) => {
                let existing = existing.strip_prefix("\u{feff}".as_bytes()).unwrap_or(existing);
                let mut state = match existing.trim_ascii() {
                    [] => Value::Null,
                    json => serde_json::from_slice(json)?,
                };
                merge(&mut state, patch);
                Ok(format!("{state:#}\n"))
            }
        }
    }

    pub(crate) fn whole(path: String, text: String) -> Self {
        Self { path, contents: Contents::Whole(text) }
    }

    pub(crate) fn json_patch(path: String, patch: Value) -> Self {
        Self { path, contents: Contents::JsonPatch(patch) }
    }
}

fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, patch) => *target = patch.clone(),
    }
}
