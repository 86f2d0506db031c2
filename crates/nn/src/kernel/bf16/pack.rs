//! Rounding operands to bf16, in the tiles that the instructions read.
//!
//! A tile is 16 vectors of 16 pairs, where a pair is two neighbouring terms of a sum. A right operand's tile has a
//! vector for each pair. AMX needs a vector for each row of a left operand. AVX-512 reads that one's pairs one at a time,
//! so there it keeps the order that it has in memory.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::operand::{BAND, Operand};
use crate::buffer::LINE;

pub(super) type Tile = [__m512i; LINE];
/// The product of two packed bands, row by row.
pub(super) type Sums = [[__m512; 2]; BAND];

/// Fills `out` with a band of the rows of a left operand: two tiles for each band of its columns.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
pub(super) fn left(out: &mut [[Tile; 2]], a: Operand, band: usize, is_for_amx: bool) {
    match (a.is_transposed, is_for_amx) {
        (false, _) => across::<false>(out, a, band),
        (true, false) => down::<false>(out, a, band),
        (true, true) => down::<true>(out, a, band),
    }
}

/// Fills `out` with a band of the columns of a right operand: two tiles for each band of its rows.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
pub(super) fn right(out: &mut [[Tile; 2]], b: Operand, band: usize) {
    if b.is_transposed { across::<true>(out, b, band) } else { down::<false>(out, b, band) }
}

/// For sums that run along the rows as they lie in memory.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn across<const TRANSPOSES: bool>(out: &mut [[Tile; 2]], from: Operand, band: usize) {
    let ((rows, count), mut vectors) = (from.strides.rows_of(band), from.strides.vectors_from(0));
    for tiles in out {
        let [low, high] = vectors();
        for (half, tile) in tiles.iter_mut().enumerate() {
            fill::<TRANSPOSES>(tile, |i| {
                let row = half * LINE + i;
                // SAFETY: the strides gave these places, and rows past the last are not read.
                unsafe {
                    round([low, high].map(|vector| load(from, rows[row], row < count, vector)))
                }
            });
        }
    }
}

/// For sums that run down the columns as they lie in memory.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn down<const TRANSPOSES: bool>(out: &mut [[Tile; 2]], from: Operand, band: usize) {
    let in_turn: [u16; BAND] = std::array::from_fn(|i| (i / 2 + i % 2 * LINE) as u16);
    let (in_turn, vectors) = (bytemuck::cast(in_turn), from.strides.vectors_from(band)());
    for (depth, tiles) in out.iter_mut().enumerate() {
        let (rows, count) = from.strides.rows_of(depth);
        for (tile, vector) in tiles.iter_mut().zip(vectors) {
            fill::<TRANSPOSES>(tile, |i| {
                // SAFETY: the strides gave these places, and rows past the last are not read.
                let two = [2 * i, 2 * i + 1]
                    .map(|row| unsafe { load(from, rows[row], row < count, vector) });
                _mm512_permutexvar_epi16(in_turn, round(two))
            });
        }
    }
}

/// A vector of a row, or zeros if there is no such row.
///
/// # Safety
///
/// If `is_row`, `row` is where one of the operand's rows starts. `start` and `lanes` are one of its vectors.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn load(from: Operand, row: usize, is_row: bool, (start, lanes): (usize, u16)) -> __m512 {
    let place = from.data.as_ptr().wrapping_add(row + start);
    // SAFETY: an operand's elements lie inside its slice, and other lanes are not read.
    unsafe { _mm512_maskz_loadu_ps(if is_row { lanes } else { 0 }, place) }
}

/// To the nearest bf16, with ties to even.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn round([low, high]: [__m512; 2]) -> __m512i {
    // SAFETY: both are 64 bytes, of any value.
    unsafe { std::mem::transmute(_mm512_cvtne2ps_pbh(high, low)) }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn fill<const TRANSPOSES: bool>(tile: &mut Tile, vector: impl Fn(usize) -> __m512i) {
    if !TRANSPOSES {
        return (0..LINE).for_each(|i| tile[i] = vector(i));
    }
    let mut v = [_mm512_setzero_si512(); LINE];
    for i in (0..LINE).step_by(4) {
        let (a, b, c, d) = (vector(i), vector(i + 1), vector(i + 2), vector(i + 3));
        let (ab_low, ab_high) = (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
        let (cd_low, cd_high) = (_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
        v[i] = _mm512_unpacklo_epi64(ab_low, cd_low);
        v[i + 1] = _mm512_unpackhi_epi64(ab_low, cd_low);
        v[i + 2] = _mm512_unpacklo_epi64(ab_high, cd_high);
        v[i + 3] = _mm512_unpackhi_epi64(ab_high, cd_high);
    }
    // Each square of four is now transposed in its place, and the squares change places.
    for i in 0..4 {
        let (a, b, c, d) = (v[i], v[i + 4], v[i + 8], v[i + 12]);
        let (ab_even, ab_odd) =
            (_mm512_shuffle_i32x4::<0x88>(a, b), _mm512_shuffle_i32x4::<0xDD>(a, b));
        let (cd_even, cd_odd) =
            (_mm512_shuffle_i32x4::<0x88>(c, d), _mm512_shuffle_i32x4::<0xDD>(c, d));
        tile[i] = _mm512_shuffle_i32x4::<0x88>(ab_even, cd_even);
        tile[i + 4] = _mm512_shuffle_i32x4::<0x88>(ab_odd, cd_odd);
        tile[i + 8] = _mm512_shuffle_i32x4::<0xDD>(ab_even, cd_even);
        tile[i + 12] = _mm512_shuffle_i32x4::<0xDD>(ab_odd, cd_odd);
    }
}
