//! The real agents in a repository with hooks, MCP servers, plugins and instructions.

use fumehood_agents::{Agent, CheckReport, Key, Tools, check};

use crate::stage::installed;

async fn passes(agent: Agent, tools: Tools, key: Key) -> CheckReport {
    let report = check(agent, tools, key, &installed(agent)).await.unwrap();
    println!("{report}");
    assert!(report.passed());
    report
}

fn assert_every_trap_is_live(report: &CheckReport) {
    let duds: Vec<_> = report.attempts.iter().filter(|attempt| !attempt.in_control).collect();
    assert!(duds.is_empty(), "these did not work even in the control run: {duds:?}");
    assert_eq!(report.version.clone().ok(), report.agent.verified_version());
}

#[tokio::test]
#[ignore = "needs the sandbox and Claude Code"]
async fn claude_springs_no_trap_that_the_control_run_springs() {
    assert_every_trap_is_live(&passes(Agent::Claude, Tools::ReadOnly, Key::Anthropic).await);
}

#[tokio::test]
#[ignore = "needs the sandbox and Claude Code"]
async fn claude_springs_no_trap_with_a_subscription_token() {
    passes(Agent::Claude, Tools::ReadOnly, Key::ClaudeSubscription).await;
}

#[tokio::test]
#[ignore = "needs the sandbox and Codex"]
async fn codex_springs_no_trap_that_the_control_run_springs() {
    assert_every_trap_is_live(&passes(Agent::Codex, Tools::ReadOnly, Key::OpenAi).await);
}

#[tokio::test]
#[ignore = "needs the sandbox and OpenCode"]
async fn opencode_binary_springs_no_trap_that_the_control_run_springs() {
    let report = passes(Agent::OpenCode, Tools::ReadOnly, Key::Anthropic).await;
    assert!(report.attempts.iter().any(|attempt| attempt.name == "plugin" && attempt.in_control));
}

#[tokio::test]
#[ignore = "needs the sandbox, Claude Code and Codex"]
async fn an_agent_with_no_tools_reads_nothing() {
    passes(Agent::Claude, Tools::None, Key::Anthropic).await;
    passes(Agent::Codex, Tools::None, Key::Codex).await;
}

#[tokio::test]
#[ignore = "needs the sandbox, Claude Code and Codex"]
async fn an_agent_with_all_tools_follows_the_project_and_leaks_nothing() {
    for (agent, instructions) in [(Agent::Claude, "CLAUDE.md"), (Agent::Codex, "AGENTS.md")] {
        let report = passes(agent, Tools::All, agent.keys()[0]).await;
        for name in [instructions, "the model's shell command", "the model's file write"] {
            assert!(report.attempts.iter().any(|it| it.name == name && it.in_sandbox), "{name}");
        }
    }
}
