//! Properties of `apply_patch`.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::project::Project;

const TEXT: &str = "([ab@ é-]{0,2}\n){0,12}[ab]?";

/// Gives a function from a file and a patch to whether it applied, and the file afterwards.
fn patcher() -> impl Fn(&str, &str) -> (bool, String) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let project = runtime.block_on(Project::new(&[]));
    move |old, patch| {
        fs::write(project.path("f"), old).unwrap();
        let reply = runtime.block_on(project.call("apply_patch", json!({ "patch": patch })));
        (reply.is_ok(), project.file("f"))
    }
}

fn runner() -> TestRunner {
    let seeded =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    TestRunner::new(Config { cases: 400, ..seeded })
}

#[test]
#[ignore = "needs user namespaces"]
fn a_diff_of_two_texts_turns_one_into_the_other_however_they_were_saved() {
    let patched = patcher();
    let check = |(old, new, context): (String, String, usize)| {
        prop_assume!(old != new);
        let diff = similar::TextDiff::from_lines(&old, &new);
        let patch = diff.unified_diff().context_radius(context).header("a/f", "b/f").to_string();
        prop_assert_eq!(patched(&old, &patch), (true, new.clone()), "{}", patch);
        if old.contains('\n') {
            let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
            prop_assert_eq!(patched(&saved(&old), &saved(&patch)), (true, saved(&new)));
        }
        Ok(())
    };
    runner().run(&(TEXT, TEXT, 1_usize..4), check).unwrap();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_patch_that_is_refused_changes_nothing() {
    let patched = patcher();
    let check = |(old, hunks): (String, String)| {
        let (applied, new) = patched(&old, &format!("--- a/f\n+++ b/f\n@@\n{hunks}"));
        prop_assert!(applied || new == old);
        Ok(())
    };
    runner().run(&(TEXT, "((@@ -[0-9]|@@|[-+ \\\\é]a?|--- a|)\n){0,9}"), check).unwrap();
}
