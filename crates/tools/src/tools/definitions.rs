//! What a model is told about each tool. Each schema comes from the type that parses the arguments.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{edit, fetch, jobs, patch, read, search, shell};

/// One tool, as model APIs and MCP describe it.
///
/// ```
/// let tools = fumehood_tools::Definition::all();
/// let shell = tools.iter().find(|tool| tool.name == "shell").unwrap();
/// assert_eq!(shell.input_schema["required"], serde_json::json!(["command"]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Definition {
    /// The name to call it by.
    pub name: &'static str,
    /// What it does, for the model.
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub input_schema: Map<String, Value>,
    /// Whether it changes no file and starts or ends no process.
    pub read_only: bool,
}

impl Definition {
    /// The tools of [`Tools::new`](crate::Tools::new).
    pub fn all() -> Vec<Self> {
        let mut all = vec![
            Self::acts::<shell::Run>(
                "shell",
                "Runs a command with bash, or sh where there is none, in a sandbox. The working \
                 directory and exported variables persist between calls. It has no input. Long \
                 output keeps its start and its end. Use start_job for servers and watchers.",
            ),
            Self::acts::<jobs::Start>(
                "start_job",
                "Starts a shell command in the background, in the shell's directory and with its \
                 variables, and gives its number. It has no time limit of its own.",
            ),
            Self::looks::<jobs::Read>(
                "read_job",
                "Gives what a job has printed since it was last read, and whether it has ended.",
            ),
            Self::acts::<jobs::Kill>("kill_job", "Kills a job and every process that it started."),
            Self::looks::<jobs::List>("list_jobs", "Lists the jobs and their states."),
            Self::acts::<edit::Write>(
                "write_file",
                "Creates or replaces a text file, and creates the directories above it.",
            ),
            Self::acts::<edit::Edit>(
                "edit_file",
                "Replaces exact text in a file. It must occur once, unless replace_all is set. \
                 The secret behind each [REDACTED:...] marker that stays is kept.",
            ),
            Self::acts::<patch::Apply>(
                "apply_patch",
                "Applies a unified diff, as `git diff` prints it, which can change, create, rename \
                 and delete text files. Context must match, but line numbers need not. If a hunk \
                 does not match, no file is changed.",
            ),
            Self::looks::<fetch::Fetch>("fetch", "Gets a URL as text, if its host is allowed."),
        ];
        all.extend(Self::for_reading());
        all
    }

    pub(super) fn for_reading() -> Vec<Self> {
        vec![
            Self::looks::<read::Read>("read_file", "Reads a text file, with line numbers."),
            Self::looks::<search::Glob>("glob", "Lists the files whose paths match a pattern."),
            Self::looks::<search::Grep>("grep", "Finds the lines that match a regular expression."),
        ]
    }

    fn acts<T: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        Self { read_only: false, ..Self::looks::<T>(name, description) }
    }

    fn looks<T: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.meta_schema = None);
        let schema = settings.into_generator().into_root_schema_for::<T>();
        let mut input_schema = schema.as_object().cloned().unwrap_or_default();
        input_schema.remove("title");
        // Model APIs refuse an object with no `properties`, and formats such as `uint`.
        let properties = input_schema.entry("properties").or_insert(Map::new().into());
        for property in properties.as_object_mut().into_iter().flat_map(Map::values_mut) {
            property.as_object_mut().map(|property| property.remove("format"));
        }
        Self { name, description, input_schema, read_only: true }
    }
}
