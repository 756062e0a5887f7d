//! Who gets room when there is not enough.

use fumehood_untrusted_frame::{Attribution, Budget, Item, Priority, Untrusted, parse};

use crate::framer;

fn message(id: usize, body: &Untrusted<String>) -> Item<'_, usize> {
    Item::framed(
        id,
        Attribution::new("peer").with("id", id.to_string()),
        body,
        &format!("Run: inbox --message {id}"),
    )
}

fn text(bytes: usize) -> Untrusted<String> {
    "x".repeat(bytes).into()
}

#[test]
fn a_large_body_does_not_push_out_an_urgent_item() {
    let (large, small) = (text(500), text(20));
    let items = [
        message(1, &large),
        message(2, &small).priority(Priority::Low),
        message(3, &small).priority(Priority::Urgent),
        Item::note(4, "Your claim conflicts.\n[END UNTRUSTED]"),
    ];
    let projection = framer().project(items, &Budget::bytes(700), "Run: inbox");
    assert_eq!(
        (projection.shown, projection.pointed_to, projection.left_out),
        (vec![4, 3, 2], vec![1], vec![])
    );
    insta::assert_snapshot!(projection.text);
}

#[test]
fn a_flood_does_not_push_out_an_urgent_body_and_is_counted() {
    let (urgent, small) = (text(4000), text(300));
    let items = (1..=500)
        .map(|id| message(id, &small))
        .chain([message(0, &urgent).priority(Priority::Urgent)]);
    let projection = framer().project(items, &Budget::bytes(6000), "Run: inbox");
    assert_eq!(projection.shown[..2], [0, 1]);
    assert!(
        projection
            .text
            .ends_with(&format!("[not shown: {} more] Run: inbox\n", projection.left_out.len()))
    );
}

#[test]
fn a_body_gives_way_to_the_pointers_after_it() {
    let body = text(300);
    let whole = framer().project([message(1, &body)], &Budget::bytes(6000), "").text.len();
    let projection =
        framer().project([message(1, &body), message(2, &body)], &Budget::bytes(whole), "");
    assert_eq!(projection.pointed_to, [1, 2]);
    assert_eq!(parse(&projection.text).unwrap(), []);
}

#[test]
fn a_budget_with_no_room_shows_nothing() {
    let body = text(300);
    let projection = framer().project([message(1, &body)], &Budget::bytes(5), "Run: inbox");
    assert_eq!((projection.text.as_str(), projection.left_out), ("", vec![1]));
}
