use fumehood_redact::Redactor;

use crate::corpus;

/// The sources of this crate's own dependencies, which are there wherever it has been built.
fn real_text() -> String {
    let crates = ["base64-", "memchr-", "regex-automata-", "regex-syntax-", "serde_json-"];
    let directories = corpus::crate_directories();
    let directories = crates.map(|name| {
        let is_named = |directory: &&std::path::PathBuf| {
            directory.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name))
        };
        directories
            .iter()
            .rfind(is_named)
            .unwrap_or_else(|| panic!("Cargo has not unpacked {name}"))
    });
    let documents =
        directories.into_iter().flat_map(|directory| corpus::documents(directory, 600_000));
    documents.map(|(_, text)| text).collect()
}

#[test]
fn real_code_is_left_alone() {
    let text = real_text();
    assert!(text.len() > 2_000_000);
    assert_eq!(Redactor::new().find(&text), []);
}

#[test]
fn tokens_planted_in_real_code_are_masked_whole() {
    let counts = corpus::recall(&Redactor::new(), &real_text(), 1000);
    assert_eq!(counts.len(), 14);
    for (context, (masked, planted)) in counts {
        assert!(planted >= 100 && masked * 100 >= planted * 99, "{context}: {masked} of {planted}");
    }
}
