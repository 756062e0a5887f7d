use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use review_bot::diff::Patch;

#[test]
fn only_the_new_sides_lines_within_one_hunk_take_a_comment() {
    let text = "@@ -1,2 +1,2 @@ fn a()\n one\r\n-@@ -7 +7 @@\n+++ two\r+three\n@@ -5 +4,0 @@\n-five\n\
                @@ -9 +8,2 @@\n-nine\n\\ No newline at end of file\n+eight\n+nine";
    let patch = Patch::parse(text).unwrap();
    let lines: Vec<_> = (0..12).filter(|line| patch.has_range(*line, *line)).collect();
    assert_eq!(lines, [1, 2, 8, 9]);
    assert!(patch.has_range(8, 9) && !patch.has_range(2, 8) && !patch.has_range(9, 8));
    assert_eq!(patch.changed_lines(), 6);
    assert!(patch.to_string().ends_with("@@\n\t-nine\n8\t+eight\n9\t+nine\n"));
}

#[test]
fn a_patch_that_disagrees_with_its_headers_is_refused() {
    for (text, expected) in [
        ("+a", "line 1 of the patch is not a hunk's header"),
        ("@@ -0,0 +0,1 @@\n+a", "line 1 of the patch is not a hunk's header"),
        ("@@ -0,0 +4294967295,2 @@", "line 1 of the patch is not a hunk's header"),
        ("@@ -0,0 +1,9 @@\n+a", "line 2 of the patch ends a hunk early"),
        ("@@ -0,0 +1 @@\n-a", "line 2 of the patch is more than its hunk's header counts"),
        ("@@ -0,0 +1 @@\n?a", "line 2 of the patch starts with none of `+`, `-` and a space"),
        (
            "@@ -0,0 +1 @@\n+a\n@@ -0,0 +1 @@\n+a",
            "line 3 of the patch starts a hunk that does not follow the one before",
        ),
    ] {
        assert_eq!(Patch::parse(text).unwrap_err().to_string(), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn no_text_in_a_line_changes_the_numbering(
        start in 1..1000_u32,
        lines in prop::collection::vec(r"[-+ ](@@ -1 \+1 @@|\\|\r|[-+ a])*", 1..20),
    ) {
        let count = |absent| lines.iter().filter(|line| !line.starts_with(absent)).count() as u32;
        let text = format!("@@ -{start},{} +{start},{} @@\n{}", count('+'), count('-'), lines.join("\n"));
        let patch = Patch::parse(&text).unwrap();
        let taken: Vec<_> = (0..1100).filter(|line| patch.has_range(*line, *line)).collect();
        prop_assert_eq!(taken, (start..start + count('-')).collect::<Vec<_>>());
    }
}
