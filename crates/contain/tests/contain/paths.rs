use std::path::Component;

use fumehood_contain::{Name, Refusal, RelPath};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Scene, refusal, rel};

#[test]
fn paths_that_could_leave_are_refused() {
    for (path, reason) in [
        ("", Refusal::Empty),
        ("/etc", Refusal::Absolute),
        ("..", Refusal::ParentDir),
        ("a/../b", Refusal::ParentDir),
        ("a\0b", Refusal::BadCharacter),
        (&"n".repeat(256), Refusal::TooLong),
        (&"n/".repeat(2049), Refusal::TooLong),
    ] {
        assert_eq!(refusal(RelPath::new(path)), reason, "{path:?}");
    }
}

#[test]
fn a_name_is_exactly_one_component() {
    for name in [".", "..", "a/b", "a/", "/a", "./a", "a/."] {
        assert_eq!(refusal(Name::new(name)), Refusal::NotAName, "{name:?}");
    }
    for name in ["...", ".git", "a b", "a\\b", &"n".repeat(255)] {
        assert_eq!(Name::new(name).unwrap().to_str(), Some(name));
    }
}

#[test]
fn spellings_are_normalised_and_compared_by_component() {
    assert_eq!(rel("./a//b/./").as_path().as_os_str(), "a/b");
    assert_eq!(rel("a").join(RelPath::root()).as_path().as_os_str(), "a");
    assert_eq!(rel("a").parent(), Some(rel(".")));
    assert!(rel("work/a").starts_with(&rel("work")) && rel("work").starts_with(&rel(".")));
    assert!(!rel("work-evil").starts_with(&rel("work")));
}

#[test]
fn errors_escape_control_characters() {
    let error = RelPath::new("../\x1b[2J\n\u{202e}\u{9b}é").unwrap_err().to_string();
    assert!(error.starts_with(r"refused `../\u{1b}[2J\n\u{202e}\u{9b}é`"), "{error}");
    let error = Scene::new().root.read(&rel("a\rb"), 1).unwrap_err();
    assert!(error.is_not_found() && error.refusal().is_none());
    assert!(error.to_string().starts_with(r"cannot open `a\rb`"), "{error}");
    assert!(RelPath::new("x".repeat(1 << 20)).unwrap_err().to_string().len() < 400);
}

#[test]
fn resolving_gives_one_spelling_and_refuses_the_outside() {
    let scene = Scene::new();
    scene.file("src/deep/lib.rs", "");
    scene.symlink("alias", "src/deep");
    scene.symlink("dangling", "src/new.rs");
    scene.symlink("out", &scene.outside);
    scene.symlink("loop", "loop");
    let resolve = |path: &str| RelPath::resolve(&scene.inside, path);
    let absolute = format!("{}/src/new.rs", scene.inside.display());
    for path in ["alias/../new.rs", "dangling", "gone/../dangling", "../work/src/new.rs", &absolute]
    {
        assert_eq!(resolve(path).unwrap(), rel("src/new.rs"), "{path}");
    }
    assert!(resolve(".").unwrap().is_root());
    for path in ["out/canary", "out/new", "../work-outside", "gone/../out", "/"] {
        assert_eq!(refusal(resolve(path)), Refusal::Outside, "{path}");
    }
    assert_eq!(refusal(resolve("loop")), Refusal::SymlinkLoop);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn an_accepted_path_only_descends(text in r"(\.|\.\.|/|/|a|\\|\x00|\x1b|é){0,10}") {
        match RelPath::new(&text) {
            Ok(path) => {
                let descends = path.as_path().components().all(|c| matches!(c, Component::Normal(_)));
                prop_assert!(descends || path.is_root());
                prop_assert!(!path.to_string().contains(char::is_control));
                prop_assert_eq!(RelPath::new(&path).unwrap(), path);
            }
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}
