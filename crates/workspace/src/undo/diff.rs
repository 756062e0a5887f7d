//! The changes as a diff for a person.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::Path;

use super::changes::Step;
use super::history::Past;
use super::journal::Kind;
use super::{Error, Run, disk, failed};
use crate::stage::show::{MAX_TEXT_BYTES, quoted, visible, write_hunks};

impl Run {
    /// Writes what has changed since a checkpoint as a unified diff, in which nothing can hide or act
    /// on a terminal. Git's own files are left out.
    ///
    /// Each file's contents go through `redact` whole, so that no hunk has part of a secret.
    pub fn write_diff(
        &self,
        since: &str,
        redact: impl Fn(&[u8]) -> Vec<u8>,
        mut to: impl Write,
    ) -> Result<(), Error> {
        // A hidden file can be moved with its directory. After the run, only this shows what it is.
        let hidden: HashSet<_> =
            self.history.paths.values().flat_map(Past::hidden_inodes).collect();
        for (path, step) in self.steps(since, &[])? {
            let change = self.describe(&path, &step);
            if change.path.iter().any(|name| name == ".git") {
                continue;
            }
            let mut write = || {
                writeln!(to, "{change}")?;
                if let Some((old, new)) =
                    step.target.zip(step.now).filter(|(old, new)| old.stamp.mode != new.mode)
                {
                    writeln!(to, "old mode {:o}\nnew mode {:o}", old.stamp.mode, new.mode)?;
                }
                if step.has_same_contents || step.obstacle.is_some() {
                    return Ok(());
                }
                let is_text = |contents: &Vec<u8>| !contents.contains(&0);
                let sides = self.sides(&path, &step, &hidden)?;
                let sides = sides.map(|it| Some(redact(&it.filter(is_text)?)));
                match sides {
                    [Some(old), Some(new)] if old == new => Ok(()),
                    [Some(old), Some(new)] => {
                        let name = quoted(&change.path);
                        writeln!(to, "--- {name}\n+++ {name}")?;
                        write_hunks(&old, &new, visible, &mut to)
                    }
                    _ => writeln!(to, "(not shown: it is binary, hidden, or over 4 MiB)"),
                }
            };
            write().map_err(failed("show", &path))?;
        }
        Ok(())
    }

    /// The old and the new contents, unless one cannot be shown.
    fn sides(
        &self,
        path: &Path,
        step: &Step,
        hidden: &HashSet<u64>,
    ) -> io::Result<[Option<Vec<u8>>; 2]> {
        let read = |from: &mut dyn Read| {
            let mut bytes = Vec::new();
            from.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
            io::Result::Ok((bytes.len() as u64 <= MAX_TEXT_BYTES).then_some(bytes))
        };
        let old = match step.target.and_then(|it| Some((it.contents?, it.is_hidden))) {
            Some((_, true)) => None,
            Some((kept, false)) => read(&mut self.kept(kept)?)?,
            None => Some(Vec::new()),
        };
        let was_hidden = step.now.is_some_and(|now| hidden.contains(&now.inode));
        let new = match step.now.map(|it| it.kind) {
            Some(Kind::File) if was_hidden || self.is_hidden(path) => None,
            Some(Kind::File) => read(&mut disk::open_to_read(path)?)?,
            Some(Kind::Symlink) => Some(disk::read_link(path)?),
            _ => Some(Vec::new()),
        };
        Ok([old, new])
    }
}
