//! What several fuzz targets share.
#![forbid(unsafe_code)]

mod markdown;
pub mod proxy;

pub use markdown::assert_inert;

/// Splits an input into a number to vary a setting with, and text.
pub fn knob_and_text(data: &[u8]) -> Option<(usize, &str)> {
    let (knob, text) = data.split_first()?;
    Some((usize::from(*knob), str::from_utf8(text).ok()?))
}

/// `text` as other editors would save it. There are none if it already has a BOM or a CR.
pub fn resaved(text: &str) -> Vec<String> {
    if text.contains(['\r', '\u{feff}']) {
        return Vec::new();
    }
    vec![format!("\u{feff}{text}"), text.replace('\n', "\r\n"), format!("\n\n{text}\n\n")]
}

/// Fails if `text` could drive a terminal, override a direction, or leave an isolate open.
#[track_caller]
pub fn assert_printable(text: &str) {
    let drives = |c: char| c.is_control() && !matches!(c, '\t' | '\n');
    let reorders = |c| matches!(c, '\u{202A}'..='\u{202E}');
    for line in text.lines() {
        let opened = line.matches(['\u{2066}', '\u{2067}', '\u{2068}']).count();
        assert_eq!(opened, line.matches('\u{2069}').count(), "{line:?}");
    }
    assert!(!text.replace("\r\n", "\n").contains(|c| drives(c) || reorders(c)), "{text:?}");
}

/// Runs `future` on this thread's runtime.
pub fn block_on<F: Future>(future: F) -> F::Output {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    }
    RUNTIME.with(|runtime| runtime.block_on(future))
}
