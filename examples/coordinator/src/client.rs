//! The adapters: where Claude Code and Codex differ, once their hooks are running.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::error::Result;
use crate::{process, program};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Client {
    Claude,
    Codex,
}

/// One of a client's own sessions. Two processes can have the same one open.
pub struct Conversation {
    pub id: String,
    pub process: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct ToolInput {
    #[serde(alias = "notebook_path")]
    file_path: Option<PathBuf>,
    command: Option<String>,
}

const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// The version with which the tests show that the edit hook stops an edit.
    pub fn verified_version(self) -> &'static str {
        match self {
            Self::Claude => "2.1.358",
            Self::Codex => "0.169.0",
        }
    }

    pub fn is_verified(self, conversation: &Conversation) -> bool {
        self.version(conversation).as_deref() == Some(self.verified_version())
    }

    /// How its model should name this program. Codex's login shell may have another `PATH`.
    pub fn program(self) -> Result<String> {
        match self {
            Self::Claude => program::shortest(),
            Self::Codex => program::full_path(),
        }
    }

    pub fn edit_tools(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["Edit", "Write", "MultiEdit", "NotebookEdit"],
            // Codex also takes a patch as a shell command.
            Self::Codex => &["apply_patch", "Bash"],
        }
    }

    pub fn edited_files(self, tool: &str, input: &ToolInput) -> Vec<PathBuf> {
        if !self.edit_tools().contains(&tool) {
            return Vec::new();
        }
        match self {
            Self::Claude => input.file_path.iter().cloned().collect(),
            Self::Codex => {
                let lines = input.command.iter().flat_map(|patch| patch.lines()).map(str::trim);
                let file = |line: &str| {
                    let named = PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header));
                    named.map(PathBuf::from)
                };
                lines.filter_map(file).collect()
            }
        }
    }

    /// Whether a hook can wait in the background. `claude -p` would wait with it, and never end.
    pub fn can_be_woken(self) -> bool {
        self == Self::Codex || env::var("CLAUDE_CODE_SESSION_ATTENDED").as_deref() == Ok("1")
    }

    /// Neither client puts it in a hook's input.
    fn version(self, conversation: &Conversation) -> Option<String> {
        match self {
            // Such as `claude-code_2-1-358_harness`.
            Self::Claude => {
                let agent = env::var("AI_AGENT").ok()?;
                Some(agent.strip_prefix("claude-code_")?.split('_').next()?.replace('-', "."))
            }
            Self::Codex => {
                let printed = codex(conversation).arg("--version").output().ok()?.stdout;
                Some(str::from_utf8(&printed).ok()?.trim().strip_prefix("codex-cli ")?.into())
            }
        }
    }
}

impl Conversation {
    /// The one with this id in the client that started this process.
    pub fn of_parent(id: String) -> Self {
        Self { id, process: process::of_client() }
    }

    pub fn key(&self) -> String {
        match &self.process {
            Some(process) => format!("{} {process}", self.id),
            None => self.id.clone(),
        }
    }
}

/// The Codex that runs this conversation, which need not be the one on `PATH`.
pub fn codex(conversation: &Conversation) -> Command {
    let running = conversation.process.as_deref().and_then(process::program);
    let running = running.filter(|program| program.ends_with("codex"));
    let mut command = Command::new(running.unwrap_or_else(|| "codex".into()));
    command.stdin(Stdio::null());
    command
}
