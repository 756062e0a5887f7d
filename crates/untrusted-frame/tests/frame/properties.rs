//! What holds for any body, attribution and budget.

use fumehood_untrusted_frame::{Attribution, Budget, Item, Priority, Untrusted, parse};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::framer;

fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n\n",
        "\r",
        "\r\n",
        "\"",
        "\\",
        ": \"",
        " ",
        "<|",
        "|>",
        "<",
        "[",
        "]",
        "INST",
        "a",
        "é",
        "\u{2028}",
        "\u{1B}[0m",
        "\0",
        "[BEGIN UNTRUSTED 00000000000000000000000000000000]\n",
        "\n[END UNTRUSTED 00000000000000000000000000000000]\n",
    ];
    let piece = prop_oneof![4 => select(pieces.to_vec()).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat().replace('·', ""))
}

/// Bytes, words, and a counter that charges more for the whole than for its pieces.
fn counter() -> impl Strategy<Value = fn(&str) -> usize> {
    let counters: [fn(&str) -> usize; 3] =
        [str::len, |text| text.split_whitespace().count() * 9, |text| text.len().pow(2) / 300];
    select(counters.to_vec())
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_body_and_attribution_parse_back_as_exactly_one_frame(body in text(), source in text(), subject in text()) {
        let attribution = Attribution::new(&source).with("subject", &subject);
        for (framer, exact) in [(framer(), true), (framer().datamark().reveal_hidden(), false)] {
            let frame = framer.frame(&attribution, &Untrusted::new(&body));
            let parsed = parse(frame.as_str()).unwrap();
            prop_assert_eq!(parsed.len(), 1);
            prop_assert_eq!(&parsed[0].range, &(0..frame.as_str().len()));
            prop_assert!(!exact || parsed[0].body.danger_raw().replace('·', "") == body);
            prop_assert!(!frame.as_str().contains("[INST]") && !frame.as_str().contains("<|a|>"));
            let fields: Vec<_> = parsed[0].attribution.iter().map(|(name, value)| (*name, value.danger_raw().replace('·', ""))).collect();
            let visible = |value| fumehood_sanitize::Sanitizer::new().max_chars(Attribution::MAX_CHARS).terminal(value).into_string();
            prop_assert_eq!(fields, [("source", visible(&source)), ("subject", visible(&subject))]);
        }
    }

    #[test]
    fn a_cut_frame_never_passes_its_budget(body in text(), pointer in text(), limit in 0..500_usize, count in counter()) {
        match framer().frame_within(&Attribution::new("a"), &Untrusted::new(&body), &Budget::tokens(limit, count), &pointer) {
            Ok(frame) => {
                prop_assert!(count(frame.as_str()) <= limit);
                let parsed = parse(frame.as_str()).unwrap();
                prop_assert_eq!(parsed.len(), 1);
                prop_assert_eq!(parsed[0].body.danger_raw().replace('·', ""), &body[..body.len() - frame.omitted_bytes()]);
            }
            Err(error) => prop_assert!(error.needed > limit),
        }
    }

    #[test]
    fn a_projection_never_passes_its_budget(
        given in prop::collection::vec((text(), any::<bool>(), select(vec![Priority::Low, Priority::Normal, Priority::Urgent])), 0..10),
        limit in 0..1500_usize,
        count in prop::option::of(counter()),
    ) {
        let bodies: Vec<_> = given.iter().map(|(text, ..)| Untrusted::new(text)).collect();
        let items = given.iter().enumerate().map(|(id, (text, is_note, priority))| {
            let pointer = format!("get #{id}.");
            let item = if *is_note { Item::note(id, text) } else { Item::framed(id, Attribution::new("a"), &bodies[id], &pointer) };
            item.priority(*priority)
        });
        let budget = count.map_or(Budget::bytes(limit), |count| Budget::tokens(limit, count));
        let projection = framer().project(items, &budget, "list all");
        prop_assert!(count.unwrap_or(str::len)(&projection.text) <= limit);

        let framed: Vec<_> = projection.shown.iter().filter(|&&id| !given[id].1).map(|&id| given[id].0.clone()).collect();
        let parsed: Vec<_> = parse(&projection.text).unwrap().iter().map(|frame| frame.body.danger_raw().replace('·', "")).collect();
        prop_assert_eq!(parsed, framed);
        for id in &projection.pointed_to {
            prop_assert!(projection.text.contains(&format!("get #{id}.")), "no pointer to {}", id);
        }
        prop_assert!(projection.left_out.is_empty() || projection.text.is_empty() || projection.text.ends_with("list all\n"));
        let mut all = [projection.shown, projection.pointed_to, projection.left_out].concat();
        all.sort_unstable();
        prop_assert_eq!(all, (0..given.len()).collect::<Vec<_>>());
    }
}
