//! What one process uses, as `/proc` shows it.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use crate::backend::linux::kernel::processes;

/// Pages of files on disk are left out, since the kernel can take those back.
const RESIDENT: [&str; 4] = ["RssAnon:", "RssShmem:", "VmSwap:", "VmPTE:"];
const SHARE: [&str; 3] = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];

pub(super) struct Usage {
    pub id: Pid,
    pub threads: u64,
    /// A page that several processes share counts in each.
    pub resident_bytes: u64,
    page_table_bytes: u64,
    parent: u64,
    /// In `/proc`, of a thread that has not exited.
    directory: PathBuf,
}

impl Usage {
    /// `None` if it has been reaped.
    pub fn of(id: Pid) -> Option<Self> {
        let own = Self::read(id, format!("/proc/{}", id.as_raw_nonzero()).into())?;
        if own.resident_bytes > 0 {
            return Some(own);
        }
        // A process whose first thread has exited shows its memory only under the others.
        let mut others = processes::thread_directories(id).filter_map(|at| Self::read(id, at));
        others.find(|usage| usage.resident_bytes > 0).or(Some(own))
    }

    /// With each shared page divided among its users, where that can be read.
    pub fn share_in_bytes(&self) -> u64 {
        if self.uses_parents_memory() {
            return 0;
        }
        match text(&self.directory.join("smaps_rollup")) {
            Some(rollup) => bytes(&rollup, &SHARE) + self.page_table_bytes,
            // It may have ended since it was read, and then holds nothing.
            None => Self::of(self.id).map_or(0, |now| now.resident_bytes),
        }
    }

    /// As between `vfork` and `execve`. Containers refuse `kcmp`, which would say for sure. But `fork`
    /// copies no mapped page of a file, so a copy has another count of those than its parent.
    fn uses_parents_memory(&self) -> bool {
        let size_and_file_pages = |directory: &Path| {
            let pages = text(&directory.join("statm"))?;
            let mut pages = pages.split(' ').map(str::to_owned);
            pages.next().zip(pages.nth(1))
        };
        let parent = PathBuf::from(format!("/proc/{}", self.parent));
        // The parent's other threads run on.
        let [before, own, after] =
            [&parent, &self.directory, &parent].map(|at| size_and_file_pages(at));
        own == before || own == after
    }

    fn read(id: Pid, directory: PathBuf) -> Option<Self> {
        let status = text(&directory.join("status"))?;
        Some(Self {
            id,
            threads: number(&status, "Threads:")?,
            resident_bytes: bytes(&status, &RESIDENT),
            parent: number(&status, "PPid:")?,
            page_table_bytes: bytes(&status, &["VmPTE:"]),
            directory,
        })
    }
}

/// A process chooses its own name, which need not be UTF-8.
fn text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

fn bytes(text: &str, names: &[&str]) -> u64 {
    names.iter().filter_map(|name| number(text, name)).sum::<u64>() * 1024
}

fn number(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
