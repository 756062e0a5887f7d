//! What a build costs when it follows another, inside beside outside, with the sandbox's start:
//! `source .ci/tools; cargo bench --profile release -p fumehood-cli --bench rebuild`.

mod timing;

use std::time::Duration;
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
        let projects =
            ["outside", "native", "landlock"].map(|side| scratch.join(program).join(side));
        let inside = |backend| format!("run -q --backend {backend} --workspace . -- {build}");
        let mut commands = [
            command(&projects[0], program, arguments),
            command(&projects[1], FUMEHOOD, &inside("native")),
            command(&projects[2], FUMEHOOD, &inside("landlock")),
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
        let report = |what: &str, [outside, native, landlock]: [Duration; 3]| {
            compare(&format!("{program}, {what}, on native, beside outside"), native, outside);
            compare(&format!("{program}, {what}, on landlock, beside outside"), landlock, outside);
        };
        report("a second build", medians(21, |at| succeed(&mut commands[at])));
        let after_an_edit = medians(11, |at| {
            edit(at);
            succeed(&mut commands[at]);
        });
        report("after an edit", after_an_edit);
    }
}
