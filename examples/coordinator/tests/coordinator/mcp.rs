use serde_json::json;

use crate::world::{Outcome, PROGRAM, World};

#[test]
fn an_mcp_client_that_names_itself_as_another_changes_nothing_of_theirs() {
    let world = World::new();
    let (alice, bob) = (world.attach("alice"), world.attach("bob"));
    alice.line("claim --resource file:a").ok();
    let id = bob.send("alice", "question", "for alice only");
    let mut eve = world.mcp(&["--participant", "eve"], "alice");

    let before = world.dump();
    let calls = [
        ("inbox", json!({ "message": id })),
        ("ack", json!({ "message": id })),
        ("reply", json!({ "message": id, "body": "b" })),
        ("release", json!({ "resource": "file:a" })),
    ];
    let posing =
        json!({ "participant": "alice", "session": alice.session, "generation": alice.generation });
    for (tool, arguments) in calls {
        let result = eve.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments, "_meta": posing }),
        );
        assert_eq!(result["isError"], true, "{result}");
        for (field, value) in posing.as_object().unwrap() {
            let mut arguments = arguments.clone();
            arguments[field] = value.clone();
            assert!(eve.call(tool, arguments).unwrap_err().contains("unknown field"));
        }
    }
    assert_eq!(world.dump(), before);

    eve.call("message", json!({ "to": ["bob"], "kind": "note", "subject": "s", "body": "b" }))
        .unwrap();
    assert_eq!(bob.json("inbox")["messages"][0]["sender"], "eve");
    world.attach("eve");
    assert!(eve.call("finish", json!({})).unwrap_err().contains("not current"));
}

#[test]
fn mcp_schemas_are_closed_and_offer_no_guard_or_force() {
    let world = World::new();
    let mut mcp = world.mcp(&world.start("alice").flags(), "client");
    let tools = mcp.request("tools/list", json!({}))["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 9);
    for tool in tools.as_array().unwrap() {
        assert_eq!(tool["inputSchema"]["additionalProperties"], false, "{tool}");
    }
    let guarded = mcp.call("claim", json!({ "resource": "file:a", "guarded": true }));
    let forced = mcp.call("release", json!({ "resource": "file:a", "force": true }));
    assert!(
        [guarded, forced].iter().all(|call| call.as_ref().unwrap_err().contains("unknown field"))
    );
    assert!(mcp.call("claim", json!({ "resource": "file:a" })).unwrap().contains("advisory"));
    assert_eq!(mcp.call("attach", json!({})), Err("no such tool".into()));
    world.run(&["mcp"]).refused(2, "--participant");
}

#[test]
#[ignore = "needs Python with the mcp package"]
fn the_python_mcp_client_drives_every_tool() {
    let world = World::new();
    let mut python = world.program("python3");
    python.env("PATH", std::env::var_os("PATH").unwrap()).args(["-", PROGRAM]);
    assert_eq!(Outcome::of(&mut python, include_str!("mcp_client.py")).ok(), "9 tools driven\n");
    let status = world.run(&["status", "--json"]).json();
    assert!(status["participants"].as_array().unwrap().iter().all(|one| one["live"] == false));
}
