//! A path is accepted exactly when a plain reading of its bytes keeps it beneath the root.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fumehood::contain::{Name, RelPath};
use fumehood_fuzz::assert_printable;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let names: Vec<_> =
        data.split(|&byte| byte == b'/').filter(|name| !matches!(*name, [] | b".")).collect();
    let is_name = |name: &&[u8]| name != b".." && name.len() <= 255 && !name.contains(&0);
    let is_safe = (1..=4096).contains(&data.len()) && data[0] != b'/' && names.iter().all(is_name);

    let text = OsStr::from_bytes(data);
    assert_eq!(Name::new(text).is_ok(), is_safe && names == [data]);
    match RelPath::new(text) {
        Ok(path) => {
            assert!(is_safe);
            let exact = if names.is_empty() { b".".to_vec() } else { names.join(&b'/') };
            assert_eq!(path.as_path().as_os_str().as_bytes(), exact);
            assert_eq!(path.names().fold(RelPath::root(), |path, name| path.join(name)), path);
            assert_printable(&path.to_string());
        }
        Err(error) => {
            assert!(!is_safe);
            assert_printable(&error.to_string());
        }
    }
});
