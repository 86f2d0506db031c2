//! The product of packed operands with AMX or AVX-512 BF16, a square of 32 by 32 sums at a time.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::amx::Amx;
use super::operand::{BAND, Operand, Packed, SQUARE};
use super::output::Output;
use super::pack::{self, Sums, Tile};
use crate::buffer::{Buffer, LINE};
use crate::kernel::finish::Then;
use crate::kernel::matrix::Onto;

/// The squares of a right operand that stay in the second cache while the left passes by.
const IN_CACHE: usize = 200;
/// The rows whose sums are in registers together.
const ROWS: usize = 8;

/// Proof that this processor has AVX-512 BF16. The sums are taken on AMX, if it has that too.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bf16(Option<Amx>);

impl Bf16 {
    pub(crate) fn detect() -> Option<Self> {
        let has_avx512 = matches!(crate::kernel::arch(), pulp::Arch::V4(_));
        (has_avx512 && is_x86_feature_detected!("avx512bf16")).then(|| Self(Amx::detect()))
    }

    #[cfg(test)]
    pub(super) fn without_amx(self) -> Self {
        Self(None)
    }

    pub(super) fn pack_band(self, out: &mut [f32], b: Operand, band: usize) {
        // SAFETY: `self` shows that the processor has these instructions.
        unsafe { pack::right(bytemuck::cast_slice_mut(out), b, band) }
    }

    pub(super) fn multiply(self, out: Output, a: Operand, b: Packed, room: &mut Buffer) {
        // SAFETY: `self` shows that the processor has these instructions.
        unsafe { multiply(out, a, b, room, self.0) }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn multiply(mut out: Output, a: Operand, b: Packed, room: &mut Buffer, amx: Option<Amx>) {
    let ([row_bands, depth], col_bands) = (a.bands(), b.bands[1]);
    let b: &[[Tile; 2]] = bytemuck::cast_slice(b.data);
    let together = col_bands.div_ceil((col_bands * depth).div_ceil(IN_CACHE));
    // A band of `a` that is needed again keeps its own room.
    let kept = if together < col_bands { row_bands } else { 1 };
    let room: &mut [[Tile; 2]] = bytemuck::cast_slice_mut(room.first(kept * depth * SQUARE));
    let (mut sums, terms) = ([[_mm512_setzero_ps(); 2]; BAND], a.shape()[1]);
    let mut tiles = amx.map(Amx::tiles);
    for first in (0..col_bands).step_by(together) {
        for row_band in 0..row_bands {
            let rows = &mut room[row_band % kept * depth..][..depth];
            if first == 0 {
                pack::left(rows, a, row_band, tiles.is_some());
            }
            let (starts, count) = out.strides.rows_of(row_band);
            for col_band in first..col_bands.min(first + together) {
                let cols = &b[col_band * depth..][..depth];
                let groups = count.div_ceil(ROWS);
                match (&mut tiles, a.is_transposed) {
                    (Some(tiles), _) => tiles.sum(&mut sums, rows, cols),
                    (_, true) => {
                        sum::<true>(&mut sums.as_chunks_mut().0[..groups], rows, cols, terms)
                    }
                    (_, false) => {
                        sum::<false>(&mut sums.as_chunks_mut().0[..groups], rows, cols, terms)
                    }
                }
                write(&mut out, &starts[..count], col_band, &sums);
            }
        }
    }
}

/// The product of two packed bands, which are zeros after so many `terms`.
#[target_feature(enable = "avx512f,avx512bf16")]
fn sum<const IS_TRANSPOSED: bool>(
    out: &mut [[[__m512; 2]; ROWS]],
    a: &[[Tile; 2]],
    b: &[[Tile; 2]],
    terms: usize,
) {
    // SAFETY: both are 64 bytes, of any value.
    let pairs = |vector| unsafe { std::mem::transmute::<__m512i, __m512bh>(vector) };
    let a: &[[[[i32; LINE]; LINE]; 2]] = bytemuck::cast_slice(a);
    for (group, out) in out.iter_mut().take(BAND / ROWS).enumerate() {
        let (half, first) = (group * ROWS / LINE, group * ROWS % LINE);
        let mut sums = [[_mm512_setzero_ps(); 2]; ROWS];
        for (band, (a, [low, high])) in a.iter().zip(b).enumerate() {
            for pair in 0..(terms - band * BAND).div_ceil(2).min(LINE) {
                for (row, sums) in (first..).zip(&mut sums) {
                    let x = if IS_TRANSPOSED { a[half][pair][row] } else { a[half][row][pair] };
                    let x = pairs(_mm512_set1_epi32(x));
                    sums[0] = _mm512_dpbf16_ps(sums[0], x, pairs(low[pair]));
                    sums[1] = _mm512_dpbf16_ps(sums[1], x, pairs(high[pair]));
                }
            }
        }
        *out = sums;
    }
}

/// Finishes one square of the output, whose rows start at these places.
#[target_feature(enable = "avx512f")]
fn write(out: &mut Output, rows: &[usize], band: usize, sums: &Sums) {
    let (zero, one) = (_mm512_setzero_ps(), _mm512_set1_ps(1.0));
    match out.then {
        Then::Nothing => write_with(out, rows, band, sums, |x, _| x),
        // A NaN in the second place is kept.
        Then::Relu => write_with(out, rows, band, sums, |x, _| _mm512_max_ps(zero, x)),
        Then::ReluSlope(_) => write_with(out, rows, band, sums, |x, y| {
            _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(y, zero), x)
        }),
        Then::TanhSlope(_) => {
            write_with(out, rows, band, sums, |x, y| _mm512_mul_ps(x, _mm512_fnmadd_ps(y, y, one)));
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn write_with(
    Output { data, strides, onto, then }: &mut Output,
    rows: &[usize],
    band: usize,
    sums: &Sums,
    finish: impl Fn(__m512, __m512) -> __m512,
) {
    let (vectors, out) = (strides.vectors_from(band)(), data.as_mut_ptr());
    let outputs = match then {
        Then::ReluSlope(y) | Then::TanhSlope(y) => y.as_ptr(),
        _ => out.cast_const(),
    };
    // SAFETY: `Output::new` checked that the strides stay inside the output, the row that is added, and the outputs
    // whose slope is taken. Lanes that are no columns are neither read nor written.
    unsafe {
        let bias = vectors.map(|(start, lanes)| match onto {
            Onto::Row(row) => _mm512_maskz_loadu_ps(lanes, row.as_ptr().add(start)),
            _ => _mm512_setzero_ps(),
        });
        for (row, sums) in rows.iter().zip(sums) {
            for half in 0..2 {
                let (at, lanes) = (row + vectors[half].0, vectors[half].1);
                let before = match onto {
                    Onto::Output => _mm512_maskz_loadu_ps(lanes, out.add(at)),
                    _ => bias[half],
                };
                let y = _mm512_maskz_loadu_ps(lanes, outputs.add(at));
                _mm512_mask_storeu_ps(
                    out.add(at),
                    lanes,
                    finish(_mm512_add_ps(before, sums[half]), y),
                );
            }
        }
    }
}
