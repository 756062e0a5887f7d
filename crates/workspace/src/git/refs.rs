//! The tips of a repository's local branches, their upstreams, its `HEAD`s and its stash.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use super::layout::path_of;
use super::objects::Id;
use super::{config, take_offset};

const BRANCHES: &[u8] = b"refs/heads/";
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_LOOSE_REFS: usize = 100_000;

#[derive(Debug, Default)]
pub(crate) struct Refs {
    /// By the ref's full name.
    tips: BTreeMap<Vec<u8>, Id>,
    /// Besides the branches.
    wanted: BTreeSet<Vec<u8>>,
    /// Whether one of the files has another name, through which it can be changed unnoticed.
    pub has_hard_links: bool,
}

impl Refs {
    pub fn read(common_dir: &Path) -> Self {
        let mut this = Self::default();
        let config = this.file(&common_dir.join("config"), super::MAX_TEXT_BYTES);
        this.wanted = upstreams(&config::parse(&config).unwrap_or_default());
        this.wanted.extend([b"HEAD".to_vec(), b"refs/stash".to_vec()]);

        let packed = this.file(&common_dir.join("packed-refs"), MAX_FILE_BYTES);
        for line in packed.split(|byte| *byte == b'\n') {
            if let Some(space) = memchr::memchr(b' ', line) {
                this.set(&line[space + 1..], || Id::from_hex(&line[..space]));
            }
        }
        let tables = this.file(&common_dir.join("reftable/tables.list"), 1 << 16);
        for name in tables.split(|byte| *byte == b'\n') {
            if !name.is_empty() && !name.contains(&b'/') {
                let table = common_dir.join("reftable").join(path_of(name));
                let table = this.file(&table, MAX_FILE_BYTES);
                this.add_table(&table);
            }
        }
        this.add_loose(common_dir);
        this
    }

    pub fn tips(&self) -> BTreeSet<&Id> {
        self.tips.values().collect()
    }

    pub fn has_branch(&self, name: &[u8]) -> bool {
        self.tips.contains_key(&[BRANCHES, name].concat())
    }

    fn set(&mut self, name: &[u8], tip: impl FnOnce() -> Option<Id>) {
        if name.starts_with(BRANCHES) || self.wanted.contains(name) {
            match tip() {
                Some(tip) => self.tips.insert(name.to_vec(), tip),
                None => self.tips.remove(name),
            };
        }
    }

    fn add_loose(&mut self, common_dir: &Path) {
        let list = |name: &Path| {
            let entries = fs::read_dir(common_dir.join(name)).into_iter().flatten().flatten();
            entries
                .map(|entry| (name.join(entry.file_name()), entry.file_type()))
                .collect::<Vec<_>>()
        };
        let mut names: Vec<_> = self.wanted.iter().map(|name| path_of(name).to_owned()).collect();
        names.extend(list("worktrees".as_ref()).into_iter().map(|(name, _)| name.join("HEAD")));
        let mut pending = list(path_of(BRANCHES));
        while let Some((name, kind)) = pending.pop().filter(|_| names.len() < MAX_LOOSE_REFS) {
            if kind.is_ok_and(|kind| kind.is_dir()) {
                pending.extend(list(&name));
            } else {
                names.push(name);
            }
        }
        for name in names {
            let text = self.file(&common_dir.join(&name), 4096);
            if let Some(tip) = Id::from_hex(text.trim_ascii_end()) {
                self.tips.insert(name.as_os_str().as_bytes().to_vec(), tip);
            }
        }
    }

    /// Reads a reftable's blocks of refs, up to the first thing that is malformed.
    fn add_table(&mut self, table: &[u8]) -> Option<()> {
        let (mut at, id_bytes) = match table.strip_prefix(b"REFT")?.first()? {
            1 => (24, 20),
            _ => (28, if table.get(24..28)? == b"s256" { 32 } else { 20 }),
        };
        // The first block's length includes the file's header.
        let mut start = 0;
        while let [b'r', high, middle, low] = *table.get(at..)?.first_chunk()? {
            let end = start + u32::from_be_bytes([0, high, middle, low]) as usize;
            let (block, restarts) = table.get(at + 4..end)?.split_last_chunk()?;
            let restart_bytes = 3 * usize::from(u16::from_be_bytes(*restarts));
            self.add_records(block.get(..block.len().checked_sub(restart_bytes)?)?, id_bytes)?;
            start = end + table[end..].iter().position(|byte| *byte != 0)?;
            at = start;
        }
        Some(())
    }

    fn add_records(&mut self, mut records: &[u8], id_bytes: usize) -> Option<()> {
        let mut name = Vec::new();
        while !records.is_empty() {
            name.truncate(take_offset(&mut records)?);
            let length_and_kind = take_offset(&mut records)?;
            name.extend(records.split_off(..length_and_kind >> 3)?);
            let _update_index = take_offset(&mut records)?;
            let tip = match length_and_kind & 7 {
                0 => None,
                ids @ (1 | 2) => Some(&records.split_off(..ids * id_bytes)?[..id_bytes]),
                _ => {
                    let target_bytes = take_offset(&mut records)?;
                    records.split_off(..target_bytes).map(|_| None)?
                }
            };
            // No ref has a longer name, and copying longer and longer ones would take quadratic time.
            name.truncate(1024);
            self.set(&name, || tip.map(|tip| Id(tip.to_vec())));
        }
        Some(())
    }

    /// Empty if it cannot be read.
    fn file(&mut self, path: &Path, max_bytes: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Ok(file) = super::open(path) {
            self.has_hard_links |= file.metadata().is_ok_and(|metadata| metadata.nlink() > 1);
            if file.take(max_bytes).read_to_end(&mut bytes).is_err() {
                bytes.clear();
            }
        }
        bytes
    }
}

/// The remote-tracking refs that branches follow.
fn upstreams(settings: &[config::Setting]) -> BTreeSet<Vec<u8>> {
    let of_branches = |key: &'static str| {
        let all = settings.iter().filter(move |it| it.section == "branch" && it.key == key);
        all.map(|setting| (&setting.subsection, &setting.value))
    };
    let remotes: BTreeMap<_, _> = of_branches("remote").collect();
    let upstream = |(branch, merge): (_, &Vec<u8>)| {
        let remote = remotes.get(branch)?;
        Some([b"refs/remotes/", &remote[..], b"/", merge.strip_prefix(BRANCHES)?].concat())
    };
    let is_plain =
        |name: &Vec<u8>| path_of(name).components().all(|it| matches!(it, Component::Normal(_)));
    of_branches("merge").filter_map(upstream).filter(is_plain).collect()
}
