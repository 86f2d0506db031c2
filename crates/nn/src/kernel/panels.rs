//! A few rows times a large matrix, as when acting through the dense layer of a CNN.
//!
//! Reading the weights is all the work, so they are not packed, and threads share out panels of them
//! where they would otherwise share out rows. Panels do not depend on the number of threads.

use super::finish::Then;
use super::matrix::{IN_CACHE, Matrix, Onto, SIDE};
use super::pool::ThreadPool;
use super::product::product;
use super::vectorized;
use crate::buffer::Buffer;

const FEW_ROWS: usize = 16;

pub(crate) struct Panels<'a> {
    x: Matrix<'a>,
    weight: Matrix<'a>,
    /// The rows of `weight` in each.
    depth: usize,
}

impl<'a> Panels<'a> {
    /// The panels of `x weight`, if it is such a product.
    #[inline]
    pub(crate) fn of(x: Matrix<'a>, weight: Matrix<'a>) -> Option<Self> {
        if x.rows > FEW_ROWS || !weight.is_large() {
            return None;
        }
        let depth = (IN_CACHE / weight.cols / 2).next_multiple_of(SIDE);
        (depth > 0 && depth * weight.cols <= IN_CACHE).then_some(Self { x, weight, depth })
    }

    fn panel(&self, index: usize) -> (Matrix<'a>, Matrix<'a>) {
        let range = index * self.depth..self.weight.rows.min((index + 1) * self.depth);
        (self.x.transposed().rows(range.clone()).transposed(), self.weight.rows(range))
    }

    /// Sets `y` to the bias and the product of every panel but the last, whose operands it returns.
    pub(crate) fn add_all_but_last(
        &self,
        y: &mut [f32],
        bias: &[f32],
        pool: &mut ThreadPool,
        room: &mut Buffer,
    ) -> (Matrix<'a>, Matrix<'a>) {
        let last = (self.weight.rows - 1) / self.depth;
        let products = room.first(last * y.len());
        pool.for_each(products.chunks_exact_mut(y.len()).enumerate(), |(index, out)| {
            let (x, weight) = self.panel(index);
            product(out, Onto::Zero, x, weight, Then::Nothing);
        });
        y.chunks_exact_mut(bias.len()).for_each(|row| row.copy_from_slice(bias));
        vectorized!(for own in products.chunks_exact(y.len()) {
            y.iter_mut().zip(own).for_each(|(y, own)| *y += own);
        });
        self.panel(last)
    }
}
