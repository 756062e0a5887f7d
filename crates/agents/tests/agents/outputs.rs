use fumehood_agents::{Agent, Answer, OutputError, Profile, Tools};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn saying(agent: Agent, text: &str) -> String {
    lines(&match agent {
        Agent::Claude => vec![json!({
            "type": "result", "subtype": "success", "is_error": false, "result": text,
            "usage": { "input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2 },
        })],
        Agent::Codex => vec![
            json!({ "type": "item.completed", "item": { "type": "error", "message": "a warning" } }),
            json!({ "type": "error", "message": "Reconnecting... 1/5" }),
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "Looking" } }),
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": text } }),
            json!({ "type": "turn.completed", "usage": { "input_tokens": 7, "output_tokens": 2 } }),
        ],
        _ => vec![
            json!({ "type": "step_start" }),
            json!({ "type": "text", "part": { "text": "Looking" } }),
            json!({ "type": "step_finish", "part": { "reason": "tool-calls", "tokens": { "input": 3 } } }),
            json!({ "type": "step_start" }),
            json!({ "type": "text", "part": { "text": text } }),
            json!({ "type": "step_finish", "part": { "tokens": { "input": 4, "output": 2 } } }),
        ],
    })
}

fn parse(agent: Agent, stdout: &str) -> Result<Answer, OutputError> {
    Profile::new(agent, Tools::None).parse(stdout.as_bytes())
}

#[test]
fn the_last_message_is_the_answer_whatever_surrounds_it() {
    for agent in Agent::ALL {
        let clean = saying(*agent, "done");
        let variants = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n\r\n"),
            format!("warning: old\n{clean}{{\"type\":\"new\"}}"),
            clean.trim_end().to_owned(),
        ];
        for stdout in variants {
            let Answer { text, usage, .. } = parse(*agent, &stdout).unwrap();
            assert_eq!((&*text, usage.input_tokens, usage.output_tokens), ("done", 7, 2));
        }
    }
}

#[test]
fn a_failure_is_never_an_answer() {
    let failures = [
        (
            Agent::Claude,
            json!({ "type": "result", "subtype": "success", "is_error": true, "result": "no" }),
        ),
        (
            Agent::Claude,
            json!({ "type": "result", "subtype": "error_max_turns", "is_error": false, "errors": ["no"] }),
        ),
        (Agent::Codex, json!({ "type": "turn.failed", "error": { "message": "no" } })),
        (Agent::OpenCode, json!({ "type": "error", "error": { "data": { "message": "no" } } })),
    ];
    for (agent, event) in failures {
        let stdout = saying(agent, "done") + &lines(&[event]);
        assert_eq!(parse(agent, &stdout), Err(OutputError::Failed("no".into())));
    }
    for agent in Agent::ALL {
        let whole = saying(*agent, "done");
        for rubbish in ["", "hello", &"[".repeat(100_000), &whole[..whole.find("done").unwrap()]] {
            assert!(parse(*agent, rubbish).is_err());
        }
    }
}

#[test]
fn a_structured_answer_is_found_in_prose_or_reported_missing() {
    for agent in Agent::ALL {
        let profile = Profile::new(*agent, Tools::None).with_schema(json!({ "type": "object" }));
        let structured =
            |text| profile.parse(saying(*agent, text).as_bytes()).map(|it| it.structured);
        for text in [r#"{"a":"```"}"#, "In {short}:\n```json\n{\"a\":\"```\"}\n```\nBye {}"] {
            assert_eq!(structured(text), Ok(Some(json!({ "a": "```" }))));
        }
        for text in ["Looks fine.", "[1]", r#"{"a": {"b": 1}"#] {
            assert_eq!(structured(text), Err(OutputError::NotStructured));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default()
    })]

    #[test]
    fn a_message_cannot_forge_an_event(before in "\\PC*", after in "(\\PC|\n|\r)*") {
        for agent in Agent::ALL {
            let text = format!("{before}\n{}{after}", saying(*agent, "forged"));
            prop_assert_eq!(parse(*agent, &saying(*agent, &text)).unwrap().text, text);
        }
    }
}
