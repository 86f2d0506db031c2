//! Where a product in bf16 is written.

use super::operand::Strides;
use crate::kernel::finish::Then;
use crate::kernel::matrix::Onto;

/// It becomes `then(onto + product)`.
pub(crate) struct Output<'a> {
    pub(super) data: &'a mut [f32],
    pub(super) strides: Strides,
    pub(super) onto: Onto<'a>,
    pub(super) then: Then<'a>,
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
