//! Element-wise functions, each beside its derivative.

use crate::kernel::maths::relu;
use crate::kernel::vectorized;

#[derive(Clone, Copy)]
pub(super) enum Unary {
    Affine { scale: f32, shift: f32 },
    Square,
    Abs,
    Exp,
    Ln,
    Relu,
    Tanh,
    Sigmoid,
    Softplus,
    Clamp { low: f32, high: f32 },
    Huber { delta: f32 },
}

#[derive(Clone, Copy)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

impl Unary {
    pub(super) fn forward(self, out: &mut [f32], input: &[f32]) {
        macro_rules! value {
            (|$x:ident| $value:expr) => {
                for (out, &$x) in out.iter_mut().zip(input) {
                    *out = $value;
                }
            };
        }
        vectorized!(|maths| match self {
            Self::Affine { scale, shift } => value!(|x| scale * x + shift),
            Self::Square => value!(|x| x * x),
            Self::Abs => value!(|x| x.abs()),
            Self::Exp => value!(|x| maths.exp(x)),
            Self::Ln => value!(|x| maths.ln(x)),
            Self::Relu => value!(|x| relu(x)),
            Self::Tanh => value!(|x| maths.tanh(x)),
            Self::Sigmoid => value!(|x| maths.sigmoid(x)),
            Self::Softplus => value!(|x| maths.softplus(x)),
            Self::Clamp { low, high } => value!(|x| x.clamp(low, high)),
            Self::Huber { delta } => value!(|x| {
                if x.abs() <= delta { 0.5 * x * x } else { delta * (x.abs() - 0.5 * delta) }
            }),
        });
    }

    /// Adds the output's gradient `dy`, times the slope at each input and output, to `dx`.
    pub(super) fn backward(self, dx: &mut [f32], dy: &[f32], input: &[f32], output: &[f32]) {
        macro_rules! slope {
            (|$x:pat_param, $y:pat_param| $slope:expr) => {
                for ((dx, dy), (&$x, &$y)) in dx.iter_mut().zip(dy).zip(input.iter().zip(output)) {
                    *dx += dy * $slope;
                }
            };
        }
        vectorized!(|maths| match self {
            Self::Affine { scale, .. } => slope!(|_, _| scale),
            Self::Square => slope!(|x, _| 2.0 * x),
            Self::Abs => slope!(|x, _| step(x > 0.0) - step(x < 0.0)),
            Self::Exp => slope!(|_, y| y),
            Self::Ln => slope!(|x, _| x.recip()),
            Self::Relu => slope!(|x, _| step(x > 0.0)),
            Self::Tanh => slope!(|_, y| 1.0 - y * y),
            Self::Sigmoid => slope!(|_, y| y * (1.0 - y)),
            Self::Softplus => slope!(|x, _| maths.sigmoid(x)),
            Self::Clamp { .. } => slope!(|x, y| step(x == y)),
            Self::Huber { delta } => slope!(|x, _| x.clamp(-delta, delta)),
        });
    }
}

impl Binary {
    /// `Min` and `Max` give a tie to `a`, and pass a NaN on.
    pub(super) fn forward(self, out: &mut [f32], a: &[f32], b: &[f32]) {
        macro_rules! value {
            (|$a:ident, $b:ident| $value:expr) => {
                for (out, (&$a, &$b)) in out.iter_mut().zip(a.iter().zip(b)) {
                    *out = $value;
                }
            };
        }
        vectorized!(match self {
            Self::Add => value!(|a, b| a + b),
            Self::Sub => value!(|a, b| a - b),
            Self::Mul => value!(|a, b| a * b),
            Self::Div => value!(|a, b| a / b),
            Self::Min => value!(|a, b| if a <= b || a.is_nan() { a } else { b }),
            Self::Max => value!(|a, b| if a >= b || a.is_nan() { a } else { b }),
        });
    }

    /// Adds `dy`, times the slope in `a` if `of_a` and else in `b`, to `dx`.
    pub(super) fn backward(self, of_a: bool, dx: &mut [f32], dy: &[f32], a: &[f32], b: &[f32]) {
        macro_rules! slope {
            (|$a:pat_param, $b:pat_param| $slope:expr) => {
                for ((dx, dy), (&$a, &$b)) in dx.iter_mut().zip(dy).zip(a.iter().zip(b)) {
                    *dx += dy * $slope;
                }
            };
        }
        vectorized!(match (self, of_a) {
            (Self::Add, _) | (Self::Sub, true) => slope!(|_, _| 1.0),
            (Self::Sub, false) => slope!(|_, _| -1.0),
            (Self::Mul, true) => slope!(|_, b| b),
            (Self::Mul, false) => slope!(|a, _| a),
            (Self::Div, true) => slope!(|_, b| b.recip()),
            (Self::Div, false) => slope!(|a, b| -a / (b * b)),
            (Self::Min, _) => slope!(|a, b| step((a <= b) == of_a)),
            (Self::Max, _) => slope!(|a, b| step((a >= b) == of_a)),
        });
    }
}

#[inline(always)]
fn step(on: bool) -> f32 {
    if on { 1.0 } else { 0.0 }
}
