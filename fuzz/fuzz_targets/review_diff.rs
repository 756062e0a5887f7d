//! The lines that take a comment are exactly those that the agent is shown with a number, and each
//! shown line is the patch's own.
#![no_main]

#[allow(dead_code, reason = "the bot uses the rest")]
#[path = "../../examples/review-bot/src/diff.rs"]
mod diff;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(patch) = diff::Patch::parse(text) else { return };
    let shown = patch.to_string();
    let rows: Vec<_> = shown.split('\n').filter_map(|row| row.split_once('\t')).collect();
    let lines = text.split_terminator('\n').filter(|line| !line.starts_with(['@', '\\']));
    assert!(rows.iter().map(|(_, line)| *line).eq(lines));
    assert!(rows.iter().all(|(number, line)| number.is_empty() == line.starts_with('-')));

    let numbers: Vec<u32> = rows.iter().filter_map(|(number, _)| number.parse().ok()).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b) && !numbers.contains(&0));
    for line in numbers.iter().flat_map(|&number| [number - 1, number, number + 1]) {
        assert_eq!(patch.has_range(line, line), numbers.contains(&line));
    }
});
