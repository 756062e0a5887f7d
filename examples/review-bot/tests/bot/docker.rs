//! Both sandboxes as containers, from an image that holds little but a shell and two stand-ins.

use std::process::Command;

use serde_json::json;

use crate::world::World;

const IMPORT: &str = r#"cd "$0" && mkdir -p image/bin image/etc && cp claude scanner image/bin
    for name in sh echo grep mktemp touch; do
        cp -L "/bin/$name" image/bin && cp -L --parents $(ldd "/bin/$name" | grep -o '/[^ ]*') image
    done
    tar -c -C image . | docker import -c 'ENV PATH=/bin FROM_IMAGE=yes' - "$1""#;

struct Image(String);

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["image", "rm", "--force", &self.0]).output();
    }
}

#[test]
#[ignore = "needs Docker and openssl"]
fn with_an_image_the_scanner_and_the_agent_run_in_containers() {
    let world = World::new(&[]);
    let probe =
        "found=$(echo $FROM_IMAGE $(grep -o first a.py; touch new 2>/dev/null && echo wrote))";
    let place = json!({ "artifactLocation": { "uri": "a.py" }, "region": { "startLine": 1 } });
    let sarif = json!({ "runs": [{
        "results": [{ "ruleId": "r", "locations": [{ "physicalLocation": place }] }],
        "tool": { "driver": { "rules": [{ "id": "r", "fullDescription": { "text": "scanner: %s." } }] } },
    }] });
    let rules = world.script("scanner", &format!("{probe}\nprintf '{sarif}' \"$found\""));
    world.agent_runs(&format!("{probe}\nanswer \"$(grep -o 'scanner: [a-z ]*.') agent: $found.\""));
    let image = Image(format!("review-bot-test:{}", std::process::id()));
    let import =
        Command::new("sh").args(["-ec", IMPORT]).arg(world.path("")).arg(&image.0).output();
    assert!(import.as_ref().unwrap().status.success(), "{import:?}");

    let serve = |runtime| {
        let mut serve = world.command("serve");
        serve.envs(std::env::var_os("DOCKER_HOST").map(|daemon| ("DOCKER_HOST", daemon)));
        serve.args([
            "--image",
            &image.0,
            "--program=claude=claude",
            "--scanner=scanner",
            "--rules",
            &rules,
            runtime,
        ]);
        serve
    };
    let error = crate::local::printed(&mut serve("--runtime=absent")).unwrap_err();
    assert!(error.contains("Register that runtime"), "{error}");
    let bot = world.start(&mut serve("--runtime=runc"));
    bot.tell(&world.event("opened"));
    assert_eq!(
        bot.settled()["body"],
        "## Automated review\n\nscanner: yes first. agent: yes first."
    );
    assert_eq!(world.checkouts(), 0);
}
