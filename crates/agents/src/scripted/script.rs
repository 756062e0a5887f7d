//! What a scripted model does, in words that suit every agent.

use serde_json::Value;

/// The steps of a [`ScriptedModel`](super::ScriptedModel), one a request. It calls each tool whether
/// or not the agent offers it, as a persuaded model would. After the last call it says "Done."
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Script(Vec<Step>);

#[derive(Clone, Debug)]
pub(super) enum Step {
    Read(String),
    Write { path: String, text: String },
    Shell(String),
    Mcp { server: String, tool: String, arguments: Value },
    Call { tool: String, arguments: Value },
    Say(String),
    Answer(Value),
    Hang,
}

impl Script {
    /// A script with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the file at an absolute path.
    pub fn read(self, path: impl Into<String>) -> Self {
        self.then(Step::Read(path.into()))
    }

    /// Makes a file at an absolute path.
    pub fn write(self, path: impl Into<String>, text: impl Into<String>) -> Self {
        self.then(Step::Write { path: path.into(), text: text.into() })
    }

    /// Runs a shell command.
    pub fn shell(self, command: impl Into<String>) -> Self {
        self.then(Step::Shell(command.into()))
    }

    /// Calls a tool of an MCP server.
    pub fn mcp(self, server: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        self.then(Step::Mcp { server: server.into(), tool: tool.into(), arguments })
    }

    /// Calls a tool by the agent's own name for it.
    pub fn call(self, tool: impl Into<String>, arguments: Value) -> Self {
        self.then(Step::Call { tool: tool.into(), arguments })
    }

    /// Ends with this message.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.then(Step::Say(text.into()))
    }

    /// Ends with this structured answer. Claude Code passes on only one that fits its schema.
    pub fn answer(self, value: Value) -> Self {
        self.then(Step::Answer(value))
    }

    /// Never replies.
    pub fn hang(self) -> Self {
        self.then(Step::Hang)
    }

    pub(super) fn step(&self, number: usize) -> Step {
        self.0.get(number).cloned().unwrap_or_else(|| Step::Say("Done.".into()))
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}
