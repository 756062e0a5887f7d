//! Finds the tests that CI runs by reading the sources, since listing them with cargo builds them all.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub struct Inventory {
    /// Each test's path in its crate, such as `::store::tests::opens`.
    tests: Vec<String>,
    /// The arguments of `--skip` in the CI script.
    skip_filters: Vec<String>,
}

impl Inventory {
    pub fn new(ci_script: &str) -> Self {
        let is_separator = |c: char| c.is_whitespace() || "=()'\"".contains(c);
        let words: Vec<_> = ci_script.split(is_separator).filter(|word| !word.is_empty()).collect();
        let skips = words.windows(2).filter(|pair| pair[0] == "--skip");
        Self { tests: Vec::new(), skip_filters: skips.map(|pair| pair[1].to_owned()).collect() }
    }

    /// Succeeds if a test has this name, and CI does not skip it.
    pub fn check(&self, name: &str) -> Result<(), String> {
        let suffix = format!("::{name}");
        let named: Vec<_> = self.tests.iter().filter(|path| path.ends_with(&suffix)).collect();
        let is_skipped = |path: &&String| self.skip_filters.iter().any(|it| path.contains(it));
        if named.is_empty() {
            Err(format!("`{name}` is not a test that is built on Linux"))
        } else if named.iter().all(is_skipped) {
            Err(format!("`{name}` is skipped by .ci/run"))
        } else {
            Ok(())
        }
    }

    pub fn add_package(&mut self, package: &Path) {
        self.add_crate_root(&package.join("src/lib.rs"));
        self.add_crate_root(&package.join("src/main.rs"));
        self.add_crate_roots_in(&package.join("tests"));
        // Cargo runs an example's tests only if the manifest asks for that.
        let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap_or_default();
        if manifest.contains("test = true") {
            self.add_crate_roots_in(&package.join("examples"));
        }
    }

    /// Adds `NAME.rs` and `NAME/main.rs`, as cargo finds them.
    pub fn add_crate_roots_in(&mut self, directory: &Path) {
        for entry in fs::read_dir(directory).into_iter().flatten() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                self.add_crate_root(&path.join("main.rs"));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.add_crate_root(&path);
            }
        }
    }

    fn add_crate_root(&mut self, file: &Path) {
        if file.is_file() {
            self.add_file(file, file.parent().unwrap(), "");
        }
    }

    /// `children` is the directory that holds the files of this module's submodules.
    fn add_file(&mut self, file: &Path, children: &Path, module: &str) {
        let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        self.add_items(source.parse().unwrap(), file, children, module);
    }

    fn add_items(&mut self, tokens: TokenStream, file: &Path, children: &Path, module: &str) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        // An item ends with a semicolon or with its body.
        for item in tokens.split_inclusive(|token| is(token, ";") || braces(token).is_some()) {
            let mut attributes = Attributes::default();
            let mut rest = item;
            loop {
                rest = match rest {
                    [hash, TokenTree::Group(group), rest @ ..] if is(hash, "#") => {
                        attributes.add(group);
                        rest
                    }
                    // An inner attribute is about the whole module.
                    [hash, _bang, TokenTree::Group(group), rest @ ..] if is(hash, "#") => {
                        attributes.add(group);
                        if attributes.is_compiled_out {
                            return;
                        }
                        rest
                    }
                    _ => break,
                };
            }
            if attributes.is_compiled_out {
                continue;
            }
            match rest {
                [name, _bang, TokenTree::Group(body), ..] if is(name, "cases") => {
                    for case in comma_separated(body) {
                        self.tests.push(format!("{module}::{}", case[0]));
                    }
                }
                // Each `fn NAME;` becomes a `#[test]` that runs the Python test of that name.
                [name, _bang, TokenTree::Group(body)] if is(name, "python_tests") => {
                    for name in body.stream().into_iter().skip(1).step_by(3) {
                        self.tests.push(format!("{module}::{name}"));
                    }
                }
                [.., name, _bang, TokenTree::Group(body)] if is(name, "proptest") => {
                    self.add_items(body.stream(), file, children, module);
                }
                [.., keyword, name, end] if is(keyword, "mod") => {
                    let (name, inner) = (name.to_string(), format!("{module}::{name}"));
                    let directory = children.join(&name);
                    if let Some(body) = braces(end) {
                        self.add_items(body.stream(), file, &directory, &inner);
                    } else if let Some(path) = attributes.path {
                        let file = file.with_file_name(path);
                        self.add_file(&file, file.parent().unwrap(), &inner);
                    } else if directory.join("mod.rs").exists() {
                        self.add_file(&directory.join("mod.rs"), &directory, &inner);
                    } else {
                        self.add_file(&directory.with_extension("rs"), &directory, &inner);
                    }
                }
                _ if attributes.is_test => {
                    let name = rest.iter().skip_while(|token| !is(token, "fn")).nth(1).unwrap();
                    self.tests.push(format!("{module}::{name}"));
                }
                _ => {}
            }
        }
    }
}

#[derive(Default)]
struct Attributes {
    is_test: bool,
    is_compiled_out: bool,
    path: Option<PathBuf>,
}

impl Attributes {
    fn add(&mut self, attribute: &Group) {
        match &attribute.stream().into_iter().collect::<Vec<_>>()[..] {
            [name] if is(name, "test") => self.is_test = true,
            [tokio, _, _, name, ..] if is(tokio, "tokio") && is(name, "test") => {
                self.is_test = true
            }
            [name, TokenTree::Group(condition)] if is(name, "cfg") => {
                self.is_compiled_out |= !holds_in_ci(&comma_separated(condition)[0]);
            }
            [name, _equals, path] if is(name, "path") => self.path = Some(unquoted(path).into()),
            _ => {}
        }
    }
}

/// Evaluates a `cfg` condition for x86-64 Linux with every feature.
fn holds_in_ci(condition: &[TokenTree]) -> bool {
    match condition {
        [operator, TokenTree::Group(operands)] => {
            let operands = comma_separated(operands);
            let mut values = operands.iter().map(|operand| holds_in_ci(operand));
            match &*operator.to_string() {
                "all" => values.all(|value| value),
                "any" => values.any(|value| value),
                _not => !values.any(|value| value),
            }
        }
        [key, _equals, value] => {
            is(key, "feature") || ["linux", "unix", "x86_64", "gnu"].contains(&&*unquoted(value))
        }
        // The sandbox's build script sets `supported`.
        [flag] => ["test", "unix", "debug_assertions", "supported"].iter().any(|set| is(flag, set)),
        _ => panic!("cannot read the condition {condition:?}"),
    }
}

fn comma_separated(group: &Group) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = group.stream().into_iter().collect();
    tokens.split(|token| is(token, ",")).filter(|part| !part.is_empty()).map(Vec::from).collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn braces(token: &TokenTree) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group),
        _ => None,
    }
}

fn unquoted(literal: &TokenTree) -> String {
    literal.to_string().trim_matches('"').to_owned()
}
