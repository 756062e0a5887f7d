//! No body, attribution, note or pointer can end a frame or start one, and no budget is passed.
//! The input is up to eight texts, with `~` between them.
#![no_main]

use fumehood::frame::{Attribution, Budget, Framer, Item, Priority, Untrusted, parse};
use fumehood_fuzz::knob_and_text;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((knob, text)) = knob_and_text(data) else { return };
    // The framer's own mark, which `bodies` takes out again.
    let text = text.replace('·', "");
    let texts: Vec<_> = text.splitn(8, '~').collect();
    let framer = Framer::keyed([7; 32]).unwrap();
    check_frame(&framer, texts[0], texts[texts.len() - 1], knob * 4);
    check_projection(&framer, &texts, knob * 8);
});

fn check_frame(framer: &Framer, body: &str, label: &str, limit: usize) {
    let (attribution, untrusted) =
        (Attribution::new(label).with("subject", body), Untrusted::new(body));
    assert_eq!(bodies(framer.frame(&attribution, &untrusted).as_str()), [body]);

    let marked = framer.clone().datamark().reveal_hidden().frame(&attribution, &untrusted);
    let [parsed] = &parse(marked.as_str()).unwrap()[..] else { panic!("not one frame") };
    assert_eq!(parsed.range, 0..marked.as_str().len());

    match framer.frame_within(&Attribution::new("a"), &untrusted, &Budget::bytes(limit), label) {
        Ok(cut) => {
            assert!(cut.as_str().len() <= limit);
            assert_eq!(bodies(cut.as_str()), [&body[..body.len() - cut.omitted_bytes()]]);
        }
        Err(error) => assert!(error.needed > limit),
    }
}

fn check_projection(framer: &Framer, texts: &[&str], limit: usize) {
    let untrusted: Vec<_> = texts.iter().map(Untrusted::new).collect();
    let is_note = |id: usize| texts[id].starts_with('[');
    let items = texts.iter().enumerate().map(|(id, text)| {
        let item = match is_note(id) {
            true => Item::note(id, text),
            false => Item::framed(id, Attribution::new("a"), &untrusted[id], texts[0]),
        };
        item.priority([Priority::Low, Priority::Normal, Priority::Urgent][text.len() % 3])
    });
    let projection = framer.project(items, &Budget::bytes(limit), texts[0]);
    assert!(projection.text.len() <= limit);
    let framed = projection.shown.iter().filter(|&&id| !is_note(id)).map(|&id| texts[id]);
    assert_eq!(bodies(&projection.text), framed.collect::<Vec<_>>());

    let mut all = [projection.shown, projection.pointed_to, projection.left_out].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..texts.len()));
}

fn bodies(prompt: &str) -> Vec<String> {
    for token in ["<|im_start|>", "[INST]", "<start_of_turn>", "</s>"] {
        assert!(!prompt.contains(token), "{prompt:?}");
    }
    parse(prompt).unwrap().iter().map(|frame| frame.body.danger_raw().replace('·', "")).collect()
}
