//! The crate can be read from the bottom up: no module imports one that imports it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

type Module = Vec<String>;

/// Every path that a file writes, outside its own inline modules.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Name(name) => self.0.push(with(&name.ident)),
            UseTree::Rename(rename) => self.0.push(with(&rename.ident)),
            UseTree::Glob(_) => self.0.push(prefix.to_vec()),
            UseTree::Group(group) => {
                group.items.iter().for_each(|tree| self.add_tree(prefix, tree))
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, _: &ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn read_modules(directory: &Path, at: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let inner = [&at[..], std::slice::from_ref(&name)].concat();
        match name.as_str() {
            _ if path.is_dir() => read_modules(&path, &inner, sources),
            "tests" => {}
            "lib" | "mod" => drop(sources.insert(at.clone(), fs::read_to_string(path).unwrap())),
            _ => drop(sources.insert(inner, fs::read_to_string(path).unwrap())),
        }
    }
}

/// The modules that are part of a cycle, or that import from a module above them.
fn tangled(sources: &BTreeMap<Module, String>) -> BTreeSet<String> {
    let mut tangled = BTreeSet::new();
    // Between siblings: importing from a module imports from its whole directory.
    let mut imports = BTreeSet::new();
    for (module, source) in sources {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(source).unwrap());
        for path in paths.0 {
            let ups = path.iter().take_while(|name| *name == "super").count();
            let target = match path[0].as_str() {
                "crate" => path[1..].to_vec(),
                "super" => [&module[..module.len() - ups], &path[ups..]].concat(),
                _ => continue,
            };
            let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
            if shared == module.len() {
                continue;
            }
            let sibling = target.get(..=shared).map(<[_]>::to_vec);
            match sibling.filter(|name| sources.contains_key(name) || name[shared] == "wire") {
                Some(sibling) => drop(imports.insert((module[..=shared].to_vec(), sibling))),
                None => drop(tangled.insert(module.join("::"))),
            }
        }
    }
    // What is left once every import of a module that imports nothing is gone, is cycles.
    loop {
        let importers: BTreeSet<_> = imports.iter().map(|(from, _)| from.clone()).collect();
        let before = imports.len();
        imports.retain(|(_, to)| importers.contains(to));
        if imports.len() == before {
            tangled.extend(importers.iter().map(|module| module.join("::")));
            return tangled;
        }
    }
}

#[test]
fn no_module_imports_one_that_imports_it() {
    let mut sources = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut sources);
    assert_eq!(tangled(&sources), BTreeSet::new());

    let mut with = |line: &str| {
        sources.insert(vec!["outcome".to_owned()], line.to_owned());
        tangled(&sources).contains("outcome")
    };
    assert!(with("use crate::{capture::Captured};") && with("type A = crate::Sandbox;"));
}
