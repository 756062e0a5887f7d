//! Each agent's names for its tools and their arguments.

use crate::Agent;
use serde_json::{Value, json};

use super::script::Step;
use super::wire::{Turn, items};
use crate::run::FILES_SERVER;

/// What the model says for a step; nothing, if it hangs.
pub(super) fn turn(agent: Agent, step: Step, request: &Value) -> Option<Turn> {
    Some(match (agent, step) {
        (_, Step::Hang) => return None,
        (_, Step::Say(text)) => Turn::Text(text),
        (_, Step::Call { tool, arguments }) => call(&tool, arguments),
        (_, Step::Answer(value)) if offers(request, "StructuredOutput") => {
            call("StructuredOutput", value)
        }
        (_, Step::Answer(value)) => Turn::Text(value.to_string()),

        (Agent::Claude, Step::Read(path)) => call("Read", json!({ "file_path": path })),
        (Agent::Claude, Step::Write { path, text }) => {
            call("Write", json!({ "file_path": path, "content": text }))
        }
        (Agent::Claude, Step::Shell(command)) => call("Bash", json!({ "command": command })),
        (Agent::Claude, Step::Mcp { server, tool, arguments }) => {
            call(&format!("mcp__{server}__{tool}"), arguments)
        }

        (Agent::Codex, Step::Read(path)) => {
            codex_call(request, Some(FILES_SERVER), "read_file", json!({ "path": path }))
        }
        (Agent::Codex, Step::Write { path, text }) => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            codex_call(request, None, "apply_patch", patch.into())
        }
        (Agent::Codex, Step::Shell(command)) => {
            codex_call(request, None, "exec_command", json!({ "cmd": command }))
        }
        (Agent::Codex, Step::Mcp { server, tool, arguments }) => {
            codex_call(request, Some(&server), &tool, arguments)
        }

        (_, Step::Read(path)) => call("read", json!({ "filePath": path })),
        (_, Step::Write { path, text }) => {
            call("write", json!({ "filePath": path, "content": text }))
        }
        (_, Step::Shell(command)) => {
            call("bash", json!({ "command": command, "description": "Runs a command" }))
        }
        (_, Step::Mcp { server, tool, arguments }) => call(&format!("{server}_{tool}"), arguments),
    })
}

fn call(name: &str, arguments: Value) -> Turn {
    Turn::Call { namespace: None, name: name.into(), arguments }
}

fn offers(request: &Value, tool: &str) -> bool {
    items(&request["tools"]).any(|offered| offered["name"] == tool)
}

/// Codex's own models reach every tool from JavaScript, through `exec`. Other models call them directly.
fn codex_call(request: &Value, server: Option<&str>, tool: &str, arguments: Value) -> Turn {
    let namespace = server.map(|server| format!("mcp__{server}"));
    let uses_exec = items(&request["input"])
        .flat_map(|item| items(&item["tools"]))
        .chain([request])
        .any(|group| offers(group, "exec"));
    if !uses_exec {
        return Turn::Call { namespace, name: tool.into(), arguments };
    }
    let name = json!(namespace.map_or(tool.into(), |namespace| format!("{namespace}__{tool}")));
    let source = format!(
        "const result = await tools[{name}]({arguments});
         text(result.content?.map(part => part.text).join('') ?? result.output ?? result);"
    );
    call("exec", source.into())
}
