use fumehood::agents::Agent;
use review_bot::config::Config;
use review_bot::findings::Severity;
use review_bot::selection::Selection;

fn config(text: &str) -> Config {
    Config::parse(text.as_bytes()).unwrap()
}

fn adds(count: usize, text: &str) -> Option<String> {
    Some(format!("@@ -0,0 +1,{count} @@\n{}", format!("+{text}\n").repeat(count)))
}

#[test]
fn a_config_has_defaults_and_reads_the_same_however_it_was_saved() {
    for empty in ["", "\n", "# nothing yet\n", "---\n", "ignore:\n# - vendor\ninstructions:\n"] {
        let it = config(empty);
        assert!(it.enabled && it.sast && !it.review_drafts);
        assert_eq!((it.max_comments, it.max_files, it.max_changed_lines), (20, 100, 3000));
        assert_eq!(it.min_severity, Severity::Low);
    }
    let clean = "agent: codex\nmin_severity: high\ninstructions: |\n  One.\n  Two.\n";
    for text in [clean.into(), format!("\u{feff}\n{clean}").replace('\n', "\r\n")] {
        let it = config(&text);
        assert_eq!((it.agent, it.min_severity), (Some(Agent::Codex), Severity::High));
        assert_eq!(it.instructions, "One.\nTwo.\n");
    }
}

#[test]
fn the_readme_shows_the_defaults() {
    let shown =
        include_str!("../../README.md").split("```yaml").nth(1).unwrap().split("```").next();
    assert_eq!(format!("{:?}", config(shown.unwrap())), format!("{:?}", config("ignore: []")));
}

#[test]
fn a_bad_config_is_refused_with_its_cause() {
    let (long, huge) = (format!("instructions: {}", "é".repeat(4001)), "#".repeat(70_000));
    let texts = [
        "enabled: true\nmax_coments: 5",
        "enabled: true\nenabled: false",
        "enabled: true\n---\nenabled: false",
        "max_comments: 51",
        "max_files: -1",
        "min_severity: High",
        "agent: sh",
        "model: --help",
        "ignore: ['[']",
        "ignore: ['!keep']",
        "version: 2",
        "- a list",
        &long,
        &huge,
    ];
    let texts = texts.map(str::as_bytes).into_iter().chain([&b"\xff\xfee\0"[..]]);
    let errors: Vec<_> = texts.map(|text| Config::parse(text).unwrap_err().to_string()).collect();
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn ignore_globs_match_directories_and_names_at_any_depth() {
    let ignore = config("ignore: [vendor/, '*.lock', /docs, 'src/*.gen.rs']").ignore;
    for path in ["vendor/a/b.c", "x/vendor/b.c", "a/Cargo.lock", "docs/a.md", "src/a.gen.rs"] {
        assert!(ignore.matches(path), "{path}");
    }
    for path in ["vendored/a.c", "a/docs/a.md", "src/deep/a.gen.rs"] {
        assert!(!ignore.matches(path), "{path}");
    }
}

#[test]
fn every_file_is_reviewed_whole_or_listed_with_the_reason() {
    let files = [
        ("a", adds(3, "x")),
        ("b.lock", adds(1, "x")),
        ("c", None),
        ("d", Some("rubbish".into())),
        ("e", adds(3, "x")),
        ("f", adds(1, &"x".repeat(500_000))),
        ("g", adds(2, "x")),
        ("h", adds(1, "x")),
    ];
    let config = config("ignore: ['*.lock']\nmax_files: 2\nmax_changed_lines: 5");
    let selection = Selection::of(files.map(|(path, patch)| (path.into(), patch)), &config);
    assert_eq!(selection.diff.keys().collect::<Vec<_>>(), ["a", "g"]);
    let skipped = selection.skipped.iter().map(|(path, why)| format!("{path}: {why}"));
    let expected = [
        "c: no diff: binary, empty, only renamed or too large",
        "d: its diff cannot be read",
        "e: past `max_changed_lines`",
        "h: past `max_files`",
        "b.lock: listed under `ignore`",
        "f: past `max_files`",
    ];
    assert_eq!(skipped.collect::<Vec<_>>(), expected);
    let huge = Selection::of([("f".into(), adds(1, &"x".repeat(500_000)))], &config);
    assert_eq!(huge.skipped, [("f".into(), "past 400 KiB of diff")]);
}

#[test]
fn generated_and_vendored_files_give_way_to_source() {
    let reviewed = |path: &str, line: &str, source_lines| {
        let files =
            [(path.into(), adds(1458, line)), ("server/index.js".into(), adds(source_lines, "x"))];
        Vec::from_iter(Selection::of(files, &config("")).diff.into_keys())
    };
    for path in [
        "package-lock.json",
        "a/pnpm-lock.yaml",
        "Cargo.lock",
        "go.sum",
        "app.min.js",
        "app.js.map",
        "a/__snapshots__/b.txt",
        "a.snap",
        "a/Vendor/b.c",
    ] {
        assert_eq!(reviewed(path, "x", 1614), ["server/index.js"], "{path}");
        assert_eq!(reviewed(path, "x", 10), [path, "server/index.js"]);
    }
    for path in ["lock.rs", "a/vendor", "map.js"] {
        assert_eq!(reviewed(path, "x", 1614), [path]);
    }
    let files = [("a.js".into(), adds(1, &"x".repeat(9000))), ("b.js".into(), adds(1, "x"))];
    assert_eq!(Selection::of(files, &config("max_files: 1")).skipped[0].0, "a.js");
}
