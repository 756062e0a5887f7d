//! A pack of objects, and its index of version 2.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::objects::{Id, MAX_OBJECT_BYTES, inflate};
use super::take_offset;

const INDEX_HEADER: [u8; 8] = *b"\xfftOc\0\0\0\x02";
const FAN_OUT_AT: u64 = 8;
const IDS_AT: u64 = FAN_OUT_AT + 256 * 4;
const IN_LARGE_TABLE: u32 = 1 << 31;
const OFFSET_DELTA: u8 = 6;
const ID_DELTA: u8 = 7;
const MORE: u8 = 0x80;

pub(super) struct Pack {
    index: File,
    data: File,
    count: u64,
}

pub(super) enum Stored {
    Whole(Vec<u8>),
    /// Changes to the object at the offset `base`.
    Delta {
        base: u64,
        delta: Vec<u8>,
    },
}

impl Pack {
    pub fn open(index: &Path) -> Option<Self> {
        let data = super::open(&index.with_extension("pack")).ok()?;
        let mut this = Self { index: super::open(index).ok()?, data, count: 0 };
        this.count = this.number_at(IDS_AT - 4)?.into();
        (this.bytes_at(0)? == INDEX_HEADER).then_some(this)
    }

    /// The object's offset in the pack.
    pub fn find(&self, id: &Id) -> Option<u64> {
        let (first, id_bytes) = (u64::from(*id.0.first()?), id.0.len() as u64);
        let count_up_to = |byte: u64| self.number_at(FAN_OUT_AT + byte * 4).map(u64::from);
        let mut low = if first == 0 { 0 } else { count_up_to(first - 1)? };
        let mut high = count_up_to(first)?;
        let mut listed = id.0.clone();
        while low < high {
            let middle = low.midpoint(high);
            self.index.read_exact_at(&mut listed, IDS_AT + middle * id_bytes).ok()?;
            match listed.cmp(&id.0) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                // The offsets come after the ids and a checksum for each.
                Ordering::Equal => {
                    return self.offset(IDS_AT + self.count * (id_bytes + 4), middle);
                }
            }
        }
        None
    }

    pub fn read(&self, offset: u64, id_bytes: usize) -> Option<Stored> {
        let mut header = [0; 64];
        let length = self.data.read_at(&mut header, offset).ok()?;
        let mut rest = &header[..length];
        let kind = rest.first()? >> 4 & 7;
        while rest.split_off_first()? & MORE != 0 {}
        let base = match kind {
            OFFSET_DELTA => Some(offset.checked_sub(take_offset(&mut rest)? as u64)?),
            ID_DELTA => Some(self.find(&Id(rest.split_off(..id_bytes)?.to_vec()))?),
            _ => None,
        };
        (&self.data).seek(SeekFrom::Start(offset + (length - rest.len()) as u64)).ok()?;
        let contents = inflate(&self.data)?;
        Some(match base {
            Some(base) => Stored::Delta { base, delta: contents },
            None => Stored::Whole(contents),
        })
    }

    fn offset(&self, table_at: u64, position: u64) -> Option<u64> {
        let small = self.number_at(table_at + position * 4)?;
        if small & IN_LARGE_TABLE == 0 {
            return Some(small.into());
        }
        let large_at = table_at + self.count * 4 + u64::from(small & !IN_LARGE_TABLE) * 8;
        self.bytes_at(large_at).map(u64::from_be_bytes)
    }

    fn number_at(&self, at: u64) -> Option<u32> {
        self.bytes_at(at).map(u32::from_be_bytes)
    }

    fn bytes_at<const COUNT: usize>(&self, at: u64) -> Option<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        self.index.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    }
}

pub(super) fn apply_delta(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    // The sizes of the base and of the result, which the result's hash covers.
    for _ in 0..2 {
        while delta.split_off_first()? & MORE != 0 {}
    }
    let mut result = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        if instruction & MORE == 0 {
            result.extend(delta.split_off(..usize::from(instruction))?);
            continue;
        }
        // Each of the low seven bits says whether that byte of the offset and length follows.
        let mut bytes = [0; 8];
        for bit in (0..7).filter(|bit| instruction >> bit & 1 != 0) {
            bytes[bit] = *delta.split_off_first()?;
        }
        let both = u64::from_le_bytes(bytes);
        let length = if both >> 32 == 0 { 0x10000 } else { (both >> 32) as usize };
        result.extend(base.get(both as u32 as usize..)?.get(..length)?);
        if result.len() as u64 > MAX_OBJECT_BYTES {
            return None;
        }
    }
    Some(result)
}
