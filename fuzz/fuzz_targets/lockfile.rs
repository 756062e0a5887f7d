//! A lockfile gives the same scope however it was saved, and never one that holds an excluded or
//! malformed name. The input's first line is the file's name.
#![no_main]

use fumehood::osv::Scope;
use fumehood_fuzz::{assert_printable, resaved};

const NAMES: [&str; 10] = [
    "Cargo.lock",
    "package-lock.json",
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    "go.mod",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "Gemfile.lock",
];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((name, text)) = input.split_once('\n').filter(|(name, _)| NAMES.contains(name)) else {
        return;
    };
    let scope = read(name, text);
    for other in resaved(text) {
        let other = read(name, &other);
        assert_eq!(other.as_ref().map(Scope::packages), scope.as_ref().map(Scope::packages));
    }
    let Some(scope) = scope else { return };
    for (_, name, version) in scope.packages() {
        assert!(!name.to_ascii_lowercase().starts_with("acme"), "{name}");
        assert!([name, version].concat().bytes().all(|byte| byte.is_ascii_graphic()));
    }
    scope.caveats().iter().for_each(|caveat| assert_printable(&caveat.to_string()));
});

fn read(name: &str, text: &str) -> Option<Scope> {
    let builder = Scope::builder().public_registry("https://public.example").exclude("acme*");
    let scope = builder.lockfile_text(name, text).build();
    scope.inspect_err(|error| assert_printable(&error.to_string())).ok()
}
