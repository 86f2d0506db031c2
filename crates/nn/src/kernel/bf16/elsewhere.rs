//! Other processors have no products in bf16.

use super::operand::{Operand, Packed};
use super::output::Output;
use crate::buffer::Buffer;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Bf16 {}

impl Bf16 {
    pub(crate) fn detect() -> Option<Self> {
        None
    }

    pub(super) fn pack_band(self, _: &mut [f32], _: Operand, _: usize) {}

    pub(super) fn multiply(self, _: Output, _: Operand, _: Packed, _: &mut Buffer) {}
}
