//! The prefixes of all the kinds, arranged for looking up.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::kinds::{Guard, KINDS, Shape};
use super::source::{SPELLINGS, Spelling};
use crate::Kind;
use crate::finding::Label;
use crate::grams::Grams;

pub(super) static PREFIXES: LazyLock<Prefixes> = LazyLock::new(Prefixes::new);

/// Set beside the bits for the spellings where the prefix is Azure's, which has three bytes of the
/// secret before it.
pub(super) const AZURE: u8 = 1 << 7;

/// About how many different groups of four characters the prefixes start with.
const QUADS: usize = 8192;

pub(super) struct Prefixes {
    /// A trie. The root is node 0, which also stands for "no such child".
    children: Vec<[u16; 128]>,
    /// For each node, the rows of [`KINDS`] whose prefix ends there.
    rows: Vec<Vec<usize>>,
    /// Every four characters that may start a prefix, in any of the [`SPELLINGS`].
    quads: Grams,
    /// For the hash of such characters, one bit for each spelling in which they do.
    spellings: Box<[u8; 1 << 16]>,
    /// For each row of [`KINDS`].
    pub labels: Vec<Arc<Label>>,
}

impl Prefixes {
    fn new() -> Self {
        let mut prefixes = Self {
            children: vec![[0; _]],
            rows: vec![Vec::new()],
            quads: Grams::with_capacity(QUADS),
            spellings: Box::new([0; _]),
            labels: KINDS.iter().map(|kind| Label::new(kind.name, Kind::Token)).collect(),
        };
        for (row, kind) in KINDS.iter().enumerate() {
            let azure = if matches!(kind.shape, Shape::AzureSecret) { AZURE } else { 0 };
            for prefix in kind.prefixes {
                prefixes.add_to_trie(prefix.as_bytes(), row);
                let skip_plain = usize::from(kind.guard == Guard::Encoded);
                for (bit, &spelling) in SPELLINGS.iter().enumerate().skip(skip_plain) {
                    for quad in first_characters(prefix.as_bytes(), spelling) {
                        prefixes.quads.insert(u32::from_le_bytes(quad));
                        prefixes.spellings[hash(quad)] |= 1 << bit | azure;
                    }
                }
            }
        }
        prefixes
    }

    #[inline(always)]
    pub fn spellings(&self, quad: [u8; 4]) -> u8 {
        if self.quads.may_hold(u32::from_le_bytes(quad)) { self.spellings[hash(quad)] } else { 0 }
    }

    /// The node after `node` and `byte`, and the rows whose prefix ends there.
    #[inline(always)]
    pub fn step(&self, node: usize, byte: u8) -> Option<(usize, &[usize])> {
        let child = usize::from(*self.children[node].get(usize::from(byte))?);
        (child != 0).then(|| (child, &*self.rows[child]))
    }

    fn add_to_trie(&mut self, prefix: &[u8], row: usize) {
        let mut node = 0;
        for &byte in prefix {
            if self.children[node][usize::from(byte)] == 0 {
                self.children[node][usize::from(byte)] = self.children.len() as u16;
                self.children.push([0; _]);
                self.rows.push(Vec::new());
            }
            node = self.children[node][usize::from(byte)].into();
        }
        self.rows[node].push(row);
    }
}

/// Every four characters that `prefix`, which is at least three bytes long, can start with.
fn first_characters(prefix: &[u8], spelling: Spelling) -> Vec<[u8; 4]> {
    let (a, b, c) = (prefix[0], prefix[1], prefix[2]);
    let quad = |text: String| *text.as_bytes().first_chunk().expect("four characters were written");
    match spelling {
        Spelling::Plain => match prefix.first_chunk() {
            Some(&quad) => vec![quad],
            None => (b'!'..=b'~').map(|next| [a, b, c, next]).collect(),
        },
        Spelling::Base64 { foreign_bits } => (0..1u32 << foreign_bits)
            .map(|foreign| (foreign << 24 | u32::from_be_bytes([0, a, b, c])) >> foreign_bits)
            .map(|bits| quad(STANDARD.encode(&bits.to_be_bytes()[1..])))
            .flat_map(|quad| [quad, quad.map(url_safe)])
            .collect(),
        Spelling::Hex => vec![quad(format!("{a:02x}{b:02x}")), quad(format!("{a:02X}{b:02X}"))],
    }
}

fn url_safe(character: u8) -> u8 {
    match character {
        b'+' => b'-',
        b'/' => b'_',
        other => other,
    }
}

#[inline(always)]
fn hash(quad: [u8; 4]) -> usize {
    (u32::from_le_bytes(quad).wrapping_mul(0x85eb_ca6b) >> 16) as usize
}
