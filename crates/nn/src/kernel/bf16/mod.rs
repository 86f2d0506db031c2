//! Matrix products whose operands are rounded to bf16, and whose sums are f32.
//!
//! Everything outside a product stays f32, so rounding is part of packing. A sum is always taken in one order,
//! whichever rows are computed with it.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
mod amx;
#[cfg(not(target_arch = "x86_64"))]
mod elsewhere;
mod operand;
mod output;
#[cfg(target_arch = "x86_64")]
mod pack;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use elsewhere::Bf16;
pub(crate) use operand::{Axis, Operand, Packed, Strides};
pub(crate) use output::Output;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::Bf16;

use super::pool::ThreadPool;
use crate::buffer::Buffer;
use operand::{BAND, SQUARE};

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
