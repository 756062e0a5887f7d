//! What a build costs when it follows another, inside beside outside, with the sandbox's start:
//! `source .ci/tools; cargo bench --profile release -p fumehood-cli --bench rebuild`.

mod timing;

use std::{env, fs};

use self::timing::{FUMEHOOD, command, compare, medians, succeed};

/// With no change, and with one file changed. Each side has its own
/// copy of the project, and the standard library is in Go's build cache.
fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path();
    let tools = env::var("FUMEHOOD_TEST_TOOLS").expect("source .ci/tools");
    let path = format!("{}:{tools}/bin", env::var("PATH").unwrap());
    let go = "package main\nimport \"net/http\"\nfunc main() { println(http.StatusText(NUMBER)) }";
    let rust = "fn main() { println!(\"{:?}\", memchr::memchr(1, b\"NUMBER\")) }";
    let manifest = "[package]\nname = 'a'\nedition = '2024'\n[dependencies]\nmemchr = '2'";
    for (build, settings, (file, source)) in [
        ("go build -buildvcs=false", ("go.mod", "module a\ngo 1.21"), ("a.go", go)),
        ("cargo build -q --offline", ("Cargo.toml", manifest), ("src/main.rs", rust)),
    ] {
        let (program, arguments) = build.split_once(' ').unwrap();
        let projects = ["outside", "inside"].map(|side| scratch.join(program).join(side));
        let mut commands = [
            command(&projects[0], program, arguments),
            command(&projects[1], FUMEHOOD, &format!("run -q --workspace . -- {build}")),
        ];
        let mut number = 0;
        let mut edit = |at: usize| {
            number += 1;
            let source = source.replace("NUMBER", &number.to_string());
            fs::write(projects[at].join(file), source).unwrap();
        };
        for (at, command) in commands.iter_mut().enumerate() {
            fs::create_dir_all(projects[at].join("src")).unwrap();
            fs::write(projects[at].join(settings.0), settings.1).unwrap();
            edit(at);
            command.env("PATH", &path).env("XDG_CACHE_HOME", scratch.join("cache"));
            succeed(command.env_remove("CI"));
        }
        let [outside, inside] = medians(21, |at| succeed(&mut commands[at]));
        compare(&format!("a second {program} build, beside outside"), inside, outside);
        let [outside, inside] = medians(11, |at| {
            edit(at);
            succeed(&mut commands[at]);
        });
        compare(&format!("{program} build after an edit, beside outside"), inside, outside);
    }
}
