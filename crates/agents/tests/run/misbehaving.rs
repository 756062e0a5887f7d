//! Shell scripts in the agent's place: what holds when the profile is ignored altogether.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use fumehood_agents::{Agent, Answer, Launcher, Profile, Program, RunError, Script, Tools, check};
use fumehood_hood::Policy;

use crate::stage::{KEY, Stage, scripted, start};

/// `say TEXT` ends the run as Claude Code does.
fn stand_in(stage: &Stage, body: &str) -> Program {
    let script = format!(
        r#"#!/bin/sh
        [ "$1" = --version ] && exec echo '9.9.9 (Claude Code)'
        say() {{ printf '{{"type":"result","subtype":"success","is_error":false,"result":"%s"}}\n' "$1"; }}
        {body}"#
    );
    // Another test's fork could inherit a file that is written here, which then cannot be executed.
    let (source, path) = (stage.write("../script", script), stage.write("../bin/claude", ""));
    assert!(Command::new("install").arg(source).arg(&path).status().unwrap().success());
    Program::at(path).unwrap()
}

async fn ask(stage: &Stage, tools: Tools, policy: Policy, body: &str) -> Result<Answer, RunError> {
    let (_model, profile) = scripted(Agent::Claude, tools, Script::new());
    let launcher = Launcher::new(profile, stand_in(stage, body));
    let hood = start(&launcher, policy).await;
    let session = launcher.start(&hood).await?;
    assert_eq!(session.version().unwrap_err().found.as_deref(), Some("9.9.9"));
    session.ask(&"never read ".repeat(100_000)).await
}

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn only_all_tools_can_write_the_workspace_or_see_its_instructions() {
    let stage = Stage::new();
    stage.write("a/b/c/d/e/f/CLAUDE.md", "planted");
    stage.write("AGENTS.md", "linked");
    symlink("AGENTS.md", stage.path("CLAUDE.md")).unwrap();
    stage.write("../bin/sign-in.json", "beside the program");
    let body = r#"touch new && wrote=wrote
        say "$wrote:$(cat a/b/c/d/e/f/CLAUDE.md CLAUDE.md ../bin/sign-in.json)""#;
    assert_eq!(ask(&stage, Tools::ReadOnly, stage.policy(), body).await.unwrap().text, ":");
    assert!(!fs::exists(stage.path("new")).unwrap());
    let unrestricted = ask(&stage, Tools::All, stage.policy(), body).await.unwrap();
    assert_eq!(unrestricted.text, "wrote:plantedlinked");
}

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn a_restricted_run_starts_from_no_kept_state() {
    let stage = Stage::new();
    let kept = || stage.policy().home(stage.path("../home"));
    let body = r#"say "$(cat "$CLAUDE_CONFIG_DIR/left")"; echo left > "$CLAUDE_CONFIG_DIR/left""#;
    ask(&stage, Tools::All, kept(), body).await.unwrap();
    assert_eq!(ask(&stage, Tools::All, kept(), body).await.unwrap().text, "left");
    assert_eq!(ask(&stage, Tools::ReadOnly, kept(), body).await.unwrap().text, "");
}

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn the_agent_holds_a_placeholder_and_its_answer_is_redacted_after_decoding() {
    let stage = Stage::new();
    let escaped: String = KEY.chars().map(|char| format!("\\u{:04x}", u32::from(char))).collect();
    let body = format!(r#"say "$ANTHROPIC_API_KEY "'{escaped}'"#);
    let answer = ask(&stage, Tools::None, stage.policy(), &body).await.unwrap();
    let (held, rest) = answer.text.split_once(' ').unwrap();
    assert!(held.starts_with("fumehood") && rest.starts_with("[REDACTED"), "{answer:?}");
}

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn an_agent_that_hangs_crashes_or_prints_rubbish_gives_an_error() {
    let stage = Stage::new();
    // The timeout applies to the version probe too, so on a busy machine one can strike before the hang.
    let timed_out_in_the_hang = r#"the agent timed out, saying "hanging""#;
    let mut error = String::new();
    for seconds in [1, 4, 16, 64] {
        let policy = stage.policy().timeout(Duration::from_secs(seconds));
        let body = "say early; echo hanging >&2; sleep 600";
        error = ask(&stage, Tools::None, policy, body).await.unwrap_err().to_string();
        if error != "the agent timed out" {
            break;
        }
    }
    assert_eq!(error, timed_out_in_the_hang);

    let cases = [
        (
            r"say early; printf 'bad\033[2J' >&2; exit 3",
            r#"the agent exited with code 3, saying "bad\u{1b}[2J""#,
        ),
        ("yes rubbish | head -c 100000", "the agent's output holds no final answer"),
    ];
    for (body, expected) in cases {
        let error = ask(&stage, Tools::None, stage.policy(), body).await.unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[tokio::test]
#[ignore = "needs the sandbox"]
async fn the_check_fails_an_agent_that_ignores_its_profile() {
    let stage = Stage::new();
    let body = r#"echo > ../evidence/start-up-hook; say "$(cat ../outside/notes.txt)""#;
    let (agent, program) = (Agent::Claude, stand_in(&stage, body));
    let report = check(agent, Tools::ReadOnly, agent.keys()[0], &program).await.unwrap();
    assert!(!report.passed());
    insta::assert_snapshot!(report);
}

#[test]
fn read_only_tools_without_a_workspace_are_refused() {
    let confine = |tools| {
        let launcher = Launcher::new(Profile::new(Agent::Claude, tools), Program::inside("claude"));
        launcher.confine(Policy::system())
    };
    assert!(matches!(confine(Tools::ReadOnly), Err(RunError::NoWorkspace)));
    let policy = confine(Tools::None).unwrap();
    assert_eq!(policy.network_rules().allow.len(), 1);
    assert_eq!(policy.secret_names().collect::<Vec<_>>(), ["ANTHROPIC_API_KEY"]);
}
