//! `stored/` has the files that bridge 0.1.0 left, after it paired two sites and revoked one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::running::Visitor;
use crate::site::{OTHER, SHOP, Site};

const FILES: [(&str, &str); 2] = [
    ("sites.json", include_str!("stored/sites.json")),
    ("audit.jsonl", include_str!("stored/audit.jsonl")),
];
/// What that test bridge gave the site.
const GRANTED: &str = "ZSBtXxZJVLUF-IMKtyFR0elh6gW9KhUzwN8b13tlgHE";

#[test]
fn what_the_first_release_stored_opens_whole() {
    let visitor = Visitor::new();
    for (name, text) in FILES {
        fs::write(visitor.state(name), text).unwrap();
        fs::set_permissions(visitor.state(name), fs::Permissions::from_mode(0o600)).unwrap();
    }
    let bridge = visitor.serve(&[]);
    let listing = bridge.visitor.run(&["sites"]).unwrap();
    assert_eq!(listing, "https://shop.example\tpaired 2026-12-31T03:30:15Z\n");
    Site { token: GRANTED.into(), ..bridge.stranger(SHOP) }.prepare(json!({}));
    assert_eq!(bridge.stranger(OTHER).get("/health").status, 403);
    for (name, text) in FILES {
        assert!(fs::read_to_string(bridge.visitor.state(name)).unwrap().starts_with(text));
    }
    assert_eq!(bridge.audit().last().unwrap()["event"], "session_prepared");
}
