//! The caller's mount table.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

pub(crate) struct Mount {
    /// The directory of its file system that it shows.
    pub root: PathBuf,
    pub at: PathBuf,
    pub kind: String,
    pub options: String,
}

pub(crate) fn list() -> io::Result<Vec<Mount>> {
    Ok(fs::read("/proc/self/mountinfo")?.split(|byte| *byte == b'\n').filter_map(parse).collect())
}

fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ');
    let (root, at) = (unescape(fields.nth(3)?), unescape(fields.next()?));
    let mut fields = fields.skip_while(|field| *field != b"-").skip(1).map(String::from_utf8_lossy);
    Some(Mount { root, at, kind: fields.next()?.into(), options: fields.nth(1)?.into() })
}

/// The kernel writes white space and backslashes as three octal digits after a backslash.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| (byte << 3) | (digit & 7)));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
#[test]
fn escaped_names_and_optional_fields_are_read() {
    let mount =
        parse(br"36 35 0:3 /a /mnt/x\040y\134 rw master:1 - cgroup none rw,memory").unwrap();
    assert_eq!((mount.root, mount.at), ("/a".into(), r"/mnt/x y\".into()));
    assert_eq!((&*mount.kind, &*mount.options), ("cgroup", "rw,memory"));
}
