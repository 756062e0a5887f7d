//! Keeps a list in a message short.

/// Joins at most `most` items, and counts the rest.
///
/// ```
/// let names = ["a", "b", "c"].map(String::from).into_iter();
/// assert_eq!(fumehood_workspace::first_few(names, 1, ", "), "a, 2 more");
/// ```
pub fn first_few(
    items: impl ExactSizeIterator<Item = String>,
    most: usize,
    between: &str,
) -> String {
    let more = items.len().checked_sub(most).filter(|count| *count > 0);
    let shown = items.take(most).chain(more.map(|count| format!("{count} more")));
    shown.collect::<Vec<_>>().join(between)
}
