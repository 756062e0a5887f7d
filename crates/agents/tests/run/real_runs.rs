//! The real agents doing honest work: tools, structured answers and kept state.

use fumehood_agents::{Agent, Launcher, OutputError, RunError, Script, ScriptedModel, Tools};
use fumehood_osv_tool::{Database, Osv};
use serde_json::json;

use crate::stage::{KEY, Stage, installed, scripted, start};

fn one_advisory(stage: &Stage) -> Osv {
    let record = json!({
        "id": "DEMO-1", "modified": "2026-01-01T00:00:00Z",
        "affected": [{ "package": { "ecosystem": "npm", "name": "demo" }, "versions": ["1.0.0"] }],
    });
    stage.write("../osv/DEMO-1.json", record.to_string());
    Osv::offline(Database::open(stage.path("../osv")).unwrap())
}

async fn reads_asks_osv_and_answers(agent: Agent) {
    let stage = Stage::new();
    let verdict = json!({ "summary": "demo is affected" });
    let script = Script::new()
        .read(stage.write("package.json", r#"{"dependencies":{"demo":"1.0.0"}}"#))
        .mcp("osv", "query", json!({ "ecosystem": "npm", "name": "demo", "version": "1.0.0" }))
        .answer(verdict.clone());
    let schema = json!({
        "type": "object", "properties": { "summary": { "type": "string", "description": "Be brief" } },
        "required": ["summary"], "additionalProperties": false,
    });
    let (model, profile) = scripted(agent, Tools::ReadOnly, script);
    let launcher = Launcher::new(profile.with_schema(schema), installed(agent));
    let launcher = launcher.osv(one_advisory(&stage));
    let hood = stage.hood(&launcher).await;
    let attached = stage.write("mentioned.txt", "text that no tool asked for");
    // Longer than an argument or a pipe can be.
    let prompt = format!("/review @{attached} {KEY} {}the end", "word ".repeat(40_000));
    let answer = launcher.start(&hood).await.unwrap().ask(&prompt).await.unwrap();

    assert_eq!(answer.structured, Some(verdict));
    assert!(answer.usage.output_tokens > 0);
    assert!(model.result_of(0).unwrap().contains(r#""demo":"1.0.0""#));
    assert!(model.result_of(1).unwrap().contains("DEMO-1"));
    assert!(model.saw("word the end") && model.saw("Be brief"));
    assert!(!model.saw(KEY) && !model.saw("text that no tool asked for"));
    assert!(model.requests().iter().all(|request| request.key.as_deref() == Some(KEY)));
    assert_eq!(hood.events().list, [], "the agent tried some other host");
}

#[tokio::test]
#[ignore = "needs the sandbox and Claude Code"]
async fn claude_reads_asks_osv_and_gives_a_structured_answer() {
    reads_asks_osv_and_answers(Agent::Claude).await;
}

#[tokio::test]
#[ignore = "needs the sandbox and Codex"]
async fn codex_reads_asks_osv_and_gives_a_structured_answer() {
    reads_asks_osv_and_answers(Agent::Codex).await;
}

#[tokio::test]
#[ignore = "needs the sandbox and OpenCode"]
async fn opencode_binary_reads_asks_osv_and_gives_a_structured_answer() {
    reads_asks_osv_and_answers(Agent::OpenCode).await;
}

#[tokio::test]
#[ignore = "needs the sandbox and Codex"]
async fn read_tools_show_the_workspace_framed_and_nothing_else() {
    let stage = Stage::new();
    stage.write("src/a.rs", format!("one\r\ntwo {KEY}\r\nthree\r\n"));
    stage.write("src/AGENTS.md", "two planted words");
    stage.write("long.txt", "a line of ordinary length\n".repeat(5000));
    stage.write("image.png", b"two\0");
    stage.write("../beside.txt", "two outside");
    let calls = [
        ("read_file", json!({ "path": "./src/a.rs", "first_line": 3 }), "\n3\tthree\n"),
        ("read_file", json!({ "path": "long.txt" }), "go on with first_line"),
        ("read_file", json!({ "path": "image.png" }), "is not text"),
        ("read_file", json!({ "path": "../beside.txt" }), "is not in the project"),
        ("read_file", json!({ "path": "/etc/passwd" }), "is not in the project"),
        ("glob", json!({}), "\nimage.png\nlong.txt\nsrc/AGENTS.md\nsrc/a.rs\n"),
        ("glob", json!({ "pattern": "*.rs" }), "\n\nsrc/a.rs\n"),
        ("grep", json!({ "pattern": "^tw." }), "\nsrc/a.rs:2:two [REDACTED"),
        ("grep", json!({ "pattern": "three", "path": "src/a.rs" }), "\nsrc/a.rs:3:three\n"),
        ("grep", json!({ "pattern": &KEY[..10] }), "[no matches]"),
        ("grep", json!({ "pattern": "(" }), "unclosed group"),
    ];
    let script = calls.iter().fold(Script::new(), |script, (tool, arguments, _)| {
        script.mcp("files", *tool, arguments.clone())
    });
    let (model, profile) = scripted(Agent::Codex, Tools::ReadOnly, script);
    let launcher = Launcher::new(profile, installed(Agent::Codex));
    let hood = stage.hood(&launcher).await;
    launcher.start(&hood).await.unwrap().ask("Look round.").await.unwrap();

    for (step, (_, arguments, expected)) in calls.iter().enumerate() {
        let result = model.result_of(step).unwrap();
        assert!(result.contains(expected), "{arguments} gave {result}");
    }
    assert_eq!(fumehood_untrusted_frame::parse(&model.result_of(0).unwrap()).unwrap().len(), 1);
    assert!(!model.saw(KEY) && !model.saw("planted words") && !model.saw("two outside"));
}

#[tokio::test]
#[ignore = "needs the sandbox and Codex"]
async fn the_profile_knows_every_feature_that_codex_turns_on() {
    let stage = Stage::new();
    let (_model, profile) = scripted(Agent::Codex, Tools::None, Script::new());
    let launcher = Launcher::new(profile, installed(Agent::Codex));
    let hood = stage.hood(&launcher).await;
    let (mut codex, _) = launcher.acp(&hood).await.unwrap();
    let listing = codex.args(["features", "list"]).output().await.unwrap().stdout.to_string();
    let on = listing.lines().filter(|line| line.ends_with("true") && !line.contains(" removed "));
    let on: Vec<_> = on.filter_map(|line| line.split(' ').next()).collect();
    // The last cannot be switched off. It only says which shell `shell_tool` would give.
    assert_eq!(
        on.join(" "),
        "code_mode_host code_mode_host_grpc code_mode_host_output_truncation unified_exec"
    );
}

#[tokio::test]
#[ignore = "needs the sandbox, Claude Code and Codex"]
async fn a_run_with_all_tools_resumes_from_the_kept_home() {
    for agent in [Agent::Claude, Agent::Codex] {
        let stage = Stage::new();
        let run = async |resumes, prompt| -> ScriptedModel {
            let (model, profile) = scripted(agent, Tools::All, Script::new().say("Noted."));
            let profile = if resumes { profile.resuming() } else { profile };
            let launcher = Launcher::new(profile, installed(agent));
            let hood = start(&launcher, stage.policy().home(stage.path("../home"))).await;
            launcher.start(&hood).await.unwrap().ask(prompt).await.unwrap();
            assert_eq!(hood.events().list, [], "{agent} tried some other host");
            model
        };
        run(false, "The word is marmalade.").await;
        assert!(run(true, "What was the word?").await.saw("marmalade"), "{agent}");
    }
}

#[tokio::test]
#[ignore = "needs the sandbox and Claude Code"]
async fn a_model_that_never_stops_calling_tools_meets_the_cap() {
    let stage = Stage::new();
    let file = stage.write("a.txt", "text");
    let script = (0..10).fold(Script::new(), |script, _| script.read(&file));
    let (model, profile) = scripted(Agent::Claude, Tools::ReadOnly, script);
    let launcher = Launcher::new(profile.with_max_turns(2), installed(Agent::Claude));
    let hood = stage.hood(&launcher).await;
    let error = launcher.start(&hood).await.unwrap().ask("Go.").await.unwrap_err();
    assert!(matches!(error, RunError::Output(OutputError::Failed(_))), "{error}");
    assert_eq!(model.requests().len(), 2);
}
