//! Matrix products whose operands are rounded to bf16, and whose sums are f32.
//!
//! Everything outside a product stays f32, so rounding is part of packing. A sum is always taken in one order,
//! whichever rows are computed with it.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(not(target_arch = "x86_64"))]
mod elsewhere;
mod operand;
#[cfg(target_arch = "x86_64")]
mod pack;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use elsewhere::Bf16;
pub(crate) use operand::{Axis, Operand, Strides};
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::Bf16;

use super::finish::Then;
use super::matrix::Onto;
use super::pool::ThreadPool;
use crate::buffer::Buffer;
use operand::BAND;

/// The `f32`s of room for a packed square of 32 by 32 values.
const SQUARE: usize = BAND * BAND / 2;

/// A right operand, rounded and laid out for any number of products.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    data: &'a [f32],
    /// Its rows and its columns, in bands.
    bands: [usize; 2],
}

impl<'a> Packed<'a> {
    /// What [`Bf16::pack`] has left at the start of `data`, of an operand with these `strides`.
    pub(crate) fn at(data: &'a [f32], strides: Strides, is_transposed: bool) -> Self {
        let [rows, cols] = strides.shape().map(|len| len.div_ceil(BAND));
        let bands = if is_transposed { [cols, rows] } else { [rows, cols] };
        Self { data: &data[..strides.packed_len()], bands }
    }
}

/// Where a product goes, as `then(onto + product)`.
pub(crate) struct Output<'a> {
    data: &'a mut [f32],
    strides: Strides,
    onto: Onto<'a>,
    then: Then<'a>,
}

impl<'a> Output<'a> {
    /// Rows that overlap are added one after another, if `onto` is the output.
    pub(crate) fn new(
        data: &'a mut [f32],
        strides: Strides,
        onto: Onto<'a>,
        then: Then<'a>,
    ) -> Self {
        assert!(strides.span() <= data.len());
        assert!(!matches!(onto, Onto::Row(row) if row.len() != strides.width()));
        assert!(
            !matches!(then, Then::ReluSlope(y) | Then::TanhSlope(y) if y.len() < strides.span())
        );
        Self { data, strides, onto, then }
    }

    /// All of `data`, in rows of `cols`.
    pub(crate) fn rows(data: &'a mut [f32], cols: usize, onto: Onto<'a>, then: Then<'a>) -> Self {
        let strides = Strides::row_major(data.len() / cols, cols);
        Self::new(data, strides, onto, then)
    }
}

impl Bf16 {
    /// `room` starts on a cache line, and has [`Operand::packed_len`] values.
    pub(crate) fn pack<'a>(
        self,
        b: Operand,
        room: &'a mut [f32],
        pool: Option<&mut ThreadPool>,
    ) -> Packed<'a> {
        let bands = b.bands();
        assert_eq!(room.len(), b.packed_len());
        let pieces = room.chunks_exact_mut(bands[0] * SQUARE).enumerate();
        let pack = |(band, out)| self.pack_band(out, b, band);
        match pool {
            Some(pool) => pool.for_each(pieces, pack),
            None => pieces.for_each(pack),
        }
        Packed { data: room, bands }
    }

    /// Writes `a b` to `out`, and packs `a` in `room`.
    pub(crate) fn product(self, out: Output, a: Operand, b: Packed, room: &mut Buffer) {
        let [rows, depth] = a.bands();
        let shape = out.strides.shape().map(|len| len.div_ceil(BAND));
        assert!(depth == b.bands[0] && shape == [rows, b.bands[1]]);
        self.multiply(out, a, b, room);
    }
}
