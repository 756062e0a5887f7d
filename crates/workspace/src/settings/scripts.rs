//! Grants files that have no keys to judge, such as hooks and instructions: each whole, or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use super::carry::{Carried, Carrier};
use crate::classify::{Class, Classifier, Kind};
use crate::git;

const BECAUSE: &str = "the user's own hooks or instructions";
const FLAGGED: &str = "it may hold a key";
const TOO_MUCH: &str = "it is too much to search for keys";
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

impl Carrier<'_> {
    /// Lets commands read the user's instructions for an agent, if there are any, without keys.
    pub fn add_instructions(&self, path: &Path, carried: &mut Carried) {
        let is_in_home = path.starts_with(&self.caller.home);
        if !self.capabilities.replaces_files
            && self.kept_home.is_some()
            && is_in_home
            && path.exists()
        {
            carried.leave_out(self.name_of(path), ["this backend has no place for it"]);
        } else {
            self.add_without_keys(path, carried);
        }
    }

    /// Lets commands read a file or directory of the user's, and where its symlinks lead, but no file
    /// that the redactor flags or that has a key file's name. Returns whether they get any of it.
    pub(super) fn add_without_keys(&self, path: &Path, carried: &mut Carried) -> bool {
        let (mut rules, mut flagged) = (Vec::new(), Vec::new());
        // Each path, and whether a rule already grants it.
        let mut pending = vec![(path.to_owned(), false)];
        let (mut files, mut bytes) = (0, 0);
        while let Some((next, is_covered)) = pending.pop() {
            let Ok(real) = next.canonicalize() else { continue };
            let Ok(metadata) = real.metadata() else { continue };
            let needs_rule = !is_covered || next.is_symlink();
            // A command could have made a symlink there.
            if self.is_writable(&next) {
                continue;
            }
            if self.is_granted(&real) {
                // The user's own grants are not filtered. This adds the symlinks on the way.
                rules.extend(needs_rule.then(|| Rule::preset(Access::Read, &next, BECAUSE)));
                continue;
            }
            files += 1;
            bytes += if metadata.is_file() { metadata.len() } else { 0 };
            if files > MAX_FILES || bytes > MAX_BYTES || self.caller.home.starts_with(&real) {
                carried.leave_out(self.name_of(path), [TOO_MUCH]);
                return false;
            }
            let is_history = next.ends_with(".git");
            if is_history
                || has_a_keys_name(&real)
                || (metadata.is_file() && self.is_flagged(&real))
            {
                rules.extend((!needs_rule).then(|| Rule::preset(Access::Hide, &next, FLAGGED)));
                flagged.extend((!is_history).then_some(next));
                continue;
            }
            rules.extend(needs_rule.then(|| Rule::preset(Access::Read, &next, BECAUSE)));
            pending.extend(entries(&next).map(|inner| (inner, true)));
        }
        for file in &flagged {
            carried.leave_out(self.name_of(file), [FLAGGED]);
        }
        carried.rules.extend(rules);
        !flagged.iter().any(|file| file == path)
    }

    /// A compiled program is left alone, as those on `PATH` are.
    fn is_flagged(&self, file: &Path) -> bool {
        let contents = git::read(file, MAX_BYTES).unwrap_or_default();
        !contents.starts_with(b"\x7fELF") && self.keys.flags(contents)
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn has_a_keys_name(real: &Path) -> bool {
    let kind = if real.is_dir() { Kind::Directory } else { Kind::File };
    let findings =
        Classifier::by_names().classify(real.file_name().unwrap_or_default().as_ref(), kind);
    findings.iter().any(|finding| finding.danger.class == Class::Key)
}
