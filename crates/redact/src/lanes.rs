//! Classifies 64 bytes at once into a mask with one bit for each, the first byte lowest.

use wide::u8x16;

pub(crate) const BLOCK: usize = 64;
/// A block, and the bytes after it that a test may look at.
pub(crate) type Block = [u8; BLOCK + 16];

/// The block at `at`. Past the end of `bytes` it is filled with the escape character, which every
/// filter takes to mean that anything might follow.
#[inline(always)]
pub(crate) fn block<'a>(bytes: &'a [u8], at: usize, spare: &'a mut Block) -> &'a Block {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().unwrap_or_else(|| {
        spare.fill(crate::read::ESC);
        spare[..rest.len()].copy_from_slice(rest);
        spare
    })
}

/// Gathers `test`, which is given the offset of each 16 bytes in turn.
#[inline(always)]
pub(crate) fn mask(test: impl Fn(usize) -> u8x16) -> u64 {
    let part = |at: usize| u64::from(test(at).to_bitmask()) << at;
    part(0) | part(16) | part(32) | part(48)
}

/// The same as [`mask`], and quicker when it is usually zero.
#[inline(always)]
pub(crate) fn sparse_mask(test: impl Fn(usize) -> u8x16) -> u64 {
    let parts = [test(0), test(16), test(32), test(48)];
    let any = parts[0] | parts[1] | parts[2] | parts[3];
    if any.to_bitmask() == 0 { 0 } else { mask(|at| parts[at / 16]) }
}

#[inline(always)]
pub(crate) fn load(block: &Block, at: usize) -> u8x16 {
    u8x16::from_array(*block[at..].first_chunk().expect("tests look at most 16 bytes ahead"))
}

#[inline(always)]
pub(crate) fn is(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
pub(crate) fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = bytes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

/// The escape character and the other control characters, but not tabs or line breaks.
#[inline(always)]
pub(crate) fn controls(bytes: u8x16) -> u8x16 {
    let white_space = within(bytes, b'\t', b'\n') | is(bytes, b'\r');
    (within(bytes, 0, 0x1f) ^ white_space) | is(bytes, 0x7f)
}

/// The offsets of the set bits, lowest first.
#[inline(always)]
pub(crate) fn offsets(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let offset = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        offset
    })
}
