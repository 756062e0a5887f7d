//! New pseudo-terminals, where the sandbox has no `/dev/pts` of its own. A grant of the host's would
//! include the user's own terminals.

use std::path::Path;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::pty::ptsname;

use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::pinned::Pinned;
use crate::backend::linux::broker::resolve::Found;

/// The host has 4,096 for all its users.
const MOST_OPEN: usize = 256;
const MULTIPLEXERS: [&str; 2] = ["/dev/ptmx", "/dev/pts/ptmx"];

/// The other side of each that commands have made. Its file is removed when its master is closed, so
/// a later terminal with the same number is not taken for it.
#[derive(Default)]
pub(in crate::backend::linux::broker) struct Terminals(Vec<Pinned>);

impl Terminals {
    /// `None` unless `found` makes a terminal, or is one that was made so.
    pub(super) fn open(&mut self, found: &Found, flags: OFlags) -> Option<Result<Answer>> {
        let file = found.file.as_ref().ok().filter(|it| it.kind() == FileType::CharacterDevice)?;
        self.0.retain(|own| fs::fstat(own).is_ok_and(|stat| stat.st_nlink > 0));
        if MULTIPLEXERS.iter().any(|path| found.path == Path::new(path)) {
            return Some(self.make(file, flags));
        }
        let own = self.0.iter().find(|own| own.identity() == file.identity())?;
        Some(own.open(flags).map(|file| Answer::opened(file, flags)))
    }

    fn make(&mut self, multiplexer: &Pinned, flags: OFlags) -> Result<Answer> {
        if self.0.len() == MOST_OPEN {
            return Err(Errno::NOSPC);
        }
        let master = multiplexer.open(flags)?;
        let other_side = ptsname(&master, Vec::new())?;
        self.0.push(Pinned::new(fs::open(
            other_side,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?)?);
        Ok(Answer::opened(master, flags))
    }
}
