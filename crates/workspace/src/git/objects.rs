//! Git's objects, loose or packed. A command can write any bytes under any id, so each is hashed.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use flate2::read::ZlibDecoder;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::layout::path_of;
use super::pack::{self, Pack, Stored};

pub(super) const MAX_OBJECT_BYTES: u64 = 32 << 20;
/// For all the objects that one [`Objects`] reads.
const MAX_TOTAL_BYTES: u64 = 1 << 30;
const MAX_CACHED_BYTES: usize = 32 << 20;
/// Git's own limit.
const MAX_DELTA_DEPTH: usize = 4095;
const MAX_PACKS: usize = 100;
const MAX_ALTERNATES: usize = 8;
const SHA256_BYTES: usize = 32;

/// An object's name: 20 bytes of SHA-1, or 32 of SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(pub Vec<u8>);

/// A repository's objects. It holds files open, so it must not outlive one question.
pub(crate) struct Objects {
    directories: Vec<PathBuf>,
    packs: Vec<Pack>,
    /// By pack and offset. Neighbouring trees are deltas of each other.
    cached: HashMap<(usize, u64), Rc<Vec<u8>>>,
    cached_bytes: usize,
    total_bytes: u64,
}

impl Id {
    pub fn from_hex(text: &[u8]) -> Option<Self> {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(pair[1])?) as u8);
        matches!(text.len(), 40 | 64)
            .then(|| text.chunks(2).map(byte).collect::<Option<_>>())?
            .map(Self)
    }

    /// The id that git gives an object of this type, in a repository whose ids are this long.
    pub fn of(kind: &str, contents: &[u8], id_bytes: usize) -> Self {
        let header = format!("{kind} {}\0", contents.len());
        Self(match id_bytes {
            SHA256_BYTES => {
                Sha256::new_with_prefix(header).chain_update(contents).finalize().to_vec()
            }
            _ => Sha1::new_with_prefix(header).chain_update(contents).finalize().to_vec(),
        })
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl Objects {
    pub fn open(common_dir: &Path) -> Self {
        let own = common_dir.join("objects");
        let alternates = super::read(&own.join("info/alternates"), 1 << 16).unwrap_or_default();
        let alternates = alternates.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let mut directories = vec![own.clone()];
        directories.extend(alternates.take(MAX_ALTERNATES).map(|line| own.join(path_of(line))));
        let listings = directories.iter().filter_map(|it| fs::read_dir(it.join("pack")).ok());
        let files = listings.flatten().flatten().map(|entry| entry.path());
        let indexes = files.filter(|file| file.extension().is_some_and(|it| it == "idx"));
        let packs = indexes.filter_map(|index| Pack::open(&index)).take(MAX_PACKS).collect();
        Self { directories, packs, cached: HashMap::new(), cached_bytes: 0, total_bytes: 0 }
    }

    /// The contents of the object, if it has this type and really has this id.
    pub fn read(&mut self, kind: &str, id: &Id) -> Option<Rc<Vec<u8>>> {
        let contents = self.packed(id).or_else(|| self.loose(id))?;
        (Id::of(kind, &contents, id.0.len()) == *id).then_some(contents)
    }

    fn loose(&mut self, id: &Id) -> Option<Rc<Vec<u8>>> {
        let name = id.to_string();
        let file = |directory: &PathBuf| directory.join(&name[..2]).join(&name[2..]);
        let stored = self.directories.iter().find_map(|it| super::open(&file(it)).ok())?;
        let mut object = inflate(stored)?;
        self.spend(object.len())?;
        Some(Rc::new(object.split_off(memchr::memchr(0, &object)? + 1)))
    }

    fn packed(&mut self, id: &Id) -> Option<Rc<Vec<u8>>> {
        let mut packs = self.packs.iter().enumerate();
        let (number, mut offset) = packs.find_map(|(at, pack)| Some((at, pack.find(id)?)))?;
        let (mut deltas, mut delta_bytes) = (Vec::new(), 0);
        let mut contents = loop {
            if let Some(cached) = self.cached.get(&(number, offset)) {
                break Rc::clone(cached);
            }
            match self.packs[number].read(offset, id.0.len())? {
                Stored::Whole(contents) => break self.keep((number, offset), contents)?,
                Stored::Delta { base, delta } => {
                    self.spend(delta.len())?;
                    delta_bytes += delta.len() as u64;
                    deltas.push((offset, delta));
                    offset = base;
                }
            }
            if deltas.len() > MAX_DELTA_DEPTH || delta_bytes > MAX_OBJECT_BYTES {
                return None;
            }
        };
        for (offset, delta) in deltas.into_iter().rev() {
            contents = self.keep((number, offset), pack::apply_delta(&contents, &delta)?)?;
        }
        Some(contents)
    }

    fn keep(&mut self, place: (usize, u64), contents: Vec<u8>) -> Option<Rc<Vec<u8>>> {
        self.spend(contents.len())?;
        self.cached_bytes += contents.len();
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.cached.clear();
            self.cached_bytes = contents.len();
        }
        let contents = Rc::new(contents);
        self.cached.insert(place, Rc::clone(&contents));
        Some(contents)
    }

    /// Once the total is spent, nothing more is found.
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.total_bytes += bytes as u64;
        if self.total_bytes > MAX_TOTAL_BYTES {
            self.directories.clear();
            self.packs.clear();
            return None;
        }
        Some(())
    }
}

/// A commit's tree and parents.
pub(crate) fn parse_commit(commit: &[u8]) -> Option<(Id, Vec<Id>)> {
    let mut lines = commit.split(|byte| *byte == b'\n');
    let tree = Id::from_hex(lines.next()?.strip_prefix(b"tree ")?)?;
    Some((tree, lines.map_while(|line| Id::from_hex(line.strip_prefix(b"parent ")?)).collect()))
}

/// The mode and id that a tree has for `name`.
pub(crate) fn tree_entry(mut tree: &[u8], name: &[u8], id_bytes: usize) -> Option<(u32, Id)> {
    loop {
        let mode = tree.split_off(..=memchr::memchr(b' ', tree)?)?;
        let listed = tree.split_off(..=memchr::memchr(0, tree)?)?;
        let id = tree.split_off(..id_bytes)?;
        if listed.strip_suffix(b"\0") == Some(name) {
            let mode = u32::from_str_radix(str::from_utf8(mode).ok()?.trim_end(), 8).ok()?;
            return Some((mode, Id(id.to_vec())));
        }
    }
}

/// What is cut off at the limit does not have its id.
pub(super) fn inflate(stored: impl Read) -> Option<Vec<u8>> {
    let mut contents = Vec::new();
    let mut decoder = ZlibDecoder::new_with_buf(stored.take(2 * MAX_OBJECT_BYTES), vec![0; 4096]);
    decoder.by_ref().take(MAX_OBJECT_BYTES).read_to_end(&mut contents).ok()?;
    Some(contents)
}
