//! Activations as passes of their own, each beside its slope.

use super::maths::relu;
use super::vectorized;
use crate::layer::Activation;

pub(crate) fn forward(function: Activation, y: &mut [f32], x: &[f32]) {
    macro_rules! value {
        (|$x:ident| $value:expr) => {
            for (y, &$x) in y.iter_mut().zip(x) {
                *y = $value;
            }
        };
    }
    vectorized!(|maths| match function {
        Activation::Relu => value!(|x| relu(x)),
        Activation::Tanh => value!(|x| maths.tanh(x)),
        Activation::Silu => value!(|x| x * maths.sigmoid(x)),
        Activation::Gelu => value!(|x| x * maths.normal_cdf(x)),
        Activation::Elu => value!(|x| if x > 0.0 { x } else { maths.exp(x) - 1.0 }),
        Activation::LeakyRelu => value!(|x| if x > 0.0 { x } else { Activation::LEAK * x }),
    });
}

/// `dx = dy` times the slope at `x`.
pub(crate) fn backward(function: Activation, dx: &mut [f32], dy: &[f32], x: &[f32]) {
    /// 1 / sqrt(2 pi)
    const PEAK: f32 = 0.398_942_3;

    macro_rules! slope {
        (|$x:ident| $slope:expr) => {
            for (dx, (dy, &$x)) in dx.iter_mut().zip(dy.iter().zip(x)) {
                *dx = dy * $slope;
            }
        };
    }
    vectorized!(|maths| match function {
        Activation::Relu => slope!(|x| if x > 0.0 { 1.0 } else { 0.0 }),
        Activation::Tanh => slope!(|x| 1.0 - maths.tanh(x) * maths.tanh(x)),
        Activation::Silu => slope!(|x| maths.sigmoid(x) * (1.0 + x * (1.0 - maths.sigmoid(x)))),
        Activation::Gelu => slope!(|x| maths.normal_cdf(x) + x * PEAK * maths.exp(-0.5 * x * x)),
        Activation::Elu => slope!(|x| if x > 0.0 { 1.0 } else { maths.exp(x) }),
        Activation::LeakyRelu => slope!(|x| if x > 0.0 { 1.0 } else { Activation::LEAK }),
    });
}

#[inline]
pub(crate) fn tanh_in_place(y: &mut [f32]) {
    vectorized!(|maths| for y in y {
        *y = maths.tanh(*y);
    });
}
