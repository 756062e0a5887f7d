//! The host's names for a user and a group.

use std::{env, fs};

/// For the caller's own id. One that only a directory service knows is named by `$USER`.
pub(crate) fn user_name(uid: u32) -> String {
    let name = name_in("/etc/passwd", uid).or_else(|| env::var("USER").ok());
    name.filter(|name| fits_a_field(name)).unwrap_or_else(|| "user".into())
}

pub(crate) fn group_name(gid: u32) -> Option<String> {
    name_in("/etc/group", gid)
}

/// Whether it can be a field of `/etc/passwd`.
pub(crate) fn fits_a_field(text: &str) -> bool {
    !text.is_empty() && !text.contains([':', '\n'])
}

fn name_in(database: &str, id: u32) -> Option<String> {
    fs::read_to_string(database).ok()?.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(id)).then(|| name.to_owned())
    })
}
