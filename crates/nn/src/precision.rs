//! Which products are taken in bf16.

use crate::kernel::bf16::Bf16;

/// The fewest rows that repay rounding and packing a layer's weights.
const ROWS: usize = 32;
/// The fewest inputs and outputs of a layer in bf16, and the fewest weights.
const SIDE: usize = 32;
const WEIGHTS: usize = 64 * 128;

/// How the operands of large products are rounded. Sums, parameters and all else are `f32`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Precision(Option<Bf16>);

impl Precision {
    /// Not at all.
    pub const F32: Self = Self(None);

    /// To bf16, if this processor has AVX-512 BF16.
    pub fn bf16() -> Option<Self> {
        Bf16::detect().map(|units| Self(Some(units)))
    }

    /// The units for a layer, if it is large enough to gain.
    #[inline]
    pub(crate) fn units_for(self, rows: usize, inputs: usize, outputs: usize) -> Option<Bf16> {
        self.0
            .filter(|_| rows >= ROWS && inputs.min(outputs) >= SIDE && inputs * outputs >= WEIGHTS)
    }
}
