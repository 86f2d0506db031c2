//! The operations on a [`Var`], and their forward passes.

use std::ops::{Add, Div, Mul, Neg, Range, Sub};

use super::elementwise::{Binary, Unary};
use super::{Op, Var};
use crate::kernel::{norm, sum_of, vectorized, vectorized_rows};

impl Var<'_> {
    /// The least that [`Var::avg_l1_norm`] divides by.
    pub const LEAST_L1_NORM: f32 = norm::LEAST_L1_NORM;

    /// x^2
    pub fn square(self) -> Self {
        self.unary(Unary::Square)
    }

    /// |x|
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// e^x
    pub fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.unary(Unary::Ln)
    }

    /// max(x, 0)
    pub fn relu(self) -> Self {
        self.unary(Unary::Relu)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.unary(Unary::Tanh)
    }

    /// 1 / (1 + e^-x)
    pub fn sigmoid(self) -> Self {
        self.unary(Unary::Sigmoid)
    }

    /// ln(1 + e^x)
    pub fn softplus(self) -> Self {
        self.unary(Unary::Softplus)
    }

    /// Limits each value to `low..=high`. Values outside get no gradient.
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.unary(Unary::Clamp { low, high })
    }

    /// x^2 / 2 where |x| is at most `delta`, and delta (|x| - delta / 2) beyond.
    pub fn huber(self, delta: f32) -> Self {
        self.unary(Unary::Huber { delta })
    }

    /// The element-wise minimum.
    #[track_caller]
    pub fn min(self, other: Self) -> Self {
        self.binary(other, Binary::Min)
    }

    /// The element-wise maximum.
    #[track_caller]
    pub fn max(self, other: Self) -> Self {
        self.binary(other, Binary::Max)
    }

    /// The sum of all values, as `[1, 1]`.
    pub fn sum(self) -> Self {
        self.derive(1, 1, Op::Sum(self.node), |x, out| out[0] = vectorized!(sum_of(x, |x| x)))
    }

    /// The mean of all values, as `[1, 1]`.
    pub fn mean(self) -> Self {
        self.sum() * ((self.rows * self.cols) as f32).recip()
    }

    /// The sum of each row, as `[rows, 1]`.
    pub fn sum_cols(self) -> Self {
        let cols = self.cols;
        if cols == 1 {
            return self;
        }
        self.derive(self.rows, 1, Op::SumCols(self.node), |x, out| row_sums(out, x, cols))
    }

    /// The logarithm of each row's softmax.
    pub fn log_softmax(self) -> Self {
        let (rows, cols) = (self.rows, self.cols);
        self.derive(rows, cols, Op::LogSoftmax(self.node), |x, out| {
            let scratch = &mut self.tape.workspace().scratch;
            let (exps, sums) = scratch.first(x.len() + rows).split_at_mut(x.len());
            vectorized_rows!(cols, {
                for (out, x) in out.chunks_exact_mut(cols).zip(x.chunks_exact(cols)) {
                    let max = x.iter().fold(x[0], |max, &x| if x > max { x } else { max });
                    out.iter_mut().zip(x).for_each(|(out, x)| *out = x - max);
                }
            });
            Unary::Exp.forward(exps, out);
            row_sums(sums, exps, cols);
            vectorized!(|maths| for sum in sums.iter_mut() {
                *sum = maths.ln(*sum);
            });
            vectorized_rows!(cols, {
                for (out, ln_sum) in out.chunks_exact_mut(cols).zip(&*sums) {
                    out.iter_mut().for_each(|out| *out -= ln_sum);
                }
            });
        })
    }

    /// Each row over the mean of its absolute values (Fujimoto et al., 2023). A row of zeros stays as it is.
    pub fn avg_l1_norm(self) -> Self {
        let op = Op::AvgL1Norm(self.node);
        self.derive(self.rows, self.cols, op, |x, out| norm::avg_l1_norm(out, x, self.cols))
    }

    /// The column of each row's largest value, the first on a tie, as a constant `[rows, 1]`.
    pub fn argmax(self) -> Self {
        let cols = self.cols;
        self.derive(self.rows, 1, Op::Constant, |x, out| {
            vectorized_rows!(cols, {
                for (out, row) in out.iter_mut().zip(x.chunks_exact(cols)) {
                    let (mut best, mut max) = (0, row[0]);
                    for (col, &x) in (0_i32..).zip(row) {
                        (best, max) = if x > max { (col, x) } else { (best, max) };
                    }
                    *out = best as f32;
                }
            });
        })
    }

    /// The largest value of each row, as `[rows, 1]`.
    pub fn max_cols(self) -> Self {
        self.pick(self.argmax())
    }

    /// From each row, the column that the same row of `index` names, as `[rows, 1]`.
    #[track_caller]
    pub fn pick(self, index: Self) -> Self {
        self.pick_group(index, 1)
    }

    /// The columns of `self`, then those of `other`.
    #[track_caller]
    pub fn concat(self, other: Self) -> Self {
        self.expect_beside(other, [self.rows, other.cols]);
        let cols = self.cols + other.cols;
        self.tape.record(self.rows, cols, Op::Concat(self.node, other.node), |earlier, out| {
            copy_cols(out, cols, earlier.get(self.node), self.cols, self.cols);
            copy_cols(&mut out[self.cols..], cols, earlier.get(other.node), other.cols, other.cols);
        })
    }

    /// Some neighbouring columns.
    #[track_caller]
    pub fn cols(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.cols, "columns {range:?} of shape {:?}", self.shape());
        let (start, cols) = (range.start, range.len());
        if cols == self.cols {
            return self;
        }
        self.derive(self.rows, cols, Op::Cols { input: self.node, start }, |x, out| {
            copy_cols(out, cols, &x[start..], self.cols, cols);
        })
    }

    /// A matrix of one row, repeated `rows` times.
    #[track_caller]
    pub fn repeat_rows(self, rows: usize) -> Self {
        let cols = self.cols;
        self.expect_shape([1, cols]);
        self.derive(rows, cols, Op::RepeatRows(self.node), |x, out| {
            vectorized_rows!(cols, {
                out.chunks_exact_mut(cols).for_each(|out| out.copy_from_slice(&x[..cols]));
            });
        })
    }

    /// A node that is computed from `self` alone.
    #[inline]
    pub(super) fn derive(
        self,
        rows: usize,
        cols: usize,
        op: Op,
        f: impl FnOnce(&[f32], &mut [f32]),
    ) -> Self {
        self.tape.record(rows, cols, op, |earlier, out| f(earlier.get(self.node), out))
    }

    fn unary(self, f: Unary) -> Self {
        self.derive(self.rows, self.cols, Op::Unary(self.node, f), |x, out| f.forward(out, x))
    }

    #[track_caller]
    fn binary(self, other: Self, f: Binary) -> Self {
        self.expect_beside(other, self.shape());
        self.tape.record(
            self.rows,
            self.cols,
            Op::Binary(self.node, other.node, f),
            |earlier, out| {
                f.forward(out, earlier.get(self.node), earlier.get(other.node));
            },
        )
    }

    fn affine(self, scale: f32, shift: f32) -> Self {
        self.unary(Unary::Affine { scale, shift })
    }
}

fn row_sums(sums: &mut [f32], values: &[f32], cols: usize) {
    vectorized_rows!(cols, {
        for (sum, row) in sums.iter_mut().zip(values.chunks_exact(cols)) {
            *sum = sum_of(row, |x| x);
        }
    });
}

/// Copies the first `cols` values of each row, between matrices of different widths.
fn copy_cols(to: &mut [f32], to_stride: usize, from: &[f32], from_stride: usize, cols: usize) {
    vectorized_rows!(cols, {
        for (to, from) in to.chunks_mut(to_stride).zip(from.chunks(from_stride)) {
            to[..cols].copy_from_slice(&from[..cols]);
        }
    });
}

macro_rules! operator {
    ($name:ident $method:ident, |$var:ident, $number:ident| $with_number:expr) => {
        impl $name for Var<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                self.binary(other, Binary::$name)
            }
        }

        impl $name<f32> for Var<'_> {
            type Output = Self;

            fn $method(self, $number: f32) -> Self {
                let $var = self;
                $with_number
            }
        }
    };
}

operator!(Add add, |x, number| x.affine(1.0, number));
operator!(Sub sub, |x, number| x.affine(1.0, -number));
operator!(Mul mul, |x, number| x.affine(number, 0.0));
operator!(Div div, |x, number| x.affine(number.recip(), 0.0));

impl<'t> Mul<Var<'t>> for f32 {
    type Output = Var<'t>;

    fn mul(self, x: Var<'t>) -> Var<'t> {
        x.affine(self, 0.0)
    }
}

impl Neg for Var<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.affine(-1.0, 0.0)
    }
}
