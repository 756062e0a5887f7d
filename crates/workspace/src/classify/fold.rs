//! The spellings that a file system which ignores case takes for an ASCII name.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The name, with each character that Unicode folds to ASCII replaced, and those that ext4 or HFS+
/// ignore left out. ASCII keeps its case.
pub(crate) fn fold(name: &OsStr) -> Cow<'_, OsStr> {
    if name.is_ascii() {
        return Cow::Borrowed(name);
    }
    let mut folded = Vec::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut itself = [0; 4];
            folded
                .extend(as_ascii(character).unwrap_or(character.encode_utf8(&mut itself)).bytes());
        }
        folded.extend(chunk.invalid());
    }
    Cow::Owned(OsString::from_vec(folded))
}

/// One spelling for all those of a path.
pub(crate) fn fold_path(path: &Path) -> PathBuf {
    fold(path.as_os_str()).to_ascii_lowercase().into()
}

fn as_ascii(character: char) -> Option<&'static str> {
    Some(match character {
        '\u{17f}' => "s",
        '\u{212a}' => "k",
        '\u{df}' | '\u{1e9e}' => "ss",
        '\u{fb00}' => "ff",
        '\u{fb01}' => "fi",
        '\u{fb02}' => "fl",
        '\u{fb03}' => "ffi",
        '\u{fb04}' => "ffl",
        '\u{fb05}' | '\u{fb06}' => "st",
        // Unicode's default ignorable code points.
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => "",
        '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => "",
        '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => "",
        '\u{ffa0}' | '\u{fff0}'..='\u{fff8}' | '\u{1bca0}'..='\u{1bca3}' => "",
        '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}' => "",
        _ => return None,
    })
}
